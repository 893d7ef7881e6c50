package rebuild

import (
	"math"
	"slices"

	"kseg/format"
	"kseg/internal/finding"
	"kseg/internal/logdir"
	"kseg/internal/replay/txn"
	"kseg/internal/walk"
)

// noteLoss records the offsets between the source's last batch and until, if they were lost and not compacted away.
func (r *rewriter) noteLoss(until int64) (lost bool) {
	first, last := r.SourceEnd, until-1
	lost = first >= 0 && first <= last && (r.damageSinceBatch || slices.ContainsFunc(r.job.LostOffsetFaults, func(f finding.Finding) bool {
		return f.FirstOffset <= last && (f.LastOffset >= first || f.LastOffset == finding.Unknown)
	}))
	switch n := len(r.Losses); {
	case !lost:
	case n > 0 && r.Losses[n-1].Last == first-1:
		r.Losses[n-1].Last = last
	default:
		r.Losses = append(r.Losses, Loss{first, last, r.LastTimestamp, format.NoTimestamp})
	}
	r.damageSinceBatch = false
	return lost
}

// fillUpToSegment adds the markers and the empty batch that replace the offsets that are lost before the next segment.
func (r *rewriter) fillUpToSegment(next int64) error {
	lost := r.noteLoss(next)
	if err := r.restoreMarkers(next); err != nil || r.Start < 0 {
		return err
	}
	if r.SourceEnd = next; !lost {
		return nil
	}
	return r.fillGap(next)
}

// fillGap adds an empty batch for the lost offsets up to next.
func (r *rewriter) fillGap(next int64) error {
	timestamp := r.previous.MaxTimestamp
	switch {
	case !r.job.FillOffsetGaps || r.End >= next || next-r.End > math.MaxInt32:
		return nil
	case r.Batches == 0 && r.job.From > 0:
		return errNeedsEarlierSegment
	case r.Batches == 0 && r.job.KeepStart:
		timestamp = format.NoTimestamp
	case r.Batches == 0 || r.previous.Magic < 2:
		// No batch precedes the gap, or the broker may be too old for an empty batch.
		return nil
	}
	// With no timestamp, a segment would answer look-ups by its file's modification time.
	data, b, err := emptyBatch(r.End, next-1, timestamp, r.epochAt(r.End))
	if err != nil {
		return err
	}
	return r.addNewBatch(data, b)
}

// restoreMarkers adds the new markers whose offsets lie below until.
func (r *rewriter) restoreMarkers(until int64) error {
	for ; len(r.markers) > 0 && r.markers[0].LostMarker.Offset < until; r.markers = r.markers[1:] {
		t := r.markers[0]
		if t.LostMarker.Offset < r.End {
			return logdir.InputError(r.job.Partition.Path(), ErrChanged)
		}
		data, b, err := t.MakeMarker(t.State == txn.Committed, r.epochAt(t.LostMarker.Offset))
		if err != nil {
			return err
		}
		if err := r.addNewBatch(data, b); err != nil {
			return err
		}
	}
	return nil
}

// addNewBatch adds a batch that the source lacks. After a valid log it starts a
// segment, so that the log need not be copied for it.
func (r *rewriter) addNewBatch(data []byte, b *walk.Batch) error {
	if s := r.segment; r.source == nil && s != nil && s.Size > 0 && !s.Altered && !s.Trimmed {
		if err := r.rollSegment(r.End); err != nil {
			return err
		}
	}
	if err := r.recordBatch(b); err != nil {
		return err
	}
	r.segment.Altered = true
	return r.sink.Append(data)
}
