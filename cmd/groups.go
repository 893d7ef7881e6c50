package cmd

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"kseg/decode/schema"
	"kseg/internal/finding"
	"kseg/internal/kafka"
	"kseg/internal/logdir"
	"kseg/internal/replay/groups"
	"kseg/output"
)

type groupsOptions struct {
	historyFlags
	group      string
	groupGiven bool
	// printResetFile asks for the commits in the form that kafka-consumer-groups.sh --from-file reads.
	resetFile bool
}

func init() { commands = append(commands, (*app).groupsCommand) }

func (a *app) groupsCommand() *cobra.Command {
	var o groupsOptions
	command := &cobra.Command{
		Use: "groups PATH...", Short: "Where does each consumer group stand, and why does it rebalance?",
		SuggestFor: []string{"consumers", "consumer-groups", "lag", "offsets"},
		Long: `Where does each consumer group stand, and why does it rebalance?

Replays __consumer_offsets. The table starts with the largest lag, and --group
adds members and commits. Give every node's log directories: each has only some
of the groups, and some of the partitions that lag is measured against.`,
		Example: `  kseg groups node-1 node-2 node-3
  kseg groups /var/lib/kafka/data --group billing --history
  kseg groups /var/lib/kafka/data --group billing --reset-file > billing.csv`,
		Annotations: mainRowAnnotation("commit"),
		Args:        checkArgCount(1, 0),
		RunE: func(command *cobra.Command, args []string) error {
			o.groupGiven = command.Flags().Changed("group")
			return a.runGroups(command.Context(), &o, args)
		},
	}
	command.Flags().StringVar(&o.group, "group", "", "only the group with this `ID`, in detail")
	command.Flags().BoolVar(&o.resetFile, "reset-file", false, "print the group's commits for kafka-consumer-groups.sh --from-file")
	o.define(command)
	return command
}

func (a *app) runGroups(ctx context.Context, o *groupsOptions, args []string) error {
	request := &groups.Request{Reporter: &a.report, At: o.at.valueOrNil(), History: o.history}
	if o.groupGiven {
		request.Group = &o.group
	}
	if o.resetFile {
		if !o.groupGiven || o.history {
			return errors.New("--reset-file needs one --group, and does not go with --history")
		}
		// The reset file goes to standard output, so findings must not.
		a.report.print = a.noticeFindings
	}
	found := a.findInternalLogs(ctx, args...)
	if a.report.Failures > 0 && len(found.Partitions)+len(found.LogDirs) == 0 {
		return nil
	}
	a.useWholePartitions(&found)
	logs := slices.DeleteFunc(slices.Clone(found.Partitions), func(p *logdir.Partition) bool { return schema.Topic(p.Topic) != schema.Offsets })
	answer, err := groups.Read(ctx, a.startProgress(logs, 1), found.Found, request)
	if errors.Is(err, groups.ErrNoLog) {
		return logdir.InputError(finding.JoinFirst(args, 3), err)
	} else if err != nil {
		return err
	}
	if a.foundProblem = answer.Incomplete || answer.TooEarly || a.report.incomplete; answer.TooEarly {
		return a.printer.Flush()
	}

	missing := o.groupGiven && len(answer.Groups)+len(answer.Changes) == 0
	if pick := a.scope.Filter; pick.Narrows() {
		answer.KeepPartitions(func(p kafka.TopicPartition) bool { return pick.Matches(p.Topic, p.Number) })
		if !missing && len(answer.Groups)+len(answer.Changes) == 0 {
			a.foundProblem = true
			a.printer.Notice("no group has anything in the partitions that --topic and --partition pick")
			return nil
		}
	}
	view := &output.Groups{Printer: a.printer, Detailed: o.groupGiven, AtPastTime: o.at.isSet}
	if missing {
		a.foundProblem = true
		defer a.printer.Notice(fmt.Sprintf("no group is called %q in these logs; without --group, all are listed", o.group))
	}
	switch {
	case o.resetFile:
		return a.printResetFile(view, answer)
	case o.history:
		return view.History(answer)
	}
	return view.State(answer)
}

// noticeFindings prints findings on standard error.
func (a *app) noticeFindings(findings []finding.Finding) error {
	for _, f := range findings {
		a.printer.Notice(fmt.Sprintf("%s: %s: %s", f.Severity, f.File, f.Message))
	}
	return nil
}

func (a *app) printResetFile(view *output.Groups, answer *groups.Answer) error {
	group, err := answer.GroupToReset()
	if group == nil {
		a.foundProblem = true
		return err
	}
	lines, err := view.ResetFile(group)
	if lines == 0 {
		a.foundProblem = true
		a.printer.Notice("the group has no commits to give")
	}
	return err
}
