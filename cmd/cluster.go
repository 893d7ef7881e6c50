package cmd

import (
	"context"

	"github.com/spf13/cobra"

	"kseg/internal/replay/metadata"
)

func init() { commands = append(commands, (*app).clusterCommand) }

func (a *app) clusterCommand() *cobra.Command {
	var past historyFlags
	command := &cobra.Command{
		Use: "cluster PATH...", Short: "Which brokers, features, ACLs, quotas and users?", SuggestFor: []string{"brokers", "acls", "quotas", "features", "metadata"},
		Long: `Which brokers, features, ACLs, quotas and users?

Replays the cluster's metadata log, which every KRaft node has. It also gives
the controllers, and the dynamic settings of the brokers and of the cluster.
Fenced brokers come first. No secret is shown.`,
		Example: `  kseg cluster /var/lib/kafka/data
  kseg cluster /var/lib/kafka/data --at "2026-09-22 14:30"
  kseg cluster node-1 node-2 node-3 --history`,
		Annotations: mainRowAnnotation("broker"),
		Args:        checkArgCount(1, 0),
		RunE:        func(command *cobra.Command, args []string) error { return a.runCluster(command.Context(), &past, args) },
	}
	past.define(command)
	return command
}

func (a *app) runCluster(ctx context.Context, past *historyFlags, args []string) error {
	state, err := a.readMetadata(ctx, args, past, func(c metadata.Change) error {
		if c.Subject.Topic != "" {
			return nil
		}
		return a.printer.MetadataChange(c)
	})
	switch {
	case state == nil:
		return err
	case past.history:
		return a.printer.EndMetadataHistory(state)
	}
	return a.printer.Cluster(state)
}
