package resync

import (
	"math"
	"math/bits"
	"slices"
	"sort"

	"kseg/format"
)

// These limit how many damaged headers a region keeps track of: those whose real length is not known, and those
// whose length field ends further on.
const (
	maxUnknownLengths = 4
	maxClaimedEnds    = 16
)

// examineInvalid adds a candidate for the header at pos, whose CRC is wrong. If the CRC matches
// with another length or magic, found is true.
func (r *region) examineInvalid(pos int64, aligned bool) (end int64, found bool) {
	head := r.Peek(pos, format.HeaderSize)
	if int64(len(head)) < format.MinSize(0) {
		return 0, false
	}
	frame := format.ParseFrame(head)
	for magic := range int8(3) {
		if h, ok := r.headerAs(magic, pos); ok && (aligned || magic == frame.Magic) {
			if end, found = r.findRealEnd(&h, pos, frame.Size); found {
				r.tryLengthsEndingAt(pos)
				r.addMisframed(h, pos, end)
				return end, true
			}
		}
	}
	h, size, framed := ParseHeader(r.Peek(pos, format.HeaderSize))
	plausible := framed && wellFormed(&h) && (h.Magic == 2 && h.Count > 0 || h.Magic < 2 && r.messageEnd(pos, h.Magic) == pos+size)
	if plausible {
		r.tryLengthsEndingAt(pos)
		r.addHeaderOnly(h, pos, pos+size)
		if aligned {
			r.trustedEnd = pos + size
		}
	}
	if _, ok := r.headerAs(2, pos); ok && (aligned || plausible) {
		r.unknownLengths = append(r.unknownLengths[max(0, len(r.unknownLengths)-maxUnknownLengths+1):], pos)
	}
	return 0, false
}

// headerAs parses the header at pos with the given magic instead of the stored one.
func (r *region) headerAs(magic int8, pos int64) (h format.Header, ok bool) {
	var head [format.HeaderSize]byte
	if int64(copy(head[:], r.Peek(pos, len(head)))) < format.MinSize(magic) {
		return h, false
	}
	head[format.FrameSize-1] = byte(magic)
	h.Parse(head[:])
	return h, wellFormed(&h) && h.CRC != 0
}

// messageEnd is where the key and value of a v0 or v1 message at pos end.
func (r *region) messageEnd(pos int64, magic int8) int64 {
	end := pos + format.KeyLengthAt(magic)
	for range 2 {
		if end-pos > Lookahead {
			return none
		}
		length := format.NewCursor(r.Peek(end, 4))
		end += 4 + max(0, length.Int(4))
	}
	return end
}

// findRealEnd looks for an end at which the CRC matches: the one in the length field, the one
// that a message's key and value give, or one whose length differs in one bit.
func (r *region) findRealEnd(h *format.Header, pos, claimedSize int64) (int64, bool) {
	matches := func(size int64) bool {
		return r.CRCMatchesAs(h.Magic, pos, pos+size) && !r.src.TouchesBadSector(pos, pos+size)
	}
	length := uint32(claimedSize - format.LogOverhead)
	if h.Magic < 2 {
		size := r.messageEnd(pos, h.Magic) - pos
		near := size <= Lookahead || bits.OnesCount32(uint32(size-format.LogOverhead)^length) <= 1
		return pos + size, near && matches(size)
	}
	if matches(claimedSize) {
		return pos + claimedSize, true
	}
	// A file full of false headers must not cost two dozen CRCs for each.
	if r.lengthSearches++; r.lengthSearches > 64+(pos-r.start.Position)>>12 {
		return 0, false
	}
	for bit := range 32 {
		if size := format.LogOverhead + int64(length^1<<bit); size <= max(Lookahead, min(2*claimedSize, math.MaxInt32)) && matches(size) {
			return pos + size, true
		}
	}
	return 0, false
}

// tryLengthsEndingAt checks whether a v2 batch with an unknown length ends at pos. If so, the
// candidates inside it are only its records, and are dropped.
func (r *region) tryLengthsEndingAt(pos int64) {
	for _, start := range r.unknownLengths {
		if r.CRCMatchesAs(2, start, pos) && !r.src.TouchesBadSector(start, pos) {
			h, _ := r.headerAs(2, start)
			r.candidates = r.candidates[:r.firstCandidateFrom(start)]
			r.addMisframed(h, start, pos)
			return
		}
	}
}

// addMisframed adds a candidate whose CRC matches once its length or magic is corrected.
func (r *region) addMisframed(h format.Header, start, end int64) {
	r.candidates = append(r.candidates, r.newCandidate(h, start, end, misframed))
	r.markInValue(r.candidates[len(r.candidates)-1:])
	r.unknownLengths = slices.DeleteFunc(r.unknownLengths, func(pos int64) bool { return pos >= start })
	r.validUntil, r.DataEnd = end, max(r.DataEnd, end)
}

// addHeaderOnly adds a candidate with a plausible header and a wrong CRC.
func (r *region) addHeaderOnly(h format.Header, start, end int64) {
	c := r.newCandidate(h, start, end, headerOnly)
	if r.HasBytes(start, end-start) {
		_, _, c.endConfirmed = r.ValidAt(end)
		c.endConfirmed = c.endConfirmed || r.isFileEnd(end)
	}
	if c.endConfirmed {
		r.maybeValueUntil, r.examineUntil = max(r.maybeValueUntil, end), max(r.examineUntil, end+2*resyncRunBytes)
	}
	r.candidates = append(r.candidates, c)
	r.markInValue(r.candidates[len(r.candidates)-1:])
	r.claimedEnds = append(r.claimedEnds[max(0, len(r.claimedEnds)-maxClaimedEnds+1):], end)
}

// markRefutedEnds marks each headerOnly candidate whose length ends inside, or exactly with, a
// batch that has a valid CRC.
func (r *region) markRefutedEnds() {
	for i := range r.candidates {
		c := &r.candidates[i]
		if c.state != headerOnly {
			continue
		}
		after := r.firstCandidateFrom(c.end)
		inside := &r.candidates[after-1]
		if inside.state == headerOnly || inside.end < c.end {
			continue
		}
		// Only a v0 or v1 message can end with its value.
		run := r.candidates[after-1-inside.runIndex : after]
		if c.endRefuted = inside.end > c.end || c.Magic == 2 || run[0].BaseOffset == c.LastOffset+1 && r.followsWithoutGap(after); c.endRefuted {
			for k := range run {
				run[k].inValue = false
			}
		}
	}
}

// firstCandidateFrom is the index of the first candidate that starts at or after pos.
func (r *region) firstCandidateFrom(pos int64) int {
	return sort.Search(len(r.candidates), func(i int) bool { return r.candidates[i].start >= pos })
}

// followsWithoutGap reports whether candidate i follows the one before with no gap.
func (r *region) followsWithoutGap(i int) bool {
	return i < len(r.candidates) && r.candidates[i].runIndex > 0 && r.candidates[i].BaseOffset == r.candidates[i-1].LastOffset+1
}
