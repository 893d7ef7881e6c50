package walk

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"

	"kseg/internal/finding"
	"kseg/internal/logdir"
	"kseg/internal/sidefile"
)

// The scanner cannot see bytes that are gone. This file finds them by comparing a log's end
// with its size, its indexes and the next segment, and the partition's end with its
// snapshots and checkpoints.

// findingsBefore gives the findings about logs that would come before the first segment, whose log is nil unless it
// could be opened.
func (o *Offsets) findingsBefore(log *logdir.Reader) []finding.Finding {
	if len(o.partition.Segments) == 0 {
		return o.takeMissingBefore(nil)
	}
	first := o.partition.Segments[0]
	missing := o.takeMissingBefore(first)
	// A log that starts below its name has those offsets, and a finding of its own.
	if len(missing) > 0 || log == nil || log.Size != 0 && log.FirstOffset < first.Offset {
		return missing
	}
	if start, known := o.partition.FormerStart(); known {
		message := fmt.Sprintf("No segment holds the %d offsets before this one, though %s still begins with them.", first.Offset-start, sidefile.EpochsName)
		// A running broker writes leader-epoch-checkpoint a moment after it deletes segments.
		f := first.Finding(finding.OffsetGap, message).Offsets(start, first.Offset-1).WithIf(o.partition.CleanShutdown(), finding.NeverCompacted)
		return []finding.Finding{f}
	}
	return nil
}

// endSegment checks the end of a log that was read up to the position end.
func (o *Offsets) endSegment(log *logdir.Reader, end int64, read, byOtherFiles bool) []finding.Finding {
	if o.logPartlyRead || !read {
		return nil
	}
	f, found := finding.Finding{}, false
	switch {
	case log.Stream == nil && end < log.Size:
		f, found = o.describeShrunkLog(log, end), true
	case o.gapReported || !byOtherFiles:
	default:
		if f, found = DescribeEnd(log, o.dataEnd, o.End); !found && !log.Segment.Closed() {
			f, found = o.describeLostEnd(log)
		}
	}
	if !found {
		return nil
	}
	o.gapReported = true
	return []finding.Finding{f}
}

func (o *Offsets) describeShrunkLog(log *logdir.Reader, end int64) finding.Finding {
	// A follower truncates its last segment, and a broker trims a preallocated one.
	code := finding.FileChanged
	if log.Segment.Trimmed() {
		code = finding.LogCutShort
	}
	message := fmt.Sprintf("The log was cut from %d bytes to %d while it was being read.", log.Size, end)
	return log.Segment.Finding(code, message).Bytes(end, log.Size-end, log.Size).Offsets(o.End, max(finding.Unknown, log.Next-1))
}

// describeLostEnd gives a finding if the high watermark or a producer snapshot lies beyond the partition's end.
func (o *Offsets) describeLostEnd(log *logdir.Reader) (finding.Finding, bool) {
	p := o.partition
	if p.RequestedFile != nil || slices.ContainsFunc(o.missingLogs, func(f finding.Finding) bool { return f.FirstOffset >= o.End }) {
		return finding.Finding{}, false
	}
	f, found := p.HighWatermarkBeyond(o.End)
	if log.ExpectedEnd > o.End {
		f, found = p.SnapshotBeyond(p.Snapshots[len(p.Snapshots)-1], o.End), true
	}
	return f, found && (!p.RunningOrCrashed() || !log.Changed() && !p.ListingChanged())
}

// findingsAfter notes the gap between a segment and the next, and gives the findings
// about logs that would lie there.
func (o *Offsets) findingsAfter(segment *logdir.Segment) []finding.Finding {
	if o.partition.RequestedFile != nil {
		return nil
	}
	for len(o.missingLogs) > 0 && o.missingLogs[0].FirstOffset < segment.Offset {
		o.missingLogs = o.missingLogs[1:]
	}
	next := o.partition.SegmentAfter(segment.Offset)
	missing := o.takeMissingBefore(next)
	if o.logPartlyRead {
		return nil
	}
	if next != nil && next.Offset > o.End && !o.gapReported && len(missing) == 0 {
		message := fmt.Sprintf("No segment holds the %d offsets before this one.", next.Offset-o.End)
		o.gapFindings = append(o.gapFindings, next.Finding(finding.OffsetGap, message).Offsets(o.End, next.Offset-1))
	}
	return missing
}

// takeMissingBefore removes and returns the findings of the missing logs before next, or all if next is nil.
func (o *Offsets) takeMissingBefore(next *logdir.Segment) []finding.Finding {
	n := 0
	for n < len(o.missingLogs) && (next == nil || o.missingLogs[n].FirstOffset < next.Offset) {
		o.EndsInDamage = o.EndsInDamage || next == nil
		n++
	}
	passed := o.missingLogs[:n]
	o.missingLogs = o.missingLogs[n:]
	return passed
}

// MissingLogs gives a finding for each log that was not read because of its name, or of which only indexes are left.
func MissingLogs(p *logdir.Partition) []finding.Finding {
	files := slices.Concat(p.MisnamedLogs, p.OrphanedIndexes)
	slices.SortStableFunc(files, func(a, b logdir.File) int { return cmp.Compare(a.Offset, b.Offset) })
	var found []finding.Finding
	for _, file := range slices.CompactFunc(files, func(a, b logdir.File) bool { return a.Offset == b.Offset }) {
		f := p.Finding(finding.LogMissing, file.Path, "The log that this index belongs to is gone.")
		if other := p.SegmentWithBase(file.Offset); other != nil {
			message := fmt.Sprintf("This log was not read, since %s has the same base offset. It goes further than that one.", filepath.Base(other.Path))
			f = p.Finding(finding.SegmentOverlap, file.Path, message)
		} else if slices.Contains(p.MisnamedLogs, file) {
			f.Message = "This looks like a log that was renamed, and it was not read. If it belongs here, give it its name back."
		}
		f = f.Offsets(file.Offset, finding.Unknown)
		if next := p.SegmentAfter(file.Offset); next != nil {
			if f.LastOffset = next.Offset - 1; f.LastOffset < p.Checkpointed(sidefile.LogStartOffsets) {
				f.Message += " Its offsets lie below the log start offset."
				f = f.With(finding.BelowLogStart)
			}
		}
		found = append(found, f)
	}
	return found
}
