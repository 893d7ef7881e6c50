package cmd

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"kseg/internal/diff"
	"kseg/output"
)

func init() { commands = append(commands, (*app).diffCommand) }

func (a *app) diffCommand() *cobra.Command {
	return &cobra.Command{
		Use: "diff A B", Short: "Do these two replicas agree?", SuggestFor: []string{"compare", "cmp"},
		Long: `Do these two replicas agree?

Compares two partition directories, or two log directories, record by record
and aligned by offset, whatever their segments, compaction or lag. They have
diverged if one offset holds two different records; that is exit code 1.`,
		Example: `  kseg diff broker-1/orders-ledger-0 broker-2/orders-ledger-0
  kseg diff broker-1 broker-2 -o json`,
		Args: paths(2, 2),
		RunE: func(command *cobra.Command, args []string) error { return a.diff(command.Context(), args[0], args[1]) },
	}
}

func (a *app) diff(ctx context.Context, pathA, pathB string) error {
	sideA, sideB := a.resolveLogs(ctx, pathA), a.resolveLogs(ctx, pathB)
	if len(sideA.Partitions) == 0 || len(sideB.Partitions) == 0 {
		return nil
	}
	view := &output.Diff{Printer: a.printer}
	options := a.withProgress(slices.Concat(sideA.Partitions, sideB.Partitions), 1)
	err := diff.Compare(ctx, options, sideA, sideB, &a.report, func(result *diff.Result) error {
		a.found = a.found || result.Relation == diff.Diverged
		return view.Result(result)
	})
	if err != nil {
		return err
	}
	a.found = a.found || a.report.short
	return view.End(a.report.Failures == 0)
}
