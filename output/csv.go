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

// spreadsheet is the CSV format. A CSV file is one table, so it takes the rows of one type.
type spreadsheet struct {
	printer *Printer
	Options
	headed bool
	// kept are rows that wait for the end, when all their columns are known.
	kept [][]byte
	// others are the types of the rows that were left out.
	others map[string]bool
	line   row.Line
	text   []byte
}

func newSpreadsheet(p *Printer, options Options) Encoder {
	return &spreadsheet{printer: p, Options: options, others: map[string]bool{}}
}

func (*spreadsheet) show(rows, _ func()) { rows() }

func (*spreadsheet) spill() row.Spill { return nil }

func (s *spreadsheet) write(b []byte) []byte { return s.printer.spillRaw(b) }

func (s *spreadsheet) row(line []byte) {
	switch kind := string(row.TypeOf(line)); {
	case kind == s.RowType && s.Columns == nil:
		s.kept = append(s.kept, bytes.Clone(line))
	case kind == s.RowType:
		s.print(line)
	case kind == "finding":
		s.printer.warnOfRow(line)
	default:
		s.others[kind] = true
	}
}

func (s *spreadsheet) print(line []byte) {
	s.head(nil, nil)
	s.text = s.printer.spillRaw(csv.AppendRow(s.text, s.Columns, s.line.Read(line), nil))
}

func (s *spreadsheet) head(*Dump, *display.Source) {
	if !s.headed && s.Columns != nil {
		s.headed = true
		s.printer.spillRaw(csv.AppendHeader(nil, s.Columns))
	}
}

func (s *spreadsheet) end() {
	if s.Columns == nil {
		var names []string
		for _, line := range s.kept {
			for _, name := range s.line.Read(line).Names()[1:] {
				if !slices.Contains(names, name) {
					names = append(names, name)
				}
			}
		}
		s.Columns = csv.Plain(names...)
	}
	gaveRows := s.headed
	s.head(nil, nil)
	for _, line := range s.kept {
		s.print(line)
	}
	for _, column := range s.Columns {
		if gaveRows && s.Chosen && !column.Found() {
			s.printer.Notice(fmt.Sprintf("warning: no %s has %s, so that column is empty; -o json shows what there is", s.RowType, column.Name))
		}
	}
	if delete(s.others, "summary"); len(s.others) > 0 {
		s.printer.Notice(fmt.Sprintf("a CSV file has rows of one type, here %s; --rows picks another: %s", s.RowType, strings.Join(slices.Sorted(maps.Keys(s.others)), ", ")))
	}
}

func (s *spreadsheet) renderer(*Dump) query.Renderer {
	return &csvRows{columns: s.Columns, kind: s.RowType}
}

// csvRows renders a dump's rows of one type.
type csvRows struct {
	columns []csv.Column
	kind    string
	fields  display.Fields
	rows    display.Rows
	line    row.Line
	text    []byte
}

func (c *csvRows) Record(dst []byte, r *display.Record) []byte {
	if r.Batch.Control() {
		return c.spelt(dst, c.rows.Record(c.text[:0], r))
	}
	if c.kind != "record" {
		return nil
	}
	return csv.AppendRow(dst, c.columns, c.fields.Of(r), r.Spill)
}

func (c *csvRows) Batch(dst []byte, source *display.Source, batch *decode.Piece) []byte {
	return c.spelt(dst, c.rows.Batch(c.text[:0], source, batch))
}

func (c *csvRows) Entry(dst []byte, source *display.Source, entry *display.Entry) []byte {
	return c.spelt(dst, c.rows.Entry(c.text[:0], source, entry))
}

func (c *csvRows) spelt(dst, line []byte) []byte {
	if c.text = line; !bytes.HasPrefix(line, row.New(nil, c.kind)) {
		return nil
	}
	return csv.AppendRow(dst, c.columns, c.line.Read(line), nil)
}
