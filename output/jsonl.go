package output

import (
	"fmt"
	"unicode"
	"unicode/utf8"

	"kseg/internal/display"
	"kseg/internal/query"
	"kseg/internal/row"
)

// jsonLines is the Encoder of -o json. It picks each result's rows and prints them as they are, with no heading before
// a file and nothing at the end.
type jsonLines struct{ printer *Printer }

func newJSONLines(p *Printer, _ Options) Encoder { return jsonLines{p} }

func (jsonLines) rowsOrTable(rows, _ func()) func()  { return rows }
func (j jsonLines) row(line []byte)                  { j.write(line) }
func (j jsonLines) partWriter() row.Spill            { return j.write }
func (jsonLines) renderer(*Dump) query.Renderer      { return new(display.Rows) }
func (jsonLines) printHeader(*Dump, *display.Source) {}
func (jsonLines) end()                               {}

// write escapes, on a terminal, the C1 and direction-changing characters that JSON
// allows raw. They can only be inside a string, so the value stays the same.
func (j jsonLines) write(json []byte) []byte {
	if !j.printer.stdoutIsTerminal {
		return j.printer.writeAndReset(json)
	}
	safe := make([]byte, 0, len(json))
	for rest := json; len(rest) > 0; {
		r, size := utf8.DecodeRune(rest)
		if r > '~' && unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp) {
			safe = fmt.Appendf(safe, `\u%04X`, r)
		} else {
			safe = append(safe, rest[:size]...)
		}
		rest = rest[size:]
	}
	j.printer.writeAndReset(safe)
	return json[:0]
}
