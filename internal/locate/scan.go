package locate

import (
	"bytes"
	"cmp"
	"errors"
	"slices"

	"kseg/decode"
	"kseg/internal/finding"
	"kseg/internal/logdir"
	"kseg/internal/walk"
)

// seek sets where the scan of a log starts, by its indexes. first says that the look-up begins in this log.
func (f *lookup) seek(log *logdir.Reader, first bool) {
	if !first && !f.Target.ByTime {
		return
	}
	f.SegmentIndex, f.Start = slices.Index(f.Partition.Segments[f.SegmentIndex:], log.Segment)+f.SegmentIndex, Start{}
	if f.Target.ByTime {
		f.Start = f.ByTime(log, f.minTime)
	}
	if f.minOffset > log.Base || !f.Target.ByTime {
		if start := f.ByOffset(log, f.minOffset); start.Position > f.Start.Position || !f.Target.ByTime {
			f.Start = start
		}
	}
	if log.From = f.Start.Position; log.From > 0 {
		f.hiddenBy = ""
	}
}

func (f *lookup) BeginSegment(log *logdir.Reader) error {
	f.log, f.EndOffset = log, max(f.EndOffset, log.Base)
	return f.failure
}

func (f *lookup) Failure(err error) { f.failure = cmp.Or(f.failure, err) }

func (f *lookup) Finding(found finding.Finding) error {
	switch {
	case found.Has(finding.InRecords):
		// Malformed records matter only in a candidate batch, and Deliver reports those.
		return nil
	case found.Code == finding.LogMissing:
		// For an offset, setReason checks whether the missing log held it.
		if !f.Target.ByTime {
			return nil
		}
		fallthrough
	case found.Has(finding.EndsEarly):
		if walk.MakesIncomplete(found) && !f.reachedTarget {
			f.hiddenBy = Damaged
		}
	default:
		f.errorPending = found.Severity == finding.Error && found.Position >= 0
	}
	if found.Severity > finding.Note {
		f.Findings = append(f.Findings, found)
	}
	return nil
}

func (f *lookup) Batch(b *walk.Batch) error {
	f.ScannedBytes += b.Size
	errorPending := f.errorPending
	if f.errorPending = false; !b.Sound() {
		// The next valid batch shows which offsets the damage held. At the log's
		// end, only the damaged batch's own header does.
		if errorPending && !f.reachedTarget && (b.Fault == nil || !b.Fault.NothingLost) {
			f.hiddenBy = Damaged
		}
		return nil
	}
	first := !f.sawValidBatch && f.hiddenBy == ""
	f.sawValidBatch, f.EndOffset = true, b.LastOffset+1
	switch {
	case !f.mayHoldTarget(&b.Extent):
		f.hiddenBy = ""
	case f.Target.ByTime || f.reachedTarget:
	case b.BaseOffset <= f.minOffset:
		f.reachedTarget, f.hiddenBy = true, ""
	case first && !f.log.Named:
		f.reachedTarget, f.hiddenBy = true, BeforeStart
	default:
		f.reachedTarget = true
	}
	return nil
}

func (f *lookup) mayHoldTarget(batch *decode.Extent) bool {
	return batch.LastOffset >= f.minOffset && batch.MaxTimestamp >= f.minTime
}

// Extract has a candidate delivered at once, so that nothing after the answer is read.
func (f *lookup) Extract(_ *logdir.Reader, piece *decode.Piece) (fault, err error) {
	if !piece.Sound() || !f.mayHoldTarget(&piece.Extent) {
		return nil, nil
	}
	f.candidate = piece
	return nil, f.flush()
}

func (f *lookup) Len() int {
	if f.candidate == nil {
		return 0
	}
	return 1
}

func (f *lookup) Held() int { return 0 }
func (f *lookup) Reset()    { f.candidate = nil }

func (f *lookup) Deliver(log *logdir.Reader, _, _ int) error {
	piece := f.candidate
	mayHideTarget := f.Target.ByTime || piece.BaseOffset <= f.minOffset || piece.Count < 0
	if piece.Kind == decode.OverLimit {
		found, _ := walk.Describe(log, &piece.Extent)
		if f.Findings = append(f.Findings, found); mayHideTarget {
			f.hiddenBy = OverLimit
		}
		return nil
	}
	records := piece.Records()
	for records.Next() {
		wanted := records.Offset >= f.minOffset && records.Timestamp >= f.minTime
		if wanted && records.Intact && f.Segment == nil {
			f.Segment, f.Location.Batch, f.Record = log.Segment, piece.Extent, records.Record
			f.Record.Key, f.Record.Value = bytes.Clone(records.Key), bytes.Clone(records.Value)
			f.Record.Headers = bytes.Clone(records.Headers)
		}
	}
	if err := records.Err(); err != nil {
		f.Findings = append(f.Findings, walk.DescribeRecords(log, &piece.Extent, err))
		switch {
		case !mayHideTarget || errors.Is(err, decode.ErrMagicMismatch):
		case errors.Is(err, decode.ErrOverLimit):
			f.hiddenBy = OverLimit
		default:
			f.hiddenBy = Damaged
		}
	}
	if f.Segment != nil {
		return errFound
	}
	return nil
}
