package cmd

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"kseg/format"
	"kseg/index"
	"kseg/internal/finding"
	"kseg/internal/kafka"
	"kseg/internal/logdir"
	"kseg/internal/salvage"
)

type salvageOptions struct {
	writeFlags
	topicID                 string
	indexInterval, logStart optionalInt
}

func init() { commands = append(commands, (*app).salvageCommand) }

func (a *app) salvageCommand() *cobra.Command {
	var o salvageOptions
	command := &cobra.Command{
		Use: "salvage PATH... --to DIR", Short: "How do I get back everything that is still readable?", SuggestFor: []string{"recover", "rescue"},
		Long: `How do I get back everything that is still readable?

Copying the partition from a healthy replica is better, where there is one.
To bring a whole broker back, use repair. Never start a node on a metadata log
that has a hole.

Writes a new partition directory with every valid batch, byte for byte, and new
indexes and producer snapshots, and lists what was lost. It leaves out deleted
records. The input is not changed. DIR must not exist, nor lie in the input or
in a broker's log directory. Exit code 0 means nothing was lost, 1 that
something was or that offsets are in doubt, and 2 that nothing was written.

Several replicas are joined: the others fill the best one's holes.
With --topic and no --partition, each partition is written under DIR.`,
		Example: `  kseg salvage orders-0 --dry-run
  kseg salvage orders-0 --to /tmp/rescue/orders-0
  kseg salvage node-1 node-2 node-3 --topic shop.ledger --to /tmp/rescue/ledger`,
		Annotations: mainRowAnnotation("finding"),
		Args:        checkArgCount(1, 0),
		RunE:        func(command *cobra.Command, args []string) error { return a.runSalvage(command.Context(), &o, args) },
	}
	a.addWriteFlags(command, &o.writeFlags, "partition directory")
	command.Flags().StringVar(&o.topicID, "topic-id", "", "write this `ID` into partition.metadata, as for a topic that was created again")
	o.indexInterval.define(command, "index-interval-bytes", "", parseSize, "the topic's index.interval.bytes, as a `SIZE` (default 4096)")
	o.logStart.define(command, salvage.LogStartFlag, "", parseCount, "start the log at `OFFSET`, not at the checkpoint's; 0 copies deleted records too")
	return command
}

func (a *app) runSalvage(ctx context.Context, o *salvageOptions, paths []string) error {
	if err := o.checkDestination("kseg salvage orders-0 --to /tmp/rescue/orders-0"); err != nil {
		return err
	}
	topicID, err := parseUUIDFlag("topic-id", o.topicID)
	if err != nil {
		return err
	}
	a.allReplicas = true
	found := a.loadLogs(ctx, paths...)
	if len(found.Partitions) == 0 || a.report.Failures > 0 && !found.Partitions[0].Files.Tree.Incomplete(found.Partitions[0].Dir) {
		return nil
	}
	wholeTopic := len(a.scope.Filter.Topics) > 0 && len(a.scope.Filter.Partitions) == 0
	partitions, err := copiesByPartition(found, wholeTopic)
	if err != nil {
		return err
	}
	// The second pass reads the copy back. A dry run writes no copy.
	passes := int64(2)
	if o.target.DryRun {
		passes = 1
	}
	o.target.GivenPaths = slices.Concat(paths, a.scope.Remote)
	options := salvage.Options{Options: a.prepareRebuild(&o.writeFlags, found, passes), Target: o.target, TopicID: topicID, LogStart: o.logStart.valueOrNil()}
	options.SiblingDirs, options.IndexInterval = found.SiblingDirs, o.indexInterval.or(index.DefaultIntervalBytes)
	if err := options.Check(ctx); err != nil {
		return err
	}
	var failures []error
	for _, copies := range partitions {
		if wholeTopic && o.target.Dir != "" {
			options.Dir = filepath.Join(o.target.Dir, copies[0].Name().String())
		}
		result, err := salvage.Run(ctx, options, copies...)
		if refusal, refused := errors.AsType[*salvage.Refusal](err); refused {
			a.printer.StopProgress()
			if err := a.report.Findings(refusal.Findings); err != nil {
				return err
			}
			a.printer.EndFindings()
		}
		if err != nil && (!wholeTopic || ctx.Err() != nil) {
			return err
		} else if err != nil {
			failures = append(failures, err)
		} else if err := a.reportSalvaged(result, options, o.target.Dir); err != nil {
			return err
		}
	}
	for _, err := range failures {
		a.report.Failure(err)
	}
	// Exit code 2 would say that nothing was written. So a partition that failed, or an archive that is cut off, is a loss.
	if len(failures) < len(partitions) {
		a.foundProblem, a.report.Failures = a.foundProblem || len(failures) > 0, 0
	}
	return nil
}

// copiesByPartition groups the replicas that salvage was given, which must be of one partition or one topic.
func copiesByPartition(found logdir.Found, wholeTopic bool) (partitions [][]*logdir.Partition, err error) {
	first, place := found.Partitions[0], map[int32]int{}
	for _, p := range found.Partitions {
		switch {
		case p.Segments[0].Kind != format.LogFile || !p.Segments[0].Rereadable():
			return nil, fmt.Errorf("%s: is not a partition directory or a segment's log file", p.Path())
		case len(found.LogDirs) > 0:
			return nil, fmt.Errorf("%s: is not one partition; give one, such as %s, or pick a topic with --topic", found.LogDirs[0].Path, p.Dir)
		case p != first && (p.Topic != first.Topic || p.Topic == "" || p.Number != first.Number && !wholeTopic):
			return nil, fmt.Errorf("%s and %s: are not one partition; give the replicas of one, or pick one topic with --topic", first.Path(), p.Path())
		}
		if _, seen := place[p.Number]; !seen {
			place[p.Number], partitions = len(partitions), append(partitions, nil)
		}
		partitions[place[p.Number]] = append(partitions[place[p.Number]], p)
	}
	return partitions, nil
}

// reportSalvaged prints one partition's result, and sets the exit code. top is the directory of --to.
func (a *app) reportSalvaged(result *salvage.Result, options salvage.Options, top string) error {
	a.printer.StopProgress()
	a.printer.DrawsDamageMaps, a.printer.Verbose, a.foundProblem = true, true, a.foundProblem || result.Lost || result.OffsetsInDoubt
	if a.report.Tally = (finding.Tally{}); !options.DryRun {
		a.setWrittenNotice(top, a.foundProblem)
	}
	if err := a.report.Findings(result.Findings); err != nil {
		return err
	}
	return a.printer.Salvaged(result, a.report.Tally, options.Dir, options.DryRun)
}

// parseUUIDFlag checks a flag that is empty, or holds one of Kafka's ids.
func parseUUIDFlag(flag, text string) (string, error) {
	if text == "" {
		return "", nil
	}
	id, valid := kafka.ParseUUID(strings.TrimSpace(text))
	if !valid || id.Reserved() {
		return "", fmt.Errorf("--%s %q: is not an id as Kafka prints them, 22 characters such as 6MrvfKtBQ2iZFPSwu9vtpg", flag, text)
	}
	return id.String(), nil
}
