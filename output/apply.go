package output

import (
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"kseg/internal/plan"
	"kseg/internal/repair"
	"kseg/output/table"
)

// Applying reports the run of apply or undo.
type Applying struct {
	*Printer
	// Plan is the plan's directory.
	Plan         string
	Undo, DryRun bool
	// OfCluster says that other nodes may still lack their part.
	OfCluster bool

	// dirs are the log directories that were added.
	dirs      []string
	stepCount int64
	// countIsUpperBound says that stepCount includes steps whose file is already as it should be.
	countIsUpperBound bool
	// tenthsDone is how much of the work has been reported as done.
	tenthsDone atomic.Int64
	started    time.Time
}

// AddLogDir counts a log directory's steps, and prints it with each directory in it that they change.
func (a *Applying) AddLogDir(dir string, node int32, steps []plan.Step) {
	a.dirs, a.stepCount = append(a.dirs, dir), a.stepCount+int64(len(steps))
	// An error in printing stays with the printer, for Begin to return.
	_ = a.show(func() {
		for _, s := range steps {
			to := ""
			if s.To != "" {
				to = filepath.Join(dir, s.To)
			}
			a.emitStep(repair.Step{Action: string(s.Action), Path: filepath.Join(dir, s.Path), To: to, Reason: s.Reason})
		}
	}, func() {
		a.Title(fmt.Sprintf("%s (node %s)", dir, table.NumberOrDash(int64(node))))
		counts := map[string]int64{}
		for _, s := range steps {
			counts[path.Dir(s.Path)]++
		}
		for _, name := range slices.Sorted(maps.Keys(counts)) {
			a.Line("  " + table.Printable(name) + ": " + table.CountOf(counts[name], "step"))
		}
	})
}

// Begin flushes what was printed so far, and starts the clock of Progress. It is called before the first change.
func (a *Applying) Begin() error {
	a.started = time.Now()
	return a.Flush()
}

// Progress reports each tenth of the work on standard error, once it has taken a second.
func (a *Applying) Progress(done, total int64) {
	if before, now := a.tenthsDone.Load(), 10*done/total; now > before && time.Since(a.started) > time.Second && a.tenthsDone.CompareAndSwap(before, now) {
		_, _ = fmt.Fprintf(a.errOut, "kseg: %d of %d moves done\n", done, total) // The work goes on without it.
	}
}

// End prints what was done, and what to do next.
func (a *Applying) End() error {
	return a.show(func() {
		a.emit(a.newRow("applied").Bool("undo", a.Undo).Bool("dryRun", a.DryRun).Strings("dirs", a.dirs).Int("steps", a.stepCount))
	}, func() {
		a.Section()
		steps, dirs := table.CountOf(a.stepCount, "step"), strings.Join(a.dirs, " and ")
		next := "Run kseg verify before the broker starts."
		if a.OfCluster {
			next = "A step whose file was already right is not counted. Start no node until every node has its part. Then check all together with kseg report."
		}
		switch {
		case a.countIsUpperBound:
			a.Status(table.Green, "READY", "every check has passed, and up to "+steps+" would be done. Nothing was changed (--dry-run).")
		case a.DryRun:
			a.Status(table.Green, "READY", "every check has passed, and "+steps+" would be done. Nothing was changed (--dry-run).")
		case a.Undo:
			a.Status(table.Green, "UNDONE", steps+". The files in "+dirs+" are as they were before the plan.")
		case a.stepCount == 0:
			a.Status(table.Green, "APPLIED", "no step was left to do in "+dirs+". "+next)
		default:
			a.Status(table.Green, "APPLIED", steps+" in "+dirs+". What was replaced is in "+filepath.Join(a.Plan, plan.AsideDirName)+
				". If that is a copy, the broker's own disk is unchanged: apply the plan there too. "+next)
		}
	})
}
