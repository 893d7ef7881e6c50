package resync

import "kseg/format"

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
