package cmd

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"runtime"
	"slices"

	"kseg/decode"
	"kseg/format"
	"kseg/internal/locate"
	"kseg/internal/logdir"
	"kseg/internal/store/tiered"
	"kseg/internal/verify"
	"kseg/internal/walk"
	"kseg/output/table"
)

// survey finds the partitions in paths, and reports the paths that have none.
// Those with a bucket are left pending, for inTurn.
func (a *app) survey(ctx context.Context, paths []string, allowStdin bool) logdir.Found {
	stdin := a.In
	if !allowStdin {
		stdin = nil
	}
	return a.reported(a.inputs(ctx).Survey(paths, stdin, a.scope))
}

func (a *app) reported(found logdir.Found) logdir.Found {
	for _, err := range found.Failures {
		a.report.Failure(err)
	}
	found.Failures = nil
	return found
}

// resolve is survey for a question about the brokers' disks, on which a bucket has no bearing.
func (a *app) resolve(ctx context.Context, paths []string, allowStdin bool) logdir.Found {
	found := a.survey(ctx, paths, allowStdin)
	disks, _ := verify.Split(found)
	if len(disks.Partitions)+len(disks.LogDirs)+len(disks.SiblingDirs) == 0 && len(found.Partitions) > 0 {
		a.report.Failure(logdir.InputError(found.Partitions[0].Dir, errors.New("is in tiered storage, and this command needs a broker's disk")))
	}
	return disks
}

// resolveState is resolve for an answer that comes from the internal logs, which
// --topic and --partition then leave alone. Log directories count as given.
func (a *app) resolveState(ctx context.Context, paths ...string) logdir.Found {
	a.scope.Pick.KeepInternal = true
	found := a.resolve(ctx, paths, false)
	found.LogDirs = append(found.LogDirs, found.SiblingDirs...)
	return found
}

// surveyLogs is survey for a command that needs logs: an index stands for its
// log, and whatever has none is reported and left out.
func (a *app) surveyLogs(ctx context.Context, paths ...string) logdir.Found {
	failures := a.report.Failures
	found := a.survey(ctx, paths, false)
	if len(found.Partitions) == 0 && len(found.LogDirs) > 0 && a.report.Failures == failures {
		a.report.Failure(logdir.InputError(found.LogDirs[0].Path, errors.New("is a log directory with no partition yet")))
	}
	found.Partitions = a.withLogs(found.Partitions)
	return found
}

// resolveLogs is surveyLogs with every partition loaded.
func (a *app) resolveLogs(ctx context.Context, paths ...string) logdir.Found {
	found := a.surveyLogs(ctx, paths...)
	found.Partitions = slices.Concat(slices.Collect(a.inTurn(found.Partitions))...)
	return found
}

func (a *app) withLogs(partitions []*logdir.Partition) (logs []*logdir.Partition) {
	for _, p := range partitions {
		switch {
		case len(p.Segments) > 0 || p.Pending():
			logs = append(logs, p)
		case len(p.Unread) > 0:
			a.report.Failure(logdir.InputError(p.Unread[0].Path, errors.New("looks like a log that was renamed; give it its name back, or name the file")))
		case p.Given != nil && p.Given.Kind != format.UnknownFile && p.Given.Kind != format.SnapshotFile:
			a.report.Failure(logdir.InputError(p.Path(), errors.New("is an index, and its log is not beside it")))
		default:
			a.report.Failure(logdir.InputError(p.Path(), errors.New("is not a log, and holds none")))
		}
	}
	return logs
}

// inTurn gives the partitions in order: each pending one by itself, loaded, and the others in runs.
func (a *app) inTurn(partitions []*logdir.Partition) iter.Seq[[]*logdir.Partition] {
	return func(yield func([]*logdir.Partition) bool) {
		a.mentionBucket(partitions)
		gaveAny, failures := false, a.report.Failures
		for found, loaded := range logdir.InTurn(partitions) {
			group := a.reported(found.Readable()).Partitions
			if loaded {
				group = a.withUploads(group)
			}
			if gaveAny = gaveAny || len(group) > 0; len(group) > 0 && !yield(group) {
				return
			}
		}
		if !gaveAny && len(partitions) > 0 && a.report.Failures == failures {
			a.report.Failure(logdir.InputError(partitions[0].Dir, errors.New("holds no whole batch of a topic that was asked for")))
		}
	}
}

// toSearch gives the partitions for one look-up. Of a bucket it reads only the manifests that this needs.
func (a *app) toSearch(ctx context.Context, paths []string, target locate.Target, thorough bool) iter.Seq[*logdir.Partition] {
	a.scope.Target = &tiered.Target{Value: target.Value, ByTime: target.ByTime, Thorough: thorough}
	return func(yield func(*logdir.Partition) bool) {
		for group := range a.inTurn(a.surveyLogs(ctx, paths...).Partitions) {
			for _, p := range group {
				if p.Bucket != nil && p.Bucket.Plan.Presumed > 0 {
					a.printer.Notice(fmt.Sprintf("%s: passed over %s, presuming that times rise from each to the next; --no-index makes sure",
						p.Dir, table.Counted(int64(p.Bucket.Plan.Presumed), "earlier segment")))
				}
				if !yield(p) {
					return
				}
			}
		}
	}
}

// withUploads passes over a partition whose first upload has only begun.
func (a *app) withUploads(partitions []*logdir.Partition) []*logdir.Partition {
	return a.withLogs(slices.DeleteFunc(partitions, func(p *logdir.Partition) bool { return len(p.Segments)+len(p.Orphans)+len(p.Unread) == 0 }))
}

// mentionBucket keeps the tail of a tiered log from passing for all of it.
func (a *app) mentionBucket(partitions []*logdir.Partition) {
	notice, others := "", int64(0)
	for _, p := range partitions {
		switch first, last, lacks := p.OnlyRemote(); {
		case !lacks || len(a.scope.Remote) > 0 || !p.LogDir.UsesTiering():
		case notice == "":
			notice = fmt.Sprintf("%s: offsets %d to %d are only in tiered storage", p.Dir, first, last)
		default:
			others++
		}
	}
	if others > 0 {
		notice += ", as are some of " + table.Counted(others, "other partition")
	}
	if notice != "" {
		a.printer.Notice(notice + "; --remote reads them too")
	}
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
