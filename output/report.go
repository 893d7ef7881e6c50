package output

import (
	"fmt"
	"strings"

	"github.com/olekukonko/tablewriter"
	"github.com/olekukonko/tablewriter/tw"
)

// report prints a table whose rows are all known, and so can be measured. Its
// cells must be printable.
func (p *Printer) report(columns []column, rows [][]string) {
	for _, cells := range rows {
		for i, cell := range cells {
			columns[i].width = max(columns[i].width, widthOfText(cell))
		}
	}
	fitColumns(columns, p.style.width)
	var titles, dropped []string
	var alignment tw.Alignment
	for _, c := range columns {
		switch {
		case c.hidden:
			dropped = append(dropped, c.title)
		case c.left:
			titles, alignment = append(titles, c.title), append(alignment, tw.AlignLeft)
		default:
			titles, alignment = append(titles, c.title), append(alignment, tw.AlignRight)
		}
	}

	// The library drops write errors, so it draws into memory.
	var drawn strings.Builder
	table := tablewriter.NewTable(&drawn,
		tablewriter.WithRendition(tw.Rendition{Borders: tw.BorderNone, Settings: tw.Settings{Lines: tw.LinesNone, Separators: tw.SeparatorsNone}}),
		tablewriter.WithPadding(tw.Padding{Right: spaces[:columnGap], Overwrite: true}),
		tablewriter.WithRowAutoWrap(tw.WrapNone), tablewriter.WithEastAsian(tw.Off),
		tablewriter.WithRowAlignmentConfig(tw.CellAlignment{PerColumn: alignment}))
	shown := [][]string{titles}
	for _, cells := range rows {
		var kept []string
		for i, cell := range cells {
			if !columns[i].hidden {
				kept = append(kept, cell)
			}
		}
		shown = append(shown, kept)
	}
	err := table.Bulk(shown)
	if err == nil {
		err = table.Render()
	}
	if err != nil {
		p.Failure(fmt.Errorf("drawing a table: %w", err))
	}

	colour := bold
	for line := range strings.Lines(drawn.String()) {
		p.line(p.style.paint(colour, strings.TrimRight(line, " \n")))
		colour = ""
	}
	if len(dropped) > 0 {
		for _, line := range wrap("(--width 0 adds: "+strings.ToLower(strings.Join(dropped, ", "))+")", p.style.width) {
			p.line(p.style.paint(dim, line))
		}
	}
}

// facts prints labelled lines, each wrapped under its own start.
func (p *Printer) facts(pairs ...[2]string) {
	labelWidth := 0
	for _, pair := range pairs {
		labelWidth = max(labelWidth, len(pair[0]))
	}
	for _, pair := range pairs {
		label := pair[0]
		for _, line := range wrap(pair[1], p.style.width-labelWidth-2*columnGap) {
			p.line("  " + p.style.paint(dim, label) + spaces[:labelWidth-len(label)+columnGap] + line)
			label = ""
		}
	}
}

// title starts a section with a line in bold.
func (p *Printer) title(text string) {
	p.section()
	p.line(p.style.paint(bold, printable(text)))
}
