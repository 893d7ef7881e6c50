package resync

import (
	"bytes"
	"slices"

	"kseg/format"
)

const (
	// Confirmations is how many batches must follow a gap in order for it to be plain.
	Confirmations = 8
	// WildGap is a gap that is never plain.
	WildGap = 1 << 20

	// settledRun is more sound log than a record's value is likely to hold.
	settledRun    = 2 << 20
	maxCandidates = 4096
	maxUnwrapped  = 4 << 20
)

// state is how much of a candidate can be believed.
type state uint8

const (
	// sound has a good CRC.
	sound state = iota
	// misframed has one, once its length or magic is put right.
	misframed
	// claimed is only a header, whose CRC does not hold.
	claimed
)

// candidate is a batch that may be the log's, or the uneventful middle of a run.
type candidate struct {
	// Header has the offsets of all the batches.
	format.Header
	start, end int64
	state      state
	batches    int
	// rank counts the candidates before it in its run: sound batches that follow
	// each other in position and in offset.
	rank int
	// gaps counts those between its batches, and agreed their index entries that are right.
	gaps, agreed int
	// attached says that it starts where a sound batch ends.
	attached bool
	// headless says that its first offset is not known. inner is a v0 wrapper's own last.
	headless bool
	inner    int64
	// enclosed says that it lies inside what looks like a record's value.
	enclosed bool
	// confirmed and refuted say whether a claimed end is borne out.
	confirmed, refuted bool
	// zerosUntil ends the last stretch of zeros before it.
	zerosUntil int64
}

// survey is the candidates in a stretch of a log, by position.
type survey struct {
	*Search
	log        *Log
	start      Start
	candidates []candidate
	// reached is how far it has looked. There the log has ended, or only padding has
	// come for a long while, or a long run has settled what the log is.
	reached                int64
	ended, padded, settled bool
	// flawed says that there is damage, whatever the reading.
	flawed bool
	// snug counts the neighbours with no gap between them, and gaps lists the others'.
	snug int64
	gaps []int64
	// agreed and disagreed count the index entries at sound batches.
	agreed, disagreed int

	cursor Cursor
	// horizon is where it stops looking, and unsettledUntil where a run could still be a value.
	horizon, unsettledUntil int64
	zerosUntil              int64
	// soundUntil ends the last batch whose CRC holds, and lastOfRun is its last offset.
	soundUntil, lastOfRun int64
	value                 enclosure
	// unexplained holds the last few headers that no length has been found for, and
	// claimedEnds the positions ahead where they say that a batch begins.
	unexplained, claimedEnds []int64
	// alignedClaim is the last such position that a header surely of the log gave.
	alignedClaim   int64
	lengthSearches int64
}

func newSurvey(r *Search, log *Log, start Start) *survey {
	pos := start.Position
	s := &survey{Search: r, log: log, start: start, horizon: pos + Lookahead, soundUntil: pos, lastOfRun: start.Last, zerosUntil: -1}
	r.DataEnd = max(r.DataEnd, start.Since)
	if s.flawed = start.Damaged || !start.Aligned; start.Zeroed {
		s.zerosUntil = pos
	}
	for aligned := start.Aligned; !s.settled && !s.padded && pos < s.horizon && len(s.candidates) < maxCandidates; {
		if !aligned {
			pos, aligned = s.nextHeader(pos)
		}
		if s.ended = !r.src.Reaches(pos + 1); s.ended {
			s.explainUpTo(pos)
			break
		}
		if !s.padded && pos < s.horizon {
			pos, aligned = s.examine(pos, aligned)
		}
	}
	s.reached = pos
	s.weighClaims()
	return s
}

// examine adds what starts at pos, and returns where to go on and whether a batch
// should begin there.
func (s *survey) examine(pos int64, aligned bool) (next int64, nextAligned bool) {
	if _, _, isSound := s.SoundAt(pos); isSound {
		s.explainUpTo(pos)
		return s.follow(pos), true
	}
	if s.ZerosAt(pos) {
		return pos, false
	}
	s.flawed = true
	if end, found := s.examineBroken(pos, aligned); found {
		return end, true
	}
	return pos + 1, false
}

// nextHeader passes over bytes in which no batch starts. It stops at a header that
// looks real, or where a broken batch claims to end.
func (s *survey) nextHeader(pos int64) (next int64, aligned bool) {
	s.claimedEnds = slices.DeleteFunc(s.claimedEnds, func(end int64) bool { return end < pos || end == pos && s.ZerosAt(pos) })
	stop := s.horizon
	for _, end := range s.claimedEnds {
		stop = min(stop, end)
	}
	for found := -1; pos < stop && found < 0 && !s.padded; {
		b := s.window.At(pos, 2*format.HeaderSize)
		limit := len(b)
		if limit >= 2*format.HeaderSize {
			limit -= format.HeaderSize
		}
		if limit == 0 {
			break
		}
		limit = int(min(int64(limit), stop-pos))
		if found = FindHeader(b, limit); found >= 0 {
			limit = found
		}
		s.passOver(pos, b[:limit])
		pos += int64(limit)
		s.padded = len(s.candidates) > 0 && pos-max(s.DataEnd, s.unsettledUntil) >= settledRun
	}
	return pos, pos == stop && stop < s.horizon
}

func (s *survey) passOver(pos int64, b []byte) {
	if leadingZeros(b) < len(b) {
		s.DataEnd, s.flawed = max(s.DataEnd, pos+int64(len(bytes.TrimRight(b, "\x00")))), true
	}
	if at := bytes.LastIndex(b, zeroPage[:format.FrameSize]); at >= 0 {
		s.zerosUntil = pos + int64(at) + format.FrameSize
	}
}

// follow adds the run that starts with the sound batch at start, and returns its end.
func (s *survey) follow(start int64) int64 {
	attached := start == s.soundUntil && (len(s.candidates) > 0 || s.start.Aligned)
	if !attached {
		s.flawed = true
		s.findEnclosure(start)
	}
	pos, first, quiet := start, len(s.candidates), 0
	for last := int64(0); !s.settled && len(s.candidates) < maxCandidates && (pos < s.horizon || pos == start); {
		s.window.At(pos, format.HeaderSize)
		h, size, isSound := s.SoundAt(pos)
		if !isSound {
			break
		}
		c := s.newCandidate(h, pos, pos+size, sound)
		// The gap after a negative offset would overflow.
		if pos > start && (c.BaseOffset <= last || last < 0) {
			break
		}
		c.rank, c.attached = len(s.candidates)-first, attached || pos > start
		if quiet++; pos > start && s.link(last, &c) {
			quiet = 0
		}
		s.candidates = append(s.candidates, c)
		if quiet > 2*(Confirmations+1) {
			s.fold()
		}
		pos, last = c.end, c.LastOffset
		inBounds := c.BaseOffset > s.start.Last && last < s.log.Ceiling
		s.settled = inBounds && pos-max(start, s.unsettledUntil) >= settledRun && quiet > Confirmations
		s.horizon = max(s.horizon, pos+min(size, Lookahead))
		s.horizon = min(s.horizon, max(s.start.Position, s.unsettledUntil, s.candidates[0].end)+Lookahead)
	}
	if pos == start {
		// The file has changed since it was first read.
		return pos + 1
	}
	s.enclose(s.candidates[first:])
	s.soundUntil, s.lastOfRun, s.DataEnd = pos, s.candidates[len(s.candidates)-1].LastOffset, max(s.DataEnd, pos)
	return pos
}

func (s *survey) newCandidate(h format.Header, start, end int64, state state) candidate {
	c := candidate{Header: h, start: start, end: end, state: state, batches: 1, inner: none, zerosUntil: s.zerosUntil}
	if h.LastOffset-h.BaseOffset < 0 {
		c.LastOffset = h.BaseOffset
	}
	if h.Wrapper() && state == sound && end-start <= maxUnwrapped && s.log.Unwrap != nil {
		if b := s.window.At(start, int(end-start)); int64(len(b)) >= end-start {
			c.Header, c.inner = s.log.Unwrap(h, b[:end-start])
		}
	} else {
		c.headless = h.Wrapper()
	}
	switch offset := s.log.Witnesses.indexed(&s.cursor, start); {
	case offset == none:
	case mayIndex(&c.Header, offset):
		c.agreed, s.agreed = 1, s.agreed+1
	default:
		s.disagreed++
	}
	return c
}

// link counts the gap, if any, from last to c, and reports whether a reading might
// treat the two sides differently.
func (s *survey) link(last int64, c *candidate) (eventful bool) {
	gap := c.BaseOffset - last - 1
	if gap == 0 {
		s.snug++
	} else if gap < WildGap {
		s.gaps = append(s.gaps, gap)
	}
	crosses := func(offset int64) bool { return last-1 <= offset && offset <= c.LastOffset }
	before, w := &s.candidates[len(s.candidates)-1], s.log.Witnesses
	return uint64(gap) >= WildGap || OutOfSequence(&before.Header, &c.Header) ||
		crosses(s.start.Last) || crosses(s.lastOfRun) || crosses(s.log.Ceiling) ||
		c.start <= s.value.end && s.value.end <= c.end || slices.Contains(s.claimedEnds, c.start) ||
		gap > 0 && (w.Dispute(&s.cursor, before.start, &before.Header, before.BaseOffset-1, c.BaseOffset) || w.Dispute(&s.cursor, c.start, &c.Header, last, s.log.Ceiling))
}

// fold joins two candidates in the middle of a quiet run.
func (s *survey) fold() {
	i := len(s.candidates) - Confirmations - 2
	into, next := &s.candidates[i-1], &s.candidates[i]
	if next.BaseOffset != into.LastOffset+1 {
		into.gaps++
	}
	into.end, into.LastOffset, into.batches, into.agreed = next.end, next.LastOffset, into.batches+1, into.agreed+next.agreed
	into.inner = none
	s.candidates = slices.Delete(s.candidates, i, i+1)
	for k := i; k < len(s.candidates); k++ {
		s.candidates[k].rank--
	}
}

// undecided is the first candidate about which what lies beyond the survey could
// still change the verdict.
func (s *survey) undecided() int {
	n := len(s.candidates)
	if s.ended || s.padded || n == 0 {
		return n
	}
	if last := &s.candidates[n-1]; last.rank > Confirmations && last.end-s.candidates[n-1-last.rank].start >= settledRun {
		return n - Confirmations
	}
	i := 1
	for i < n && i < maxCandidates/2 && s.candidates[i].start < s.horizon-Lookahead/2 {
		i++
	}
	if first := &s.candidates[0]; first.start >= s.start.Position+Lookahead/2 {
		return 0
	}
	return i
}
