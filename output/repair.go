package output

import (
	"fmt"
	"path/filepath"
	"strings"

	"kseg/internal/finding"
	"kseg/internal/repair"
	"kseg/internal/store"
	"kseg/output/table"
)

// Steps lists a plan's changes. The table gives each directory and each reason once.
func (p *Printer) Steps(steps []repair.Step) error {
	return p.show(func() {
		for _, step := range steps {
			p.emitStep(step)
		}
	}, func() {
		for i, step := range steps {
			dir := store.Parent(step.Path)
			if i == 0 || dir != store.Parent(steps[i-1].Path) {
				p.Title(dir)
			}
			line := fmt.Sprintf("  %-9s  %s", step.Action, filepath.Base(step.Path))
			if step.To != "" {
				line += " to " + filepath.Base(step.To)
			}
			p.Line(table.Printable(line))
			if i+1 == len(steps) || steps[i+1].Reason != step.Reason || store.Parent(steps[i+1].Path) != dir {
				p.Paragraph(strings.Repeat(" ", 13), step.Reason)
			}
		}
	})
}

func (p *Printer) emitPlanSummary(plan *repair.Plan, ok bool, tally finding.Tally, dir string, dryRun bool) {
	p.emit(p.startSummaryRow(ok, plan.Totals, tally).StringOrNull("dir", dir).Bool("dryRun", dryRun).
		Int("steps", int64(len(plan.Steps))).Int("newBytes", plan.NewBytes))
}

// NoPlan ends the list of findings that prevent a plan.
func (p *Printer) NoPlan(tally finding.Tally, dryRun bool) error {
	return p.show(func() { p.emitPlanSummary(&repair.Plan{}, false, tally, "", dryRun) }, p.EndFindings)
}

// Planned ends the report of a plan that was written, or would be, to dir.
func (p *Printer) Planned(plan *repair.Plan, tally finding.Tally, dir string, dryRun bool) error {
	if len(plan.Steps) == 0 {
		dir = ""
	}
	return p.show(func() { p.emitPlanSummary(plan, plan.OK(), tally, dir, dryRun) }, func() { p.printPlanResult(plan, dir, dryRun) })
}

func (p *Printer) printPlanResult(plan *repair.Plan, dir string, dryRun bool) {
	p.EndFindings()
	p.Section()
	p.Paragraph("", fmt.Sprintf("Checked %s: %s.", table.CountOf(plan.Partitions, "partition"), totalsText(plan.Totals)))
	outlook := "no change of files is called for."
	if len(plan.Steps) > 0 {
		outlook = "the files then verify."
	}
	for _, sentence := range plan.NotChecked {
		p.Paragraph("", "Not checked: "+sentence)
	}
	if plan.HasOtherReplicas {
		p.Paragraph("", "This is for one node alone. If the other nodes are stopped too, start none yet: an election may drop records, and their replicas may "+
			"have what this one has lost. Give one kseg repair the disks or inventories of all nodes.")
	}
	if plan.FromInventories && len(plan.Steps) > 0 {
		outlook = "no election drops a record. Each node repairs and checks its own files when it applies its part."
	}
	if plan.Starts {
		outlook = "Kafka " + plan.KafkaVersion + " will start, and keep every readable record."
	}
	if plan.Starts && plan.RetentionDeletes {
		outlook = "Kafka " + plan.KafkaVersion + " will start, and load every readable record. Retention then deletes some: " +
			"kseg verify lists them, and says how to hold that off."
	}
	if plan.ErrorsRemain && !plan.Starts {
		outlook = "the errors above remain: correct them before the broker starts."
	}
	if len(plan.Steps) == 0 && (plan.Lost || plan.ErrorsRemain) {
		p.Status(table.Red, "INCOMPLETE", "the files that are here need no change, but the errors above remain.")
		return
	}
	if len(plan.Steps) == 0 {
		p.Status(table.Green, "NOTHING TO DO", outlook)
		return
	}
	size := fmt.Sprintf("%s, with %s of new files", table.CountOf(int64(len(plan.Steps)), "step"), table.Size(plan.NewBytes))
	if plan.FromInventories {
		// Each node works out its own steps.
		size = fmt.Sprintf("%s, with %s of new files", table.CountOf(int64(plan.Nodes), "part"), table.Size(plan.NewBytes))
	}
	if dryRun {
		p.Paragraph("", "The plan has "+size+". Nothing was written (--dry-run).")
	} else {
		p.Paragraph("", "Wrote a plan of "+size+".")
		if plan.Nodes > 1 || plan.FromInventories {
			p.printClusterApplyAdvice(plan, dir)
		} else {
			p.printApplyAdvice(dir, plan.LocalDirs)
		}
	}
	switch {
	case plan.Lost && plan.HasOtherReplicas:
		p.Status(table.Red, "DATA LOST", "the offsets above are already gone from this node. With the plan applied, "+outlook)
	case plan.Lost:
		p.Status(table.Red, "DATA LOST", "the offsets above are already gone. With the plan applied, "+outlook)
	case plan.MayBeLost:
		p.Status(table.Yellow, "DATA MAY BE LOST", "the partitions above may lack records that they once had. With the plan applied, "+outlook)
	case plan.ErrorsRemain:
		p.Status(table.Yellow, "INCOMPLETE", "the plan loses nothing, but the errors above remain.")
	default:
		p.Status(table.Green, "NOTHING LOST", "with the plan applied, "+outlook)
	}
}

func (p *Printer) printClusterApplyAdvice(plan *repair.Plan, dir string) {
	p.Paragraph("", "With every node stopped, take the plan and kseg to each, and name its log directories:")
	if plan.FromInventories {
		p.Line(table.Printable("  kseg apply " + repair.QuoteForShell(dir) + " LOGDIR... --dry-run"))
		p.Paragraph("", "When that has passed on every node, run it without --dry-run.")
	} else {
		p.Line(table.Printable("  kseg apply " + repair.QuoteForShell(dir) + " LOGDIR..."))
		p.Paragraph("", "Without LOGDIRs, that changes all the directories that were read.")
	}
	p.Paragraph("", "Start no node until every node has its part: one without it may lead with what it has now, and the others then drop the rest. Then start them all.")
	p.Paragraph("", "The plan sets unclean.leader.election.enable=false for the cluster. If you want it on, delete that default with kafka-configs.sh once every replica is in sync.")
	if len(plan.LostNodes) > 0 {
		p.Paragraph("", "If the disks of a lost node turn up, do not start it on them: it would drop the records that only it has. Save those with kseg salvage first.")
	}
}

// PartPlanned ends the findings of a node that has worked out its steps from its part of a plan.
func (p *Printer) PartPlanned(plan *repair.Plan, dirs []string, dryRun bool) error {
	if err := p.show(func() {}, p.EndFindings); err != nil {
		return err
	}
	if plan.Lost {
		p.Notice("warning: the inventories did not show the loss above. Another node may have those records: see kseg salvage before any node starts")
	}
	if !dryRun {
		return nil
	}
	return (&Applying{Printer: p, DryRun: true, dirs: dirs, stepCount: int64(len(plan.Steps)), countIsUpperBound: true}).End()
}

// printApplyAdvice names the directories that the command changes, since they may be a copy.
func (p *Printer) printApplyAdvice(dir string, logDirs []string) {
	command := "  kseg apply " + repair.QuoteForShell(dir)
	if len(logDirs) > 0 {
		p.Paragraph("", "With the broker stopped, this changes the directories that it names:")
		words := command
		for _, logDir := range logDirs {
			words += " " + repair.QuoteForShell(logDir)
		}
		p.Line(table.Printable(words))
		p.Paragraph("", "If they are a copy, take the plan and kseg to the broker, and name its own.")
		return
	}
	p.Paragraph("", "Take it and kseg to the broker. With that stopped, name its log directories:")
	p.Line(table.Printable(command + " LOGDIR..."))
}

func (p *Printer) emitStep(step repair.Step) {
	p.emit(p.newRow("step").Word("action", step.Action).StringOrNull("path", step.Path).StringOrNull("to", step.To).StringOrNull("reason", step.Reason))
}
