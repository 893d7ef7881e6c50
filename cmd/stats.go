package cmd

import (
	"context"

	"github.com/spf13/cobra"

	"kseg/internal/stats"
	"kseg/output"
)

type statsOptions struct {
	segments           bool
	millis, bytes, now optionalInt
}

func init() { commands = append(commands, (*app).statsCommand) }

func (a *app) statsCommand() *cobra.Command {
	var o statsOptions
	command := &cobra.Command{
		Use: "stats PATH...", Short: "What does this partition hold, and what will retention delete?", SuggestFor: []string{"du", "info", "retention"},
		Long: `What does this partition hold, and what will retention delete?

Gives offsets, size, records, time span, formats, codecs and tombstones: for one
partition with charts, and for several as a table with a total. Given a topic's
retention settings, it says which segments the broker would delete, and which
one holds the rest back.`,
		Example: `  kseg stats /var/lib/kafka/data
  kseg stats orders-0 --segments
  kseg stats orders-0 --retention-ms 7d --retention-bytes 10GiB`,
		Args: paths(1, 0),
		RunE: func(command *cobra.Command, args []string) error { return a.stats(command.Context(), &o, args) },
	}
	command.Flags().BoolVar(&o.segments, "segments", false, "list each segment")
	o.millis.define(command, "retention-ms", "", orOff(parseDuration), "the topic's retention.ms as a `DURATION`, such as 604800000, 7d or 168h")
	o.bytes.define(command, "retention-bytes", "", orOff(parseSize), "the topic's retention.bytes as a `SIZE`, such as 10GiB")
	o.now.define(command, "now", "", parseTime, "take `TIME` for the present")
	return command
}

func (a *app) stats(ctx context.Context, o *statsOptions, args []string) error {
	found := a.resolveLogs(ctx, args...)
	view := &output.Stats{Printer: a.printer, Detailed: len(found.Partitions) == 1 && len(found.LogDirs) == 0, Segments: o.segments}
	if o.millis.set || o.bytes.set || o.now.set {
		view.Segments, view.Policy = true, &stats.Policy{Millis: o.millis.or(-1), Bytes: o.bytes.or(-1), Now: o.now.orNow()}
		// What happens to one segment depends on all the others.
		found.Partitions = a.wholePartitions(found.Partitions)
	}
	err := stats.Collect(ctx, a.withProgress(found.Partitions, 1), found.Partitions, &a.report, func(p *stats.Partition) error {
		if view.Policy != nil {
			p.Apply(*view.Policy)
			if err := a.report.Findings(p.Doubts()); err != nil {
				return err
			}
		}
		return view.Partition(p)
	})
	if err != nil {
		return err
	}
	a.found = a.report.short
	return view.End()
}
