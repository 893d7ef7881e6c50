package union

import (
	"cmp"
	"context"
	"math"

	"kseg/internal/finding"
	"kseg/internal/logdir"
	"kseg/internal/sidefile"
	"kseg/internal/walk"
)

// run is valid batches that lie next to each other in one log.
type run struct {
	segment        *logdir.Segment
	position, size int64
	// first is its first offset, and next the one after its last.
	first, next int64
	// afterDamage says that records before it may be lost, and damagedBytes how many bytes show that.
	afterDamage  bool
	damagedBytes int64
	// replacement, if set, is a batch that is written instead of the bytes at position.
	replacement []byte
}

func byFirstOffset(a, b run) int { return cmp.Compare(a.first, b.first) }

// layout is where a replica has valid batches.
type layout struct {
	walk.NopVisitor
	partition *logdir.Partition
	// runs end with an empty one, at an offset that no log reaches.
	runs []run
	// cleanedUpTo is the offset below which the log cleaner may have removed records.
	cleanedUpTo int64
	// seekable is false if a log is a compressed file, so that its bytes cannot be taken by position.
	seekable bool

	// startsRun says that a batch with these offsets must not be in one run with the batch before. It is called for
	// every valid batch.
	startsRun func(first, next int64) bool
	// nextRun gathers what is known of the run to come, and nextOffset follows the last valid batch.
	nextRun    run
	nextOffset int64
}

func readLayout(ctx context.Context, options walk.Options, p *logdir.Partition, startsRun func(first, next int64) bool) (*layout, error) {
	s := &layout{partition: p, cleanedUpTo: p.Checkpointed(sidefile.CleanerOffsets), seekable: p.RequestedFile == nil, startsRun: startsRun}
	read := walk.Partitions{Depth: walk.Records, NewVisitor: func(*logdir.Partition) walk.Visitor { return s }}
	if err := read.Run(ctx, options, []*logdir.Partition{p}); err != nil {
		return nil, err
	}
	s.nextRun.first, s.nextRun.next = math.MaxInt64, math.MaxInt64
	s.runs = append(s.runs, s.nextRun)
	return s, p.Files.Failure()
}

func (s *layout) Finding(f finding.Finding) error {
	// The walk reports the gaps between segments last, after it has passed their place.
	if f.IsDamage() && f.Code != finding.OffsetGap {
		s.nextRun.afterDamage = true
	}
	return nil
}

func (s *layout) Failure(error) { s.nextRun.afterDamage = true }

func (s *layout) BeginSegment(log *logdir.Reader) error {
	s.nextRun.segment, s.seekable = log.Segment, s.seekable && log.Stream == nil
	return nil
}

func (s *layout) Batch(b *walk.Batch) error {
	if !b.Usable() {
		s.nextRun.damagedBytes += b.Size
		return nil
	}
	first, next := b.BaseOffset, b.LastOffset+1
	n := len(s.runs) - 1
	adjacent := n >= 0 && s.runs[n].segment == s.nextRun.segment && s.runs[n].position+s.runs[n].size == b.Position && !s.nextRun.afterDamage
	// A gap that the cleaner's checkpoint does not explain says nothing of how far the cleaner has come.
	gapBefore, gapInside := adjacent && first > s.nextOffset || b.Position == 0 && first > s.nextRun.segment.Offset, b.Count >= 0 && int64(b.Count) < next-first
	if gapBefore && first > s.cleanedUpTo || gapInside && next > s.cleanedUpTo {
		s.cleanedUpTo = math.MaxInt64
	}
	if s.startsRun(first, next) || !adjacent {
		s.nextRun.position, s.nextRun.first = b.Position, first
		s.runs, n = append(s.runs, s.nextRun), n+1
	}
	s.runs[n].size, s.runs[n].next = s.runs[n].size+b.Size, next
	s.nextRun, s.nextOffset = run{segment: s.nextRun.segment}, next
	return nil
}
