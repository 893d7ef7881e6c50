package output

import (
	"fmt"
	"math"

	"kseg/format"
	"kseg/internal/stats/compression"
	"kseg/output/table"
)

// Compression prints the answer of stats --compression. top counts topics, and is negative if it was not given.
func (p *Printer) Compression(topics []*compression.Topic, top int) error {
	p.StopProgress()
	return p.show(func() {
		for _, t := range firstOf(topics, top) {
			for codec := range t.WithSameBatches {
				p.emit(p.newRow("compression").String("topic", t.Name).Word("codec", format.Codec(codec).String()).Int("bytes", rounded(t.WithSameBatches[codec])).
					Int("largerBatchBytes", rounded(t.WithLargerBatches[codec])).Int("currentBytes", t.Bytes).Bool("approximate", true))
			}
		}
	}, func() { p.printCompression(topics, topOrDefault(top)) })
}

// firstOf is the first n items, or all for a negative n.
func firstOf[T any](items []T, n int) []T { return items[:min(uint(n), uint(len(items)))] }

func rounded(bytes float64) int64 { return int64(math.Round(bytes)) }

func (p *Printer) printCompression(topics []*compression.Topic, top int) {
	p.EndFindings()
	for _, t := range firstOf(topics, top) {
		p.Title(table.FitEnd(fmt.Sprintf("%s: %s in %s", t.Name, table.Size(t.Bytes), table.CountOf(t.Batches, "batch")), p.Width))
		if t.Batches == 0 {
			continue
		}
		var rows [][]string
		saving := func(bytes float64) string { return percent(float64(t.Bytes-rounded(bytes)), float64(t.Bytes)) }
		for codec, same := range t.WithSameBatches {
			larger := t.WithLargerBatches[codec]
			rows = append(rows, []string{format.Codec(codec).String(), table.Size(rounded(same)), saving(same), table.Size(rounded(larger)), saving(larger)})
		}
		p.Table([]table.Column{{Title: "CODEC", Left: true}, {Title: "SIZE"}, {Title: "SAVES"}, {Title: "IN LARGER BATCHES", Rank: 1}, {Title: "SAVES", Rank: 1}}, rows)
	}
	text := fmt.Sprintf("These are estimates from a sample, at Kafka's default levels. A larger batch has %s of records.", table.Size(compression.LargerBatchSize))
	if len(topics) > top {
		text += fmt.Sprintf(" The largest %d of %d topics are shown; --top N shows more.", top, len(topics))
	}
	p.Section()
	p.Paragraph("", text)
}
