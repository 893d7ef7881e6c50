package resync

import (
	"math"
	"sort"

	"kseg/format"
)

// indexIsLumped looks near the survey's start for an index entry that gives the position
// of an append's first batch, and the offset of a later one.
func (s *survey) indexIsLumped() bool {
	const entriesOnEitherSide, mostBatches = 4, 256
	w := s.log.Witnesses
	at := w.seek(new(Cursor), s.start.Position)
	for _, e := range w.positions[max(0, at-entriesOnEitherSide):min(len(w.positions), at+entriesOnEitherSide)] {
		last := int64(none)
		for pos, n := e.key, 0; n < mostBatches && pos < s.reached && last < e.offset; n++ {
			h, size, framed := ParseHeader(s.Peek(pos, format.HeaderSize))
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

// indexHoldsUntil is the last position that the index agrees on, if a batch after it
// is not where the index has it. Then bytes may have been cut out or put in.
func (s *survey) indexHoldsUntil() int64 {
	w, displaced := s.log.Witnesses, false
	for i := len(s.candidates) - 1; i >= 0; i-- {
		c := &s.candidates[i]
		if c.agreed > 0 && displaced {
			return c.start
		} else if c.agreed > 0 {
			return math.MaxInt64
		}
		at := sort.Search(len(w.positions), func(k int) bool { return w.positions[k].offset >= c.BaseOffset })
		displaced = displaced || c.state == sound && !c.enclosed && at < len(w.positions) && w.positions[at].offset <= c.LastOffset
	}
	if displaced {
		return s.start.Position
	}
	return math.MaxInt64
}
