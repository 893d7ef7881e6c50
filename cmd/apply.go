package cmd

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"kseg/internal/apply"
	"kseg/internal/plan"
	"kseg/internal/repair"
	"kseg/output"
)

func init() {
	commands = append(commands, func(a *app) *cobra.Command {
		return a.setUpPlanCommand(false, &cobra.Command{
			Use: "apply PLAN [LOGDIR...]", Short: "Carry out a plan that repair wrote",
			Long: `Carry out a plan that repair wrote.
Stop the broker first, and run this as root or as the broker's user. Without
LOGDIRs it changes the directories that the plan was made from. It checks every
file first, and moves what it replaces into the plan. If it is cut off, run it
again, or run undo.`,
			Example: `  kseg apply /root/plan --dry-run
  kseg apply /root/plan /var/lib/kafka/data`,
		})
	}, func(a *app) *cobra.Command {
		return a.setUpPlanCommand(true, &cobra.Command{
			Use: "undo PLAN [LOGDIR...]", Short: "Take back a plan that was applied", SuggestFor: []string{"revert", "rollback"},
			Long: `Take back a plan that was applied, in whole or in part.
It restores every byte, mode and owner, until the broker has started. If it is
cut off, run it again, or run apply.`,
			Example: "  kseg undo /root/plan",
		})
	})
}

// setUpPlanCommand adds the arguments, the flag and the action that apply and undo share.
func (a *app) setUpPlanCommand(undo bool, command *cobra.Command) *cobra.Command {
	options := apply.Options{Undo: undo, Disk: apply.LocalDisk{}}
	command.Annotations, command.Args = mainRowAnnotation("step"), checkArgCount(1, 0)
	command.Flags().BoolVar(&options.DryRun, "dry-run", false, "check everything and list the steps, but change nothing")
	command.RunE = func(command *cobra.Command, args []string) error {
		options.PlanDir, options.LogDirs = args[0], args[1:]
		return a.runApply(command.Context(), options)
	}
	return command
}

func (a *app) runApply(ctx context.Context, options apply.Options) error {
	a.writing.Store(!options.DryRun)
	file, err := plan.Read(options.PlanDir)
	switch {
	case err != nil:
		return nothingChangedError(err)
	case file.Cluster != nil:
		return a.applyParts(ctx, options, repair.Parts{Dir: options.PlanDir, Cluster: file.Cluster})
	}
	return a.applySteps(ctx, file.OfSeveralNodes(), options)
}

func nothingChangedError(err error) error { return fmt.Errorf("%w. Nothing was changed", err) }

// applySteps carries out plans that consist of steps. It checks every plan before it carries out the first.
// ofCluster says that they are parts of a plan for several nodes.
func (a *app) applySteps(ctx context.Context, ofCluster bool, runs ...apply.Options) error {
	for _, options := range runs[min(1, len(runs)):] {
		options.DryRun, options.OnChecked = true, func([]apply.LogDir) error { return nil }
		if err := apply.Run(ctx, options); err != nil {
			return nothingChangedError(err)
		}
	}
	for _, options := range runs {
		view := &output.Applying{Printer: a.printer, Plan: options.PlanDir, Undo: options.Undo, DryRun: options.DryRun, OfCluster: ofCluster}
		options.OnChecked = func(dirs []apply.LogDir) error {
			for _, dir := range dirs {
				view.AddLogDir(dir.Path, dir.NodeID, dir.Steps)
			}
			return view.Begin()
		}
		options.Progress = view.Progress
		err := apply.Run(ctx, options)
		if _, unfinished := errors.AsType[*apply.UnfinishedError](err); unfinished || err != nil && a.writtenNotice != "" {
			a.printer.Notice("NOT FINISHED: do not start the broker. Put the cause right, and run kseg apply or kseg undo again.")
			return err
		} else if err != nil {
			return nothingChangedError(err)
		}
		if !options.DryRun {
			a.writtenNotice = "The changes were made"
		}
		if err := view.End(); err != nil {
			return err
		}
	}
	return nil
}
