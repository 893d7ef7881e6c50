package locate

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"

	"kseg/decode"
	"kseg/format"
	"kseg/internal/display"
	"kseg/internal/finding"
	"kseg/internal/kafka"
	"kseg/internal/logdir"
	"kseg/internal/replay/txn"
	"kseg/internal/sidefile"
	"kseg/internal/walk"
)

// Reason says why a target was not found.
type Reason string

// The reasons.
const (
	// Gap means that the offset lies inside the log, but no record has it, as after compaction.
	Gap         Reason = "gap"
	BeforeStart Reason = "before-start"
	AfterEnd    Reason = "after-end"
	Damaged     Reason = "damaged"
	// OverLimit means that the target may be in a batch that is larger than --max-batch-bytes.
	OverLimit Reason = "over-limit"
)

// Target is an offset, or a time in epoch milliseconds.
type Target struct {
	Value  int64
	ByTime bool
}

// Location is the result of Find for one partition.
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
	// Display is Record, masked and decoded.
	Display *display.Record
	// SegmentIndex is the index, in Partition.Segments, of the segment in which the
	// scan began, and Start is the position in it.
	SegmentIndex int
	Start        Start
	ScannedBytes int64
	// OutcomeUnknown says that Record is in a transaction that may have been aborted.
	OutcomeUnknown bool
	// LikelyLogStart is logdir.Partition.LikelyLogStart if that is above Record, and otherwise 0.
	LikelyLogStart int64
	// EndOffset is the offset after the last batch that the scan saw, or -1.
	EndOffset int64
	// Findings is the damage that the scan met, whether or not it hides the target.
	Findings []finding.Finding
}

// lookup is one look-up under way. It is the walk's visitor, and its only extractor.
type lookup struct {
	Seeker
	*Location
	walk.NopVisitor
	// The answer is the first record at or above both.
	minOffset, minTime int64
	// hiddenBy is damage that may hide the target, since the last valid batch.
	hiddenBy Reason
	// reachedTarget says that a valid batch ends at or after the target offset.
	reachedTarget bool
	sawValidBatch bool
	// errorPending says that an error was just reported for the piece that comes next.
	errorPending bool
	// failure is the first error in reading a file.
	failure error

	log *logdir.Reader
	// candidate is a batch that may hold the answer, while flush passes it to Deliver.
	candidate *decode.Piece
	flush     func() error
}

// errFound ends a walk that has reached what it looks for.
var errFound = errors.New("found")

// Find looks a target up. Its error names the file that could not be read.
func (s Seeker) Find(ctx context.Context, p *logdir.Partition, target Target) (*Location, error) {
	location := &Location{Partition: p, Target: target, EndOffset: -1}
	f := &lookup{Seeker: s, Location: location, minOffset: target.Value, minTime: math.MinInt64}
	from := target.Value
	if target.ByTime {
		f.minOffset, f.minTime, from = p.LogStart(), target.Value, max(p.LogStart(), p.SearchFrom)
	}
	first := max(0, slices.Index(p.Segments, p.SegmentOf(from)))
	scan := walk.Partitions{
		Segments:   func(*logdir.Partition) []*logdir.Segment { return p.Segments[first:] },
		Seek:       func(log *logdir.Reader) { f.seek(log, log.Segment == p.Segments[first]) },
		NewVisitor: func(*logdir.Partition) walk.Visitor { return f },
		NewExtractor: func(flush func() error) walk.Extractor {
			f.flush = flush
			return f
		},
	}
	// With one job the pipeline does not read ahead.
	err := scan.Run(ctx, walk.Options{Options: s.Options, Jobs: 1}, []*logdir.Partition{p})
	if errors.Is(err, errFound) {
		err = ReportGaps(&scan, f)
	}
	if err := cmp.Or(context.Cause(ctx), f.failure, err); err != nil {
		return nil, err
	}
	f.setReason()
	location.Findings = append(location.Findings, p.CheckpointWarnings(sidefile.LogStartOffsets)...)
	if location.Segment == nil {
		return location, nil
	}
	if start, deleted := p.LikelyLogStart(); deleted && location.Record.Offset < start {
		location.LikelyLogStart = start
	}
	outcome, err := (&Outcomes{Seeker: s, Partition: p.Whole()}).Of(ctx, &location.Batch.Header)
	if err != nil {
		return nil, err
	}
	source, decoder := display.SourceOf(location.Segment, display.AutoDecoder), s.NewDecoder()
	source.LargestOffset, location.OutcomeUnknown = location.Record.Offset, outcome == txn.Unknown
	location.Display = &display.Record{Record: &location.Record, Source: source, Batch: &location.Batch, Intact: true, Aborted: outcome == txn.Aborted}
	decoder.Mask(location.Display)
	return location, decoder.Decode(location.Display)
}

// Found reports whether Record is the target.
func (l *Location) Found() bool { return l.Reason == "" }

// Hidden reports whether the target may be in bytes that could not be decoded.
func (l *Location) Hidden() bool { return l.Reason == Damaged || l.Reason == OverLimit }

// PartitionName is TOPIC-N, or the path of a log that is in no partition's directory.
func (l *Location) PartitionName() string {
	if l.Partition.Topic == "" {
		return l.Partition.Path()
	}
	return kafka.TopicPartition{Topic: l.Partition.Topic, Number: l.Partition.Number}.String()
}

// BelowLogStart reports whether Record is on disk, but deleted for consumers.
func (l *Location) BelowLogStart() bool {
	return l.Display != nil && l.Record.Offset < l.Display.Source.LogStart
}

// ReportGaps reports the gaps that a walk had passed when it was stopped.
func ReportGaps(scan *walk.Partitions, reporter finding.Reporter) error {
	for _, gap := range scan.TakeGapFindings() {
		if err := reporter.Finding(gap); err != nil {
			return err
		}
	}
	return nil
}

func (f *lookup) setReason() {
	p, target := f.Partition, f.Target.Value
	switch {
	case f.Target.ByTime:
		if f.Reason = f.hiddenBy; f.Reason == "" && f.Segment == nil {
			f.Reason = AfterEnd
		}
	case f.Segment != nil && f.Record.Offset == target:
	case f.inMissingLog():
		f.Reason = Damaged
	case len(p.Segments) > 0 && target < p.Segments[0].Base() && !f.startsBelowName():
		f.Reason = BeforeStart
	case f.hiddenBy != "" && !f.afterDamagedTail():
		f.Reason = f.hiddenBy
	case target >= f.EndOffset:
		f.Reason = AfterEnd
	default:
		f.Reason = Gap
	}
}

// startsBelowName reports whether the first segment that was read holds offsets below the one in its name.
func (f *lookup) startsBelowName() bool {
	return len(f.Findings) > 0 && f.Findings[0].Code == finding.OffsetBelowName
}

// afterDamagedTail reports whether the log ends in damage that is known to end before the target.
func (f *lookup) afterDamagedTail() bool {
	if f.reachedTarget || f.Target.Value < f.EndOffset || len(f.Findings) == 0 {
		return false
	}
	last := f.Findings[len(f.Findings)-1].LastOffset
	return last >= 0 && last < f.Target.Value
}

// inMissingLog reports whether the target belongs to a segment of which only indexes are left.
func (f *lookup) inMissingLog() bool {
	for _, missing := range walk.MissingLogs(f.Partition) {
		if target := f.Target.Value; missing.Severity == finding.Error && missing.FirstOffset <= target &&
			(target <= missing.LastOffset || missing.LastOffset == finding.Unknown) {
			f.Findings = append(f.Findings, missing)
			return true
		}
	}
	return false
}
