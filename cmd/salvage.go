package cmd

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"kseg/format"
	"kseg/index"
	"kseg/internal/salvage"
	"kseg/internal/verify"
)

type salvageOptions struct {
	to                    string
	dryRun, startSnapshot bool
	interval              optionalInt
}

func init() { commands = append(commands, (*app).salvageCommand) }

func (a *app) salvageCommand() *cobra.Command {
	var o salvageOptions
	command := &cobra.Command{
		Use: "salvage PATH --to DIR", Short: "How do I get back everything that is still readable?", SuggestFor: []string{"repair", "recover", "fix"},
		Long: `How do I get back everything that is still readable?

Copying the partition from a healthy replica is better, where there is one.
Never start a node on a metadata log that has a hole.

Writes a new partition directory with every sound batch, byte for byte, and new
indexes, and lists what was lost. The input is not changed. DIR must not exist,
nor lie in the input or in a broker's log directory. Exit code 0 means nothing
was lost, 1 that something was, and 2 that nothing was written.`,
		Example: `  kseg salvage orders-0 --dry-run
  kseg salvage orders-0 --to /tmp/rescue/orders-0 --start-snapshot`,
		Args: paths(1, 1),
		RunE: func(command *cobra.Command, args []string) error { return a.salvage(command.Context(), &o, args[0]) },
	}
	command.Flags().StringVar(&o.to, "to", "", "the new partition directory, `DIR`")
	command.Flags().BoolVar(&o.dryRun, "dry-run", false, "report without writing")
	command.Flags().BoolVar(&o.startSnapshot, "start-snapshot", false,
		"add a producer snapshot at the first offset, so that the broker rebuilds producer state even after a clean shutdown")
	o.interval.define(command, "index-interval-bytes", "", parseSize, "the topic's index.interval.bytes, as a `SIZE` (default 4096)")
	return command
}

func (a *app) salvage(ctx context.Context, o *salvageOptions, path string) error {
	if o.to == "" && !o.dryRun {
		return errors.New("give --to or --dry-run, as in: kseg salvage orders-0 --to /tmp/rescue/orders-0")
	}
	found := a.resolveLogs(ctx, path)
	switch partitions := found.Partitions; {
	case len(partitions) == 0:
		return nil
	case len(partitions) > 1 || len(found.LogDirs) > 0:
		return fmt.Errorf("%s: is not one partition; salvage one at a time, such as %s", path, partitions[0].Dir)
	case partitions[0].Segments[0].Kind != format.LogFile || !partitions[0].Segments[0].Rereadable():
		return fmt.Errorf("%s: is not a partition directory or a segment's log file", path)
	}
	// The copy is read back, unless there is none.
	passes := int64(2)
	if o.dryRun {
		passes = 1
	}
	options := salvage.Options{
		Options: verify.Options{Options: a.withProgress(found.Partitions, passes), Now: time.Now()},
		Dir:     o.to, DryRun: o.dryRun, StartSnapshot: o.startSnapshot, IndexInterval: o.interval.or(index.DefaultIntervalBytes),
	}
	a.writing.Store(!o.dryRun)
	result, err := salvage.Run(ctx, options, found.Partitions[0])
	if err != nil {
		return err
	}
	a.printer.StopProgress()
	if result.HasProducers && !o.startSnapshot && !o.dryRun {
		a.printer.Notice("warning: after a clean shutdown, a broker forgets this log's producers and open transactions; --start-snapshot prevents that")
	}
	a.printer.Maps, a.printer.Verbose, a.found = true, true, result.Lost
	if err := a.report.Findings(result.Findings); err != nil {
		return err
	}
	return a.printer.Salvaged(result, a.report.Tally, o.to, o.dryRun)
}
