package cmd

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"kseg/internal/judge"
	"kseg/output"
)

func init() { commands = append(commands, (*app).reportCommand) }

func (a *app) reportCommand() *cobra.Command {
	var flags checkFlags
	command := &cobra.Command{
		Use: "report PATH...", Short: "What happened to this cluster, and did we lose data?", SuggestFor: []string{"postmortem", "timeline"},
		Long: `What happened to this cluster, and did we lose data?

Give every node's log directories, or its inventory. The report has the verdict,
what is lost or at risk, the groups and transactions affected, and a timeline.
-o html is one page to attach to a ticket. No payload or secret is shown.

Exit code 0 means that starting every node loses nothing.`,
		Example: `  kseg report node-1 node-2 node-3
  kseg report node-1 node-2 node-3 -o html`,
		Annotations: mainRowAnnotation("loss"),
		Args:        checkArgCount(1, 0),
		RunE: func(command *cobra.Command, args []string) error {
			return a.runReport(command.Context(), &flags, args)
		},
	}
	a.addCheckFlags(command, &flags)
	return command
}

// formatsOf lists the values of a command's --output.
func formatsOf(command *cobra.Command) []output.Format {
	if command.Name() == "report" {
		return append(slices.Clip(output.Formats), output.HTML)
	}
	return output.Formats
}

func (a *app) runReport(ctx context.Context, flags *checkFlags, args []string) error {
	args, inventories := a.readInventories(args)
	found := a.findLogDirs(ctx, args)
	if a.report.Failures > 0 && len(found.LogDirs)+len(inventories) == 0 {
		return nil
	}
	options, err := a.prepareVerify(ctx, flags, found.Found)
	if err != nil {
		return err
	}
	cluster, err := judge.AsOneCluster(ctx, options, found.Found, inventories)
	if err != nil {
		return err
	}
	impact, err := cluster.Impact()
	if err != nil {
		return err
	}
	a.printer.StopProgress()
	for _, n := range cluster.Nodes {
		a.reportNodeFailures(n.Node)
	}
	a.foundProblem = cluster.Verdict > judge.Doubtful
	return a.printer.ClusterReport(cluster, impact)
}
