package resync

import (
	"math"
	"sort"

	"kseg/format"
)

// hasEntryPerAppend looks near the region's start for an index entry with the position of an
// append's first batch and the offset of a later one.
func (r *region) hasEntryPerAppend() bool {
	const entriesOnEitherSide, mostBatches = 4, 256
	hints := r.log.Hints
	at := hints.seek(new(Cursor), r.start.Position)
	for _, e := range hints.positions[max(0, at-entriesOnEitherSide):min(len(hints.positions), at+entriesOnEitherSide)] {
		last := int64(none)
		for pos, n := e.key, 0; n < mostBatches && pos < r.regionEnd && last < e.offset; n++ {
			h, size, framed := ParseHeader(r.Peek(pos, format.HeaderSize))
			if !framed || h.BaseOffset <= last {
				break
			}
			if last, pos = h.LastOffset, pos+size; last == e.offset && n > 0 {
				return true
			}
		}
	}
	return false
}

// lastIndexedInPlace is the last position at which the index is right, if a later batch is not
// at its indexed position. Bytes may have been removed or inserted after it.
func (r *region) lastIndexedInPlace() int64 {
	hints, displaced := r.log.Hints, false
	for i := len(r.candidates) - 1; i >= 0; i-- {
		c := &r.candidates[i]
		if c.indexMatches > 0 && displaced {
			return c.start
		} else if c.indexMatches > 0 {
			return math.MaxInt64
		}
		at := sort.Search(len(hints.positions), func(k int) bool { return hints.positions[k].offset >= c.BaseOffset })
		displaced = displaced || c.state == valid && !c.inValue && at < len(hints.positions) && hints.positions[at].offset <= c.LastOffset
	}
	if displaced {
		return r.start.Position
	}
	return math.MaxInt64
}
