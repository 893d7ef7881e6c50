package decode

import (
	"cmp"

	"kseg/decode/internal/resync"
	"kseg/decode/internal/source"
	"kseg/format"
)

// The v2 CRC does not cover the base offset, nor the older CRC the offset. Most
// batches are plainly in order all the same. For the others, resync decides.

// lookahead remembers how far the headers ahead are known to rise, so that a
// compacted log, which has a gap at every batch, costs one hop a batch.
type lookahead struct {
	pos int64
	// last is the header before pos.
	last format.Header
	// number is what the scanner's count of batches will be at pos.
	number  int64
	cursor  resync.Cursor
	scratch [format.HeaderSize]byte
}

// plainlyInOrder reports whether the current batch follows the last directly, or
// after a gap that those behind it bear out, and no other file disputes it.
func (s *Scanner) plainlyInOrder() bool {
	p := &s.piece
	switch {
	case s.options.Literal:
		return true
	case p.BaseOffset <= s.last || p.LastOffset >= s.log.ceiling:
		return false
	case s.mode == speculative && s.pos == s.guess.pos:
		// Whether a gap precedes the guessed batch is learnt only later.
		s.guess.survivesGap = s.followedInOrder()
	case p.BaseOffset == s.last+1:
	case isWild(s.last, p.BaseOffset) && (s.Batches > 0 || s.log.Named && s.pos == 0) || !s.followedInOrder():
		return false
	}
	return !s.disputed()
}

func isWild(last, next int64) bool { return next-last > resync.WildGap }

func (s *Scanner) followedInOrder() bool {
	p, a := &s.piece, &s.ahead
	if a.number <= s.Batches || a.pos < p.End() {
		a.pos, a.last, a.number = p.End(), p.Header, s.Batches+1
	}
	for a.number-s.Batches <= resync.Confirmations && a.pos-s.pos < resync.Lookahead {
		if s.src.Stalled(a.pos + format.HeaderSize) {
			return true
		}
		h, size, ok := resync.ParseHeader(s.window.Peek(a.pos, a.scratch[:]))
		if !ok {
			return a.pos == s.src.Size && s.log.endsAt(a.last.LastOffset+1)
		}
		// A wrapper's header does not give its first offset.
		if h.BaseOffset <= a.last.LastOffset || h.Wrapper() || resync.OutOfSequence(&a.last, &h) || size > resync.Lookahead {
			return false
		}
		a.pos, a.last = a.pos+size, h
		a.number++
	}
	return true
}

func (l *Log) endsAt(offset int64) bool { return offset == l.Next || offset == l.ExpectedEnd }

// disputed asks the other files, and the batch before, about a batch that has a gap
// beside it. So a log without gaps is read without them.
func (s *Scanner) disputed() bool {
	p, next := &s.piece, s.offsetAfter
	if next != p.LastOffset+1 {
		next = s.nextOffset()
	}
	if s.mode == speculative && s.pos == s.guess.pos {
		s.guess.next = next
		return false
	}
	return s.log.disputes(&s.ahead.cursor, &s.trail, &p.Header, next)
}

// nextOffset is the one that follows the current batch, or 0 if nothing tells.
func (s *Scanner) nextOffset() int64 {
	if end := s.piece.End(); end+format.HeaderSize <= s.src.Arrived() {
		if h, _, ok := resync.ParseHeader(s.window.Peek(end, s.ahead.scratch[:])); ok {
			return h.BaseOffset
		}
	}
	return cmp.Or(max(s.log.Next, 0), s.log.ExpectedEnd)
}

// disputes is disputed for the batch h, which lies where a trail ends.
func (l *subject) disputes(cursor *resync.Cursor, before *trail, h *format.Header, next int64) bool {
	// What lies before the place that a seek has found is no gap.
	gapBefore := h.BaseOffset > before.last+1 && (before.Batches > 0 || before.pos == 0)
	return (gapBefore || next > h.LastOffset+1) &&
		(before.writer.Outruns(h) || l.Evidence != nil && l.witnesses().Dispute(cursor, before.pos, h, before.last, max(next, h.LastOffset+1)))
}

// Align finds the start of a batch at or after pos in a log that has no index to
// tell. It reports false unless the batches that follow leave no doubt.
func Align(log *Log, pos int64) (int64, bool) {
	if log.Stream != nil {
		return 0, false
	}
	return resync.NewSearch(source.File(log.Data, log.Size), 0).Align(pos)
}
