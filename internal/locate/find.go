package locate

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"math"
	"sort"

	"kseg/decode"
	"kseg/format"
	"kseg/internal/finding"
	"kseg/internal/logdir"
	"kseg/internal/shown"
	"kseg/internal/walk"
)

// Reason says why a target was not found.
type Reason string

// The reasons.
const (
	Gap         Reason = "gap"
	BeforeStart Reason = "before-start"
	AfterEnd    Reason = "after-end"
	Damaged     Reason = "damaged"
	OverLimit   Reason = "over-limit"
)

// Target is an offset, or a time in epoch milliseconds.
type Target struct {
	Value  int64
	ByTime bool
}

// Location is the answer for one partition.
type Location struct {
	Partition *logdir.Partition
	Target    Target
	// Reason is empty if the target was found.
	Reason Reason
	// Segment holds Record: the target, or else the next record that exists. It is
	// nil if there is none.
	Segment *logdir.Segment
	Batch   decode.Extent
	Record  format.Record
	// Shown is Record with its meaning.
	Shown *shown.Record
	// Searched is the place, among the partition's segments, of the one that the
	// scan began in, and Start is where.
	Searched     int
	Start        Start
	ScannedBytes int64
	// BelowLogStart says that the record is on disk, but deleted for consumers.
	BelowLogStart bool
	// EndOffset is the offset after the last batch that the scan saw, or -1.
	EndOffset int64
	// Findings is the damage that the scan met, in the target's way or not.
	Findings []finding.Finding
}

// search is one look-up under way.
type search struct {
	Seeker
	*Location
	// The answer is the first record at or above both.
	minOffset, minTime int64
	// obstacle is damage that may hide the target, since the last sound batch.
	obstacle Reason
	// spanned says that a sound batch's offsets take in the target, or pass it.
	spanned bool
	sawAny  bool
}

// Find looks a target up. Its error names the file that could not be read.
func (s Seeker) Find(ctx context.Context, p *logdir.Partition, target Target) (*Location, error) {
	location := &Location{Partition: p, Target: target, EndOffset: -1}
	f := search{Seeker: s, Location: location, minOffset: target.Value, minTime: math.MinInt64}
	if target.ByTime {
		f.minOffset, f.minTime = p.LogStart(), target.Value
		location.Findings = p.Doubts(logdir.LogStartOffsets)
	}
	first := max(0, sort.Search(len(p.Segments), func(i int) bool { return p.Segments[i].Base() > f.minOffset })-1)
	for i := first; i < len(p.Segments) && location.Segment == nil; i++ {
		if err := f.scanSegment(ctx, i, i == first || target.ByTime); err != nil {
			return nil, cmp.Or(context.Cause(ctx), logdir.InputError(p.Segments[i].Path, err))
		}
	}
	f.conclude()
	if location.Segment == nil {
		return location, nil
	}
	location.Shown = &shown.Record{Record: &location.Record, Source: shown.SourceOf(location.Segment, shown.AutoDecoder), Batch: &location.Batch, Intact: true}
	location.Shown.Source.LargestOffset = location.Record.Offset
	return location, s.NewDecoder().Decode(location.Shown)
}

func (f *search) scanSegment(ctx context.Context, i int, seek bool) error {
	log, err := f.Partition.Segments[i].Open()
	if err != nil {
		return err
	}
	defer log.Close()
	if seek {
		f.Searched, f.Start = i, Start{}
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
	f.EndOffset = max(f.EndOffset, log.Base)
	scanner := decode.NewScanner(&log.Log, f.Options)
	defer scanner.Close()
	dataEnd := log.From
	for f.Segment == nil && ctx.Err() == nil && scanner.Next() {
		piece := scanner.Piece()
		if f.ScannedBytes += piece.Size; piece.Kind != decode.Padding {
			dataEnd = piece.End()
		}
		f.examine(log, piece)
	}
	if f.Segment != nil {
		return nil
	}
	if f.obstacle == "" && !f.spanned {
		f.examineEnd(log, dataEnd)
	}
	return cmp.Or(ctx.Err(), scanner.Err())
}

// examineEnd looks into offsets that are missing between a log and the next.
func (f *search) examineEnd(log *logdir.Reader, dataEnd int64) {
	if cut, isCut := walk.DescribeEnd(log, dataEnd, f.EndOffset); isCut {
		f.Findings, f.obstacle = append(f.Findings, cut), Damaged
	} else if f.EndOffset < log.Next && f.Partition.LogDir != nil && f.Partition.LogDir.Marked && !f.Partition.Compacted() {
		message := "Offsets are missing after this segment, though the log cleaner has not worked on the partition."
		f.Findings = append(f.Findings, log.Segment.Finding(finding.OffsetGap, message).Offsets(f.EndOffset, log.Next-1))
	}
}

func (f *search) examine(log *logdir.Reader, piece *decode.Piece) {
	if !piece.Sound() {
		if found, ok := walk.Describe(log, &piece.Extent); ok && found.Severity == finding.Error {
			f.Findings = append(f.Findings, found)
			// A sound batch after it settles what the damage held; at the log's end,
			// only its own claim does.
			if !f.spanned && (piece.Fault == nil || !piece.Fault.NothingLost) {
				f.obstacle = Damaged
			}
		}
		return
	}
	first := !f.sawAny && f.obstacle == ""
	f.sawAny, f.EndOffset = true, piece.LastOffset+1
	if piece.LastOffset < f.minOffset || piece.MaxTimestamp < f.minTime {
		f.obstacle = ""
		return
	}
	if !f.Target.ByTime && !f.spanned {
		if f.spanned = true; piece.BaseOffset <= f.minOffset {
			f.obstacle = ""
		} else if first && !log.Named {
			f.obstacle = BeforeStart
		}
	}
	f.examineRecords(log, piece)
}

func (f *search) examineRecords(log *logdir.Reader, piece *decode.Piece) {
	inTheWay := f.Target.ByTime || piece.BaseOffset <= f.minOffset || piece.Count < 0
	if piece.Kind == decode.OverLimit {
		found, _ := walk.Describe(log, &piece.Extent)
		if f.Findings = append(f.Findings, found); inTheWay {
			f.obstacle = OverLimit
		}
		return
	}
	records := piece.Records()
	for records.Next() {
		wanted := records.Offset >= f.minOffset && records.Timestamp >= f.minTime
		if wanted && records.Intact && f.Segment == nil {
			f.Segment, f.Batch, f.Record = log.Segment, piece.Extent, records.Record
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
}

func (f *search) conclude() {
	p, target := f.Partition, f.Target.Value
	f.BelowLogStart = f.Segment != nil && f.Record.Offset < p.Checkpointed(logdir.LogStartOffsets)
	switch {
	case f.Target.ByTime:
		if f.Reason = f.obstacle; f.Reason == "" && f.Segment == nil {
			f.Reason = AfterEnd
		}
	case f.Segment != nil && f.Record.Offset == target:
	case f.inMissingLog():
		f.Reason = Damaged
	case len(p.Segments) > 0 && target < p.Segments[0].Base() && !f.misnamed():
		f.Reason = BeforeStart
	case f.obstacle != "" && !f.beyondTheDamage():
		f.Reason = f.obstacle
	case target >= f.EndOffset:
		f.Reason = AfterEnd
	default:
		f.Reason = Gap
	}
}

func (f *search) misnamed() bool {
	return len(f.Findings) > 0 && f.Findings[0].Code == finding.OffsetBelowName
}

// beyondTheDamage reports whether the log ends in damage that is known to stop short of the target.
func (f *search) beyondTheDamage() bool {
	if f.spanned || f.Target.Value < f.EndOffset || len(f.Findings) == 0 {
		return false
	}
	last := f.Findings[len(f.Findings)-1].LastOffset
	return last >= 0 && last < f.Target.Value
}

// inMissingLog reports whether the target belongs to a segment of which only indexes are left.
func (f *search) inMissingLog() bool {
	for _, missing := range walk.MissingLogs(f.Partition) {
		if target := f.Target.Value; missing.Severity == finding.Error && missing.FirstOffset <= target &&
			(target <= missing.LastOffset || missing.LastOffset == finding.Unknown) {
			f.Findings = append(f.Findings, missing)
			return true
		}
	}
	return false
}
