package decode

import (
	"kseg/decode/internal/resync"
	"kseg/decode/internal/source"
	"kseg/format"
)

// guess is where a speculative scanner began, to be confirmed by the scan before it.
type guess struct {
	// pos is -1 if no batch was found.
	pos int64
	// first is that batch, and next the offset that follows it.
	first format.Header
	next  int64
	// survivesGap says that the first batch is in order even if a gap precedes it.
	survivesGap bool
	// known says that the scanner began at the log's start, and guessed nothing.
	known bool
	src   source.Source
}

// guessFrom makes the scanner speculative, at the first batch in [from, stop) that
// has a good CRC. That is almost always the log's, but could be a payload's.
func (s *Scanner) guessFrom(log *subject, from, stop int64) {
	s.scan, s.guess = nil, guess{pos: -1, src: source.Timid(log.Data, log.Size)}
	s.aim(speculative, log, &s.guess.src, stop)
	if from == log.From {
		s.trail, s.guess.known = log.start(), true
		return
	}

	s.trail = trail{pos: from, last: -2}
	for budget := int64(ownBatchLimit); s.pos < stop && budget > 0; s.pos++ {
		b := s.window.At(s.pos, 2*format.HeaderSize)
		limit := int(min(int64(len(b)-format.HeaderSize), stop-s.pos))
		if limit <= 0 {
			break
		}
		found := resync.FindHeader(b, limit)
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
		h, _, _ := resync.ParseHeader(b[found:])
		next, nextSize, ok := resync.ParseHeader(s.window.Peek(s.pos+size, s.ahead.scratch[:]))
		if s.pos+size != log.Size && (!ok || !resync.Plausible(&next, nextSize) || next.BaseOffset <= h.LastOffset) {
			budget -= resync.PeekLimit
			continue
		}
		if s.loadPlain() {
			s.guess.pos, s.guess.first = s.pos, s.piece.Header
			return
		}
		budget -= size
	}
	s.pos = stop
}

// confirm reports whether a careful scan would have read what this one has. If so,
// the scanner takes over the scan's history.
func (s *Scanner) confirm(scan *scan) bool {
	g, base := &s.guess, s.guess.first.BaseOffset
	switch {
	case scan.src.TouchesBadSector(scan.pos, s.pos) || scan.pos < scan.plan.Until:
		return false
	case g.known:
		return true
	case g.pos != scan.pos || s.pos == g.pos:
		return false
	case !s.options.Literal && base != scan.last+1 && (base <= scan.last || !g.survivesGap || isWild(scan.last, base)):
		return false
	case !s.options.Literal && s.log.disputes(new(resync.Cursor), &scan.trail, &g.first, g.next):
		return false
	}
	before := scan.trail
	if before.Batches > 0 && scan.pos != scan.faultUntil {
		before.noteGap(base)
	}
	s.Add(before.History)
	s.ahead.number += before.Batches
	return true
}
