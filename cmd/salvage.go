package cmd

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"kseg/format"
	"kseg/index"
	"kseg/internal/kafka"
	"kseg/internal/salvage"
)

type salvageOptions struct {
	writeFlags
	topicID  string
	interval optionalInt
}

func init() { commands = append(commands, (*app).salvageCommand) }

func (a *app) salvageCommand() *cobra.Command {
	var o salvageOptions
	command := &cobra.Command{
		Use: "salvage PATH --to DIR", Short: "How do I get back everything that is still readable?", SuggestFor: []string{"recover", "rescue"},
		Long: `How do I get back everything that is still readable?

Copying the partition from a healthy replica is better, where there is one.
To bring a whole broker back, use repair. Never start a node on a metadata log
that has a hole.

Writes a new partition directory with every valid batch, byte for byte, and new
indexes and producer snapshots, and lists what was lost. The input is not
changed. DIR must not exist, nor lie in the input or in a broker's log
directory. Exit code 0 means nothing was lost, 1 that something was or that
offsets are in doubt, and 2 that nothing was written.`,
		Example: `  kseg salvage orders-0 --dry-run
  kseg salvage orders-0 --to /tmp/rescue/orders-0`,
		Annotations: answersWith("finding"),
		Args:        paths(1, 1),
		RunE:        func(command *cobra.Command, args []string) error { return a.salvage(command.Context(), &o, args[0]) },
	}
	a.addWriteFlags(command, &o.writeFlags, "partition directory")
	command.Flags().StringVar(&o.topicID, "topic-id", "", "write this `ID` into partition.metadata, as for a topic that was created again")
	o.interval.define(command, "index-interval-bytes", "", parseSize, "the topic's index.interval.bytes, as a `SIZE` (default 4096)")
	return command
}

func (a *app) salvage(ctx context.Context, o *salvageOptions, path string) error {
	if err := o.check("kseg salvage orders-0 --to /tmp/rescue/orders-0"); err != nil {
		return err
	}
	topicID, err := parseID("topic-id", o.topicID)
	if err != nil {
		return err
	}
	found := a.loadLogs(ctx, path)
	switch partitions := found.Partitions; {
	case len(partitions) == 0 || a.report.Failures > 0 && !partitions[0].Files.Tree.Incomplete(partitions[0].Dir):
		return nil
	case len(partitions) > 1 || len(found.LogDirs) > 0:
		return fmt.Errorf("%s: is not one partition; salvage one at a time, such as %s", path, partitions[0].Dir)
	case partitions[0].Segments[0].Kind != format.LogFile || !partitions[0].Segments[0].Rereadable():
		return fmt.Errorf("%s: is not a partition directory or a segment's log file", path)
	}
	// The copy is read back, unless there is none.
	passes := int64(2)
	if o.target.DryRun {
		passes = 1
	}
	o.target.Typed = append([]string{path}, a.scope.Remote...)
	options := salvage.Options{Options: a.rebuildOptions(&o.writeFlags, found, passes), Target: o.target, TopicID: topicID}
	options.Beside = found.SiblingDirs
	options.IndexInterval = o.interval.or(index.DefaultIntervalBytes)
	result, err := salvage.Run(ctx, options, found.Partitions[0])
	if err != nil {
		return err
	}
	a.printer.StopProgress()
	// An archive that is cut off is a loss like any other: exit code 2 would say that nothing was written.
	a.report.Failures = 0
	if !options.DryRun {
		a.finished(options.Dir, result.Lost)
	}
	a.printer.Maps, a.printer.Verbose, a.found = true, true, result.Lost || result.InDoubt
	if err := a.report.Findings(result.Findings); err != nil {
		return err
	}
	return a.printer.Salvaged(result, a.report.Tally, options.Dir, options.DryRun)
}

// parseID checks a flag that is empty, or holds one of Kafka's ids.
func parseID(flag, text string) (string, error) {
	if text == "" {
		return "", nil
	}
	id, valid := kafka.ParseUUID(strings.TrimSpace(text))
	if !valid || id.Reserved() {
		return "", fmt.Errorf("--%s %q: is not an id as Kafka prints them, 22 characters such as 6MrvfKtBQ2iZFPSwu9vtpg", flag, text)
	}
	return id.String(), nil
}
