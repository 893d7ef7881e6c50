package decode

import "kseg/format"

// guess is where a tentative scanner began, to be confirmed by the scan before it.
type guess struct {
	// pos is -1 if no batch was found.
	pos  int64
	base int64
	// survivesGap says that the first batch is in order even if a gap precedes it.
	survivesGap bool
	// known says that the scanner began at the log's start, and guessed nothing.
	known bool
	src   source
}

// guessFrom makes the scanner tentative, at the first batch in [from, stop) that
// has a good CRC. That is almost always the log's, but could be a payload's.
func (s *Scanner) guessFrom(log *Log, from, stop int64) {
	s.scan = nil
	s.guess = guess{pos: -1, src: source{data: log.Data, size: log.Size, timid: true}}
	s.aim(log, &s.guess.src, stop)
	if from == log.From {
		s.trail, s.guess.known = startOf(log), true
		return
	}

	s.trail = trail{pos: from, last: -2, recent: -2}
	for budget := int64(ownBatchLimit); s.pos < stop && budget > 0; s.pos++ {
		b := s.window.at(s.pos, 2*format.HeaderSize)
		limit := int(min(int64(len(b)-format.HeaderSize), stop-s.pos))
		if limit <= 0 {
			break
		}
		found := findHeader(b, limit)
		if found < 0 {
			s.pos += int64(limit) - 1
			continue
		}
		s.pos += int64(found)
		// Looking for the next header is cheaper than a CRC over a false length.
		size := format.ParseFrame(b[found:]).Size
		if size > ownBatchLimit {
			continue
		}
		h, _, _ := parseHeader(b[found:])
		next, nextSize, ok := parseHeader(s.window.peek(s.pos+size, s.ahead.scratch[:]))
		if s.pos+size != log.Size && (!ok || !plausible(&next, nextSize) || next.BaseOffset <= h.LastOffset) {
			budget -= sniffSize
			continue
		}
		if s.loadPlain() {
			s.guess.pos, s.guess.base = s.pos, s.piece.BaseOffset
			return
		}
		budget -= size
	}
	s.pos = stop
}

// confirmedBy reports whether a careful scan would have read what this one has.
func (s *Scanner) confirmedBy(scan *scan) bool {
	g := &s.guess
	switch {
	case len(scan.src.badSectors) > 0 && scan.src.touchesBadSector(scan.pos, s.pos):
		return false
	case g.known:
		return true
	case g.pos != scan.pos || s.pos == g.pos:
		return false
	}
	return s.options.Literal || g.base == scan.last+1 || g.base > scan.last && g.survivesGap
}
