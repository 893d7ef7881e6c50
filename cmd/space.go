package cmd

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"kseg/internal/cluster"
	"kseg/internal/display"
	"kseg/internal/input"
	"kseg/internal/query"
	"kseg/internal/stats"
	"kseg/internal/stats/compression"
	"kseg/internal/stats/reclaim"
	"kseg/internal/stats/usage"
	"kseg/output/csv"
)

// spaceOptions are the flags of stats that ask what fills a disk.
type spaceOptions struct {
	by, where                string
	reclaimable, compression bool
	top                      optionalInt
	decodingOptions
}

func (o *spaceOptions) define(command *cobra.Command) {
	flags := command.Flags()
	addChoiceFlag(command, &o.by, "by", "", "divide the space by topic, node, partition, key, producer or header", "topic", "node", "partition", "key", "producer", "header")
	o.by, flags.Lookup("by").DefValue = "", ""
	flags.BoolVar(&o.reclaimable, "reclaimable", false, "list what can be freed, and whether that is safe")
	flags.BoolVar(&o.compression, "compression", false, "estimate the size with each codec, and with larger batches")
	o.top.define(command, "top", "", parsePositive, "only the largest `N` (default 20 in a table)")
	flags.StringVar(&o.where, "where", "", "count only the records for which `EXPR` is true; with dump's flags for decoding, such as --schemas")
	annotate(command, "by", rowsAnnotation, "usage")
	annotate(command, "reclaimable", rowsAnnotation, "reclaimable")
	annotate(command, "compression", rowsAnnotation, "compression")
	setFlagHeading(command, "Space")
	o.decodingOptions.define(command)
	// The help lists these flags with the common ones, and refers to dump for them.
	flags.VisitAll(func(flag *pflag.Flag) {
		if flag.Annotations[groupAnnotation][0] == "Decoding" {
			annotate(command, flag.Name, groupAnnotation, commonGroup)
		}
	})
}

// check refuses the flags that would have no effect.
func (o *spaceOptions) check(has func(flag string) bool) error {
	given := func(flags ...string) []string {
		return slices.DeleteFunc(flags, func(flag string) bool { return !has(flag) })
	}
	questions, others := given("by", "reclaimable", "compression"), given("segments", "retention", "cleaner")
	if !o.reclaimable {
		others = append(others, given("server-properties", "retention-ms", "retention-bytes")...)
	}
	forRecords := given("where", "schemas", "key-format", "value-format", "key-type", "value-type")
	switch all := slices.Concat(questions, others); {
	case len(questions) > 0 && len(all) > 1:
		return fmt.Errorf("--%s and --%s ask different questions; give one of them", all[0], all[1])
	case len(questions) == 0 && o.top.isSet:
		return errors.New("--top is for --by, --reclaimable and --compression")
	case len(forRecords) > 0 && !usage.By(o.by).ReadsRecords():
		return fmt.Errorf("--%s is for --by key, producer or header", forRecords[0])
	}
	return nil
}

// limit is --top, or -1.
func (o *spaceOptions) limit() int { return int(min(o.top.or(-1), math.MaxInt32)) }

// runUsageFromFileSizes is stats --by topic, node or partition, which takes the sizes of files.
func (a *app) runUsageFromFileSizes(ctx context.Context, o *statsOptions, args []string) error {
	sizes, f := usage.Sizes{By: usage.By(o.by)}, &a.common.formatFlags
	a.allReplicas = a.allReplicas || sizes.By == usage.ByNode
	found := a.findLogs(ctx, args...)
	// Only the count of records needs the logs to be read, and the table has no such column.
	countsRecords := f.formatName != "table" && (!f.options.ColumnsNamed || slices.ContainsFunc(f.options.Columns, func(c csv.Column) bool { return c.Field() == "records" }))
	options := a.walkOptions()
	if countsRecords {
		options = a.startProgress(found.Partitions, 1)
	}
	for group := range a.loadEach(found.Sources) {
		if countsRecords {
			if err := sizes.AddByReading(ctx, options, group, &a.report); err != nil {
				return err
			}
			continue
		}
		sizes.AddByFileSize(group, &a.report)
	}
	return a.printDiskUsage(sizes.Result(), o, len(found.Sources))
}

func (a *app) printDiskUsage(result *usage.Result, o *statsOptions, sources int) error {
	if a.foundProblem = a.report.incomplete; sources == 0 {
		return nil
	}
	return a.printer.Usage(result, o.limit())
}

// runUsageFromRecords is stats --by key, producer or header, which reads the records.
func (a *app) runUsageFromRecords(ctx context.Context, o *statsOptions, args []string) (err error) {
	if f := &a.common.formatFlags; f.formatName == "csv" && f.options.Columns == nil && f.options.RowType == "usage" {
		// Without columns, CSV would hold every row until the end.
		f.options.Columns = csv.FieldColumns("name", "bytes", "records", "topic", "nameEncoding", "approximate")
		if usage.By(o.by) == usage.ByProducer {
			f.options.Columns = csv.FieldColumns("name", "bytes", "records", "batches", "tinyBatches", "approximate")
		} else if o.key.Format == string(display.Windowed) {
			f.options.Columns = append(f.options.Columns, csv.FieldColumns("windowStart", "windowEnd")...)
		}
		a.replacePrinter(f.format, f.options)
	}
	var filters query.Filters
	if o.where != "" {
		if filters.Where, err = compileWhere(o.where); err != nil {
			return err
		}
	}
	decoding, err := a.loadDecoding(ctx, &o.decodingOptions)
	if err != nil {
		return err
	}
	a.gc.lowerGCPercent(hashTableGCPercent)
	found := a.findLogs(ctx, args...)
	sink := usage.NewRecords(usage.By(o.by), filters, decoding, a.printer.Notice)
	dump := query.Dump{Selection: sink.Selection(), Options: a.startProgress(found.Partitions, 1), Sink: sink, Reporter: &a.report}
	if _, err := dump.Run(ctx, a.loadEach(found.Sources)); err != nil {
		return err
	}
	return a.printDiskUsage(sink.Result(), o, len(found.Sources))
}

func (a *app) runCompression(ctx context.Context, o *statsOptions, args []string) error {
	found := a.loadLogs(ctx, args...)
	topics, err := compression.Estimate(ctx, a.startProgress(found.Partitions, 1), found.Partitions, &a.report)
	if a.foundProblem = a.report.incomplete; err != nil || len(topics) == 0 {
		return err
	}
	return a.printer.Compression(topics, o.limit())
}

func (a *app) runReclaimable(ctx context.Context, o *statsOptions, args []string) error {
	request, err := a.statsRequest(ctx, o)
	if err != nil {
		return err
	}
	// --node limits what is listed. Whether an item is safe still depends on the other nodes' replicas and the metadata log.
	everyNode := a.scope
	everyNode.Node = nil
	found, all := a.findLogDirs(ctx, args), input.Find(a.inputs(ctx), args, everyNode).Found
	if len(found.Partitions)+len(found.LogDirs)+len(found.SiblingDirs) == 0 {
		return nil
	}
	a.useWholePartitions(&found)
	finder := reclaim.Finder{Options: a.walkOptions(), Now: request.Now}
	if finder.Cluster, err = cluster.New(all); err != nil {
		return err
	}
	predictor, err := stats.NewPredictor(a.walkOptions(), all, request, &a.report)
	if err != nil {
		return err
	}
	dirs := found.LogDirs
	if a.scope.Filter.Narrows() {
		dirs = append(dirs, found.SiblingDirs...)
	}
	for _, dir := range dirs {
		if err := finder.AddDirs(dir, a.scope.Filter.Matches); err != nil {
			return err
		}
	}
	served, err := finder.AddPartitions(found.Partitions)
	if err != nil {
		return err
	}
	a.gc.lowerGCPercent(hashTableGCPercent)
	err = stats.Collect(ctx, a.startProgress(served, 1), served, &a.report, func(p *stats.Partition) error {
		if err := predictor.Apply(ctx, p); err != nil {
			return err
		}
		return finder.AddPolicies(ctx, p)
	})
	if err != nil {
		return err
	}
	a.foundProblem = a.report.incomplete || predictor.Metadata != nil && predictor.Metadata.Damaged
	return a.printer.Reclaimable(finder.Items(), o.limit())
}
