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
	label, amount string
	value         int64
}

func (s *Stats) charts(p *stats.Partition) {
	var sizes, written []bar
	first := slices.IndexFunc(p.BatchSizes[:], func(batches int64) bool { return batches > 0 })
	for bits, left := first, p.Batches; left > 0; bits++ {
		batches := p.BatchSizes[bits]
		sizes = append(sizes, bar{"< " + strings.Replace(table.Size(1<<bits), ".0", "", 1), table.Count(batches), batches})
		left -= batches
	}
	for _, period := range p.Written.Periods {
		written = append(written, bar{table.Time(period.Start, table.SecondsWidth), table.Size(period.Bytes), period.Bytes})
	}
	s.chart("Batch sizes", sizes)
	s.chart(fmt.Sprintf("Bytes written per %s (UTC; empty periods are left out)", table.Duration(p.Written.Length)), written)
}

func (p *Printer) chart(title string, bars []bar) {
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
		// Rounding up keeps a small value from looking like none.
		length := int((b.value*int64(room) + largest - 1) / largest)
		line := fmt.Sprintf("  %*s  %*s", labelWidth, b.label, amountWidth, b.amount)
		if length > 0 {
			line += "  " + p.Paint(table.Cyan, strings.Repeat("▇", length))
		}
		p.Line(line)
	}
}
