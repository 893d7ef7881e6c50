package output

import (
	"kseg/format"
	"kseg/internal/display"
	"kseg/internal/query"
	"kseg/internal/row"
	"kseg/output/table"
)

// tables is the format for people.
type tables struct{ printer *Printer }

func newTables(p *Printer, _ Options) Encoder { return tables{p} }

func (tables) show(_, table func())            { table() }
func (tables) row([]byte)                      {}
func (tables) spill() row.Spill                { return nil }
func (tables) renderer(d *Dump) query.Renderer { return d.newTable() }
func (t tables) write(b []byte) []byte         { return t.printer.spill(b) }
func (tables) end()                            {}

func (tables) head(d *Dump, source *display.Source) {
	d.headWith(source.Path)
	columns := d.newTable()
	columns.use(source)
	isLog := source.Kind == format.LogFile || source.Kind == format.KRaftSnapshotFile
	if !isLog {
		d.Line(d.Paint(table.Bold, table.Heading(columns.others, 0)))
	}
	if isLog && d.selection.Batches {
		d.Line(d.Paint(table.Bold, table.Heading(columns.batches, 0)))
	}
	if isLog && d.selection.Records {
		d.Line(d.Paint(table.Bold, table.Heading(columns.records, columns.indent)))
	}
}
