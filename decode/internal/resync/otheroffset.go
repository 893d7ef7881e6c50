package resync

import "math"

// otherLastOffset is a different last offset that some hint gives to a kept batch, or none. after is
// the choice that follows it, or nil.
func (sv *solver) otherLastOffset(current, after *choice) int64 {
	c, hints := &sv.candidates[current.candidate], sv.log.Hints
	if sv.placementOf(current) != Kept || c.batches > 1 {
		return none
	}
	previousLast, nextBase, producer := sv.start.Last, sv.log.NextBase, sv.start.Producer
	if before := current.previous; before != nil {
		other := &sv.candidates[before.candidate]
		if producer = ProducerOf(&other.Header); sv.placementOf(before) != Kept {
			producer.ID = -1
		}
		if !before.foreign {
			previousLast = other.LastOffset + before.shift
		}
	}
	alternatives := [...]int64{none, none, none, none}
	if after != nil && !after.foreign {
		other := &sv.candidates[after.candidate]
		if nextBase = other.BaseOffset + after.shift; sv.placementOf(after) == Kept && OutOfSequence(&c.Header, &other.Header) {
			alternatives[0] = lastOffsetBySequence(c, offsetMinusSequence(&other.Header))
		}
	}
	if producer.IsOutOfSequence(&c.Header) {
		alternatives[1] = lastOffsetBySequence(c, producer.OffsetMinusSequence)
	}
	if sv.trustsIndex && c.start <= sv.indexValidUntil {
		alternatives[2] = hints.otherLastOffset(&sv.cursor, c.start, &c.Header, previousLast, nextBase)
	}
	if after == nil && sv.isLastAfterOnlyGap(c, previousLast) {
		alternatives[3] = c.LastOffset + previousLast + 1 - c.BaseOffset
	}
	for _, end := range alternatives {
		if couldEndAt(&c.Header, end, previousLast, nextBase) {
			return end
		}
	}
	return none
}

// lastOffsetBySequence is the last offset of c if it had its neighbour's offsetMinusSequence. A broker
// accepts any sequence number from an expired producer, so at most two bits may differ.
func lastOffsetBySequence(c *candidate, neighbourDifference int64) int64 {
	if shift := neighbourDifference - offsetMinusSequence(&c.Header); changedBits(&c.Header, shift) <= 2 {
		return c.LastOffset + shift
	}
	return none
}

// isLastAfterOnlyGap reports whether c is the partition's last batch, follows the segment's only
// gap, and is confirmed by no hint. The log cleaner leaves no gaps in the active segment.
func (sv *solver) isLastAfterOnlyGap(c *candidate, previousLast int64) bool {
	gaps := sv.start.Gaps + int64(len(sv.gapSizes))
	if c.start > sv.start.Position && c.BaseOffset-previousLast <= HugeGap {
		gaps--
	}
	return (sv.ended || sv.inPadding) && sv.log.NextBase == math.MaxInt64 && c.afterValid && gaps <= 0 && (sv.start.Exact || c.start > sv.start.Position) &&
		c.start > 0 && changesOneByte(&c.Header, previousLast+1-c.BaseOffset) && !sv.log.Hints.confirms(&sv.cursor, c.start, &c.Header)
}
