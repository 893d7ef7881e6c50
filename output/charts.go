package output

import (
	"fmt"
	"slices"
	"strings"

	"kseg/internal/stats"
	"kseg/output/table"
)

// bar is one line of a chart.
type bar struct {
	// label names the bar, and amount is its value as text.
	label, amount string
	value         int64
}

func (s *Stats) printCharts(p *stats.Partition) {
	var sizes, written []bar
	first := slices.IndexFunc(p.BatchSizes[:], func(batches int64) bool { return batches > 0 })
	for bits, left := first, p.Batches; left > 0; bits++ {
		batches := p.BatchSizes[bits]
		sizes = append(sizes, bar{"< " + strings.Replace(table.Size(1<<bits), ".0", "", 1), table.Count(batches), batches})
		left -= batches
	}
	for _, period := range p.WriteTimeline.Periods {
		written = append(written, bar{table.Time(period.Start, table.SecondsWidth), table.Size(period.Bytes), period.Bytes})
	}
	s.printChart("Batch sizes", sizes)
	s.printChart(fmt.Sprintf("Bytes written per %s (UTC; empty periods are left out)", table.Duration(p.WriteTimeline.Length)), written)
}

func (p *Printer) printChart(title string, bars []bar) {
	if len(bars) == 0 {
		return
	}
	p.Title(title)
	labelWidth, amountWidth, largest := 0, 0, int64(1)
	for _, b := range bars {
		labelWidth, amountWidth, largest = max(labelWidth, len(b.label)), max(amountWidth, len(b.amount)), max(largest, b.value)
	}
	room := max(1, min(p.Width, 100)-labelWidth-amountWidth-3*table.ColumnGap)
	for _, b := range bars {
		p.Line(fmt.Sprintf("  %*s  %*s", labelWidth, b.label, amountWidth, b.amount) + p.barText(b.value, largest, room))
	}
}

// barText is a gap and then a bar, which takes all of room for the largest value.
func (p *Printer) barText(value, largest int64, room int) string {
	if value <= 0 || room <= 0 {
		return ""
	}
	// Rounding up keeps a small value from looking like none.
	return "  " + p.Paint(table.Cyan, strings.Repeat("▇", int((value*int64(room)+largest-1)/largest)))
}

// barChart is a table with a bar after each row. Its cells are not yet escaped.
type barChart struct {
	columns []table.Column
	rows    [][]string
	// values has the number that each row's bar shows.
	values []int64
}

func (t *barChart) add(cells []string, value int64) {
	t.rows, t.values = append(t.rows, cells), append(t.values, value)
}

// printBarChart cuts the left-aligned columns in the middle, to leave room for the bars.
func (p *Printer) printBarChart(t barChart) {
	if len(t.rows) == 0 {
		return
	}
	const shortestBar, longestBar, narrowest = 8, 40, 12
	titles, widths, used := make([]string, len(t.columns)), make([]int, len(t.columns)), 0
	for i, c := range t.columns {
		titles[i], widths[i] = c.Title, len(c.Title)
		for _, cells := range t.rows {
			widths[i] = max(widths[i], table.Width(table.Printable(cells[i])))
		}
		used += widths[i] + table.ColumnGap
	}
	for ; used+shortestBar > p.Width; used-- {
		widest := slices.Index(widths, slices.Max(widths))
		if !t.columns[widest].Left || widths[widest] <= narrowest {
			break
		}
		widths[widest]--
	}
	line := func(cells []string) string {
		padded := make([]string, len(cells))
		for i, cell := range cells {
			cell = fitMiddle(cell, widths[i])
			if gap := strings.Repeat(" ", max(0, widths[i]-table.Width(cell))); t.columns[i].Left {
				padded[i] = cell + gap
			} else {
				padded[i] = gap + cell
			}
		}
		return strings.Join(padded, "  ")
	}
	p.Section()
	p.Line(p.Paint(table.Bold, line(titles)))
	largest := slices.Max(t.values)
	for i, cells := range t.rows {
		p.Line(line(cells) + p.barText(t.values[i], largest, min(p.Width-used, longestBar)))
	}
}

// fitMiddle keeps both ends of a name, since names often differ only at the end.
func fitMiddle(name string, room int) string {
	if name = table.Printable(name); len(name) <= room || !table.IsPlainASCII([]byte(name)) {
		return table.Fit(name, room)
	}
	return table.Fit(name, room-room/2) + name[len(name)-room/2:]
}
