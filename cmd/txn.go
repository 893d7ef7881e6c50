package cmd

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"kseg/internal/replay/txn"
	"kseg/output"
)

type txnOptions struct {
	// all lists the ended transactions too, and producers each producer's state.
	all, producers bool
	olderThan, now optionalInt
}

func init() { commands = append(commands, (*app).txnCommand) }

func (a *app) txnCommand() *cobra.Command {
	var o txnOptions
	command := &cobra.Command{
		Use: "txn PATH...", Short: "Which transaction is holding consumers back?", SuggestFor: []string{"transactions", "producers"},
		Long: `Which transaction is holding consumers back?

Lists the open transactions and the last stable offset. __transaction_state, if
it is among the paths or beside them, tells which of them hang. If one does or
may, and has not committed, the command that aborts it is given. Also lists each
transaction whose marker was destroyed, with its outcome if the files decide it.`,
		Example: `  kseg txn payments-0
  kseg txn payments-0 --all --producers
  kseg txn /var/lib/kafka/data --older-than 1h`,
		Annotations: mainRowAnnotation("transaction"),
		Args:        checkArgCount(1, 0),
		RunE:        func(command *cobra.Command, args []string) error { return a.runTxn(command.Context(), &o, args) },
	}
	command.Flags().BoolVar(&o.all, "all", false, "list committed and aborted transactions too")
	command.Flags().BoolVar(&o.producers, "producers", false, "give each producer's state, and check its sequences")
	o.olderThan.define(command, "older-than", "", parseDuration, "exit 1 if an open transaction's last write is older than `DURATION`")
	o.now.define(command, "now", "", parseTime, "take `TIME` for the present")
	annotate(command, "producers", rowsAnnotation, "producer")
	a.addStartupOnly(command)
	return command
}

func (a *app) runTxn(ctx context.Context, o *txnOptions, args []string) error {
	found := a.findLogs(ctx, args...)
	a.useWholePartitions(&found)
	view := &output.Transactions{Printer: a.printer, Now: o.now.orNow(), OlderThan: o.olderThan.or(-1), Single: len(found.Sources) == 1, All: o.all}
	request := &txn.Request{Reporter: &a.report, Producers: o.producers, OnSummary: func(summary *txn.Summary) error {
		if summary.Unread {
			return nil
		}
		a.foundProblem = a.foundProblem || slices.ContainsFunc(summary.Open, view.Overdue)
		if err := summary.ReportUndecided(&a.report); err != nil {
			return err
		}
		return view.Summary(summary)
	}}
	request.Coordinator, request.CheckHanging = txn.NewCoordinator(a.walkOptions(), found.Found, &a.report), true
	if a.startupOnly.given {
		request.Segments = a.startupOnly.segmentsToRead
		a.printer.Notice("flushed segments are not read (--startup-only), so transactions that ended in them are not listed or checked")
	}
	if o.all {
		request.OnEnded = view.Ended
	}
	options := a.startProgress(found.Partitions, 1)
	for group := range a.loadEach(found.Sources) {
		if err := txn.Scan(ctx, options, group, request); err != nil {
			return err
		}
	}
	a.foundProblem = a.foundProblem || a.report.incomplete
	return view.End()
}
