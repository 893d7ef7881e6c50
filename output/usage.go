package output

import (
	"encoding/hex"
	"fmt"
	"math"
	"slices"
	"strings"

	"kseg/internal/display"
	"kseg/internal/stats/usage"
	"kseg/output/table"
)

// defaultTop is how many rows a table has without --top.
const defaultTop = 20

// topOrDefault gives the number of rows in a table for a --top, which is negative if it was not given.
func topOrDefault(top int) int {
	if top < 0 {
		return defaultTop
	}
	return top
}

// Usage prints the answer of stats --by. top is negative if it was not given.
func (p *Printer) Usage(result *usage.Result, top int) (err error) {
	p.StopProgress()
	p.showBuffered(func() { err = p.emitUsage(result, top) }, func() { err = p.printUsage(result, topOrDefault(top)) })
	if err != nil {
		return err
	}
	return p.Flush()
}

func (p *Printer) emitUsage(result *usage.Result, top int) error {
	for r, err := range result.Largest(top) {
		if err != nil {
			return err
		}
		o := p.newRow("usage")
		if r.Key != nil {
			o = r.Key.AppendKeyFields(o, display.HeaderNameFields)
		} else {
			o = display.AppendPayload(o, display.HeaderNameFields, r.Name, display.Auto, nil)
		}
		if o = o.Int("bytes", r.Bytes).IntOrNull("records", r.Records); result.By != usage.ByNode && result.By != usage.ByProducer {
			o = o.StringOrNull("topic", r.Topic)
		}
		switch result.By {
		case usage.ByTopic:
			o = o.Int("partitions", r.Partitions).Float("skew", roundedSkew(r.Skew))
		case usage.ByPartition:
			o = o.IntOrNull("nodeId", int64(r.NodeID)).Float("skew", roundedSkew(r.Skew))
		case usage.ByNode:
			o = o.IntOrNull("nodeId", int64(r.NodeID)).Int("partitions", r.Partitions)
		case usage.ByProducer:
			o = o.Int("batches", r.Batches).Bool("tinyBatches", r.HasTinyBatches())
		}
		if r.NameTruncated {
			o = o.Bool("nameCut", true)
		}
		if result.Approximate {
			o = o.Bool("approximate", true)
		}
		p.emit(o)
	}
	o := p.newRow("summary").Int("distinct", result.Distinct).Int("bytes", result.Bytes).IntOrNull("records", result.Records)
	p.emit(o.Bool("approximate", result.Approximate).Int("missedBytes", result.MissedBytes).Int("missedRecords", result.MissedRecords))
	return nil
}

// roundedSkew rounds to two decimals. A negative skew, which is not known, gives NaN.
func roundedSkew(skew float64) float64 {
	if skew < 0 {
		return math.NaN()
	}
	return math.Round(skew*100) / 100
}

// usageColumn is a column of the table, after the name.
type usageColumn struct {
	table.Column
	cell func(*usage.Row) string
}

func usageColumns(result *usage.Result) []usageColumn {
	size := usageColumn{table.Column{Title: "SIZE"}, func(r *usage.Row) string { return table.Size(r.Bytes) }}
	share := usageColumn{table.Column{Title: "SHARE"}, func(r *usage.Row) string { return percent(float64(r.Bytes), float64(result.Bytes)) }}
	records := usageColumn{table.Column{Title: "RECORDS"}, func(r *usage.Row) string { return table.Count(r.Records) }}
	partitions := usageColumn{table.Column{Title: "PARTITIONS"}, func(r *usage.Row) string { return table.Count(r.Partitions) }}
	skew := usageColumn{table.Column{Title: "SKEW"}, func(r *usage.Row) string {
		if r.Skew < 0 {
			return "-"
		}
		return fmt.Sprintf("%.1fx", r.Skew)
	}}
	switch result.By {
	case usage.ByTopic:
		return []usageColumn{size, share, partitions, skew}
	case usage.ByNode:
		return []usageColumn{size, share, partitions}
	case usage.ByPartition:
		return []usageColumn{{table.Column{Title: "NODE"}, func(r *usage.Row) string { return table.NumberOrDash(int64(r.NodeID)) }}, size, share, skew}
	case usage.ByProducer:
		return []usageColumn{size, share, records, {table.Column{Title: "BATCHES"}, func(r *usage.Row) string { return table.Count(r.Batches) }},
			{table.Column{Title: "MEAN BATCH"}, func(r *usage.Row) string {
				if r.HasTinyBatches() {
					return "tiny " + table.Size(r.Bytes/r.Batches)
				}
				return table.Size(r.Bytes / max(1, r.Batches))
			}}}
	}
	if result.Topics > 1 {
		return []usageColumn{{table.Column{Title: "TOPIC", Left: true}, func(r *usage.Row) string { return r.Topic }}, size, share, records}
	}
	return []usageColumn{size, share, records}
}

func (p *Printer) printUsage(result *usage.Result, top int) error {
	p.EndFindings()
	columns, chart := usageColumns(result), barChart{columns: []table.Column{{Title: strings.ToUpper(string(result.By)), Left: true}}}
	for _, c := range columns {
		chart.columns = append(chart.columns, c.Column)
	}
	cellsOf := func(r *usage.Row) []string {
		cells := []string{usageName(result.By, r)}
		for _, c := range columns {
			cells = append(cells, c.cell(r))
		}
		return cells
	}
	for r, err := range result.Largest(top) {
		if err != nil {
			return err
		}
		chart.add(cellsOf(r), r.Bytes)
	}
	p.printBarChart(chart)
	if result.By == usage.ByKey {
		// A hot key may have small records, and so be missing above.
		const hotKeys = 5
		hot := barChart{columns: slices.Clone(chart.columns)}
		hot.columns[0].Title = "HOT KEY (MOST RECORDS)"
		for r, err := range result.MostRecords(min(top, hotKeys)) {
			if err != nil {
				return err
			}
			if r.Records > 1 {
				hot.add(cellsOf(r), r.Records)
			}
		}
		if !slices.EqualFunc(hot.rows, chart.rows[:len(hot.rows)], slices.Equal) {
			p.printBarChart(hot)
		}
	}
	p.Section()
	p.Paragraph("", usageText(result, len(chart.rows)))
	if result.By == usage.ByProducer {
		return p.printTinyBatchAdvice(result)
	}
	return nil
}

// usageName is the text of a row's first cell: its topic, node, partition, key, producer or header.
func usageName(by usage.By, r *usage.Row) string {
	name, end := r.Name, ""
	if key := r.Key; key != nil {
		if key.Decoded != nil && key.Decoded.Key.Type != "" {
			return string(display.AppendKeySummary(nil, key))
		}
		if name, end = key.KeyWithoutWindow(), keySuffixText(key); key.KeySide.JSON() != nil {
			return string(key.KeySide.JSON()) + end
		}
		if text, fits := display.AppendAs(nil, name, key.KeySide.Format); fits {
			return string(text)
		}
	}
	if r.NameTruncated {
		end = table.CutMark
	}
	switch {
	case by == usage.ByProducer && string(name) == "-1":
		return "<none>"
	case name == nil:
		return "<null>"
	case len(name) == 0:
		return "<empty>" + end
	case !looksLikeText(name, len(name)):
		return "0x" + hex.EncodeToString(name) + end
	}
	return string(name) + end
}

// usageText is the sentences under a table of shown rows.
func usageText(result *usage.Result, shown int) string {
	names := table.CountOf(result.Distinct, string(result.By))
	text := fmt.Sprintf("%s of logs in %s.", table.Size(result.Bytes), names)
	switch result.By {
	case usage.ByKey:
		if names = table.CountOf(result.Distinct, "distinct key"); result.Approximate {
			names = "about " + names
		}
		text = fmt.Sprintf("%s with %s: %s of keys and values, before compression.", table.CountOf(result.Records, "record"), names, table.Size(result.Bytes))
	case usage.ByNode:
		text = table.Size(result.Bytes) + " of logs, with every replica."
	case usage.ByHeader:
		text = fmt.Sprintf("%s: %s of names and values, before compression.", table.CountOf(result.Distinct, "header name"), table.Size(result.Bytes))
	case usage.ByProducer:
		text = fmt.Sprintf("%s of batches from %s.", table.Size(result.Bytes), table.CountOf(result.Distinct, "producer id"))
	}
	if int64(shown) < result.Distinct {
		text += fmt.Sprintf(" The largest %d are shown; --top N shows more.", shown)
	}
	switch {
	case result.Approximate:
		text += fmt.Sprintf(" The rows are approximate, since there were too many to keep: each may be too low by up to %s and %s.",
			table.Size(result.MissedBytes), table.CountOf(result.MissedRecords, "record"))
	case result.By == usage.ByTopic:
		text += " SKEW is a topic's largest partition over the mean of those given."
	case result.By == usage.ByPartition:
		text += " SKEW is a partition's size over the mean of its topic's."
	}
	return text
}

// printTinyBatchAdvice names the producers of tiny batches, which may be too small for the table.
func (p *Printer) printTinyBatchAdvice(result *usage.Result) error {
	const mostNamed = 5
	var names []string
	var producers, batches int64
	for r, err := range result.MostRecords(-1) {
		if err != nil {
			return err
		}
		if r.HasTinyBatches() {
			if producers, batches = producers+1, batches+r.Batches; producers <= mostNamed {
				names = append(names, usageName(result.By, r))
			}
		}
	}
	if producers > mostNamed {
		names = append(names, "and more")
	}
	if producers > 0 {
		p.Paragraph("", fmt.Sprintf("%s sent %s of under 1 KiB on average: %s. A higher linger.ms makes batches larger; --compression says what that saves.",
			table.CountOf(producers, "producer id"), table.CountOf(batches, "batch"), strings.Join(names, ", ")))
	}
	return nil
}

func percent(part, whole float64) string {
	if whole == 0 {
		return "-"
	}
	return fmt.Sprintf("%.0f%%", 100*part/whole)
}
