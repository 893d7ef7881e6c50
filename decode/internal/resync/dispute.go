package resync

import "math"

// rivalEnd is the last offset that some evidence gives a batch which is kept at another, or none.
func (ch *chain) rivalEnd(at, after *choice) int64 {
	c, w := &ch.candidates[at.candidate], ch.log.Witnesses
	if ch.verdict(at) != Kept || c.batches > 1 {
		return none
	}
	last, next, writer := ch.start.Last, ch.log.Ceiling, ch.start.Writer
	if before := at.before; before != nil {
		other := &ch.candidates[before.candidate]
		if writer = WriterOf(&other.Header); ch.verdict(before) != Kept {
			writer.ID = -1
		}
		if !before.foreign {
			last = other.LastOffset + before.shift
		}
	}
	rivals := [...]int64{none, none, none, none}
	if after != nil && !after.foreign {
		other := &ch.candidates[after.candidate]
		if next = other.BaseOffset + after.shift; ch.verdict(after) == Kept && OutOfSequence(&c.Header, &other.Header) {
			rivals[0] = bySequence(c, drift(&other.Header))
		}
	}
	if writer.Outruns(&c.Header) {
		rivals[1] = bySequence(c, writer.Drift)
	}
	if ch.trustsIndex && c.start <= ch.inPlaceUntil {
		rivals[2] = w.rivalEnd(&ch.cursor, c.start, &c.Header, last, next)
	}
	if after == nil && ch.leapsAtTheEnd(c, last) {
		rivals[3] = c.LastOffset + last + 1 - c.BaseOffset
	}
	for _, end := range rivals {
		if couldEndAt(&c.Header, end, last, next) {
			return end
		}
	}
	return none
}

// bySequence is c's last offset at a neighbour's drift. A broker that has forgotten a
// producer takes any sequence number from it, so this counts only within two bits.
func bySequence(c *candidate, neighbours int64) int64 {
	if shift := neighbours - drift(&c.Header); flips(&c.Header, shift) <= 2 {
		return c.LastOffset + shift
	}
	return none
}

// leapsAtTheEnd reports whether the partition's last batch follows its segment's only gap,
// with nothing to bear it out. The cleaner leaves that segment alone.
func (ch *chain) leapsAtTheEnd(c *candidate, last int64) bool {
	gaps := ch.start.Gaps + int64(len(ch.gaps))
	if c.start > ch.start.Position && c.BaseOffset-last <= WildGap {
		gaps--
	}
	return (ch.ended || ch.padded) && ch.log.Ceiling == math.MaxInt64 && c.attached && gaps <= 0 && (ch.start.Exact || c.start > ch.start.Position) &&
		c.start > 0 && changesOneByte(&c.Header, last+1-c.BaseOffset) && !ch.log.Witnesses.bearsOut(&ch.cursor, c.start, &c.Header)
}
