package cmd

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"kseg/internal/diff"
	"kseg/internal/display"
	"kseg/output"
)

func init() { commands = append(commands, (*app).diffCommand) }

func (a *app) diffCommand() *cobra.Command {
	var decoding display.Decoding
	command := &cobra.Command{
		Use: "diff A B", Short: "Do these two replicas agree?", SuggestFor: []string{"compare", "cmp"},
		Long: `Do these two replicas agree?

Compares two partition directories, or two log directories, record by record
and aligned by offset, whatever their segments, compaction or lag. Exit code 1
means that one offset holds two different records, or that one side lacks
records inside its log and compaction did not remove them.`,
		Example: `  kseg diff broker-1/orders-ledger-0 broker-2/orders-ledger-0
  kseg diff broker-1 broker-2 -o json`,
		Annotations: mainRowAnnotation("diff"),
		Args:        checkArgCount(2, 2),
		RunE: func(command *cobra.Command, args []string) error {
			return a.runDiff(command.Context(), decoding, args[0], args[1])
		},
	}
	addSecretsFlag(command, &decoding.ShowSecrets)
	return command
}

func (a *app) runDiff(ctx context.Context, decoding display.Decoding, pathA, pathB string) error {
	sideA, sideB := a.loadLogs(ctx, pathA), a.loadLogs(ctx, pathB)
	if len(sideA.Partitions) == 0 || len(sideB.Partitions) == 0 {
		return nil
	}
	view := &output.Diff{Printer: a.printer}
	options := a.startProgress(slices.Concat(sideA.Partitions, sideB.Partitions), 1)
	err := diff.Compare(ctx, options, decoding, sideA, sideB, &a.report, func(result *diff.Result) error {
		a.foundProblem = a.foundProblem || result.Disagree()
		return view.Result(result)
	})
	if err != nil {
		return err
	}
	a.foundProblem = a.foundProblem || a.report.incomplete
	return view.End(a.report.Failures == 0)
}
