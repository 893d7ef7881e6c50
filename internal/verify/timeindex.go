package verify

import (
	"fmt"

	"kseg/format"
	"kseg/index"
	"kseg/internal/walk"
)

// timeIndexCheck compares .timeindex (Kafka's TimeIndex) with the log. An entry is legal if:
//
//  1. Its timestamp and offset both rise.
//  2. The offset is its batch's last, or lies among the records that have the timestamp.
//  3. The timestamp is the batch's largest, unless the batch is v0.
//  4. No earlier batch of the segment has a larger one.
//
// A closed segment's last entry must have its largest timestamp. One entry of zeros is real if that is 0.
type timeIndexCheck struct {
	indexCursor
	file *indexFile
	base int64
	// maxTimestamp is the largest timestamp so far, and offsetOfMaxTimestamp its batch's last offset.
	maxTimestamp, offsetOfMaxTimestamp int64
	// lastValidTimestamp is the timestamp of the last entry that was right.
	lastValidTimestamp int64
	// afterDamage turns off the check of the entries that lie before the next usable batch.
	afterDamage bool
	wrong       wrongEntries
}

func (c *timeIndexCheck) begin(file *indexFile, base int64) {
	*c = timeIndexCheck{file: file, base: base, maxTimestamp: format.NoTimestamp, lastValidTimestamp: format.NoTimestamp}
	c.indexCursor = newCursor(file.Len(), func(slot int) int64 { return c.entry(slot).Offset })
}

func (c *timeIndexCheck) entry(slot int) index.TimeEntry {
	return index.ParseTimeEntry(c.file.Entry(slot), c.base)
}

func (c *timeIndexCheck) reject(problem string) {
	entry := c.entry(c.slot)
	c.wrong.add(c.slot, entry.Offset, func() string {
		return fmt.Sprintf("(timestamp %d, offset %d) %s", entry.Timestamp, entry.Offset, problem)
	})
}

func (c *timeIndexCheck) add(b *walk.Batch) {
	if c.key <= b.LastOffset || c.afterDamage {
		c.checkUpTo(b)
	}
	if b.MaxTimestamp > c.maxTimestamp {
		c.maxTimestamp, c.offsetOfMaxTimestamp = b.MaxTimestamp, b.LastOffset
	}
}

func (c *timeIndexCheck) checkUpTo(b *walk.Batch) {
	for ; c.key <= b.LastOffset && c.hasEntry(); c.advance() {
		c.checkEntry(b)
	}
	c.afterDamage = false
}

func (c *timeIndexCheck) checkEntry(b *walk.Batch) {
	timestamp, offset := c.entry(c.slot).Timestamp, c.key
	// A v0 batch has no time of its own, but a broker may have indexed its clock.
	anyOffset := !b.RecordsRead || b.Magic == 0
	switch {
	case offset < b.BaseOffset && c.afterDamage:
	case offset < b.BaseOffset && b.Count >= 0:
		c.reject("has an offset that is not in the log")
	case b.Magic > 0 && timestamp != b.MaxTimestamp:
		c.reject(fmt.Sprintf("does not fit the log, where that batch's largest timestamp is %d", b.MaxTimestamp))
	case offset != b.LastOffset && !anyOffset && (offset < b.FirstOffsetOfLatest || offset > b.LastOffsetOfLatest):
		c.reject("has an offset whose record has another timestamp")
	case timestamp < c.maxTimestamp:
		c.reject(fmt.Sprintf("comes after a batch with the later timestamp %d", c.maxTimestamp))
	case c.slot < c.lastValidSlot || timestamp <= c.lastValidTimestamp:
		c.reject(reasonOutOfOrder)
	default:
		c.markValid(c.slot)
		c.lastValidTimestamp = timestamp
	}
}

// end checks the entries that the log did not reach. If they look like those of
// a longer log, it returns their last offset, and otherwise -1.
func (c *timeIndexCheck) end(missingFrom int64, mayContinue, knownCut bool) int64 {
	// One all-zero entry is real in a segment whose largest timestamp is 0.
	if c.file.Size == index.TimeEntrySize && c.file.Len() == 0 && c.maxTimestamp == 0 {
		c.file.KeepFirst()
		c.lastValidTimestamp = 0
	}
	cutAt := int64(-1)
	for ; c.hasEntry() && !mayContinue; c.advance() {
		later := c.entry(c.slot).Timestamp > max(c.maxTimestamp, c.lastValidTimestamp)
		if c.key >= missingFrom && (knownCut || later && c.sortedSlots == nil && c.wrong.count == 0) {
			cutAt = c.key
		} else {
			c.reject("has an offset beyond the log's end")
		}
	}
	return cutAt
}
