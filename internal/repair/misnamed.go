package repair

import (
	"fmt"
	"path/filepath"
	"slices"

	"kseg/decode"
	"kseg/format"
	"kseg/internal/finding"
	"kseg/internal/logdir"
	"kseg/internal/store"
)

// A log or a directory that someone has copied or renamed looks like damage, or like an unexpected file. The usual
// remedies would discard its records, while renaming it keeps them.

// logSummary describes a log by its valid batches, whatever its name says.
type logSummary struct {
	first, beforeLast, last format.Header
	batches                 int
	// damaged says that it has other bytes too, and hasSought that it has the batch that was sought.
	damaged, hasSought bool
}

// offsetsReliable reports whether the offsets can be relied on. No CRC covers them, so one batch amid damage proves little.
func (s logSummary) offsetsReliable() bool { return s.batches > 1 || s.batches == 1 && !s.damaged }

func (p *planner) summariseLog(path string, sought format.Header) (s logSummary) {
	for piece, err := range p.logIgnoringName(path).Pieces(0) {
		if err != nil || !piece.Sound() {
			s.damaged = s.damaged || err != nil || piece.Kind != decode.Padding
			continue
		}
		if s.batches++; s.batches == 1 {
			s.first = piece.Header
		}
		s.beforeLast, s.last, s.hasSought = s.last, piece.Header, s.hasSought || piece.Header == sought
	}
	return s
}

// logIgnoringName reads a log as it is, whatever its name says.
func (p *planner) logIgnoringName(path string) *logdir.Segment {
	return p.files.Standalone(path, logdir.UnnamedLog).Segments[0]
}

// fixSegmentName renames or sets aside a log whose fault comes from a wrong name, and reports whether it did.
func (p *planner) fixSegmentName(f fault) (bool, error) {
	partition := f.report.Partition
	if at := slices.IndexFunc(partition.MisnamedLogs, func(file logdir.File) bool { return file.Path == f.File }); at >= 0 {
		return true, p.renameLog(f, partition.SegmentPath(partition.MisnamedLogs[at].Offset, format.LogFile))
	}
	at := slices.IndexFunc(partition.Segments, func(s *logdir.Segment) bool { return s.Path == f.File })
	switch {
	case p.stalePaths[pathKey(partition.Dir)]:
	case f.Code == finding.LogMissing:
		return p.restoreDeleted(partition, f.FirstOffset), nil
	case at < 0:
	case f.Action == finding.RewriteSegment && !p.nameChecked[pathKey(f.File)]:
		// Other damage can hide that a name is wrong, so each log that would be rewritten is checked.
		p.nameChecked[pathKey(f.File)] = true
		segment, own := partition.Segments[at], p.summariseLog(f.File, format.Header{})
		if next := partition.SegmentAfter(segment.Offset); next != nil && own.batches > 0 && own.last.LastOffset >= next.Offset {
			return p.renameOrSetAside(next) || p.setAsideMerged(segment) || p.renameOrSetAside(segment), nil
		}
		return own.batches > 0 && own.first.BaseOffset < segment.Offset && p.renameOrSetAside(segment), nil
	}
	return false, nil
}

// renameOrSetAside sets a segment aside if it has no batch of its own, and renames it if its name does not fit its batches.
func (p *planner) renameOrSetAside(segment *logdir.Segment) bool {
	partition, own := segment.Partition, p.summariseLog(segment.Path, format.Header{})
	first := own.first.BaseOffset
	// before is the latest log with a lower name, which this log's batches would follow.
	var before logSummary
	var beforeName int64
	for _, other := range slices.Backward(partition.Segments) {
		if own.batches > 0 && other != segment && other.Offset <= first {
			if s := p.summariseLog(other.Path, own.last); s.batches > 0 && s.first.BaseOffset <= first {
				before, beforeName = s, other.Offset
				break
			}
		}
	}
	follows := before.batches == 0 && own.batches > 1 || before.batches > 0 && before.last.LastOffset < first && (own.offsetsReliable() || before.last.LastOffset+1 == first)
	// Compaction leaves a name below the first offset.
	fits := segment.Offset == first || beforeName <= segment.Offset && segment.Offset < first && (before.batches == 0 || before.last.LastOffset < segment.Offset)
	next := partition.SegmentAfter(segment.Offset)
	switch {
	case own.batches == 0, !before.damaged && before.hasSought && (segment.Offset != first || before.first.BaseOffset < first):
		p.removeSegment(segment, "The segment has no batch of its own, and its name overlaps another segment's offsets.")
		p.markStale(segment.Path)
	case follows && (!fits || next != nil && next.Offset < first) && partition.SegmentWithBase(first) == nil:
		p.renameSegment(segment, first, fmt.Sprintf("The log starts at offset %d, which is not what its name says.", first))
	default:
		return false
	}
	return true
}

// restoreDeleted renames a missing log's .deleted file back to the log's name. After a compaction that file is an
// earlier version, whose records must not come back.
func (p *planner) restoreDeleted(partition *logdir.Partition, base int64) bool {
	path := partition.SegmentPath(base, format.LogFile)
	if partition.Compacted() || !slices.Contains(partition.Leftovers, path+".deleted") || p.summariseLog(path+".deleted", format.Header{}).batches == 0 {
		return false
	}
	p.rename(path+".deleted", path, "The log is marked as deleted, but its indexes are not, and its offsets are above the log start offset.")
	return true
}

// renameSegment gives a segment another base offset. The next round shows whether its indexes still fit.
func (p *planner) renameSegment(segment *logdir.Segment, base int64, reason string) {
	p.rename(segment.Path, segment.Partition.SegmentPath(base, format.LogFile), reason)
	for _, kind := range logdir.IndexKinds {
		if path := segment.IndexPath(kind); path != "" {
			p.rename(path, segment.Partition.SegmentPath(base, kind), reason)
		}
	}
}

// properLogPath is the path that an unexpected file should have, if it is a log whose offsets no segment holds.
func (p *planner) properLogPath(f fault) string {
	name := format.ParseFileName(filepath.Base(f.File))
	if f.report == nil || name.Kind != format.LogFile || !samePath(store.Parent(f.File), f.report.Partition.Dir) {
		return ""
	}
	partition, own := f.report.Partition, p.summariseLog(f.File, format.Header{})
	base := name.Offset
	if base < 0 && own.offsetsReliable() {
		base = own.first.BaseOffset
	}
	if base < 0 || own.batches == 0 {
		return ""
	}
	proper := partition.SegmentPath(base, format.LogFile)
	if existing, err := p.files.Stat(proper); err == nil && existing.Size() > 0 {
		return ""
	}
	for _, before := range slices.Backward(partition.Segments) {
		if before.Offset < base && before.Path != f.File {
			if p.summariseLog(before.Path, format.Header{}).last.LastOffset >= base {
				return ""
			}
			break
		}
	}
	return proper
}
