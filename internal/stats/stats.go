// Package stats answers one question: what does a partition hold, and what will
// retention and the log cleaner delete from it?
package stats

import (
	"context"
	"math/bits"

	"kseg/decode"
	"kseg/format"
	"kseg/internal/broker/policy"
	"kseg/internal/broker/settings"
	"kseg/internal/finding"
	"kseg/internal/logdir"
	"kseg/internal/sidefile"
	"kseg/internal/walk"
)

// CodecUse is how much one codec is used, and to what effect.
type CodecUse struct {
	Batches int64
	// Stored and Uncompressed are the records' bytes, as on disk and decompressed.
	Stored, Uncompressed int64
}

// Ratio is the compression ratio, or 0 if there are no records.
func (c CodecUse) Ratio() float64 {
	if c.Stored == 0 {
		return 0
	}
	return float64(c.Uncompressed) / float64(c.Stored)
}

// UncompressedSize is about what a v2 record takes before compression.
func UncompressedSize(r *format.Record) int {
	const overhead = 8
	return overhead + len(r.Key) + len(r.Value) + len(r.Headers)
}

// Counts sums up some batches. Records and Tombstones leave out control records.
type Counts struct {
	Bytes, Batches, Records, Tombstones int64
	// MinTimestamp and MaxTimestamp are -1 if no record has a time.
	MinTimestamp, MaxTimestamp int64
	// BatchesByMagic counts the batches of each message format.
	BatchesByMagic [3]int64
	Codecs         [format.Zstd + 1]CodecUse
}

// NoCounts gives the Counts of no batches.
func NoCounts() Counts { return Counts{MinTimestamp: -1, MaxTimestamp: -1} }

// Add adds other to c.
func (c *Counts) Add(other *Counts) {
	c.Bytes += other.Bytes
	c.Batches += other.Batches
	c.Records += other.Records
	c.Tombstones += other.Tombstones
	c.addTimes(other.MinTimestamp, other.MaxTimestamp)
	for magic, batches := range other.BatchesByMagic {
		c.BatchesByMagic[magic] += batches
	}
	for codec, use := range other.Codecs {
		c.Codecs[codec].Batches += use.Batches
		c.Codecs[codec].Stored += use.Stored
		c.Codecs[codec].Uncompressed += use.Uncompressed
	}
}

func (c *Counts) addTimes(earliest, latest int64) {
	// As unsigned, -1 is the greatest, and so never the earliest.
	c.MinTimestamp = int64(min(uint64(c.MinTimestamp), uint64(earliest)))
	c.MaxTimestamp = max(c.MaxTimestamp, latest)
}

// Segment is what one segment holds. What is not known is -1.
type Segment struct {
	*logdir.Segment
	Counts
	BaseOffset, LastOffset int64
	// MaxTimestampOffset is the first record that has MaxTimestamp.
	MaxTimestampOffset int64
	// Modified is the file's modification time.
	Modified int64
	// Padding counts the zeros, among Bytes, that an active log was preallocated with.
	Padding int64

	// The fields below are set by a Predictor. The broker counts the segment's age from Time.
	Time              int64
	TimeSource        TimeSource
	RetentionDecision policy.Decision

	// firstTime is the first batch's largest timestamp.
	firstTime int64
}

// Partition is what one partition holds. What is not known is -1.
type Partition struct {
	Partition *logdir.Partition
	Counts
	Segments                                    []*Segment
	LogStartOffset, LogEndOffset, HighWatermark int64
	// BatchSizes[n] counts the batches whose size has n bits.
	BatchSizes [33]int64
	// WriteTimeline counts the batches' bytes by their timestamps.
	WriteTimeline Timeline
	// Incomplete says that part of the log is missing or could not be read.
	Incomplete bool
	// FirstDamage is nil if every batch is valid.
	FirstDamage *Damage

	// The fields below are set by a Predictor, if its Request asks for them.
	Settings *settings.Log
	// WhySettingsUnknown is why the topic's own settings are not known, if they are not.
	WhySettingsUnknown settings.UnknownReason
	Retention          *Retention
	Cleaner            *Cleaner

	hasTransactions bool
}

// Damage is the place of a damaged batch.
type Damage struct {
	Offset int64
	// LengthValid says that the batch's length is right, so that the cleaner may read past it.
	LengthValid bool
}

// Collect reads each partition, and gives it to done, in order. reporter gets the damage.
func Collect(ctx context.Context, options walk.Options, partitions []*logdir.Partition, reporter finding.Reporter, done func(*Partition) error) error {
	return walk.EachDisk(ctx, options, partitions, func(ctx context.Context, disk *walk.Disk) error {
		inOrder := func(result *Partition) error {
			return disk.InOrder(result.Partition, func() error { return done(result) })
		}
		scan := walk.Partitions{Depth: walk.Records, NewVisitor: func(p *logdir.Partition) walk.Visitor {
			return &collector{CompletenessReporter: walk.CompletenessReporter{Reporter: disk.Reporter(p, reporter)}, done: inOrder, result: &Partition{Partition: p, Counts: NoCounts()}}
		}}
		return scan.Run(ctx, disk.Options, disk.Partitions)
	})
}

// collector is the walk.Visitor that fills in one Partition, result, and gives it to done. segment is the one being
// read.
type collector struct {
	walk.CompletenessReporter
	done    func(*Partition) error
	result  *Partition
	segment *Segment
}

func (c *collector) BeginSegment(log *logdir.Reader) error {
	c.segment = &Segment{Segment: log.Segment, Counts: NoCounts(), BaseOffset: log.Base, LastOffset: -1, MaxTimestampOffset: -1}
	c.segment.Modified = log.Info.ModTime().UnixMilli()
	return nil
}

func (c *collector) Batch(b *walk.Batch) error {
	s := c.segment
	if !b.Usable() {
		c.noteUnusable(b)
		return nil
	}
	if s.Batches++; s.Batches == 1 {
		s.firstTime = b.MaxTimestamp
	}
	c.result.hasTransactions = c.result.hasTransactions || b.Transactional()
	s.BatchesByMagic[b.Magic]++
	s.LastOffset = b.LastOffset
	if !b.Control() {
		s.Records += int64(max(0, b.Count))
	}
	if b.MaxTimestamp > s.MaxTimestamp {
		s.MaxTimestampOffset = b.LastOffset
		if b.RecordsRead && b.LatestTime == b.MaxTimestamp {
			s.MaxTimestampOffset = b.FirstOffsetOfLatest
		}
	}
	earliest := max(b.MaxTimestamp, format.NoTimestamp)
	if b.RecordsRead && b.EarliestTime >= 0 {
		earliest = b.EarliestTime
	}
	s.addTimes(earliest, b.MaxTimestamp)
	if codec := b.Codec(); codec.Known() {
		s.Codecs[codec].add(b)
	}
	if b.RecordsRead && !b.Control() {
		s.Tombstones += int64(b.Tombstones)
	}
	c.result.BatchSizes[bits.Len32(uint32(b.Size))]++
	c.result.WriteTimeline.add(b.MaxTimestamp, b.Size)
	return nil
}

func (c *collector) noteUnusable(b *walk.Batch) {
	switch s := c.segment; {
	case b.Kind == decode.Padding && !s.Closed():
		s.Padding += b.Size
	case b.Kind == decode.OverLimit && b.Fault == nil:
	case c.result.FirstDamage == nil:
		framed := b.Kind == decode.Batch && b.Err == nil && (b.Misplaced || b.Fault != nil && b.Fault.Cause == decode.WrongCRC)
		c.result.FirstDamage = &Damage{max(0, s.BaseOffset, s.LastOffset+1), framed}
	}
}

func (c *CodecUse) add(b *walk.Batch) {
	c.Batches++
	if !b.RecordsRead {
		return
	}
	stored := int64(b.UncompressedSize)
	if b.Codec() != format.None {
		stored = b.Size - format.MinSize(b.Magic)
	}
	c.Stored += stored
	c.Uncompressed += int64(b.UncompressedSize)
}

func (c *collector) EndSegment(_ *logdir.Reader, end int64) error {
	c.segment.Bytes = end
	c.result.Add(&c.segment.Counts)
	c.result.Segments = append(c.result.Segments, c.segment)
	return nil
}

func (c *collector) End(offsets *walk.Offsets) error {
	result, p := c.result, c.result.Partition
	if c.Failed && result.Batches == 0 {
		return nil
	}
	result.Incomplete = c.Incomplete
	result.LogStartOffset, result.LogEndOffset = max(p.LogStart(), offsets.Start), offsets.End
	result.HighWatermark = p.Checkpointed(sidefile.HighWatermarks)
	return c.done(result)
}
