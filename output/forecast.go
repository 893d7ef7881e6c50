package output

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"kseg/internal/broker/load"
	"kseg/internal/verify"
	"kseg/output/table"
)

// forecastLines is how many blockers or discards a table lists for one node.
const forecastLines = 10

func (p *Printer) forecastRows(f *load.Forecast) {
	p.emit(p.row("forecast").IntOrNull("nodeId", int64(f.NodeID)).Strings("dirs", f.Dirs).Bool("starts", f.Starts).Word("kafkaVersion", load.KafkaVersion))
	for _, d := range f.Discards {
		p.emit(p.row("discard").StringOrNull("topic", d.Topic).Int("partition", int64(d.Partition)).Int("records", d.Records).
			IntOrNull("logStartOffset", d.LogStartOffset).IntOrNull("logEndOffset", d.LogEndOffset).
			IntOrNull("firstOffset", d.FirstOffset).IntOrNull("nodeId", int64(f.NodeID)).StringOrNull("dir", d.Dir))
	}
}

func (p *Printer) forecastTable(result *verify.Result, clusterIsSafe bool) {
	forecasts := result.Forecasts
	if len(forecasts) == 0 {
		return
	}
	p.Section()
	p.Paragraph("", "Forecast for Kafka "+load.KafkaVersion+":")
	for _, f := range forecasts {
		node := "the node in " + f.Dirs[0]
		if f.NodeID >= 0 {
			if node = fmt.Sprintf("node %d", f.NodeID); len(forecasts) > 1 {
				node += " (" + strings.Join(f.Dirs, ", ") + ")"
			}
		}
		switch {
		case !f.Starts:
			p.Verdict(table.Red, "WILL NOT START", node+", because of:")
			p.listSome(len(f.Blockers), func(i int) string { return f.Blockers[i].File })
			if len(f.Discards) > 0 {
				p.Paragraph("", "Once it does start, or in trying, it throws away:")
			}
		case len(f.Discards) > 0:
			p.Verdict(table.Red, "WILL LOSE RECORDS", node+" will start, and throw away:")
		case result.HasErrors(f):
			p.Verdict(table.Yellow, "WILL START", node+" throws nothing readable away, but the errors above remain.")
		case !clusterIsSafe:
			p.Verdict(table.Yellow, "WILL START", node+" throws nothing away by itself, but see the cluster's verdict.")
		default:
			p.Verdict(table.Green, "WILL START", node+" will keep everything.")
		}
		p.discardLines(f.Discards)
	}
}

func (p *Printer) discardLines(discards []load.Discard) {
	discards = slices.Clone(discards)
	slices.SortStableFunc(discards, func(a, b load.Discard) int { return cmp.Compare(b.Records, a.Records) })
	p.listSome(len(discards), func(i int) string {
		d, end := discards[i], "it will not have the partition"
		if d.LogEndOffset >= 0 {
			end = "the log will end at " + table.Number(d.LogEndOffset)
		}
		return fmt.Sprintf("%s of %s-%d, from offset %s; %s", table.Counted(d.Records, "readable record"), d.Topic, d.Partition, table.Number(d.FirstOffset), end)
	})
}

func (p *Printer) listSome(count int, line func(i int) string) {
	for i := range min(count, forecastLines) {
		p.Paragraph("  ", line(i))
	}
	if count > forecastLines {
		p.Paragraph("  ", fmt.Sprintf("… and %s more; -o json lists them all.", table.Count(int64(count-forecastLines))))
	}
}
