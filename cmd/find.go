package cmd

import (
	"context"
	"iter"
	"slices"

	"github.com/spf13/cobra"

	"kseg/internal/display"
	"kseg/internal/input"
	"kseg/internal/locate"
	"kseg/internal/logdir"
	"kseg/internal/store/tiered"
	"kseg/internal/value"
)

type findOptions struct {
	offset, now optionalInt
	time        timeFlag
	noIndex     bool
	decodingOptions
}

func init() { commands = append(commands, (*app).findCommand) }

func (a *app) findCommand() *cobra.Command {
	var o findOptions
	command := &cobra.Command{
		Use: "find PATH (--offset N | --time T)", Short: "In which file, at which byte, is it?", SuggestFor: []string{"locate", "search", "seek"},
		Long: `In which file, at which byte, is it?

It uses the indexes, and confirms the answer in the log, so a missing or wrong
offset index only costs time. --time gives the first record at or above the log
start offset whose timestamp is that time or later, as ListOffsets does.

Exit code 1 means that some partition lacks the record, or that damage may hide
it. In a log directory, pick yours with --topic and --partition.`,
		Example: `  kseg find orders-0 --offset 186
  kseg find orders-0 --time "2026-09-22 16:35"
  kseg find /var/lib/kafka/data --topic orders --partition 0 --offset 186 -o json`,
		Annotations: mainRowAnnotation("location"),
		Args:        checkArgCount(1, 0),
		RunE:        func(command *cobra.Command, args []string) error { return a.runFind(command.Context(), &o, args) },
	}
	o.offset.define(command, "offset", "", parseCount, "find offset `N`")
	o.time.define(command, "time", &o.now, "find `TIME`, such as \"2026-09-21 14:30\" (UTC) or -1h")
	o.now.defineAsNow(command)
	command.Flags().BoolVar(&o.noIndex, "no-index", false, "scan the log instead of seeking")
	setFlagHeading(command, defaultFlagHeading)
	o.define(command)
	markSeekFlags(command, "offset", "time")
	return command
}

func (a *app) runFind(ctx context.Context, o *findOptions, args []string) error {
	at := o.time.resolve()
	if err := requireOneOf(o.offset, *at, "--offset and --time", "kseg find orders-0 --offset 186"); err != nil {
		return err
	}
	target := locate.Target{Value: o.offset.or(at.value), ByTime: at.isSet}
	decoding, err := a.loadDecoding(ctx, &o.decodingOptions)
	if err != nil {
		return err
	}
	seeker := locate.Seeker{Options: a.walkOptions().Options, NoIndex: o.noIndex, Decoding: decoding}
	// In a bucket, only the manifests that this look-up needs are read.
	a.scope.Target = &tiered.Target{Value: target.Value, ByTime: target.ByTime, ReadAll: o.noIndex}
	sources := a.findLogs(ctx, args...).Sources
	search := locate.Search{Target: target, Summarises: len(sources) > 1 && !slices.ContainsFunc(sources, input.Source.NamedByPath)}
	var framed *logdir.Partition
	for p := range a.eachPartition(sources) {
		location, err := seeker.Find(ctx, p, target)
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case err != nil:
			a.report.Failure(err)
			continue
		}
		search.Add(location)
		if err := a.printer.Location(&search, location, decoding != display.Decoding{KeyFormat: display.Auto, ValueFormat: display.Auto}); err != nil {
			return err
		}
		if r := location.Display; r != nil && decoding.Schemas == nil && r.Source.Schema == "" && !r.Batch.Control() && value.LooksFramed(r.Record) {
			framed = p
		}
	}
	if framed != nil && a.printer.StderrIsTerminal() {
		a.hintAtSchemas(framed)
	}
	a.foundProblem = search.Found < search.Searched
	return a.printer.EndSearch(&search)
}

func (a *app) eachPartition(sources []input.Source) iter.Seq[*logdir.Partition] {
	return func(yield func(*logdir.Partition) bool) {
		for group := range a.loadEach(sources) {
			for _, p := range group {
				if !yield(p) {
					return
				}
			}
		}
	}
}
