package output

import (
	"encoding/binary"
	"errors"
	"fmt"
	"strings"

	"kseg/decode"
	"kseg/internal/display"
	"kseg/internal/query"
	"kseg/internal/row"
)

// Template is a format string of kcat's. It is a query.Renderer that writes raw bytes.
type Template []templatePart

// templatePart is literal text, and then the letter of a verb such as %k, or 0.
type templatePart struct {
	literal   []byte
	verbAfter byte
}

const templateVerbs = "tpokKsSRTh"

// ParseTemplate reads a format string.
func ParseTemplate(text string) (Template, error) {
	if text == "" {
		return nil, errors.New("is empty")
	}
	template := Template{{}}
	for text != "" {
		part, c, size := &template[len(template)-1], text[0], 2
		switch {
		case c != '%' && c != '\\':
			part.literal, size = append(part.literal, c), 1
		case len(text) == 1:
			return nil, fmt.Errorf("ends in a lone %c", c)
		case text[1] == c:
			part.literal = append(part.literal, c)
		case c == '%' && strings.Contains(templateVerbs, text[1:2]):
			part.verbAfter = text[1]
			template = append(template, templatePart{})
		case c == '%':
			return nil, fmt.Errorf("has %.2s, which is not one of %%%s", text, strings.Join(strings.Split(templateVerbs, ""), " %"))
		default:
			escaped, length, ok := parseKcatEscape(text)
			if !ok {
				return nil, fmt.Errorf(`has %.2s, which is not one of \n \r \t \\ \xNN \0NNN`, text)
			}
			part.literal, size = append(part.literal, escaped), length
		}
		text = text[size:]
	}
	return template, nil
}

// Record appends a record. Markers are left out, as a consumer does not get them.
func (t Template) Record(dst []byte, r *display.Record) []byte {
	if r.Batch.Control() {
		return nil
	}
	for _, part := range t {
		switch dst = append(dst, part.literal...); part.verbAfter {
		case 't':
			dst = append(dst, r.Source.Partition.Topic...)
		case 'p':
			dst = row.AppendInt(dst, int64(r.Source.Partition.Number))
		case 'o':
			dst = row.AppendInt(dst, r.Offset)
		case 'T':
			dst = row.AppendInt(dst, r.Timestamp)
		case 'k':
			dst = r.Spill.Bytes(dst, r.Key, row.Verbatim)
		case 'K':
			dst = row.AppendInt(dst, display.SizeOf(r.Key))
		case 's':
			dst = r.Spill.Bytes(dst, r.Value, row.Verbatim)
		case 'S':
			dst = row.AppendInt(dst, display.SizeOf(r.Value))
		case 'R':
			dst = binary.BigEndian.AppendUint32(dst, uint32(display.SizeOf(r.Value)))
		case 'h':
			dst = appendKcatHeaders(dst, r)
		}
	}
	return dst
}

func appendKcatHeaders(dst []byte, r *display.Record) []byte {
	for headers, first := r.Headers, true; len(headers) > 0; first = false {
		name, value, _ := headers.Next()
		if dst = r.Spill.FlushIfLarge(dst); !first {
			dst = append(dst, ',')
		}
		if value == nil {
			value = []byte("NULL")
		}
		dst = r.Spill.Bytes(append(r.Spill.Bytes(dst, name, row.Verbatim), '='), value, row.Verbatim)
	}
	return dst
}

// Batch leaves a batch out: a format string has only records.
func (Template) Batch([]byte, *display.Source, *decode.Piece) []byte { return nil }

// Entry leaves an entry out.
func (Template) Entry([]byte, *display.Source, *display.Entry) []byte { return nil }

// Format is the format that writes records by the template.
func (t Template) Format() Format {
	return Format{New: func(p *Printer, _ Options) Encoder { return kcat{jsonLines{p}, t} }}
}

// kcat is the Encoder of --format. Findings go to standard error, since a producer may read the output.
type kcat struct {
	jsonLines
	template Template
}

// row prints a finding's row, the only kind that it gets, on standard error.
func (k kcat) row(line []byte)               { k.printer.printFindingAsNotice(line) }
func (k kcat) write(b []byte) []byte         { return k.printer.writeTerminalSafe(b) }
func (k kcat) renderer(*Dump) query.Renderer { return k.template }
