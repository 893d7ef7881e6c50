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
	// show calls one of the two.
	show(rows, table func())
	// row takes a row of a command other than dump, and spill what comes before
	// the end of a large one.
	row(line []byte)
	spill() row.Spill
	// renderer makes what one of dump's workers renders with, and head prints what
	// goes before a file's rows.
	renderer(d *Dump) query.Renderer
	head(d *Dump, source *display.Source)
	// write prints what a renderer has made.
	write(rendered []byte) []byte
	// end prints what was kept back.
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
	// RowType and Columns are for a format that holds one table. Nil columns are all.
	RowType string
	Columns []csv.Column
	// Chosen says that the user named the columns.
	Chosen bool
}

// Formats lists them all. The first is the default.
var Formats = []Format{
	{"table", newTables},
	{"json", newJSONLines},
	{"csv", newSpreadsheet},
}
