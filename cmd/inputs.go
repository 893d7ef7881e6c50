package cmd

import (
	"context"
	"errors"
	"runtime"

	"kseg/decode"
	"kseg/format"
	"kseg/internal/logdir"
	"kseg/internal/walk"
)

// resolve finds the partitions in paths, and reports the paths that have none.
func (a *app) resolve(ctx context.Context, paths []string, allowStdin bool) logdir.Found {
	stdin := a.In
	if !allowStdin {
		stdin = nil
	}
	found := a.inputs(ctx).Resolve(paths, stdin)
	for _, err := range found.Failures {
		a.report.Failure(err)
	}
	return found
}

// resolveLogs is resolve for a command that needs logs: an index stands for its
// log, and whatever has none is reported and left out.
func (a *app) resolveLogs(ctx context.Context, paths ...string) logdir.Found {
	found := a.resolve(ctx, paths, false)
	all := found.Partitions
	found.Partitions = nil
	for _, p := range all {
		switch {
		case len(p.Segments) > 0:
			found.Partitions = append(found.Partitions, p)
		case p.Given != nil && p.Given.Kind != format.UnknownFile && p.Given.Kind != format.SnapshotFile:
			a.report.Failure(logdir.InputError(p.Path(), errors.New("is an index, and its log is not beside it")))
		default:
			a.report.Failure(logdir.InputError(p.Path(), errors.New("is not a log, and holds none")))
		}
	}
	return found
}

func (a *app) walkOptions() walk.Options {
	// More workers than this only take memory.
	jobs := min(a.common.jobs.or(0), int64(max(8, runtime.NumCPU())))
	return walk.Options{Options: decode.Options{MaxBatchBytes: a.common.maxBatchBytes.or(0)}, Jobs: int(jobs)}
}

// withProgress is walkOptions for work that reads the partitions whole, passes times.
func (a *app) withProgress(partitions []*logdir.Partition, passes int64) walk.Options {
	options := a.walkOptions()
	options.Progress = a.printer.StartProgress(partitions, passes)
	return options
}

// wholePartitions widens each file to the partition that it is part of, for a
// question that one segment would answer wrongly.
func (a *app) wholePartitions(partitions []*logdir.Partition) []*logdir.Partition {
	var wholes []*logdir.Partition
	seen := map[*logdir.Partition]bool{}
	for _, p := range partitions {
		whole := p.Whole()
		if seen[whole] {
			continue
		}
		if whole != p && len(whole.Segments) > 1 {
			a.printer.Notice(p.Path() + ": the answer depends on the other segments too, so it is for the whole partition")
		}
		seen[whole], wholes = true, append(wholes, whole)
	}
	return wholes
}
