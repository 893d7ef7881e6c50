package output

import (
	"kseg/internal/display"
	"kseg/internal/query"
	"kseg/internal/row"
	"kseg/output/csv"
)

// Encoder is an output format, for one run. It alone decides whether a result is
// printed as its rows or as its table.
type Encoder interface {
	// rowsOrTable returns the function, rows or table, that this format prints.
	rowsOrTable(rows, table func()) func()
	// row prints a JSON row of a command other than dump.
	row(line []byte)
	// partWriter returns the function that prints the start of a large row, or nil if this format needs rows whole.
	partWriter() row.Spill
	// renderer makes what one of dump's workers renders with.
	renderer(d *Dump) query.Renderer
	// printHeader prints what goes before a file's rows in a dump.
	printHeader(d *Dump, source *display.Source)
	// write prints what a renderer has made, and returns the buffer emptied.
	write(rendered []byte) []byte
	// end prints the rows that were waiting for the end.
	end()
}

// Format is a value of --output.
type Format struct {
	Name string
	New  func(*Printer, Options) Encoder
}

// Options are what the flags tell a format.
type Options struct {
	// Width is what tables are fitted to. A negative one is the terminal's, and 0 cuts nothing.
	Width int
	// RowType and Columns are for CSV. Nil Columns means every field.
	RowType string
	Columns []csv.Column
	// ColumnsNamed says that the user named the columns.
	ColumnsNamed bool
}

// Formats lists all output formats. The first is the default.
var Formats = []Format{
	{"table", newTables},
	{"json", newJSONLines},
	{"csv", newCSVEncoder},
}
