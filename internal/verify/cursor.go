package verify

import (
	"cmp"
	"math"
	"slices"
)

const reasonOutOfOrder = "is not greater than the entry before it"

// indexCursor goes through an index's entries in the order of one of their fields, beside the log. In a healthy index
// that is their own order. Sorting keeps one entry with a far too large key from making the later ones look wrong too.
type indexCursor struct {
	entryCount int
	keyOf      func(slot int) int64
	// sortedSlots has the slots in order of key. It is nil if the entries are in that order already.
	sortedSlots []int32
	passedCount int
	// slot is the current entry's number in the index, and key its field. Past the last entry, key is the largest
	// int64.
	slot int
	key  int64
	// lastValidSlot is the slot of the last entry that agreed with the log.
	lastValidSlot int
	// validSlots, if not nil, marks every entry that agreed.
	validSlots []bool
}

func newCursor(count int, keyOf func(slot int) int64) indexCursor {
	c := indexCursor{entryCount: count, keyOf: keyOf, passedCount: -1, lastValidSlot: -1}
	for slot, previous := 0, int64(math.MinInt64); slot < count && c.sortedSlots == nil; slot++ {
		key := keyOf(slot)
		if key < previous {
			c.sortedSlots = make([]int32, count)
		}
		previous = key
	}
	for i := range c.sortedSlots {
		c.sortedSlots[i] = int32(i)
	}
	slices.SortStableFunc(c.sortedSlots, func(a, b int32) int { return cmp.Compare(keyOf(int(a)), keyOf(int(b))) })
	c.advance()
	return c
}

func (c *indexCursor) advance() {
	c.passedCount++
	if c.slot, c.key = c.passedCount, math.MaxInt64; !c.hasEntry() {
		return
	}
	if c.sortedSlots != nil {
		c.slot = int(c.sortedSlots[c.passedCount])
	}
	c.key = c.keyOf(c.slot)
}

func (c *indexCursor) markValid(slot int) {
	c.lastValidSlot = slot
	if c.validSlots != nil {
		c.validSlots[slot] = true
	}
}

func (c *indexCursor) hasEntry() bool { return c.passedCount < c.entryCount }
