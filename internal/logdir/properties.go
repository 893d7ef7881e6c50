package logdir

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf16"

	xunicode "golang.org/x/text/encoding/unicode"
)

const (
	maxPropertiesSize = 16 << 20
	propertiesSpace   = " \t\f"
)

var errPropertiesTooLong = errors.New("is over 16 MiB, so it is not a properties file")

// Properties is a Java properties file.
type Properties struct {
	// Values is what its author meant. It differs from AsJava only where an
	// editor added a byte order mark or saved UTF-16, which Java takes for text.
	Values map[string]string
	// AsJava is what a broker reads.
	AsJava map[string]string
}

// ReadProperties reads a properties file. Its errors do not name the file: see InputError.
func (f *Files) ReadProperties(path string) (Properties, error) {
	if info, err := f.Stat(path); err == nil && info.Size() > maxPropertiesSize {
		return Properties{}, errPropertiesTooLong
	}
	data, err := f.ReadFile(path)
	if err != nil {
		return Properties{}, err
	}
	return ParseProperties(data)
}

// ParseProperties follows java.util.Properties.load. Its only error, as there,
// is a malformed \u escape.
func ParseProperties(data []byte) (Properties, error) {
	asJava, err := parseProperties(fromLatin1(data))
	meant, resaved := withoutEditorsEncoding(data)
	if err != nil || !resaved {
		return Properties{asJava, asJava}, err
	}
	values, err := parseProperties(meant)
	return Properties{values, asJava}, err
}

func fromLatin1(data []byte) string {
	text := make([]rune, len(data))
	for i, b := range data {
		text[i] = rune(b)
	}
	return string(text)
}

func withoutEditorsEncoding(data []byte) (text string, resaved bool) {
	var order xunicode.Endianness
	switch {
	case bytes.HasPrefix(data, []byte(byteOrderMark)):
		return fromLatin1(data[len(byteOrderMark):]), true
	case len(data) < 2:
		return "", false
	case data[0] == 0xff && data[1] == 0xfe, data[0] != 0 && data[1] == 0:
		order = xunicode.LittleEndian
	case data[0] == 0xfe && data[1] == 0xff, data[0] == 0 && data[1] != 0:
		order = xunicode.BigEndian
	default:
		return "", false
	}
	decoded, err := xunicode.UTF16(order, xunicode.UseBOM).NewDecoder().Bytes(data)
	return string(decoded), err == nil
}

func parseProperties(text string) (map[string]string, error) {
	values := map[string]string{}
	var logical strings.Builder
	lines := strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), "\n")
	for i, line := range lines {
		line = strings.TrimLeft(line, propertiesSpace)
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
		} else if strings.IndexByte("=:"+propertiesSpace, line[i]) >= 0 {
			value = strings.TrimLeft(line[i:], propertiesSpace)
			if value != "" && (value[0] == '=' || value[0] == ':') {
				value = strings.TrimLeft(value[1:], propertiesSpace)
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
