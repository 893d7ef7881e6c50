package cmd

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"kseg/internal/judge"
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
		Use: "verify PATH...", Short: "Will the broker start, what is damaged, and what do I do?", SuggestFor: []string{"check", "fsck", "validate"},
		Long: `Will the broker start, what is damaged, and what do I do?

Checks every batch and record, each index against its log, and a partition's
files against each other. It reads on past damage, and is safe on a running
broker. "-" is a log on standard input.

Given all of a KRaft node's log directories, it ends with a forecast: whether
the broker will start on them, and which records it will throw away. Given
several nodes, or their inventories, it also says what the cluster would lose.

An error means that data is lost or the broker would fail or answer wrongly,
and gives exit code 1. A warning is for a person to look at. A note is normal.`,
		Example: `  kseg verify /var/lib/kafka/data
  kseg verify /disk1/kafka /disk2/kafka
  kseg verify orders-0 -v
  kseg verify /var/lib/kafka/data --jobs 1 --strict -o json`,
		Annotations: answersWith("finding"),
		Args:        paths(1, 0),
		RunE:        func(command *cobra.Command, args []string) error { return a.verify(command.Context(), &o, args) },
	}
	flags := command.Flags()
	flags.BoolVar(&o.quick, "quick", false, "skip the records of v2 batches; CRCs are still checked")
	flags.BoolVar(&o.strict, "strict", false, "exit 1 on warnings too")
	flags.BoolVarP(&o.verbose, "verbose", "v", false, "show notes in the table")
	o.now.define(command, "now", "", parseTime, "use `TIME` as the current time")
	return command
}

func (a *app) verify(ctx context.Context, o *verifyOptions, args []string) error {
	p := a.printer
	p.Verbose, p.Maps = o.verbose, true
	a.scope.Stdin = true
	args, inventories := a.readInventories(args)
	found := a.findInputs(ctx, args)
	options := verify.Options{Options: a.withProgress(found.Partitions, 1), Quick: o.quick, Now: time.UnixMilli(o.now.orNow())}
	result, verdict, err := judge.Verify(ctx, options, found.Found, inventories)
	if err == nil {
		err = result.AddBuckets(ctx, found)
	}
	if err != nil {
		return err
	}
	p.StopProgress()
	for _, report := range result.Reports {
		for _, err := range report.Failures {
			a.report.Failure(err)
		}
	}
	err = a.report.Findings(result.Findings())
	a.found = a.report.Errors > 0 || o.strict && a.report.Warnings > 0
	// With nothing read, the failures are all there is to say.
	if err != nil || a.report.Failures > 0 && result.Segments+a.report.Errors+a.report.Warnings == 0 {
		return err
	}
	return p.Verified(!a.found && a.report.Failures == 0, result, verdict, a.report.Tally)
}
