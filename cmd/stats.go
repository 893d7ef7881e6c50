package cmd

import (
	"context"

	"github.com/spf13/cobra"

	"kseg/internal/stats"
	"kseg/internal/stats/usage"
	"kseg/output"
)

type statsOptions struct {
	// These ask for a list of the segments, for what retention would delete, and for what the log cleaner would do.
	segments, retention, cleaner         bool
	serverProperties                     string
	retentionMillis, retentionBytes, now optionalInt
	spaceOptions
}

func init() { commands = append(commands, (*app).statsCommand) }

func (a *app) statsCommand() *cobra.Command {
	var o statsOptions
	command := &cobra.Command{
		Use: "stats PATH...", Short: "What does this partition hold, and what will retention delete?", SuggestFor: []string{"du", "info", "retention", "cleaner"},
		Long: `What does this partition hold, and what will retention delete?

Gives offsets, size, records, time span, formats, codecs and tombstones: for one
partition with charts, and for several as a table with a total.

--retention says which segments the broker would delete, and why it keeps the
next one. --cleaner says why a compacted topic keeps growing. Both take each
topic's settings from the metadata log, and say where each came from.

--by, --reclaimable and --compression say what fills a disk, and what to do.`,
		Example: `  kseg stats /var/lib/kafka/data
  kseg stats /var/lib/kafka/data --by topic
  kseg stats /var/lib/kafka/data --retention --server-properties server.properties
  kseg stats profiles-0 --cleaner
  kseg stats orders-0 --retention-ms 7d --retention-bytes 10GiB`,
		Annotations: mainRowAnnotation("partition"),
		Args:        checkArgCount(1, 0),
		RunE: func(command *cobra.Command, args []string) error {
			if err := o.check(command.Flags().Changed); err != nil {
				return err
			}
			return a.runStats(command.Context(), &o, args)
		},
	}
	command.Flags().BoolVar(&o.segments, "segments", false, "list each segment")
	command.Flags().BoolVar(&o.retention, "retention", false, "say what retention would delete, by each topic's settings")
	command.Flags().BoolVar(&o.cleaner, "cleaner", false, "say what the log cleaner would do with each compacted partition")
	command.Flags().StringVar(&o.serverProperties, "server-properties", "", "take the broker's static settings from `FILE`")
	o.retentionMillis.define(command, "retention-ms", "", orMinusOne(parseDuration), "take `DURATION` for retention.ms, such as 604800000, 7d or 168h")
	o.retentionBytes.define(command, "retention-bytes", "", orMinusOne(parseSize), "take `SIZE` for retention.bytes, such as 10GiB")
	o.now.define(command, "now", "", parseTime, "take `TIME` for the present")
	for _, flag := range []string{"segments", "retention", "retention-ms", "retention-bytes"} {
		annotate(command, flag, rowsAnnotation, "segment")
	}
	annotate(command, "cleaner", rowsAnnotation, "cleaner")
	setFlagHeading(command, defaultFlagHeading)
	o.define(command)
	return command
}

func (a *app) statsRequest(ctx context.Context, o *statsOptions) (q stats.Request, err error) {
	q = stats.Request{Now: o.now.orNow(), RetentionMs: o.retentionMillis.valueOrNil(), RetentionBytes: o.retentionBytes.valueOrNil(), PredictCleaner: o.cleaner || o.reclaimable}
	q.UseTopicLimits = o.retention || o.serverProperties != "" && !o.cleaner || o.reclaimable
	q.PredictRetention = q.UseTopicLimits || o.retentionMillis.isSet || o.retentionBytes.isSet || o.now.isSet && !o.cleaner
	if o.serverProperties != "" {
		q.ServerProperties, err = a.readServerProperties(ctx, o.serverProperties)
	}
	return q, err
}

func (a *app) runStats(ctx context.Context, o *statsOptions, args []string) error {
	switch {
	case usage.By(o.by).ReadsRecords():
		return a.runUsageFromRecords(ctx, o, args)
	case o.by != "":
		return a.runUsageFromFileSizes(ctx, o, args)
	case o.compression:
		return a.runCompression(ctx, o, args)
	case o.reclaimable:
		return a.runReclaimable(ctx, o, args)
	}
	request, err := a.statsRequest(ctx, o)
	if err != nil {
		return err
	}
	found := a.findLogs(ctx, args...)
	view := &output.Stats{
		Printer: a.printer, Detailed: len(found.Sources) == 1 && len(found.LogDirs) == 0, Retention: request.PredictRetention, Cleaner: request.PredictCleaner,
	}
	view.Segments = o.segments || request.PredictRetention && (view.Detailed || !request.UseTopicLimits)
	if request.PredictRetention || request.PredictCleaner {
		// What happens to one segment depends on all the others.
		a.useWholePartitions(&found)
	}
	predictor, err := stats.NewPredictor(a.walkOptions(), found.Found, request, &a.report)
	if err != nil {
		return err
	}
	show := func(p *stats.Partition) error {
		if err := predictor.Apply(ctx, p); err != nil {
			return err
		}
		return view.Partition(p)
	}
	options := a.startProgress(found.Partitions, 1)
	for group := range a.loadEach(found.Sources) {
		if err := stats.Collect(ctx, options, group, &a.report, show); err != nil {
			return err
		}
	}
	a.foundProblem = a.report.incomplete || predictor.Metadata != nil && predictor.Metadata.Damaged
	return view.End(predictor.Metadata)
}
