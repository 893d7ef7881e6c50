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

// A log or a directory that someone has copied or renamed looks like damage, or like an
// unexpected file. The usual remedies would give up its records, which a change of name keeps.

// logSummary describes a log by its batches, whatever its name says.
type logSummary struct {
	first, last format.Header
	// valid says that the log has only valid batches, and holds that one of them is the batch that was sought.
	valid, holds bool
}

func (p *planner) summarise(path string, sought format.Header) (s logSummary) {
	for piece, err := range p.unnamedLog(path).Pieces(0) {
		if err != nil || piece.Kind == decode.Padding {
			s.valid = s.valid && err == nil
			break
		}
		if piece.Position == 0 {
			s.first = piece.Header
		}
		if s.last, s.valid, s.holds = piece.Header, piece.Sound(), s.holds || piece.Header == sought; !s.valid {
			break
		}
	}
	return s
}

// unnamedLog reads a log as it is, whatever its name says.
func (p *planner) unnamedLog(path string) *logdir.Segment {
	return p.files.Standalone(path, logdir.UnnamedLog).Segments[0]
}

// fixSegmentName reports whether it has found another name, or no place, for a log that is at fault.
func (p *planner) fixSegmentName(f fault) (bool, error) {
	partition := f.report.Partition
	if at := slices.IndexFunc(partition.MisnamedLogs, func(file logdir.File) bool { return file.Path == f.File }); at >= 0 {
		return true, p.renameLog(f, partition.SegmentPath(partition.MisnamedLogs[at].Offset, format.LogFile))
	}
	at := slices.IndexFunc(partition.Segments, func(s *logdir.Segment) bool { return s.Path == f.File })
	switch {
	case at < 0 || p.moved[key(partition.Dir)]:
	case f.Code == finding.SegmentOverlap && at+1 < len(partition.Segments):
		return p.placeByContents(partition.Segments[at+1]), nil
	case f.Code == finding.OffsetBelowName && f.Position == 0:
		return p.placeByContents(partition.Segments[at]), nil
	}
	return false, nil
}

// placeByContents sets a segment aside if another has its offsets, and renames it if its own are missing.
func (p *planner) placeByContents(segment *logdir.Segment) bool {
	partition, own := segment.Partition, p.summarise(segment.Path, format.Header{})
	first := own.first.BaseOffset
	var before logSummary
	for _, other := range slices.Backward(partition.Segments) {
		if own.valid && other != segment && other.Offset <= first {
			before = p.summarise(other.Path, own.last)
			break
		}
	}
	info, err := p.files.Stat(segment.Path)
	switch {
	case err == nil && info.Size() == 0, own.valid && before.valid && before.holds:
		p.removeSegment(segment, "The segment has no batch of its own, and its name overlaps another segment's offsets.")
		p.noteMoved(segment.Path)
	case own.valid && first != segment.Offset && partition.SegmentAt(first) == nil &&
		(before.valid && before.last.LastOffset < first || segment == partition.Segments[0] && own.first != own.last):
		p.rebase(segment, first, fmt.Sprintf("The log starts at offset %d, which is not what its name says.", first))
	default:
		return false
	}
	return true
}

// rebase gives a segment another base offset. The next round shows whether its indexes still fit.
func (p *planner) rebase(segment *logdir.Segment, base int64, reason string) {
	p.rename(segment.Path, segment.Partition.SegmentPath(base, format.LogFile), reason)
	for _, kind := range logdir.IndexKinds {
		if path := segment.IndexPath(kind); path != "" {
			p.rename(path, segment.Partition.SegmentPath(base, kind), reason)
		}
	}
}

// belongsAt is the path that an unexpected file should have, if it is a log whose offsets no segment holds.
func (p *planner) belongsAt(f fault) string {
	name := format.ParseFileName(filepath.Base(f.File))
	if f.report == nil || name.Kind != format.LogFile || !samePath(store.Parent(f.File), f.report.Partition.Dir) {
		return ""
	}
	partition, own := f.report.Partition, p.summarise(f.File, format.Header{})
	base := name.Offset
	if base < 0 && own.valid {
		base = own.first.BaseOffset
	}
	if base < 0 || own.first == (format.Header{}) {
		return ""
	}
	proper := partition.SegmentPath(base, format.LogFile)
	if existing, err := p.files.Stat(proper); err == nil && existing.Size() > 0 {
		return ""
	}
	for _, before := range slices.Backward(partition.Segments) {
		if before.Offset < base && before.Path != f.File {
			if p.summarise(before.Path, format.Header{}).last.LastOffset >= base {
				return ""
			}
			break
		}
	}
	return proper
}
