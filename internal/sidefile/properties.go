package sidefile

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf16"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Properties is a Java properties file.
type Properties struct {
	// Values is what its author meant. It differs from AsJava only after a
	// byte order mark, which Java takes for text.
	Values map[string]string
	// AsJava is what a broker reads.
	AsJava map[string]string
}

const propertiesWhitespace = " \t\f"

// ParseProperties follows java.util.Properties.load. Its only error, as in Java, is a malformed \u escape.
func ParseProperties(data []byte) (p Properties, err error) {
	if p.AsJava, err = parseProperties(data, charmap.ISO8859_1.NewDecoder()); err != nil {
		return p, err
	}
	p.Values, err = parseProperties(data, unicode.BOMOverride(charmap.ISO8859_1.NewDecoder()))
	return p, err
}

func parseProperties(data []byte, decoder transform.Transformer) (map[string]string, error) {
	text, _, err := transform.String(decoder, string(data))
	if err != nil {
		return nil, err
	}
	values := map[string]string{}
	var logical strings.Builder
	lines := strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), "\n")
	for i, line := range lines {
		line = strings.TrimLeft(line, propertiesWhitespace)
		if logical.Len() == 0 && (line == "" || line[0] == '#' || line[0] == '!') {
			continue
		}
		continued := (len(line)-len(strings.TrimRight(line, `\`)))%2 == 1
		if continued {
			line = line[:len(line)-1]
		}
		if logical.WriteString(line); continued && i+1 < len(lines) {
			continue
		}
		rawKey, rawValue := splitProperty(logical.String())
		key, keyOK := unescapeProperty(rawKey)
		value, valueOK := unescapeProperty(rawValue)
		if !keyOK || !valueOK {
			return nil, &MalformedError{fmt.Sprintf(`line %d has \u without four hex digits; write a backslash as \\`, i+1)}
		}
		values[key] = value
		logical.Reset()
	}
	return values, nil
}

// splitProperty cuts at the first '=', ':' or white space that is not escaped.
func splitProperty(line string) (key, value string) {
	for i := 0; i < len(line); i++ {
		if line[i] == '\\' {
			i++
		} else if strings.IndexByte("=:"+propertiesWhitespace, line[i]) >= 0 {
			value = strings.TrimLeft(line[i:], propertiesWhitespace)
			if value != "" && (value[0] == '=' || value[0] == ':') {
				value = strings.TrimLeft(value[1:], propertiesWhitespace)
			}
			return line[:i], value
		}
	}
	return line, ""
}

func unescapeProperty(raw string) (text string, ok bool) {
	if !strings.Contains(raw, `\`) {
		return raw, true
	}
	in := utf16.Encode([]rune(raw))
	out := make([]uint16, 0, len(in))
	for i := 0; i < len(in); i++ {
		unit := in[i]
		if unit == '\\' && i+1 < len(in) {
			i++
			if unit = in[i]; unit == 'u' {
				digits := in[i+1 : min(i+5, len(in))]
				code, err := strconv.ParseUint(string(utf16.Decode(digits)), 16, 16)
				if err != nil || len(digits) < 4 {
					return "", false
				}
				unit, i = uint16(code), i+4
			} else if at := strings.IndexRune("tnrf", rune(unit)); at >= 0 {
				unit = uint16("\t\n\r\f"[at])
			}
		}
		out = append(out, unit)
	}
	return string(utf16.Decode(out)), true
}
