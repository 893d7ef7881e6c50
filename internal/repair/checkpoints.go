package repair

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"

	"kseg/decode/schema"
	"kseg/format"
	"kseg/internal/logdir"
	"kseg/internal/rebuild"
	"kseg/internal/sidefile"
	"kseg/internal/store"
	"kseg/internal/verify"
)

// checkpoint is one of a log directory's checkpoint files, while it is being changed.
type checkpoint struct {
	offsets sidefile.Offsets
	// reason says why the file is written again.
	reason string
}

func (p *planner) logDirAt(path string) *logdir.LogDir {
	if at := slices.IndexFunc(p.found.LogDirs, func(dir *logdir.LogDir) bool { return samePath(dir.Path, path) }); at >= 0 {
		return p.found.LogDirs[at]
	}
	return nil
}

// editCheckpoint gives the round's copy of a checkpoint, which writeCheckpoints writes. It starts from what can be read
// of the file, and fills in the rest.
func (p *planner) editCheckpoint(dir *logdir.LogDir, which sidefile.Checkpoint) (*checkpoint, error) {
	file := dir.Checkpoint(which)
	if c := p.checkpoints[file.Path]; c != nil {
		return c, nil
	}
	c := &checkpoint{offsets: maps.Clone(file.Offsets)}
	if p.checkpoints[file.Path] = c; c.offsets != nil {
		return c, nil
	}
	text, err := p.files.ReadFile(file.Path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !rebuild.IsCorrupt(err) {
		return nil, logdir.InputError(file.Path, err)
	}
	var complete bool
	if c.offsets, complete = sidefile.ParseOffsetsLenient(string(text)); !complete {
		p.restoreEntries(c, dir, which)
	}
	return c, nil
}

// restoreEntries gives the partitions that have lost their entry a safe entry, where a missing entry would do harm.
func (p *planner) restoreEntries(c *checkpoint, dir *logdir.LogDir, which sidefile.Checkpoint) {
	for _, report := range p.reportsIn(dir) {
		partition := report.Partition
		if _, listed := c.offsets[partition.Name()]; listed || len(partition.Segments) == 0 {
			continue
		}
		offset, known := int64(0), false
		switch which {
		case sidefile.LogStartOffsets:
			offset, known = logStartFromEpochs(report)
		case sidefile.CleanerOffsets:
			offset, known = partition.Segments[0].Offset, p.topicSettings(partition.Topic).Cleanup.Value.Compact
		case sidefile.RecoveryPoints:
			// The closed segments are valid by the end of the plan, and recovering them takes long.
			offset, known = partition.Segments[len(partition.Segments)-1].Offset, true
		case sidefile.HighWatermarks:
			// The broker recovers high watermarks through replication.
		}
		if known {
			c.offsets[partition.Name()] = offset
		}
	}
}

func (p *planner) reportsIn(dir *logdir.LogDir) []*verify.Report {
	return slices.DeleteFunc(slices.Clone(p.result.Reports), func(r *verify.Report) bool {
		if r.Partition == nil || r.Partition.LogDir == nil || schema.Topic(r.Partition.Topic) == schema.Metadata {
			return true
		}
		return r.Partition.LogDir.Path != dir.Path && !samePath(r.Partition.LogDir.Path, dir.Path)
	})
}

// logStartFromEpochs recovers the log start offset. When records are deleted, the broker moves the first entry of
// leader-epoch-checkpoint up to it, past batches of that epoch.
func logStartFromEpochs(report *verify.Report) (start int64, known bool) {
	partition := report.Partition
	entries, complete := partition.EpochsLenient()
	if !complete || len(entries) == 0 || entries[0].Start > report.End {
		return 0, false
	}
	first := partition.Segments[0]
	if start = entries[0].Start; start <= first.Offset {
		return start, start > 0 && start < first.Offset
	}
	// A broker deletes the segments that lie wholly below the log start.
	batch, found := first.FirstBatch(func(b *format.Header) bool { return b.LastOffset >= start-1 })
	return start, found && batch.BaseOffset < start && batch.LeaderEpoch == entries[0].Epoch
}

// fixCheckpoint writes a checkpoint that cannot be read, or that has an offset beyond its log.
func (p *planner) fixCheckpoint(f fault) error {
	dir := p.logDirAt(store.Parent(f.Target))
	at := slices.IndexFunc(sidefile.Checkpoints[:], func(which sidefile.Checkpoint) bool {
		return dir != nil && samePath(dir.Checkpoint(which).Path, f.Target)
	})
	if at < 0 {
		return nil
	}
	which := sidefile.Checkpoints[at]
	c, err := p.editCheckpoint(dir, which)
	if err != nil {
		return err
	}
	if c.reason = f.Message; f.report == nil || dir.Checkpoint(which).Offsets == nil {
		return nil
	}
	partition, end := f.report.Partition, max(0, f.report.End)
	former, _ := rebuild.FormerEnd(partition, end, f.report.Findings)
	switch offset := c.offsets[partition.Name()]; {
	case offset <= end:
	case which != sidefile.LogStartOffsets:
		c.offsets[partition.Name()] = end
	case offset > former:
		// The log never reached this offset. Whoever wrote it may have dropped the other entries.
		delete(c.offsets, partition.Name())
		p.restoreEntries(c, dir, which)
	}
	return nil
}

func (p *planner) writeCheckpoints() {
	for path, c := range p.checkpoints {
		p.writeFile(path, sidefile.EncodeOffsets(c.offsets), c.reason)
	}
}

// restartAt replaces the segments, which all end below the log start offset, with an empty log at that offset.
func (p *planner) restartAt(partition *logdir.Partition, start int64) {
	reason := fmt.Sprintf("All that is left of the log lies below its start offset, %d.", start)
	for _, segment := range partition.Segments {
		p.removeSegment(segment, reason)
	}
	p.writeEmptySegment(partition, start, reason)
}

func (p *planner) writeEmptySegment(partition *logdir.Partition, start int64, reason string) {
	for _, kind := range []format.FileKind{format.LogFile, format.IndexFile, format.TimeIndexFile} {
		p.writeFile(partition.SegmentPath(start, kind), nil, reason)
	}
}
