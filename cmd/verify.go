package cmd

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"kseg/internal/input"
	"kseg/internal/judge"
	"kseg/internal/verify"
)

type verifyOptions struct {
	checkFlags
	// strict makes a warning give exit code 1, and verbose shows notes in the table.
	strict, verbose bool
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
the broker will start on them, which records it will throw away, and which
retention will then delete. It is for the release that last ran on the node;
--kafka-version asks whether you can upgrade, or go back.
Given several nodes, or their inventories, it says what the cluster would lose.

An error means that data is lost or the broker would fail or answer wrongly,
and gives exit code 1. A warning is for a person to look at. A note is normal.`,
		Example: `  kseg verify /var/lib/kafka/data
  kseg verify /disk1/kafka /disk2/kafka
  kseg verify /var/lib/kafka/data --kafka-version 4.4
  kseg verify orders-0 -v
  kseg verify /var/lib/kafka/data --jobs 1 --strict -o json`,
		Annotations: mainRowAnnotation("finding"),
		Args:        checkArgCount(1, 0),
		RunE:        func(command *cobra.Command, args []string) error { return a.runVerify(command.Context(), &o, args) },
	}
	flags := command.Flags()
	flags.BoolVar(&o.strict, "strict", false, "exit 1 on warnings too")
	flags.BoolVarP(&o.verbose, "verbose", "v", false, "show notes in the table")
	a.addCheckFlags(command, &o.checkFlags)
	return command
}

func (a *app) runVerify(ctx context.Context, o *verifyOptions, args []string) error {
	p := a.printer
	p.Verbose, p.DrawsDamageMaps = o.verbose, true
	a.scope.Stdin = true
	args, inventories := a.readInventories(args)
	found := input.Find(a.inputs(ctx), args, a.scope)
	unmounted, failures := verify.SplitFailures(a.inputs(ctx), found.Failures)
	for _, err := range failures {
		a.report.Failure(err)
	}
	found.Failures = unmounted
	options, err := a.prepareVerify(ctx, &o.checkFlags, found.Found)
	if err != nil {
		return err
	}
	result, verdict, err := judge.Verify(ctx, options, found.Found, inventories)
	if found.Failures = nil; err == nil {
		err = result.AddBuckets(ctx, found)
	}
	if err != nil {
		return err
	}
	p.StopProgress()
	for _, err := range slices.DeleteFunc(unmounted, result.Explains) {
		a.report.Failure(err)
	}
	for _, report := range result.Reports {
		for _, err := range report.Failures {
			a.report.Failure(err)
		}
	}
	for findings := range result.Findings {
		if err := a.report.Findings(findings); err != nil {
			return err
		}
	}
	a.foundProblem = a.report.Errors > 0 || o.strict && a.report.Warnings > 0
	// With nothing read, the failures are all there is to say.
	if a.report.Failures > 0 && result.Segments+a.report.Errors+a.report.Warnings == 0 {
		return nil
	}
	return p.Verified(!a.foundProblem && a.report.Failures == 0, result, verdict, a.report.Tally)
}
