package verify

import (
	"fmt"

	"kseg/decode"
	"kseg/index"
	"kseg/internal/walk"
)

// offsetIndexCheck compares .index (Kafka's OffsetIndex) with the log. The rule is wide, because
// leaders, followers, the cleaner and recovery have written entries in several ways. Trailing zeros are
// padding, and no spacing is required. An entry's batch is the one that holds its offset. It is legal if:
//
//  1. Its offset and position both rise, and the position starts a batch other than the first.
//  2. Its batch is that one or a later one, and starts before the next entry's position.
//  3. The offset is its batch's last, or last surviving record. If the position is that
//     batch's own, it may also be the first.
type offsetIndexCheck struct {
	indexCursor
	file *indexFile
	base int64
	// waiting says that the entry in waitingSlot has a right position, and an
	// offset that lies in a later batch.
	waiting       bool
	waitingSlot   int
	waitingOffset int64
	// lastOffset is the offset of the last entry that was right.
	lastOffset int64
	wrong      wrongEntries
	// After bytes were inserted or cut, every position is wrong. Wrong entries after damage are kept in unconfirmed,
	// until a right entry shows that nothing has moved.
	mayBeShifted bool
	unconfirmed  wrongEntries
}

func (c *offsetIndexCheck) begin(file *indexFile, base int64) {
	*c = offsetIndexCheck{file: file, base: base, lastOffset: base - 1}
	c.indexCursor = newCursor(file.Len(), func(slot int) int64 { return c.entry(slot).Position })
}

func (c *offsetIndexCheck) entry(slot int) index.OffsetEntry {
	return index.ParseOffsetEntry(c.file.Entry(slot), c.base)
}

func (c *offsetIndexCheck) reject(slot int, problem string) {
	entry, wrong := c.entry(slot), &c.wrong
	if c.mayBeShifted {
		wrong = &c.unconfirmed
	}
	wrong.add(slot, entry.Offset, func() string {
		return fmt.Sprintf("(offset %d, position %d) %s", entry.Offset, entry.Position, problem)
	})
}

// add is small enough to be inlined, since most batches have no entry.
func (c *offsetIndexCheck) add(b *walk.Batch) {
	if c.key <= b.Position || c.waiting {
		c.checkUpTo(b)
	}
}

func (c *offsetIndexCheck) checkUpTo(b *walk.Batch) {
	for ; c.key <= b.Position && c.hasEntry(); c.advance() {
		offset := c.entry(c.slot).Offset
		switch {
		case c.key < b.Position:
			c.reject(c.slot, "does not point at the start of a batch")
		case c.key == 0:
			c.reject(c.slot, "points at the first batch, which no broker indexes")
		default:
			if c.waiting {
				c.reject(c.waitingSlot, "has an offset beyond the next entry's batch")
			}
			c.waiting, c.waitingSlot, c.waitingOffset = true, c.slot, offset
			if offset <= b.LastOffset {
				c.checkWaiting(b, true)
			}
		}
	}
	if c.waiting && c.waitingOffset <= b.LastOffset {
		c.checkWaiting(b, false)
	}
}

// checkWaiting checks the waiting entry against the batch that reaches its offset.
func (c *offsetIndexCheck) checkWaiting(b *walk.Batch, pointedAt bool) {
	offset, slot := c.waitingOffset, c.waitingSlot
	c.waiting = false
	// Unless the records were read, any of the batch's offsets may be the last that compaction left.
	lastKept := b.RecordsRead && offset == b.LastRecordOffset ||
		!b.RecordsRead && (b.Count < 0 || offset >= b.BaseOffset && int64(b.Count) <= b.LastOffset-b.BaseOffset)
	switch {
	case offset != b.LastOffset && !lastKept && (!pointedAt || offset != b.BaseOffset):
		c.reject(slot, fmt.Sprintf("does not fit the log, whose batch at %d has offsets %d to %d", b.Position, b.BaseOffset, b.LastOffset))
	case slot < c.lastValidSlot || offset <= c.lastOffset:
		c.reject(slot, reasonOutOfOrder)
	default:
		c.markValid(slot)
		c.lastOffset = offset
		c.wrong.merge(c.unconfirmed)
		c.mayBeShifted, c.unconfirmed = false, wrongEntries{}
	}
}

// skip skips the entries that point into damage.
func (c *offsetIndexCheck) skip(b *walk.Batch) {
	for ; c.key < b.End() && c.hasEntry(); c.advance() {
		if c.key < b.Position {
			c.reject(c.slot, "does not point at the start of a batch")
		}
	}
	c.waiting, c.unconfirmed = false, wrongEntries{}
	c.mayBeShifted = c.mayBeShifted || b.Kind != decode.Batch || b.Misplaced
}

// end checks the entries that the log did not reach. If they look like those of
// a longer log, it returns their last offset, and otherwise -1.
func (c *offsetIndexCheck) end(dataEnd, missingFrom int64, mayContinue bool) int64 {
	cutAt := int64(-1)
	for ; c.hasEntry() && !mayContinue; c.advance() {
		switch offset := c.entry(c.slot).Offset; {
		case c.key < dataEnd:
			c.reject(c.slot, "does not point at the start of a batch")
		case offset >= missingFrom && offset > cutAt && c.slot > c.lastValidSlot && c.sortedSlots == nil:
			cutAt = offset
		default:
			c.reject(c.slot, "points beyond the log's end")
		}
	}
	if c.waiting && !mayContinue && cutAt < 0 {
		c.reject(c.waitingSlot, "has an offset beyond the log's end")
	}
	return cutAt
}
