package output

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"kseg/internal/broker/load"
	"kseg/internal/broker/settings"
	"kseg/internal/verify"
	"kseg/output/table"
)

// maxForecastLines is how many blockers, discards or expiries a table lists for one node.
const maxForecastLines = 10

func (p *Printer) emitForecast(f *load.Forecast) {
	p.emit(p.newRow("forecast").IntOrNull("nodeId", int64(f.NodeID)).Strings("dirs", f.Dirs).Bool("starts", f.Starts).
		StringOrNull("kafkaVersion", f.Release.Name).StringOrNull("kafkaVersionSource", string(f.ReleaseSource)))
	for _, d := range f.Discards {
		p.emit(p.newRow("discard").StringOrNull("topic", d.Topic).Int("partition", int64(d.Partition)).Int("records", d.Records).
			IntOrNull("logStartOffset", d.LogStartOffset).IntOrNull("logEndOffset", d.LogEndOffset).
			IntOrNull("firstOffset", d.FirstOffset).IntOrNull("nodeId", int64(f.NodeID)).StringOrNull("dir", d.Dir))
	}
	for _, e := range f.Expiries {
		p.emit(p.newRow("expiry").StringOrNull("topic", e.Topic).Int("partition", int64(e.Partition)).Int("records", e.Records).
			Int("logStartOffset", e.LogStartOffset).IntOrNull("nodeId", int64(f.NodeID)).StringOrNull("dir", e.Dir).
			StringOrNull("limit", e.Limit.Name).StringOrNull("limitSource", string(e.Limit.Source)))
	}
}

func (p *Printer) printForecasts(result *verify.Result, clusterIsSafe bool) {
	forecasts, heading := result.Forecasts, ""
	for _, f := range forecasts {
		if own := forecastHeading(f); own != heading {
			heading = own
			p.Section()
			p.Paragraph("", heading)
		}
		node := "the node in " + f.Dirs[0]
		if f.NodeID >= 0 {
			if node = fmt.Sprintf("node %d", f.NodeID); len(forecasts) > 1 {
				node += " (" + strings.Join(f.Dirs, ", ") + ")"
			}
		}
		switch {
		case !f.Starts:
			p.Status(table.Red, "WILL NOT START", node+", because of:")
			blockers := slices.CompactFunc(slices.Clone(f.Blockers), func(a, b load.Blocker) bool { return a.File == b.File })
			p.printFirstLines(len(blockers), func(i int) string { return blockers[i].File })
			if len(f.Discards) > 0 {
				p.Paragraph("", "Once it does start, or in trying, it throws away:")
			}
		case len(f.Discards) > 0:
			p.Status(table.Red, "WILL LOSE RECORDS", node+" will start, and throw away:")
		case result.HasErrors(f):
			p.Status(table.Yellow, "WILL START", node+" throws nothing readable away, but the errors above remain.")
		case !clusterIsSafe:
			p.Status(table.Yellow, "WILL START", node+" throws nothing away by itself, but see the cluster's verdict.")
		case len(f.Expiries) > 0:
			p.Status(table.Yellow, "WILL START", node+" loads every record, but does not keep them all.")
		default:
			p.Status(table.Green, "WILL START", node+" will keep everything.")
		}
		p.printDiscards(f.Discards)
		p.printExpiries(f)
	}
}

func forecastHeading(f *load.Forecast) string {
	if f.ReleaseSource == load.Assumed {
		return "Forecast for Kafka " + f.Release.Name + " (assumed; --kafka-version names another):"
	}
	return "Forecast for Kafka " + f.Release.Name + ":"
}

// printExpiries prints the records that retention deletes soon after the broker's start, and how to keep them.
func (p *Printer) printExpiries(f *load.Forecast) {
	if len(f.Expiries) == 0 {
		return
	}
	expiries, total := slices.Clone(f.Expiries), int64(0)
	slices.SortStableFunc(expiries, func(a, b load.Expiry) int { return cmp.Compare(b.Records, a.Records) })
	for _, e := range expiries {
		total += e.Records
	}
	p.Paragraph("", "About 30 seconds after the start, retention deletes "+table.CountOf(total, "record")+":")
	p.printFirstLines(len(expiries), func(i int) string {
		e := expiries[i]
		return fmt.Sprintf("%s of %s-%d, below offset %s, by %s=%s (%s)",
			table.CountOf(e.Records, "record"), e.Topic, e.Partition, table.Number(e.LogStartOffset), e.Limit.Name, e.Limit.Text, e.Limit.Source)
	})
	advice := "To keep them, copy these partitions first: this release cannot delay retention. If other nodes are up, raise the limits before the start."
	if f.Release.DelaysRetention {
		advice = "To hold that off for a day, start with log.initial.task.delay.ms=86400000, which also delays the periodic checkpoints. " +
			"Then raise the limits with kafka-configs.sh, and restart without it."
	}
	if slices.ContainsFunc(expiries, func(e load.Expiry) bool { return e.Tiered }) {
		advice += " No setting delays it in tiered storage: copy those objects first."
	}
	if slices.ContainsFunc(expiries, func(e load.Expiry) bool { return e.Limit.Source == settings.Default }) {
		advice += " If server.properties changes the default, give --server-properties."
	}
	p.Paragraph("", advice)
}

// printDiscards prints the readable records that the broker throws away as it starts.
func (p *Printer) printDiscards(discards []load.Discard) {
	discards = slices.Clone(discards)
	slices.SortStableFunc(discards, func(a, b load.Discard) int { return cmp.Compare(b.Records, a.Records) })
	p.printFirstLines(len(discards), func(i int) string {
		d, end := discards[i], "it will not have the partition"
		if d.LogEndOffset >= 0 {
			end = "the log will end at " + table.Number(d.LogEndOffset)
		}
		return fmt.Sprintf("%s of %s-%d, from offset %s; %s", table.CountOf(d.Records, "readable record"), d.Topic, d.Partition, table.Number(d.FirstOffset), end)
	})
}

func (p *Printer) printFirstLines(count int, line func(i int) string) {
	for i := range min(count, maxForecastLines) {
		p.Paragraph("  ", line(i))
	}
	if count > maxForecastLines {
		p.Paragraph("  ", fmt.Sprintf("… and %s more; -o json lists them all.", table.Count(int64(count-maxForecastLines))))
	}
}
