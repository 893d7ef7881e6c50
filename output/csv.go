package output

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"

	"kseg/decode"
	"kseg/internal/display"
	"kseg/internal/query"
	"kseg/internal/row"
	"kseg/output/csv"
)

// csvEncoder is the CSV format. A CSV file is one table, so it takes the rows of one type.
type csvEncoder struct {
	printer *Printer
	Options
	wroteHeader bool
	// pending holds rows that wait for the end, when all their columns are known.
	pending [][]byte
	// skippedTypes are the types of the rows that were left out.
	skippedTypes map[string]bool
	// line parses a JSON row, and text is the buffer for its CSV line.
	line row.Line
	text []byte
}

func newCSVEncoder(p *Printer, options Options) Encoder {
	return &csvEncoder{printer: p, Options: options, skippedTypes: map[string]bool{}}
}

// CSV is made from whole JSON rows, so none may be written in parts.
func (*csvEncoder) rowsOrTable(rows, _ func()) func() { return rows }
func (*csvEncoder) partWriter() row.Spill             { return nil }
func (s *csvEncoder) write(b []byte) []byte           { return s.printer.writeTerminalSafe(b) }

// row prints a JSON row as CSV, or keeps it for end. Of the other types of row, a finding goes to standard error.
func (s *csvEncoder) row(line []byte) {
	switch kind := string(row.TypeOf(line)); {
	case kind == s.RowType && s.Columns == nil:
		s.pending = append(s.pending, bytes.Clone(line))
	case kind == s.RowType:
		s.printRow(line)
	case kind == "finding":
		s.printer.printFindingAsNotice(line)
	default:
		s.skippedTypes[kind] = true
	}
}

func (s *csvEncoder) printRow(line []byte) {
	s.printHeader(nil, nil)
	s.text = s.printer.writeTerminalSafe(csv.AppendRow(s.text, s.Columns, s.line.Read(line), nil))
}

// printHeader prints the line of column names, once they are known, and only once.
func (s *csvEncoder) printHeader(*Dump, *display.Source) {
	if !s.wroteHeader && s.Columns != nil {
		s.wroteHeader = true
		s.printer.writeTerminalSafe(csv.AppendHeader(nil, s.Columns))
	}
}

// end prints the pending rows, and warns of columns that stayed empty and of rows that were left out.
func (s *csvEncoder) end() {
	if s.Columns == nil {
		var names []string
		for _, line := range s.pending {
			for _, name := range s.line.Read(line).Names()[1:] {
				if !slices.Contains(names, name) {
					names = append(names, name)
				}
			}
		}
		s.Columns = csv.FieldColumns(names...)
	}
	printedRows := s.wroteHeader
	s.printHeader(nil, nil)
	for _, line := range s.pending {
		s.printRow(line)
	}
	for _, column := range s.Columns {
		if printedRows && s.ColumnsNamed && !column.Found() {
			s.printer.Notice(fmt.Sprintf("warning: no %s has %s, so that column is empty; -o json shows what there is", s.RowType, column.Name))
		}
	}
	if delete(s.skippedTypes, "summary"); len(s.skippedTypes) > 0 {
		s.printer.Notice(fmt.Sprintf("a CSV file has rows of one type, here %s; --rows picks another: %s", s.RowType, strings.Join(slices.Sorted(maps.Keys(s.skippedTypes)), ", ")))
	}
}

func (s *csvEncoder) renderer(*Dump) query.Renderer {
	return &csvRenderer{columns: s.Columns, rowType: s.RowType}
}

// csvRenderer renders a dump's rows of one type.
type csvRenderer struct {
	columns []csv.Column
	rowType string
	// fields gives a record's cells without making its JSON row.
	fields       display.Fields
	jsonRenderer display.Rows
	// line parses a JSON row, and text is the buffer that holds it.
	line    row.Line
	jsonRow []byte
}

// Record appends a record's CSV line. Like Batch and Entry, it returns nil for a row that is not of rowType.
func (c *csvRenderer) Record(dst []byte, r *display.Record) []byte {
	if r.Batch.Control() {
		return c.appendFromJSON(dst, c.jsonRenderer.Record(c.jsonRow[:0], r))
	}
	if c.rowType != "record" {
		return nil
	}
	return csv.AppendRow(dst, c.columns, c.fields.Reset(r), r.Spill)
}

func (c *csvRenderer) Batch(dst []byte, source *display.Source, batch *decode.Piece) []byte {
	return c.appendFromJSON(dst, c.jsonRenderer.Batch(c.jsonRow[:0], source, batch))
}

// Entry appends the line of an index's or a producer snapshot's entry.
func (c *csvRenderer) Entry(dst []byte, source *display.Source, entry *display.Entry) []byte {
	return c.appendFromJSON(dst, c.jsonRenderer.Entry(c.jsonRow[:0], source, entry))
}

func (c *csvRenderer) appendFromJSON(dst, line []byte) []byte {
	if c.jsonRow = line; !bytes.HasPrefix(line, row.New(nil, c.rowType)) {
		return nil
	}
	return csv.AppendRow(dst, c.columns, c.line.Read(line), nil)
}
