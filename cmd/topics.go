package cmd

import (
	"context"
	"fmt"
	"path"
	"slices"

	"github.com/spf13/cobra"

	"kseg/internal/kafka"
	"kseg/internal/replay/metadata"
	"kseg/output"
)

type topicsOptions struct {
	historyFlags
	topics []string
}

func init() { commands = append(commands, (*app).topicsCommand) }

func (a *app) topicsCommand() *cobra.Command {
	var o topicsOptions
	command := &cobra.Command{
		Use: "topics PATH...", Short: "Which topics exist, where, with which settings, and what changed when?", SuggestFor: []string{"describe", "configs", "partitions"},
		Long: `Which topics exist, where, with which settings, and what changed when?

Replays the cluster's metadata log, which every KRaft node has. The table starts
with the topics that have offline or under-replicated partitions. For one
--topic it shows the partitions and settings. No secret is shown.`,
		Example: `  kseg topics /var/lib/kafka/data
  kseg topics /var/lib/kafka/data --topic orders --at 2026-09-22
  kseg topics node-1 node-2 node-3 --topic 'shop.*' --history`,
		Annotations: mainRowAnnotation("topic"),
		Args:        checkArgCount(1, 0),
		RunE:        func(command *cobra.Command, args []string) error { return a.runTopics(command.Context(), &o, args) },
	}
	command.Flags().StringArrayVar(&o.topics, "topic", nil, "only the topic with this `NAME` (a glob) or id; may be repeated")
	o.define(command)
	return command
}

func (a *app) runTopics(ctx context.Context, o *topicsOptions, args []string) error {
	for _, pattern := range o.topics {
		if _, err := path.Match(pattern, ""); err != nil {
			return fmt.Errorf("--topic: %q is not a name, an id or a glob such as 'orders-*'", pattern)
		}
	}
	matched := make([]bool, len(o.topics))
	picks := func(name string, id kafka.UUID) bool {
		picked := len(o.topics) == 0
		for i, pattern := range o.topics {
			if fits, _ := path.Match(pattern, name); fits || pattern == id.String() {
				picked, matched[i] = true, true
			}
		}
		return picked
	}
	view := &output.Topics{Printer: a.printer, Partitions: a.scope.Filter.Partitions}
	state, err := a.readMetadata(ctx, args, &o.historyFlags, func(c metadata.Change) error {
		s := c.Subject
		if s.Topic == "" || !picks(s.Topic, s.TopicID) || s.Kind == metadata.PartitionSubject && !view.Shows(s.Partition) {
			return nil
		}
		return view.MetadataChange(c)
	})
	if state == nil {
		return err
	}
	topics := slices.DeleteFunc(state.Topics(), func(t *metadata.Topic) bool { return !picks(t.Name, t.ID) })
	hasPartition := func(t *metadata.Topic) bool { return len(view.PartitionsOf(t)) > 0 }
	if len(view.Partitions) > 0 && len(topics) > 0 && !o.history && !slices.ContainsFunc(topics, hasPartition) {
		a.foundProblem = true
		a.printer.Notice("none of these topics has such a partition")
		return nil
	}
	if view.Detailed = len(o.topics) > 0 && len(topics) == 1; o.history {
		err = view.EndMetadataHistory(state)
	} else {
		err = view.State(state, topics)
	}
	for i, pattern := range o.topics {
		if !matched[i] && !state.TooEarly {
			a.foundProblem = true
			a.printer.Notice(noSuchTopicText(pattern, o.history))
		}
	}
	return err
}

func noSuchTopicText(pattern string, history bool) string {
	if history {
		return fmt.Sprintf("no topic matches %q, as far back as the log goes", pattern)
	}
	return fmt.Sprintf("no topic matches %q; --history also finds one that was deleted", pattern)
}
