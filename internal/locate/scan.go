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

func (f *search) seek(log *logdir.Reader, first bool) {
	if !first && !f.Target.ByTime {
		return
	}
	f.Searched, f.Start = slices.Index(f.Partition.Segments[f.Searched:], log.Segment)+f.Searched, Start{}
	if f.Target.ByTime {
		f.Start = f.ByTime(log, f.minTime)
	}
	if f.minOffset > log.Base || !f.Target.ByTime {
		if start := f.ByOffset(log, f.minOffset); start.Position > f.Start.Position || !f.Target.ByTime {
			f.Start = start
		}
	}
	if log.From = f.Start.Position; log.From > 0 {
		f.obstacle = ""
	}
}

func (f *search) BeginSegment(log *logdir.Reader) error {
	f.log, f.EndOffset = log, max(f.EndOffset, log.Base)
	return f.failure
}

func (f *search) Failure(err error) { f.failure = cmp.Or(f.failure, err) }

func (f *search) End(*walk.Offsets) error { return nil }

func (f *search) Finding(found finding.Finding) error {
	switch found.Code {
	case finding.BadRecords, finding.BadInnerCRC, finding.MagicMismatch, finding.OverLimit:
		// They matter only in a candidate, and Deliver finds those.
		return nil
	case finding.LogMissing:
		// For an offset, conclude tells whether it is that log's.
		if !f.Target.ByTime {
			return nil
		}
		fallthrough
	case finding.LogCutShort, finding.SnapshotBeyondEnd, finding.CheckpointAhead, finding.EndOffsetLowered, finding.FileChanged:
		if walk.Shortens(found) && !f.spanned {
			f.obstacle = Damaged
		}
	default:
		f.faulty = found.Severity == finding.Error && found.Position >= 0
	}
	if found.Severity > finding.Note {
		f.Findings = append(f.Findings, found)
	}
	return nil
}

func (f *search) Batch(b *walk.Batch) error {
	f.ScannedBytes += b.Size
	faulty := f.faulty
	if f.faulty = false; !b.Sound() {
		// A sound batch after it settles what the damage held; at the log's end,
		// only its own claim does.
		if faulty && !f.spanned && (b.Fault == nil || !b.Fault.NothingLost) {
			f.obstacle = Damaged
		}
		return nil
	}
	first := !f.sawAny && f.obstacle == ""
	f.sawAny, f.EndOffset = true, b.LastOffset+1
	switch {
	case !f.mayHoldTarget(&b.Extent):
		f.obstacle = ""
	case f.Target.ByTime || f.spanned:
	case b.BaseOffset <= f.minOffset:
		f.spanned, f.obstacle = true, ""
	case first && !f.log.Named:
		f.spanned, f.obstacle = true, BeforeStart
	default:
		f.spanned = true
	}
	return nil
}

func (f *search) mayHoldTarget(batch *decode.Extent) bool {
	return batch.LastOffset >= f.minOffset && batch.MaxTimestamp >= f.minTime
}

// Extract has a candidate delivered at once, so that nothing after the answer is read.
func (f *search) Extract(_ *logdir.Reader, piece *decode.Piece) (fault, err error) {
	if !piece.Sound() || !f.mayHoldTarget(&piece.Extent) {
		return nil, nil
	}
	f.candidate = piece
	return nil, f.flush()
}

func (f *search) Len() int {
	if f.candidate == nil {
		return 0
	}
	return 1
}

func (f *search) Held() int { return 0 }
func (f *search) Reset()    { f.candidate = nil }

func (f *search) Deliver(log *logdir.Reader, _, _ int) error {
	piece := f.candidate
	inTheWay := f.Target.ByTime || piece.BaseOffset <= f.minOffset || piece.Count < 0
	if piece.Kind == decode.OverLimit {
		found, _ := walk.Describe(log, &piece.Extent)
		if f.Findings = append(f.Findings, found); inTheWay {
			f.obstacle = OverLimit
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
		case !inTheWay || errors.Is(err, decode.ErrMagicMismatch):
		case errors.Is(err, decode.ErrOverLimit):
			f.obstacle = OverLimit
		default:
			f.obstacle = Damaged
		}
	}
	if f.Segment != nil {
		return errFound
	}
	return nil
}
