package resync

import (
	"math"
	"math/bits"
	"slices"
	"sort"

	"kseg/format"
)

const (
	maxUnexplained = 4
	maxClaimedEnds = 16
)

// examineBroken adds a candidate for the header at pos, whose CRC does not hold as
// it stands. If another length or magic makes it hold, found is true.
func (s *survey) examineBroken(pos int64, aligned bool) (end int64, found bool) {
	head := s.Peek(pos, format.HeaderSize)
	if int64(len(head)) < format.MinSize(0) {
		return 0, false
	}
	frame := format.ParseFrame(head)
	for magic := range int8(3) {
		if h, ok := s.headerAs(magic, pos); ok && (aligned || magic == frame.Magic) {
			if end, found = s.trueEnd(&h, pos, frame.Size); found {
				s.explainUpTo(pos)
				s.addMisframed(h, pos, end)
				return end, true
			}
		}
	}
	h, size, framed := ParseHeader(s.Peek(pos, format.HeaderSize))
	credible := framed && wellFormed(&h) && (h.Magic == 2 && h.Count > 0 || h.Magic < 2 && s.messageEnd(pos, h.Magic) == pos+size)
	if credible {
		s.explainUpTo(pos)
		s.addClaim(h, pos, pos+size)
		if aligned {
			s.alignedClaim = pos + size
		}
	}
	if _, ok := s.headerAs(2, pos); ok && (aligned || credible) {
		s.unexplained = append(s.unexplained[max(0, len(s.unexplained)-maxUnexplained+1):], pos)
	}
	return 0, false
}

// headerAs reads the header at pos in a format, whatever its magic says.
func (s *survey) headerAs(magic int8, pos int64) (h format.Header, ok bool) {
	var head [format.HeaderSize]byte
	if int64(copy(head[:], s.Peek(pos, len(head)))) < format.MinSize(magic) {
		return h, false
	}
	head[format.FrameSize-1] = byte(magic)
	h.Parse(head[:])
	return h, wellFormed(&h) && h.CRC != 0
}

// messageEnd is where the key and value of a v0 or v1 message at pos end.
func (s *survey) messageEnd(pos int64, magic int8) int64 {
	end := pos + format.KeyLengthAt(magic)
	for range 2 {
		if end-pos > Lookahead {
			return none
		}
		length := format.NewCursor(s.Peek(end, 4))
		end += 4 + max(0, length.Int(4))
	}
	return end
}

// trueEnd looks for an end at which the CRC holds: the claimed one, the one that a
// message's fields give, or one a flipped bit away.
func (s *survey) trueEnd(h *format.Header, pos, claimedSize int64) (int64, bool) {
	holds := func(size int64) bool {
		return s.CRCHoldsAs(h.Magic, pos, pos+size) && !s.src.TouchesBadSector(pos, pos+size)
	}
	length := uint32(claimedSize - format.LogOverhead)
	if h.Magic < 2 {
		size := s.messageEnd(pos, h.Magic) - pos
		near := size <= Lookahead || bits.OnesCount32(uint32(size-format.LogOverhead)^length) <= 1
		return pos + size, near && holds(size)
	}
	if holds(claimedSize) {
		return pos + claimedSize, true
	}
	// A file full of false headers must not cost two dozen CRCs for each.
	if s.lengthSearches++; s.lengthSearches > 64+(pos-s.start.Position)>>12 {
		return 0, false
	}
	for bit := range 32 {
		if size := format.LogOverhead + int64(length^1<<bit); size <= max(Lookahead, min(2*claimedSize, math.MaxInt32)) && holds(size) {
			return pos + size, true
		}
	}
	return 0, false
}

// explainUpTo tries whether a v2 header with an unknown length ends at pos. What
// was found inside it is then only its records.
func (s *survey) explainUpTo(pos int64) {
	for _, start := range s.unexplained {
		if s.CRCHoldsAs(2, start, pos) && !s.src.TouchesBadSector(start, pos) {
			h, _ := s.headerAs(2, start)
			s.candidates = s.candidates[:s.firstFrom(start)]
			s.addMisframed(h, start, pos)
			return
		}
	}
}

func (s *survey) addMisframed(h format.Header, start, end int64) {
	s.candidates = append(s.candidates, s.newCandidate(h, start, end, misframed))
	s.enclose(s.candidates[len(s.candidates)-1:])
	s.unexplained = slices.DeleteFunc(s.unexplained, func(pos int64) bool { return pos >= start })
	s.soundUntil, s.DataEnd = end, max(s.DataEnd, end)
}

func (s *survey) addClaim(h format.Header, start, end int64) {
	c := s.newCandidate(h, start, end, claimed)
	if s.Holds(start, end-start) {
		_, _, c.confirmed = s.SoundAt(end)
		c.confirmed = c.confirmed || s.endsAt(end)
	}
	if c.confirmed {
		s.unsettledUntil, s.horizon = max(s.unsettledUntil, end), max(s.horizon, end+2*settledRun)
	}
	s.candidates = append(s.candidates, c)
	s.enclose(s.candidates[len(s.candidates)-1:])
	s.claimedEnds = append(s.claimedEnds[max(0, len(s.claimedEnds)-maxClaimedEnds+1):], end)
}

// weighClaims marks the claimed ends that the batches across them refute.
func (s *survey) weighClaims() {
	for i := range s.candidates {
		c := &s.candidates[i]
		if c.state != claimed {
			continue
		}
		after := s.firstFrom(c.end)
		inside := &s.candidates[after-1]
		if inside.state == claimed || inside.end < c.end {
			continue
		}
		// Only a v0 or v1 message can end with its value.
		run := s.candidates[after-1-inside.rank : after]
		if c.refuted = inside.end > c.end || c.Magic == 2 || run[0].BaseOffset == c.LastOffset+1 && s.continues(after); c.refuted {
			for k := range run {
				run[k].enclosed = false
			}
		}
	}
}

// firstFrom is the number of the first candidate that starts at or after pos.
func (s *survey) firstFrom(pos int64) int {
	return sort.Search(len(s.candidates), func(i int) bool { return s.candidates[i].start >= pos })
}

// continues reports whether candidate i follows the one before with no gap.
func (s *survey) continues(i int) bool {
	return i < len(s.candidates) && s.candidates[i].rank > 0 && s.candidates[i].BaseOffset == s.candidates[i-1].LastOffset+1
}
