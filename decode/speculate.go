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
	// firstBatch is the batch at pos, and nextOffset the base offset of the one after it, or 0 if that is not known.
	firstBatch format.Header
	nextOffset int64
	// validAfterGap says that the first batch is in order even if a gap precedes it.
	validAfterGap bool
	// atLogStart says that the scanner began at the log's start, and guessed nothing.
	atLogStart bool
	// src ignores read errors, which the sequential scan reports.
	src source.Source
}

// guessFrom makes the scanner speculative, at the first batch in [from, stop) that has a valid
// CRC. That batch almost always belongs to the log, but could be in a record's value.
func (s *Scanner) guessFrom(log *sharedLog, from, stop int64) {
	s.scan, s.guess = nil, guess{pos: -1, src: source.BestEffort(log.Data, log.Size)}
	s.switchTo(speculative, log, &s.guess.src, stop)
	if from == log.From {
		s.progress, s.guess.atLogStart = log.initialProgress(), true
		return
	}

	s.progress = progress{pos: from, lastOffset: -2}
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
		if s.loadFastPath() {
			s.guess.pos, s.guess.firstBatch = s.pos, s.piece.Header
			return
		}
		budget -= size
	}
	s.pos = stop
}

// confirmGuess reports whether a sequential scan would have read the same pieces. If so, the scanner
// adds the scan's history to its own.
func (s *Scanner) confirmGuess(scan *scan) bool {
	g, base := &s.guess, s.guess.firstBatch.BaseOffset
	switch {
	case scan.src.TouchesBadSector(scan.pos, s.pos) || scan.pos < scan.plan.Until:
		return false
	case g.atLogStart:
		return true
	case g.pos != scan.pos || s.pos == g.pos:
		return false
	case !s.options.Literal && base != scan.lastOffset+1 && (base <= scan.lastOffset || !g.validAfterGap || isHugeGap(scan.lastOffset, base)):
		return false
	case !s.options.Literal && s.log.contradicts(new(resync.Cursor), &scan.progress, &g.firstBatch, g.nextOffset):
		return false
	}
	before := scan.progress
	if before.Batches > 0 && scan.pos != scan.faultUntil {
		before.noteGap(base)
	}
	s.Add(before.History)
	s.ahead.batchesAtPos += before.Batches
	return true
}
