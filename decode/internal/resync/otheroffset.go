package resync

import "math"

// otherLastOffset is a different last offset that some hint gives to a kept batch, or none.
func (sv *solver) otherLastOffset(at, after *choice) int64 {
	c, hints := &sv.candidates[at.candidate], sv.log.Hints
	if sv.verdict(at) != Kept || c.batches > 1 {
		return none
	}
	last, next, producer := sv.start.Last, sv.log.NextBase, sv.start.Producer
	if before := at.before; before != nil {
		other := &sv.candidates[before.candidate]
		if producer = ProducerOf(&other.Header); sv.verdict(before) != Kept {
			producer.ID = -1
		}
		if !before.foreign {
			last = other.LastOffset + before.shift
		}
	}
	alternatives := [...]int64{none, none, none, none}
	if after != nil && !after.foreign {
		other := &sv.candidates[after.candidate]
		if next = other.BaseOffset + after.shift; sv.verdict(after) == Kept && OutOfSequence(&c.Header, &other.Header) {
			alternatives[0] = lastAtLag(c, sequenceLag(&other.Header))
		}
	}
	if producer.IsOutOfSequence(&c.Header) {
		alternatives[1] = lastAtLag(c, producer.SequenceLag)
	}
	if sv.trustsIndex && c.start <= sv.indexValidUntil {
		alternatives[2] = hints.otherLastOffset(&sv.cursor, c.start, &c.Header, last, next)
	}
	if after == nil && sv.isLastAfterOnlyGap(c, last) {
		alternatives[3] = c.LastOffset + last + 1 - c.BaseOffset
	}
	for _, end := range alternatives {
		if couldEndAt(&c.Header, end, last, next) {
			return end
		}
	}
	return none
}

// lastAtLag is the last offset of c if it had its neighbour's sequence lag. A broker accepts any
// sequence number from an expired producer, so at most two bits may differ.
func lastAtLag(c *candidate, neighbourLag int64) int64 {
	if shift := neighbourLag - sequenceLag(&c.Header); changedBits(&c.Header, shift) <= 2 {
		return c.LastOffset + shift
	}
	return none
}

// isLastAfterOnlyGap reports whether c is the partition's last batch, follows the segment's only
// gap, and is confirmed by no hint. The log cleaner leaves no gaps in the active segment.
func (sv *solver) isLastAfterOnlyGap(c *candidate, last int64) bool {
	gaps := sv.start.Gaps + int64(len(sv.gaps))
	if c.start > sv.start.Position && c.BaseOffset-last <= HugeGap {
		gaps--
	}
	return (sv.ended || sv.inPadding) && sv.log.NextBase == math.MaxInt64 && c.afterValid && gaps <= 0 && (sv.start.Exact || c.start > sv.start.Position) &&
		c.start > 0 && changesOneByte(&c.Header, last+1-c.BaseOffset) && !sv.log.Hints.confirms(&sv.cursor, c.start, &c.Header)
}
