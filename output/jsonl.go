package output

import (
	"kseg/internal/display"
	"kseg/internal/query"
	"kseg/internal/row"
)

// jsonLines prints the rows as they are.
type jsonLines struct{ printer *Printer }

func newJSONLines(p *Printer, _ Options) Encoder { return jsonLines{p} }

func (jsonLines) show(rows, _ func())           { rows() }
func (j jsonLines) row(line []byte)             { j.printer.spill(line) }
func (j jsonLines) spill() row.Spill            { return j.printer.spill }
func (jsonLines) renderer(*Dump) query.Renderer { return new(display.Rows) }
func (jsonLines) head(*Dump, *display.Source)   {}
func (j jsonLines) write(b []byte) []byte       { return j.printer.spill(b) }
func (jsonLines) end()                          {}
