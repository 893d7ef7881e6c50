package output

import (
	"kseg/format"
	"kseg/internal/display"
	"kseg/internal/query"
	"kseg/internal/row"
	"kseg/output/table"
)

// tables is the Encoder of the default format. It picks each result's table, and so gets no JSON rows and keeps
// nothing for the end.
type tables struct{ printer *Printer }

func newTables(p *Printer, _ Options) Encoder { return tables{p} }

func (tables) rowsOrTable(_, table func()) func() { return table }
func (tables) row([]byte)                         {}
func (tables) partWriter() row.Spill              { return nil }
func (tables) renderer(d *Dump) query.Renderer    { return d.newTableRenderer() }
func (t tables) write(b []byte) []byte            { return t.printer.writeAndReset(b) }
func (tables) end()                               {}

// printHeader prints a file's title and the titles of its columns.
func (tables) printHeader(d *Dump, source *display.Source) {
	d.startFile(source.Path)
	columns := d.newTableRenderer()
	columns.setSource(source)
	heading := func(columns []table.Column, indent int) { d.Line(d.Paint(table.Bold, table.Heading(columns, indent))) }
	if source.Kind != format.LogFile && source.Kind != format.KRaftSnapshotFile {
		heading(columns.fileEntryColumns, 0)
		return
	}
	if d.selection.Batches {
		heading(columns.batchColumns, 0)
	}
	if d.selection.Records {
		heading(columns.recordColumns, columns.indent)
	}
}
