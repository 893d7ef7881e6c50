package cmd

import (
	"context"
	"errors"
	"iter"
	"runtime"
	"slices"

	"kseg/decode"
	"kseg/format"
	"kseg/internal/input"
	"kseg/internal/logdir"
	"kseg/internal/walk"
)

// findInputs finds the partitions in paths, and reports the paths that have none.
func (a *app) findInputs(ctx context.Context, paths []string) input.Result {
	found := input.Find(a.inputs(ctx), paths, a.scope)
	found.Found = a.reportFoundFailures(found.Found)
	return found
}

// reportFoundFailures reports the failures in found, and returns it without them.
func (a *app) reportFoundFailures(found logdir.Found) logdir.Found {
	for _, err := range found.Failures {
		a.report.Failure(err)
	}
	found.Failures = nil
	return found
}

// findLogDirs is findInputs for a command that needs log directories, and does not read a bucket.
func (a *app) findLogDirs(ctx context.Context, paths []string) input.Result {
	found := a.findInputs(ctx, paths)
	if len(found.Partitions)+len(found.LogDirs)+len(found.SiblingDirs) == 0 && len(found.Sources) > 0 {
		a.reportPathFailure(found.Sources[0].Dir(), "is in tiered storage, and this command needs a broker's log directory")
	}
	return found
}

// findInternalLogs is findLogDirs for an answer that comes from the internal topics, so --topic and --partition do not
// filter those out. The log directory of a given partition counts as given.
func (a *app) findInternalLogs(ctx context.Context, paths ...string) input.Result {
	a.scope.Filter.KeepInternal = true
	found := a.findLogDirs(ctx, paths)
	found.LogDirs = append(found.LogDirs, found.SiblingDirs...)
	return found
}

// findReplicasToRead is findInputs with only the best replica of each partition, unless --all-replicas was given.
// It says on standard error what it leaves out.
func (a *app) findReplicasToRead(ctx context.Context, paths ...string) input.Result {
	a.scope.BestReplica = !a.allReplicas
	found := a.findInputs(ctx, paths)
	a.printer.NoticeLeftOut(found, len(a.scope.Remote) > 0)
	return found
}

// findLogs is findReplicasToRead for a command that needs logs. An index stands for its log. A path with no log is reported
// and left out.
func (a *app) findLogs(ctx context.Context, paths ...string) input.Result {
	failures := a.report.Failures
	found := a.findReplicasToRead(ctx, paths...)
	if len(found.Sources) == 0 && len(found.LogDirs) > 0 && a.report.Failures == failures {
		a.reportPathFailure(found.LogDirs[0].Path, "is a log directory with no partition yet")
	}
	found.SetSources(slices.DeleteFunc(found.Sources, func(s input.Source) bool { return s.Bucket == nil && a.reportIfNoLog(s.Partition) }))
	return found
}

// loadLogs is findLogs with every partition loaded.
func (a *app) loadLogs(ctx context.Context, paths ...string) logdir.Found {
	found := a.findLogs(ctx, paths...)
	found.Partitions = slices.Concat(slices.Collect(a.loadEach(found.Sources))...)
	return found.Found
}

func (a *app) reportPathFailure(path, cause string) {
	a.report.Failure(logdir.InputError(path, errors.New(cause)))
}

// reportIfNoLog reports a failure if a partition has no log, and returns whether it did.
func (a *app) reportIfNoLog(p *logdir.Partition) bool {
	switch {
	case len(p.Segments) > 0:
		return false
	case p.RequestedFile == nil && len(p.KRaftSnapshots) > 0:
		a.reportPathFailure(p.Dir, "has snapshots of the metadata log, but its segments are gone")
	case len(p.MisnamedLogs) > 0:
		a.reportPathFailure(p.MisnamedLogs[0].Path, "looks like a log that was renamed; give it its name back, or name the file")
	case p.RequestedFile != nil && p.RequestedFile.Kind != format.UnknownFile && p.RequestedFile.Kind != format.SnapshotFile:
		a.reportPathFailure(p.Path(), "is an index, and its log is not beside it")
	default:
		a.reportPathFailure(p.Path(), "is not a log, and holds none")
	}
	return true
}

// loadEach loads the sources and yields their partitions, a group at a time. It reports those that fail.
func (a *app) loadEach(sources []input.Source) iter.Seq[[]*logdir.Partition] {
	return func(yield func([]*logdir.Partition) bool) {
		gaveAny, failures := false, a.report.Failures
		for found, loaded := range input.LoadEach(sources) {
			group := a.reportFoundFailures(input.WithoutUnsupported(found)).Partitions
			if loaded {
				// A partition has no file at all while its first remote segment is being copied.
				group = slices.DeleteFunc(group, func(p *logdir.Partition) bool {
					return len(p.Segments)+len(p.OrphanedIndexes)+len(p.MisnamedLogs) == 0 || a.reportIfNoLog(p)
				})
			}
			if gaveAny = gaveAny || len(group) > 0; len(group) > 0 && !yield(group) {
				return
			}
		}
		if !gaveAny && len(sources) > 0 && a.report.Failures == failures {
			a.reportPathFailure(sources[0].Dir(), "holds no whole batch of a topic that was asked for")
		}
	}
}

// walkOptions are the options for reading logs, from --jobs and --max-batch-bytes.
func (a *app) walkOptions() walk.Options {
	// More workers than this only take memory.
	jobs := min(a.common.jobs.or(0), int64(max(8, runtime.NumCPU())))
	return walk.Options{Options: decode.Options{MaxBatchBytes: a.common.maxBatchBytes.or(0)}, Jobs: int(jobs)}
}

// startProgress starts the progress bar for reading the partitions whole, passes times. It returns walkOptions that
// advance the bar.
func (a *app) startProgress(partitions []*logdir.Partition, passes int64) walk.Options {
	options := a.walkOptions()
	options.Progress = a.printer.StartProgress(func() (size int64) {
		for _, p := range partitions {
			size += passes * logdir.TotalSize(a.startupOnly.segmentsToRead(p))
		}
		return size
	}, a.startupOnly.slowReadHint())
	return options
}

// useWholePartitions replaces each file by the partition that it is part of, for a question that one segment would
// answer wrongly.
func (a *app) useWholePartitions(found *input.Result) {
	var wholes []input.Source
	seen := map[*logdir.Partition]bool{}
	for _, s := range found.Sources {
		if p := s.Partition; p != nil {
			if s.Partition = p.Whole(); seen[s.Partition] {
				continue
			}
			if seen[s.Partition] = true; s.Partition != p && len(s.Partition.Segments) > 1 {
				a.printer.Notice(p.Path() + ": the answer depends on the other segments too, so it is for the whole partition")
			}
		}
		wholes = append(wholes, s)
	}
	found.SetSources(wholes)
}
