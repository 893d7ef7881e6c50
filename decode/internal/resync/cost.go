package resync

import (
	"math"
	"slices"

	"kseg/format"
)

// cost is how unlikely an assumption is: about -log2 of its probability. Only differences
// between costs matter. A credit is a cost that is subtracted.
type cost = float64

const (
	// A flipped bit costs laterBitFlip in a log that is known to be damaged, else firstBitFlip.
	firstBitFlip, laterBitFlip cost = 20, 12
	// unknownBit is added to a bit flip when no hint says which bit it was.
	unknownBit cost = 5
	// foreignRun is whole batches that were written where they do not belong. A further run costs
	// less. So does a misframed batch, which should not take the offsets of a valid one.
	foreignRun, furtherForeignRun, foreignAndMisframed cost = 30, 6, 16
	// writtenAgain is a misframed batch with the same offset as the next batch.
	writtenAgain cost = 10

	// These assume that a run of valid batches is only a record's value: inside a batch whose
	// length is confirmed, inside one whose length is not, after zeros, after other damage, and
	// after too few bytes for a header.
	valueInBatch, valueInUnconfirmed, valueAfterZeros, valueAfterDamage, valueAfterFewBytes cost = 4, 10, 12, 24, 40
	// falseOuterValue is bytes that by chance look like the lengths of a record around a batch of
	// the log. In v0 and v1, a compressed message makes that more likely.
	falseOuterValue, falseLegacyOuterValue cost = 14, 8
	// valueEndsAtBatch is a value that ends where the next batch starts, as in v0 and v1.
	valueEndsAtBatch, valueEndsAtV2Batch cost = 2, 10

	// These are for a header with a wrong CRC: its length is wrong although a batch starts at its
	// end, its length is wrong, and it is not a header at all.
	wrongConfirmedLength, wrongLength, falseHeader cost = 20, 8, 6
	// wrongLastOffset is a wrong CRC that is caused by damage to the header's last offset.
	wrongLastOffset cost = 6

	// hintAgrees is the credit for a hint that confirms a batch's offsets. A hint that gives other
	// offsets earns less: it can match by chance, and must not alone move a batch in a log that is
	// otherwise valid.
	hintAgrees, hintMoves, weakHint cost = 24, 14, 8
	// hintDisagrees is a batch that contradicts a hint, which could itself be old or wrong.
	hintDisagrees cost = 12
	// unlikeTheLog is a batch without the index entry that it should have, or an uncompressed
	// message among compressed ones.
	unlikeTheLog cost = 24
	// nothingLost is damage with no offset missing.
	nothingLost cost = 6

	// nextOffsetFits is the credit for a damaged header that has exactly the next offset.
	nextOffsetFits cost = 8
)

// tailCosts is the cost of keeping a batch, for each kind of bytes after it.
var tailCosts = [...]cost{tailEnd: 0, tailPadding: 4, tailFewZeros: 10, tailCutOff: 4, tailRecord: 28, tailTooShort: 22, tailBinary: 16, tailText: 28}

// costModel has the costs that depend on the log: on its gaps, its damage and its indexes.
type costModel struct {
	*region
	// bitFlip is the cost of one flipped bit in an offset.
	bitFlip cost
	// firstGap is the cost of assuming that the log is compacted, and is added once. gap is added
	// for each gap.
	firstGap, gap cost
	// usualGap is the number of offsets in a typical gap of this log.
	usualGap       float64
	offsetsPerByte float64
	// trustsIndex is false if the indexes seem to belong to another log.
	trustsIndex bool
	// indexIsRegular says that the index has an entry after every index.interval.bytes, and
	// allCompressed that all v0 and v1 messages are compressed.
	indexIsRegular, allCompressed bool
	// allIndexed says that every batch has an index entry.
	allIndexed bool
	// indexPerAppend says that one index entry covers several batches, as a follower writes it.
	indexPerAppend bool
	// indexValidUntil is the position after which the index's positions may be shifted.
	indexValidUntil int64
}

func newCostModel(r *region) *costModel {
	m := &costModel{region: r, bitFlip: firstBitFlip, usualGap: 1, trustsIndex: r.indexMismatches <= 2+2*r.indexMatches}
	compacted := r.log.Hints.compacted || r.start.Gaps > 0
	var offsets, size float64
	for i := range r.candidates {
		c := &r.candidates[i]
		if c.state != headerOnly {
			offsets, size = offsets+float64(c.LastOffset-c.BaseOffset+1), size+float64(c.end-c.start)
		}
		compacted = compacted || c.state != headerOnly && !c.inValue && c.batches == 1 && isCompacted(&c.Header)
		// Offsets that go down are damage, whichever batch is wrong.
		r.damaged = r.damaged || c.afterValid && c.runIndex == 0 && i > 0
	}
	if r.damaged {
		m.bitFlip = laterBitFlip
	}
	if slices.Sort(r.gapSizes); len(r.gapSizes) > 2 {
		m.usualGap = float64(r.gapSizes[(len(r.gapSizes)-1)*4/5])
	}
	if r.start.Gaps > 0 {
		m.usualGap = max(m.usualGap, float64(r.start.Missing)/float64(r.start.Gaps))
	}
	gaps, gapless := float64(r.start.Gaps)+float64(len(r.gapSizes)), float64(r.start.Batches-r.start.Gaps+r.gapless)
	m.gap = min(12, math.Log2((gapless+gaps+1)/(gaps+0.5)))
	if !compacted {
		m.firstGap = max(0, min(24, 3+3*math.Log2(1+gapless))-m.gap)
	}
	if !r.damaged {
		// Gaps alone must not make a log damaged: salvage leaves them in logs that had none.
		m.gap, m.firstGap, m.usualGap = min(m.gap, 3), min(m.firstGap, 0.5), max(m.usualGap, HugeGap>>7)
	}
	m.offsetsPerByte = max(1.0/64, (offsets+float64(len(r.gapSizes))*m.usualGap)/(size+1))
	m.indexPerAppend, m.indexValidUntil = r.hasEntryPerAppend(), r.lastIndexedInPlace()
	m.learnPatterns()
	return m
}

// learnPatterns sets indexIsRegular, allCompressed and allIndexed. It looks only at the candidates that surely
// belong to the log: those that follow the region's start, an index entry or a compressed message.
func (m *costModel) learnPatterns() {
	const enough = 4
	lacksEntry, unindexed, wrappers, uncompressed, sure := 0, 0, 0, 0, false
	for i := range m.candidates {
		c := &m.candidates[i]
		sure = c.state == valid && (c.afterValid && (sure || i == 0) || c.indexMatches > 0 || c.Wrapper() && !c.inValue)
		if !sure {
			continue
		}
		if _, _, late := m.log.Hints.neighbourOffsets(&m.cursor, c.start); late {
			lacksEntry++
		}
		if c.indexMatches < c.batches && c.start > 0 && m.log.Hints.byIndex(&m.cursor, c.start) == none || c.indexMatches < c.batches/2 {
			unindexed++
		}
		if c.Wrapper() {
			wrappers++
		} else if c.Magic < 2 {
			uncompressed++
		}
	}
	m.indexIsRegular, m.allCompressed = lacksEntry == 0, wrappers >= 3*enough && uncompressed == 0
	m.allIndexed = m.indexMatches >= enough && unindexed == 0
}

// moveCost is the cost of assuming that the offset field is wrong by shift.
func (m *costModel) moveCost(h *format.Header, shift int64) cost {
	most := 2.5
	// One overwritten byte is one fault, however many of its bits have changed.
	if shift < -math.MaxUint8 && changesOneByte(h, shift) {
		most = 1.5
	}
	return m.bitFlip * min(float64(changedBits(h, shift)), most)
}

// missingCost is the cost of count offsets that are missing after hy, where size damaged bytes
// could have held them. With no such bytes, the offsets are a gap.
func (m *costModel) missingCost(hy *hypothesis, count, size int64, zeroed bool) (c cost, gap bool) {
	if count > math.MaxInt32 && !hy.lastIsLowerBound {
		c = hintDisagrees
	}
	switch {
	case hy.lastIsLowerBound:
	case count == 0 && zeroed && size >= format.MinSize(0) && !hy.inBatch:
		c = nothingLost
	case count == 0:
	case size == 0:
		c += m.gapCost(count)
		if !hy.compacted {
			c += m.firstGap
		}
		return c, true
	default:
		// Zeros have the length of what they replace. Other damage may have removed bytes.
		room, weight := 8+4*(float64(size)*m.offsetsPerByte+m.usualGap), 2.0
		if zeroed && m.firstGap > 0 && !hy.compacted {
			weight = 4
		}
		c += min(40, weight*max(0, math.Log2(float64(count)/room)))
	}
	return c, false
}

func (m *costModel) gapCost(count int64) cost {
	return m.gap + 2 + min(20, 1.5*max(0, math.Log2(float64(uint64(count))/(2*m.usualGap))))
}

// gapBeforeCost charges the gap before candidate i also to a hypothesis that skips it. Otherwise
// each gap would be a reason to skip a run.
func (m *costModel) gapBeforeCost(i int) cost {
	if c := &m.candidates[i]; c.runIndex > 0 && !m.followsWithoutGap(i) {
		return m.gapCost(c.BaseOffset - m.candidates[i-1].LastOffset - 1)
	}
	return 0
}

// batchHints is what the other files say about one candidate.
type batchHints struct {
	// These are its last offset by the .index, the .timeindex and the producer snapshot, or none.
	byIndex, byTimeIndex, bySnapshot int64
	// bySequence is its last offset by the sequence numbers of its producer's other batches.
	bySequence int64
	// The index entries on either side put its offsets between above and below.
	above, below int64
	// lacksEntry says that the index should have an entry for it, and has none.
	lacksEntry bool
}

// hintsFor looks up candidate i, and leaves out what an index that is not trusted there says.
func (m *costModel) hintsFor(i int) batchHints {
	c := &m.candidates[i]
	bh, hints := batchHints{none, none, none, none, none, math.MaxInt64, false}, m.log.Hints
	if c.batches > 1 {
		return bh
	}
	bh.bySequence = m.bySequence(i)
	if bh.bySnapshot = hints.bySnapshot(&c.Header); m.trustsIndex {
		bh.byIndex, bh.byTimeIndex = hints.byIndex(&m.cursor, c.start), hints.byTimeIndex(&m.cursor, c.MaxTimestamp)
		bh.above, bh.below, bh.lacksEntry = hints.neighbourOffsets(&m.cursor, c.start)
		bh.lacksEntry = bh.lacksEntry && m.indexIsRegular || m.allIndexed && bh.byIndex == none
		if c.start > m.indexValidUntil {
			bh.above, bh.below, bh.lacksEntry = none, math.MaxInt64, false
		}
		if m.indexPerAppend {
			bh.above, bh.lacksEntry = none, false
		}
		if m.indexPerAppend && bh.byIndex > c.LastOffset {
			bh.byIndex = none
		}
	}
	return bh
}

// bySequence finds the last offset of candidate i from nearby batches of its producer: from one
// on each side that agree with each other, or else from one that agrees with it.
func (m *costModel) bySequence(i int) int64 {
	const nearby = 10
	c := &m.candidates[i]
	var room [2][nearby + 1]int64
	differences := [2][]int64{room[0][:0], room[1][:0]}
	if c.ProducerID < 0 || c.BaseSequence < 0 {
		return none
	}
	for side, step := range [2]int{-1, 1} {
		for k := i + step; 0 <= k && k < len(m.candidates) && (k-i)*step <= nearby; k += step {
			if other := &m.candidates[k]; other.state != headerOnly && sameProducer(&c.Header, &other.Header) {
				differences[side] = append(differences[side], offsetMinusSequence(&other.Header))
			}
		}
	}
	if m.start.Producer.ID == c.ProducerID {
		differences[0] = append(differences[0], m.start.Producer.OffsetMinusSequence)
	}
	own := offsetMinusSequence(&c.Header)
	for _, before := range differences[0] {
		if slices.Contains(differences[1], before) {
			return c.LastOffset + before - own
		}
	}
	if slices.Contains(differences[0], own) || slices.Contains(differences[1], own) {
		return c.LastOffset
	}
	return none
}

// hintCredit is the credit that the hints give to a hypothesis that moves c by shift.
func (m *costModel) hintCredit(c *candidate, bh *batchHints, shift int64) (credit cost) {
	first, last := c.BaseOffset+shift, c.LastOffset+shift
	// Only older brokers index an offset inside a batch, so such an entry is a weak hint.
	exact := bh.byIndex == last || bh.byIndex == first && shift == 0 || c.batches > 1 && c.indexMatches > 0
	addCredit := func(matches bool, ifMoved cost) {
		if matches && shift == 0 {
			credit += hintAgrees
		} else if matches {
			credit += ifMoved
		}
	}
	addCredit(exact, hintMoves)
	addCredit(bh.bySnapshot == last, hintMoves)
	if !exact && shift == 0 && c.indexMatches > 0 {
		credit += hintMoves
	}
	// Sequence numbers alone must not make a log damaged: salvage's copy must verify, although
	// batches are missing from it.
	if bh.bySequence == last && (shift == 0 || m.damaged) {
		credit += hintMoves + weakHint
	}
	// Several batches can share a timestamp, so the time index only confirms the offset index.
	addCredit(first <= bh.byTimeIndex && bh.byTimeIndex <= last && bh.byIndex != none && exact, weakHint)
	if bh.byIndex == none && shift != 0 && bh.byTimeIndex == last && (bh.byTimeIndex < c.BaseOffset || bh.byTimeIndex > c.LastOffset) {
		credit += weakHint
	}
	if bh.byIndex != none {
		credit += hintMoves
	}
	if c.innerLast != none && c.innerLast != last {
		credit -= 2 * hintAgrees
	}
	return credit
}

// omitCost is the cost of leaving c out of the log. It is highest at the start of a run.
func (c *candidate) omitCost() cost {
	return 0.5 + 4/float64(c.runIndex+1) + 3*math.Log2(float64(c.batches))
}

// skipCost is the cost of assuming that c is part of the damage after hy.
func (sv *solver) skipCost(hy *hypothesis, c *candidate) cost {
	m := sv.costModel
	switch {
	case c.state == headerOnly && hy.end == c.start:
		return falseHeader + m.wrongLengthCost(c)
	case c.state == headerOnly && c.inValue:
		return 0
	case c.state == headerOnly:
		return falseHeader
	case c.inValue:
		return c.omitCost()/4 + m.gapBeforeCost(sv.current)
	}
	total := c.omitCost()
	if !sv.hasSuccessor && sv.tail == tailEnd {
		total += c.valueEndCost()
	}
	switch inRun := c.runIndex > 0 && !m.candidates[sv.current-1].inValue; {
	case inRun && hy.end > c.start && hy.endConfirmed:
		return total/2 + m.gapBeforeCost(sv.current)
	case inRun:
		return total + m.gapBeforeCost(sv.current)
	case hy.end > c.start && hy.endConfirmed:
		return total + valueInBatch
	case hy.end > c.start:
		return total + valueInUnconfirmed
	case c.start-hy.end < format.MinSize(0) && !hy.inBatch:
		return total + valueAfterFewBytes
	case c.zerosUntil > hy.end:
		return total + valueAfterZeros
	}
	return total + valueAfterDamage
}

// valueEndCost is the cost of a value that ends exactly at the start or end of c.
func (c *candidate) valueEndCost() cost {
	if c.Magic < 2 {
		return valueEndsAtBatch
	}
	return valueEndsAtV2Batch
}

// wrongLengthCost is the cost of assuming that the length field of c is wrong.
func (m *costModel) wrongLengthCost(c *candidate) cost {
	switch {
	case c.endRefuted:
		return 0
	case c.endConfirmed:
		return wrongConfirmedLength
	}
	return wrongLength
}

// entryCost is the cost of assuming that c is the next batch in the file after hy.
func (sv *solver) entryCost(hy *hypothesis, c *candidate) (total cost) {
	if c.inValue && (hy.end != c.start || sv.current == 0 || !sv.candidates[sv.current-1].inValue) {
		if total = falseOuterValue; c.Magic < 2 {
			total = falseLegacyOuterValue
		}
	}
	if hy.end == c.start {
		return total
	}
	if c.afterValid && (sv.current == 0 || !sv.candidates[sv.current-1].inValue) {
		total += c.valueEndCost()
	}
	if sv.hints.lacksEntry && !sv.leadsToHeader(c) || sv.allCompressed && c.Magic < 2 && !c.Wrapper() && sv.leadsToWrapper() {
		total += unlikeTheLog
	}
	return total
}

// leadsToHeader reports whether a damaged batch with exactly the next offset follows c. That
// counts for more than the index. A valid batch does not: a value can hold several in order.
func (sv *solver) leadsToHeader(c *candidate) bool {
	next := &sv.candidates[min(sv.current+1, len(sv.candidates)-1)]
	return next.state != valid && next.start == c.end && next.BaseOffset == c.LastOffset+1
}

// leadsToWrapper reports whether the uncompressed messages from the current candidate on end
// like those inside a wrapper: at another wrapper, or at damage.
func (sv *solver) leadsToWrapper() bool {
	for _, c := range sv.candidates[sv.current+1:] {
		if !c.afterValid || c.Wrapper() || c.Magic == 2 {
			return c.Magic < 2
		}
	}
	return false
}

// endCost is the cost of assuming that the log ends after hy.
func (m *costModel) endCost(hy *hypothesis) cost {
	end, size := hy.last+1, max(0, m.regionEnd-hy.lastEnd)
	expected := m.log.ExpectedEnd
	if m.log.NextBase < math.MaxInt64 {
		expected = m.log.NextBase
	}
	whole := hy.lastEnd >= m.DataEnd && hy.lastEnd > m.start.LastEnd
	switch {
	case whole && (end == expected || m.log.Hints.isKnownEnd(end)):
		return -m.endCredit(hy, size > 0)
	case expected > m.start.Last+1 && end >= expected:
		return nothingLost
	case expected > end && size > 0 && !hy.lastIsLowerBound:
		lost, _ := m.missingCost(hy, expected-end, size, false)
		return lost
	}
	return 0
}

// endCredit is the credit for a log that ends where another file says. It is less if the last
// batch had to be moved, since zeros or the log cleaner may have removed the real last batches.
func (m *costModel) endCredit(hy *hypothesis, inPadding bool) cost {
	switch {
	case !hy.moved:
		return hintAgrees
	case hy.compacted && (inPadding || hy.last+1 == m.log.NextBase), inPadding && m.damaged:
		return weakHint
	}
	return hintMoves + 4
}
