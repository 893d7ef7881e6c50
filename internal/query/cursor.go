package query

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"kseg/decode"
	"kseg/internal/finding"
	"kseg/internal/input"
	"kseg/internal/logdir"
	"kseg/internal/replay/txn"
	"kseg/internal/walk"
)

var (
	// errListAgain ends a pass at a fault that the broker's renaming or truncating may explain.
	errListAgain = errors.New("the partition must be listed again")
	// errNotWritten ends a pass at the end of what the broker has written so far.
	errNotWritten = errors.New("the rest is not written yet")
)

// cursor is how far Follow has read one partition. It keeps offsets, not positions, since the broker replaces files. It
// is also the visitor of each pass.
type cursor struct {
	walk.NopVisitor
	dump      *Dump
	out       emitter
	partition *logdir.Partition
	// watchedDir is the partition's directory, and watchedLog the log of its last segment.
	watchedDir, watchedLog watchedFile
	partitionRemoved       bool
	// nextOffset is the first offset that has not been read, and history the last batches before it.
	nextOffset int64
	history    history
	// damagedTail has the file and end position of a damaged batch that follows history, and whose rows were printed.
	damagedTail findingKey
	// caughtUp says that the end of the log was reached once.
	caughtUp bool
	// faultCounts counts how often each fault was met. A fault is reported the second time.
	faultCounts map[findingKey]int

	// pass and segment are those being read, and segmentErr is why that segment's file could not be read.
	pass       *dumpPass
	segment    *logdir.Segment
	segmentErr error
}

func (d *Dump) newCursor(p *logdir.Partition, out emitter) *cursor {
	c := &cursor{dump: d, out: out, partition: p.Whole(), nextOffset: max(0, d.Offsets.From, p.Segments[0].Base()), faultCounts: map[findingKey]int{}}
	if d.Tail < 0 {
		return c
	}
	if last, found := c.partition.LastBatch(); found {
		c.nextOffset = max(c.nextOffset, last.LastOffset+1)
		c.history.add(&last, -1, 0)
	}
	return c
}

// listAgain lists the partition's files again. It reports false while the broker is renaming them.
func (c *cursor) listAgain() bool {
	p := input.Reload(c.partition)
	if p == nil || len(p.Segments) == 0 || p.ListingChanged() {
		return false
	}
	c.partition = p
	return true
}

// read reads the segments from the cursor on.
func (c *cursor) read(ctx context.Context) error {
	c.pass = c.dump.newPass(c.out)
	c.pass.visitor = c
	if err := c.rewindIfTruncated(); err != nil {
		return err
	}
	if start := c.partition.Segments[0].Base(); start > c.nextOffset {
		if c.caughtUp || len(c.history.batches) > 0 {
			c.warn(fmt.Sprintf("offsets %d to %d were deleted before they could be read", c.nextOffset, start-1))
		}
		c.nextOffset = start
	}
	if c.dump.Committed {
		if err := c.stopAtOpenTransaction(ctx); err != nil {
			return err
		}
	}
	for _, segment := range (walk.Bounds{From: c.nextOffset, To: c.pass.offsets.To}).OverlappingSegments(c.partition.Segments) {
		if err := c.readSegment(ctx, segment); err != nil && !errors.Is(err, errNotWritten) {
			return err
		}
	}
	c.caughtUp = true
	return nil
}

func (c *cursor) warn(message string) {
	c.dump.Sink.Notice(fmt.Sprintf("warning: %s: %s", c.partition.Path(), message))
}

func (c *cursor) readSegment(ctx context.Context, segment *logdir.Segment) error {
	p := c.pass
	c.segment, c.segmentErr, p.offsets.From = segment, nil, c.nextOffset
	p.segments = func(*logdir.Partition) []*logdir.Segment { return []*logdir.Segment{segment} }
	p.seekLog = c.seekAfterLastBatch
	if err := p.run(ctx, c.partition); c.segmentErr == nil {
		if err == nil && segment.Closed() {
			c.nextOffset = max(c.nextOffset, min(segment.Next-1, p.offsets.To)+1)
		}
		return err
	}
	return c.listAgainOr(c.segmentErr)
}

// seekAfterLastBatch starts a log after the last batch that was read, if that is still in its place.
func (c *cursor) seekAfterLastBatch(log *logdir.Reader) {
	from := c.pass.seeker.ByOffset(log, c.nextOffset).Position
	if last := c.history.last(); last != nil && last.offsets.To < c.nextOffset && last.isIn(log) {
		from = last.position + last.size
	}
	if c.damagedTail.file == log.Segment.Path {
		from = max(from, c.damagedTail.position)
	}
	if log.From > from {
		// The seek by time has passed over batches, and the history must have no gap.
		c.history = history{}
	}
	log.From = max(log.From, from)
}

// listAgainOr returns a file's error only if the directory's listing is unchanged and the error has occurred before.
// Otherwise it returns errListAgain.
func (c *cursor) listAgainOr(err error) error {
	if c.partition.ListingChanged() || c.countFault(findingKey{file: err.Error()}) == 1 {
		return errListAgain
	}
	return err
}

// stopAtOpenTransaction ends the pass at the last stable offset.
func (c *cursor) stopAtOpenTransaction(ctx context.Context) error {
	outcomes := c.pass.prepareOutcomes(c.partition)
	// The pass takes only the batches that are looked at here, since one written later may be in a transaction.
	c.pass.offsets.To = c.nextOffset - 1
	for batch, err := range c.pass.seeker.BatchesFrom(c.partition, c.nextOffset) {
		if err != nil {
			return c.listAgainOr(err)
		}
		outcome, err := outcomes.Of(ctx, &batch.Header)
		if err != nil {
			return err
		}
		if outcome == txn.Open || outcome == txn.Unknown {
			if !c.caughtUp {
				c.dump.noteHeldBack(c.partition, batch.BaseOffset)
			}
			break
		}
		c.pass.offsets.To = min(c.dump.Offsets.To, batch.LastOffset)
	}
	return nil
}

func (c *cursor) countFault(key findingKey) int {
	c.faultCounts[key]++
	return c.faultCounts[key]
}

func (c *cursor) Failure(err error) { c.segmentErr = err }

func (c *cursor) Finding(f finding.Finding) error {
	switch {
	case f.Severity == finding.Note, f.Code == finding.OffsetGap && c.caughtUp:
		return nil
	case !c.segment.Closed() && f.Position >= 0 && !f.Has(finding.InRecords) && !c.batchFollows(f):
		return errNotWritten
	case c.partition.ListingChanged():
		return errListAgain
	}
	switch c.countFault(keyOf(f)) {
	case 1:
		// A batch's rows are printed before a fault in its records is found, so a second read would not meet that
		// fault.
		if f.Position >= 0 && !f.Has(finding.InRecords) {
			return errListAgain
		}
		c.countFault(keyOf(f))
	case 2:
	default:
		return nil
	}
	return c.pass.Finding(f)
}

// batchFollows reports whether the broker has written past a fault. Until then, it may be a half-written batch.
func (c *cursor) batchFollows(f finding.Finding) bool {
	for piece := range c.segment.ValidBatches(f.Position) {
		if piece.Position >= f.Position && piece.LastOffset >= c.nextOffset {
			return true
		}
	}
	return false
}

func (c *cursor) Batch(b *walk.Batch) error {
	switch {
	case b.Sound() && b.LastOffset >= c.nextOffset:
		c.nextOffset, c.damagedTail = b.LastOffset+1, findingKey{}
		c.history.add(&b.Header, b.Position, b.Size)
	case !b.Sound() && b.Kind == decode.Batch:
		c.damagedTail = findingKey{file: c.segment.Path, position: b.End()}
	}
	return c.pass.Batch(b)
}

// rewindIfTruncated moves the cursor back to the first offset that no longer holds what was read there.
func (c *cursor) rewindIfTruncated() error {
	last := c.history.last()
	if last == nil || last.isInPartition(c.partition) {
		return nil
	}
	oldest := c.history.batches[0].offsets.From
	end, diverged := c.partition.LogEnd().Offset, false
	for batch, err := range c.pass.seeker.BatchesFrom(c.partition, oldest) {
		if err != nil {
			return c.listAgainOr(err)
		}
		if batch.BaseOffset > last.offsets.To {
			break
		}
		if diverged = !c.history.has(&batch.Header); diverged {
			end = batch.BaseOffset
			break
		}
	}
	if end > last.offsets.To {
		return nil
	}
	if c.partition.ListingChanged() {
		return errListAgain
	}
	message := fmt.Sprintf("the log was truncated to offset %d, so what was shown from there on is gone; reading on from there", end)
	if diverged && end <= oldest && oldest > max(c.partition.Segments[0].Base(), c.dump.Offsets.From) {
		message += ". Earlier offsets may have been replaced too"
	}
	c.warn(message)
	c.nextOffset = max(min(c.nextOffset, end), c.dump.Offsets.From)
	c.history.batches = slices.DeleteFunc(c.history.batches, func(b seenBatch) bool { return b.offsets.To >= end })
	c.damagedTail = findingKey{}
	clear(c.faultCounts)
	return nil
}
