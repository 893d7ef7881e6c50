package cmd

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"kseg/internal/verify"
)

type verifyOptions struct {
	quick, strict, verbose bool
	now                    optionalInt
}

func init() { commands = append(commands, (*app).verifyCommand) }

func (a *app) verifyCommand() *cobra.Command {
	var o verifyOptions
	command := &cobra.Command{
		Use: "verify PATH...", Short: "Is anything damaged, where, and what do I do?", SuggestFor: []string{"check", "fsck", "validate"},
		Long: `Is anything damaged, where, and what do I do?

Checks every batch and record, each index against its log, and a partition's
files against each other. It reads on past damage, and is safe on a running
broker. "-" is a log on standard input.

An error means that data is lost or the broker would fail or answer wrongly,
and gives exit code 1. A warning is for a person to look at. A note is normal.`,
		Example: `  kseg verify /var/lib/kafka/data
  kseg verify orders-0 -v
  kseg verify /var/lib/kafka/data --jobs 1 --strict -o json`,
		Args: paths(1, 0),
		RunE: func(command *cobra.Command, args []string) error { return a.verify(command.Context(), &o, args) },
	}
	flags := command.Flags()
	flags.BoolVar(&o.quick, "quick", false, "skip the records of v2 batches; CRCs are still checked")
	flags.BoolVar(&o.strict, "strict", false, "exit 1 on warnings too")
	flags.BoolVarP(&o.verbose, "verbose", "v", false, "show notes in the table")
	o.now.define(command, "now", "", parseTime, "take `TIME` for the present")
	return command
}

func (a *app) verify(ctx context.Context, o *verifyOptions, args []string) error {
	p := a.printer
	p.Verbose, p.Maps = o.verbose, true
	found := a.resolve(ctx, args, true)
	options := verify.Options{Options: a.withProgress(found.Partitions, 1), Quick: o.quick, Now: time.UnixMilli(o.now.orNow())}
	var totals verify.Totals
	var damaged int64
	err := verify.Run(ctx, options, found, func(report *verify.Report) error {
		totals.Add(report.Totals)
		for _, err := range report.Failures {
			a.report.Failure(err)
		}
		before := a.report.Errors
		err := a.report.Findings(report.Findings)
		if a.report.Errors > before && report.Partition != nil {
			damaged++
		}
		return err
	})
	a.found = a.report.Errors > 0 || o.strict && a.report.Warnings > 0
	// With nothing read, the failures are all there is to say.
	if err != nil || a.report.Failures > 0 && totals.Segments+a.report.Errors+a.report.Warnings == 0 {
		return err
	}
	p.StopProgress()
	return p.VerifySummary(!a.found && a.report.Failures == 0, totals, a.report.Tally, damaged)
}
