// Package apply carries out a plan, or takes it back. Nothing else in kseg changes a log directory.
//
// It moves files and adds new ones, and opens no existing file for writing. A move between
// disks removes its source only once an equal copy is synced.
//
// Each run decides what is left to do from what is on the disks. So after a kill or a power
// cut at any point, a run in either direction finishes the job. Until then, a directory
// named kseg.unfinished keeps a broker from starting.
package apply

import (
	"context"
	"maps"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"kseg/internal/plan"
)

// Options say which plan to carry out, and where.
type Options struct {
	// PlanDir is the directory that repair wrote.
	PlanDir string
	// LogDirs, if not empty, replace the log directories that the plan was made from.
	LogDirs      []string
	Undo, DryRun bool
	Disk         Disk
	// OnChecked is called once every check has passed, before the first change.
	OnChecked func([]LogDir) error
	// Progress is told of each move. It may be called from several goroutines.
	Progress func(done, total int64)
}

// LogDir is a log directory that the run is for.
type LogDir struct {
	// Path is absolute.
	Path   string
	NodeID int32
	// Steps are those that are still to be done.
	Steps []plan.Step
}

// UnfinishedError is a failure after the first change to a log directory.
type UnfinishedError struct{ error }

func (e *UnfinishedError) Unwrap() error { return e.error }

// run is one call of Run, with what it has left to do.
type run struct {
	Options
	ctx     context.Context
	logDirs []*logDir
	// movesOut moves files into the plan, which makes room. movesIn moves files from the plan.
	movesOut, movesIn []move
	// newDirs are the directories that the plan adds, and renames the moves within a log directory.
	newDirs, renames []move
	// changedDirs has each directory that a step changes, whether in this run or in one that was cut off.
	changedDirs map[string]bool
	// spaceByDir caches Disk.Space.
	spaceByDir map[string]Space
}

// Run checks everything, and then makes the changes. After any error but an
// UnfinishedError, the log directories are as they were.
func Run(ctx context.Context, options Options) (err error) {
	p, err := plan.Read(options.PlanDir)
	if err != nil {
		return err
	}
	r := &run{Options: options, ctx: ctx, changedDirs: map[string]bool{}, spaceByDir: map[string]Space{}}
	if r.PlanDir, err = realPath(options.PlanDir); err != nil {
		return err
	}
	if r.logDirs, err = r.findLogDirs(p); err != nil {
		return err
	}
	var checked []LogDir
	for _, d := range r.logDirs {
		unlock, err := d.lock()
		if err != nil {
			return err
		}
		defer unlock()
		if err := d.checkAndQueueSteps(); err != nil {
			return err
		}
		checked = append(checked, d.LogDir)
	}
	if err := r.checkRoom(); err != nil {
		return err
	}
	if err := r.OnChecked(checked); err != nil || r.DryRun {
		return err
	}
	if err := r.begin(); err != nil {
		return err
	}
	if err := r.runPhases(); err != nil {
		return &UnfinishedError{err}
	}
	return nil
}

// begin makes the plan's own directories and syncs it, and then marks the log directories.
func (r *run) begin() error {
	made := map[string]bool{}
	for _, m := range r.movesOut {
		if err := r.mkdirAll(filepath.Dir(m.to), made); err != nil {
			return err
		}
	}
	// After a power cut the plan must be whole, even if it was written or copied just now.
	made[filepath.Join(r.PlanDir, plan.FileName)], made[r.PlanDir] = true, true
	for _, m := range r.movesIn {
		if m.attributes != nil {
			made[m.from], made[filepath.Dir(m.from)] = true, true
		}
	}
	if err := r.syncAll(made); err != nil {
		return err
	}
	for i, d := range r.logDirs {
		if err := d.markUnfinished(); err != nil {
			for _, marked := range r.logDirs[:i+1] {
				if marked.resuming || marked.markFinished() != nil {
					err = &UnfinishedError{err}
				}
			}
			return err
		}
	}
	return nil
}

// phase is moves that may reach the disk in any order.
type phase struct {
	moves []move
	do    func(move) error
	// inOrder is for moves that depend on each other.
	inOrder bool
}

// runPhases syncs each phase before the next, so that a power cut leaves a state that a kill could leave too.
func (r *run) runPhases() error {
	out, in, renames := phase{moves: r.movesOut, do: r.move}, phase{moves: r.movesIn, do: r.move}, phase{r.renames, r.rename, true}
	phases := []phase{renames, out, {moves: r.newDirs, do: r.removeNewDir}, in}
	if !r.Undo {
		// Files are renamed before their directories.
		slices.Reverse(r.renames)
		phases = []phase{out, {moves: r.newDirs, do: func(m move) error { return r.mkdirLike(m.to, *m.attributes) }}, in, renames}
	}
	// A run that was cut off may have left half-made copies, and changes that are not synced.
	if slices.ContainsFunc(r.logDirs, func(d *logDir) bool { return d.resuming }) {
		if err := inParallel(r.changedDirs, func(dir string, _ bool) error { return r.removeTemporary(dir) }); err != nil {
			return err
		}
		if err := r.syncAll(r.changedDirs); err != nil {
			return err
		}
	}
	var done atomic.Int64
	total := int64(len(r.movesOut) + len(r.newDirs) + len(r.movesIn) + len(r.renames))
	for _, p := range phases {
		if err := r.runPhase(p, func() { r.Progress(done.Add(1), total) }); err != nil {
			return err
		}
	}
	for _, d := range r.logDirs {
		if err := d.markFinished(); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) runPhase(p phase, progress func()) error {
	// The moves into one directory share a temporary name, so they are done in turn.
	groups, changed := map[string][]move{}, map[string]bool{}
	for _, m := range p.moves {
		group := filepath.Dir(m.to)
		if changed[group], changed[filepath.Dir(m.from)] = true, true; p.inOrder {
			group = ""
		}
		groups[group] = append(groups[group], m)
	}
	err := inParallel(groups, func(_ string, moves []move) error {
		for _, m := range moves {
			if err := r.ctx.Err(); err != nil {
				return err
			}
			if err := p.do(m); err != nil {
				return err
			}
			progress()
		}
		return nil
	})
	if err != nil {
		return err
	}
	return r.syncAll(changed)
}

// syncAll syncs those of the paths that are there.
func (r *run) syncAll(paths map[string]bool) error {
	return inParallel(paths, func(path string, _ bool) error {
		if !exists(path) {
			return nil
		}
		return r.Disk.Sync(path)
	})
}

// inParallel lets the file system commit many syncs at once. It starts no more work after an error.
func inParallel[V any](items map[string]V, do func(string, V) error) error {
	var workers sync.WaitGroup
	var failure atomic.Pointer[error]
	slots := make(chan struct{}, 32)
	for _, key := range slices.Sorted(maps.Keys(items)) {
		if slots <- struct{}{}; failure.Load() != nil {
			break
		}
		workers.Go(func() {
			if err := do(key, items[key]); err != nil {
				failure.CompareAndSwap(nil, &err)
			}
			<-slots
		})
	}
	if workers.Wait(); failure.Load() != nil {
		return *failure.Load()
	}
	return nil
}
