package cmd

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"kseg/internal/apply"
	"kseg/internal/rebuild"
	"kseg/internal/repair"
)

// applyParts is apply or undo for a plan that was made from inventories. Each node that is here gets its own plan of
// steps inside that plan. All of these are checked before the first is carried out.
func (a *app) applyParts(ctx context.Context, options apply.Options, parts repair.Parts) error {
	nodes, err := parts.FindNodes(ctx, a.inputs(ctx), options.LogDirs)
	if err != nil {
		return nothingChangedError(err)
	}
	var runs []apply.Options
	for _, n := range nodes {
		own := options
		own.PlanDir, own.LogDirs = parts.StepsDir(n.ID), n.Paths()
		if _, err := os.Stat(own.PlanDir); err == nil {
			runs = append(runs, own)
			continue
		}
		if options.Undo {
			a.printer.Notice(fmt.Sprintf("node %d: this copy of the plan was not applied to it", n.ID))
			continue
		}
		planning := repair.Options{Target: rebuild.Target{DryRun: options.DryRun, Disk: rebuild.LocalDisk{}}}
		planning.Options.Options.Options, planning.Now = a.walkOptions(), time.Now()
		planning.Executable, _ = os.Executable() // Without the path, the plan's scripts still find kseg on the PATH.
		steps, err := parts.PlanNode(ctx, planning, a.inputs(ctx), n)
		if refusal, refused := errors.AsType[*repair.NoSafePlan](err); refused {
			err = fmt.Errorf("%w Any flag that this names is one of kseg repair: make the plan again with it, and apply that on every node", err)
			return errors.Join(a.report.Findings(refusal.Findings), a.printer.NoPlan(a.report.Tally, options.DryRun), err)
		} else if err != nil {
			return nothingChangedError(err)
		}
		if a.foundProblem = a.foundProblem || !steps.OK(); options.DryRun {
			err = a.printer.Steps(steps.Steps)
		} else {
			runs = append(runs, own)
		}
		if err == nil {
			err = a.report.Findings(steps.Findings)
		}
		if err == nil {
			err = a.printer.PartPlanned(steps, n.Paths(), options.DryRun)
		}
		if err != nil {
			return err
		}
	}
	if len(runs) == 0 && options.Undo {
		return nothingChangedError(fmt.Errorf("%s: has nothing to take back; use the copy of the plan that was applied", options.PlanDir))
	}
	return a.applySteps(ctx, true, runs...)
}
