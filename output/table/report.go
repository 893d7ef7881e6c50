package table

import (
	"fmt"
	"strings"

	"github.com/olekukonko/tablewriter"
	"github.com/olekukonko/tablewriter/tw"
)

// Report prints a table whose rows are all known, and so can be measured. Its
// cells must be printable.
func (p *Page) Report(columns []Column, rows [][]string) {
	for _, cells := range rows {
		for i, cell := range cells {
			columns[i].Width = max(columns[i].Width, Width(cell))
		}
	}
	FitColumns(columns, p.Width)
	var titles, dropped []string
	var alignment tw.Alignment
	for _, c := range columns {
		switch {
		case c.hidden:
			dropped = append(dropped, c.Title)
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
		p.fail(fmt.Errorf("drawing a table: %w", err))
	}

	colour := Bold
	for line := range strings.Lines(drawn.String()) {
		p.Line(p.Paint(colour, strings.TrimRight(line, " \n")))
		colour = ""
	}
	if len(dropped) > 0 {
		for _, line := range Wrap("(--width 0 adds: "+strings.ToLower(strings.Join(dropped, ", "))+")", p.Width) {
			p.Line(p.Paint(Dim, line))
		}
	}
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
