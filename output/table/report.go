package table

import (
	"fmt"
	"strings"

	"github.com/olekukonko/tablewriter"
	"github.com/olekukonko/tablewriter/tw"
)

// Table prints a table whose rows are all known, and so can be measured. Its
// cells must be printable.
func (p *Page) Table(columns []Column, rows [][]string) {
	for _, cells := range rows {
		for i, cell := range cells {
			columns[i].Width = max(columns[i].Width, Width(cell))
		}
	}
	FitColumns(columns, p.Width)
	var titles []string
	var alignment tw.Alignment
	for _, c := range columns {
		switch {
		case c.hidden:
		case c.Left:
			titles, alignment = append(titles, c.Title), append(alignment, tw.AlignLeft)
		default:
			titles, alignment = append(titles, c.Title), append(alignment, tw.AlignRight)
		}
	}

	// The library drops write errors, so it draws into memory.
	var drawn strings.Builder
	table := tablewriter.NewTable(&drawn,
		tablewriter.WithRendition(tw.Rendition{Borders: tw.BorderNone, Settings: tw.Settings{Lines: tw.LinesNone, Separators: tw.SeparatorsNone}}),
		tablewriter.WithPadding(tw.Padding{Right: spaces[:ColumnGap], Overwrite: true}),
		tablewriter.WithRowAutoWrap(tw.WrapNone), tablewriter.WithEastAsian(tw.Off),
		tablewriter.WithRowAlignmentConfig(tw.CellAlignment{PerColumn: alignment}))
	printed := [][]string{titles}
	for _, cells := range rows {
		var kept []string
		for i, cell := range cells {
			if !columns[i].hidden {
				kept = append(kept, cell)
			}
		}
		printed = append(printed, kept)
	}
	err := table.Bulk(printed)
	if err == nil {
		err = table.Render()
	}
	if err != nil {
		p.Err = fmt.Errorf("drawing a table: %w", err)
	}

	colour := Bold
	for line := range strings.Lines(drawn.String()) {
		p.Line(p.Paint(colour, strings.TrimRight(line, " \n")))
		colour = ""
	}
	for _, line := range Wrap(hiddenNote(columns), p.Width) {
		p.Line(p.Paint(Dim, line))
	}
}

// LongTable prints a table that may have too many rows to hold, so cells is called twice
// for each. It escapes the cells, and cuts the widest column of rank 0 if need be.
func (p *Page) LongTable(columns []Column, count int, cells func(i int) []string) {
	for i := range count {
		for k, cell := range cells(i) {
			columns[k].Width = max(columns[k].Width, len(columns[k].Title), Width(Printable(cell)))
		}
	}
	for needed, widest := measure(columns); needed > p.Width && widest.Width > len(widest.Title); needed, widest = measure(columns) {
		widest.Width -= max(1, min(needed-p.Width, widest.Width-len(widest.Title))/2)
	}
	FitColumns(columns, p.Width)
	p.Section()
	p.Line(p.Paint(Bold, Heading(columns, 0)))
	var line Row
	printLine := func(cells []string) {
		line.Start(line.Buffer[:0], columns, 0)
		for k, cell := range cells {
			if cell = Fit(cell, columns[k].Width); line.Next(Width(cell)) {
				line.Buffer = append(line.Buffer, cell...)
			}
		}
		p.Line(strings.TrimRight(string(line.Buffer), " "))
	}
	for i := range count {
		row, last := cells(i), len(columns)-1
		if !columns[last].Wrap || row[last] == "" {
			printLine(row)
			continue
		}
		for _, part := range Wrap(row[last], columns[last].Width) {
			printLine(append(row[:last:last], part))
			row = make([]string, len(columns))
		}
	}
	if note := hiddenNote(columns); note != "" {
		p.Line(p.Paint(Dim, Fit(note, p.Width)))
	}
}

// measure gives the room that the columns of rank 0 need, and the one that is widest beyond its title.
func measure(columns []Column) (needed int, widest *Column) {
	needed, widest = -ColumnGap, &columns[0]
	for i := range columns {
		if c := &columns[i]; c.Rank == 0 {
			if needed += c.Width + ColumnGap; c.Width-len(c.Title) > widest.Width-len(widest.Title) {
				widest = c
			}
		}
	}
	return needed, widest
}

// hiddenNote names the columns that did not fit, or is empty.
func hiddenNote(columns []Column) string {
	var titles []string
	for _, c := range columns {
		if c.hidden {
			titles = append(titles, strings.ToLower(c.Title))
		}
	}
	if titles == nil {
		return ""
	}
	return "(--width 0 adds: " + strings.Join(titles, ", ") + ")"
}

// Facts prints labelled lines, each wrapped under its own start.
func (p *Page) Facts(pairs ...[2]string) {
	labelWidth := 0
	for _, pair := range pairs {
		labelWidth = max(labelWidth, len(pair[0]))
	}
	for _, pair := range pairs {
		label := pair[0]
		for _, line := range Wrap(pair[1], p.Width-labelWidth-2*ColumnGap) {
			p.Line("  " + p.Paint(Dim, label) + spaces[:labelWidth-len(label)+ColumnGap] + line)
			label = ""
		}
	}
}

// Title starts a section with a line in bold.
func (p *Page) Title(text string) {
	p.Section()
	p.Line(p.Paint(Bold, Printable(text)))
}
