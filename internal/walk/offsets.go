package walk

import (
	"fmt"

	"kseg/internal/finding"
	"kseg/internal/logdir"
)

// Offsets follows a partition's offsets from batch to batch, and finds the gaps.
type Offsets struct {
	// Start is the first offset that the files could hold, and End the one after
	// the last. Both are -1 if nothing tells.
	Start, End int64
	// EndsInDamage says that the log's true end is not known.
	EndsInDamage bool

	partition *logdir.Partition
	segment   *logdir.Segment
	// dataEnd is the position after the segment's last sound batch.
	dataEnd int64
	// explained says that a gap from here on has been reported as damage.
	explained bool
	// inside sums up the gaps within segments, and between lists the others.
	inside     finding.Finding
	insideGaps int64
	between    []finding.Finding
}

func newOffsets(p *logdir.Partition) *Offsets { return &Offsets{Start: -1, End: -1, partition: p} }

func (o *Offsets) beginSegment(segment *logdir.Segment) {
	base := segment.Base()
	if o.Start < 0 {
		o.Start = base
	} else if base > o.End && !o.explained && !o.orphanIn(o.End, base) {
		message := fmt.Sprintf("No segment holds the %d offsets before this one.", base-o.End)
		o.between = append(o.between, segment.Finding(finding.OffsetGap, message).Offsets(o.End, base-1))
	}
	o.segment, o.End, o.dataEnd, o.explained = segment, max(o.End, base), 0, false
}

// orphanIn reports whether an index without a log accounts for a gap.
func (o *Offsets) orphanIn(from, until int64) bool {
	for _, orphan := range o.partition.Orphans {
		if from <= orphan.Offset && orphan.Offset < until {
			return true
		}
	}
	return false
}

func (o *Offsets) add(b *Batch) {
	if !b.Sound() {
		o.explained = o.explained || b.Fault != nil || b.Misplaced
		return
	}
	if b.BaseOffset != o.End || int64(b.Count) != b.LastOffset-b.BaseOffset+1 {
		o.noteGaps(b)
	}
	o.End, o.dataEnd, o.explained = max(b.BaseOffset, b.LastOffset)+1, b.End(), false
}

func (o *Offsets) noteGaps(b *Batch) {
	if o.Start < 0 {
		o.Start, o.End = b.BaseOffset, b.BaseOffset
	}
	// The first offset of a wrapper that was not read is not known.
	if b.Count < 0 || b.Err != nil {
		return
	}
	first, last := b.BaseOffset, b.BaseOffset-1
	if !o.explained {
		first = min(first, o.End)
	}
	if int64(b.Count) <= b.LastOffset-b.BaseOffset {
		last = b.LastOffset
	}
	if first > last {
		return
	}
	if o.insideGaps == 0 {
		o.inside = o.segment.Finding(finding.OffsetGap, "").Offsets(first, last)
	}
	o.inside.LastOffset = last
	o.insideGaps++
}

func (o *Offsets) findings() []finding.Finding {
	o.EndsInDamage = o.explained
	found := o.between
	if len(found) > 0 && (o.insideGaps > 0 || o.partition.Compacted()) {
		for i, f := range found {
			f.Message += " The partition shows signs of compaction."
			found[i] = f.As(finding.Note, finding.NothingToDo)
		}
	}
	if o.insideGaps > 0 {
		o.inside.Message = fmt.Sprintf("Offsets are missing inside segments, as after compaction; places: %d.", o.insideGaps)
		found = append(found, o.inside.As(finding.Note, finding.NothingToDo))
	}
	for _, f := range MissingLogs(o.partition) {
		o.EndsInDamage = o.EndsInDamage || f.LastOffset == finding.Unknown
		found = append(found, f)
	}
	return found
}

// MissingLogs reports each segment of which only indexes are left.
func MissingLogs(p *logdir.Partition) []finding.Finding {
	var found []finding.Finding
	segments := p.Segments
	for i, orphan := range p.Orphans {
		if i > 0 && p.Orphans[i-1].Offset == orphan.Offset {
			continue
		}
		for len(segments) > 0 && segments[0].Offset <= orphan.Offset {
			segments = segments[1:]
		}
		f := p.Finding(finding.LogMissing, orphan.Path, "The log that this index belongs to is gone.").Offsets(orphan.Offset, finding.Unknown)
		if len(segments) > 0 {
			f.LastOffset = segments[0].Offset - 1
		}
		if len(segments) > 0 && f.LastOffset < p.Checkpointed(logdir.LogStartOffsets) {
			f.Message += " Its offsets lie below the log start offset."
			f = f.As(finding.Note, finding.NothingToDo)
		}
		found = append(found, f)
	}
	return found
}
