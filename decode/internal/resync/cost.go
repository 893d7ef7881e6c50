package resync

import (
	"math"
	"slices"

	"kseg/format"
)

// cost is how unlikely an assumption is, roughly in bits. Only differences count.
type cost = float64

const (
	// A flipped bit is likelier in a log that is known to be damaged.
	firstFlip, laterFlip cost = 20, 12
	// unsupportedMove is such a flip when nothing tells which bit it was.
	unsupportedMove cost = 5
	// foreignRun is whole batches written where they do not belong. More of them cost
	// less, and so does a broken one, which should not take a sound one's offsets.
	foreignRun, furtherForeignRun, foreignAndBroken cost = 30, 6, 16
	// writtenAgain is a broken batch whose offset the next one has too.
	writtenAgain cost = 10

	// These are a run that is only a value: inside a batch whose length is borne
	// out, inside one whose length is not, behind zeros, behind other damage, and
	// behind too few bytes to have been a header.
	valueInBatch, valueInClaim, valueBehindZeros, valueBehindNoise, valueBehindScrap cost = 4, 10, 12, 24, 40
	// falseEnclosure is lengths that enclose a batch of the log by chance. In v0 and
	// v1 those of a compressed message can.
	falseEnclosure, falseLegacyEnclosure cost = 14, 8
	// flushValue is a value that ends where the next batch starts, as in v0 and v1.
	flushValue, flushValueInV2 cost = 2, 10

	// These are a header whose length is wrong though a batch follows there, whose
	// length is wrong, and that is no header.
	falseConfirmedClaim, falseClaim, falseHeader cost = 20, 8, 6
	// falseSpan is a wrong CRC that is due to the header's last offset.
	falseSpan cost = 6

	// agreement is what a file is worth that bears a batch out. One that points to
	// other offsets is worth less, since there are so many to hit by chance, and
	// one alone does not outweigh a log that is otherwise sound.
	agreement, correction, weakCorrection cost = 24, 14, 8
	// misfit is a batch at odds with a file that could be stale or wrong itself.
	misfit cost = 12
	// outOfStyle is a batch that the index would have listed, or a bare message among wrappers.
	outOfStyle cost = 24
	// nothingLost is damage that has taken no offset with it.
	nothingLost cost = 6

	// nextOffsetFits is what is left of a header that gives the very next offset.
	nextOffsetFits cost = 8
)

// tailCosts is for a batch of the log that has a tail.
var tailCosts = [...]cost{tailEnd: 0, tailPadding: 4, tailFewZeros: 10, tailCutOff: 4, tailRecord: 28, tailScrap: 22, tailNoise: 16, tailData: 28}

// prices are the costs that depend on what the log is like.
type prices struct {
	*survey
	flip cost
	// firstGap is paid once, for taking the log to be compacted, and gap for each.
	firstGap, gap cost
	usualGap      float64
	// density is offsets for each byte.
	density float64
	// trustsIndex is false if the indexes seem to be another log's.
	trustsIndex bool
	// regular says that no batch of the log is overdue for an index entry, and
	// wrapped that all its v0 and v1 messages are compressed.
	regular, wrapped bool
	// allListed says that each has an index entry.
	allListed bool
	// lumped says that an index entry stands for several batches, as a follower writes it.
	lumped bool
	// inPlaceUntil is where the index stops telling of the file's positions.
	inPlaceUntil int64
}

func newPrices(s *survey) *prices {
	p := &prices{survey: s, flip: firstFlip, usualGap: 1, trustsIndex: s.disagreed <= 2+2*s.agreed}
	compacted := s.log.Witnesses.compacted || s.start.Gaps > 0
	var offsets, size float64
	for i := range s.candidates {
		c := &s.candidates[i]
		if c.state != claimed {
			offsets, size = offsets+float64(c.LastOffset-c.BaseOffset+1), size+float64(c.end-c.start)
		}
		compacted = compacted || c.state != claimed && !c.enclosed && c.batches == 1 && sparse(&c.Header)
		// Offsets that fall are damage, whichever side is at fault.
		s.flawed = s.flawed || c.attached && c.rank == 0 && i > 0
	}
	if s.flawed {
		p.flip = laterFlip
	}
	if slices.Sort(s.gaps); len(s.gaps) > 2 {
		p.usualGap = float64(s.gaps[(len(s.gaps)-1)*4/5])
	}
	if s.start.Gaps > 0 {
		p.usualGap = max(p.usualGap, float64(s.start.Missing)/float64(s.start.Gaps))
	}
	gaps, snug := float64(s.start.Gaps)+float64(len(s.gaps)), float64(s.start.Batches-s.start.Gaps+s.snug)
	p.gap = min(12, math.Log2((snug+gaps+1)/(gaps+0.5)))
	if !compacted {
		p.firstGap = max(0, min(24, 3+3*math.Log2(1+snug))-p.gap)
	}
	if !s.flawed {
		// Gaps alone must not make a log damaged: salvage leaves them in logs that had none.
		p.gap, p.firstGap, p.usualGap = min(p.gap, 3), min(p.firstGap, 0.5), max(p.usualGap, WildGap>>7)
	}
	p.density = max(1.0/64, (offsets+float64(len(s.gaps))*p.usualGap)/(size+1))
	p.lumped, p.inPlaceUntil = s.indexIsLumped(), s.indexHoldsUntil()
	p.learnStyle()
	return p
}

// learnStyle goes by the candidates that are surely the log's: those that follow
// the survey's start, an index entry or a wrapper.
func (p *prices) learnStyle() {
	const enough = 4
	overdue, unlisted, wrappers, bare, sure := 0, 0, 0, 0, false
	for i := range p.candidates {
		c := &p.candidates[i]
		sure = c.state == sound && (c.attached && (sure || i == 0) || c.agreed > 0 || c.Wrapper() && !c.enclosed)
		if !sure {
			continue
		}
		if _, _, late := p.log.Witnesses.bounds(&p.cursor, c.start); late {
			overdue++
		}
		if c.agreed < c.batches && c.start > 0 && p.log.Witnesses.indexed(&p.cursor, c.start) == none || c.agreed < c.batches/2 {
			unlisted++
		}
		if c.Wrapper() {
			wrappers++
		} else if c.Magic < 2 {
			bare++
		}
	}
	p.regular, p.wrapped = overdue == 0, wrappers >= 3*enough && bare == 0
	p.allListed = p.agreed >= enough && unlisted == 0
}

// moving is the cost of a changed offset field.
func (p *prices) moving(h *format.Header, shift int64) cost {
	most := 2.5
	// A byte that was written over is one mishap, however many of its bits have changed.
	if shift < -math.MaxUint8 && changesOneByte(h, shift) {
		most = 1.5
	}
	return p.flip * min(float64(flips(h, shift)), most)
}

// missing is the cost of count offsets that lie between r and what comes next, with
// size bytes in which they could have been. If there are none, that is a gap.
func (p *prices) missing(r *reading, count, size int64, zeroed bool) (c cost, gap bool) {
	if count > math.MaxInt32 && !r.loose {
		c = misfit
	}
	switch {
	case r.loose:
	case count == 0 && zeroed && size >= format.MinSize(0) && !r.inBatch:
		c = nothingLost
	case count == 0:
	case size == 0:
		c += p.gapOf(count)
		if !r.gapped {
			c += p.firstGap
		}
		return c, true
	default:
		// Zeros keep the length of what they replace. Other damage may have cut some out.
		room, weight := 8+4*(float64(size)*p.density+p.usualGap), 2.0
		if zeroed && p.firstGap > 0 && !r.gapped {
			weight = 4
		}
		c += min(40, weight*max(0, math.Log2(float64(count)/room)))
	}
	return c, false
}

func (p *prices) gapOf(count int64) cost {
	return p.gap + 2 + min(20, 1.5*max(0, math.Log2(float64(uint64(count))/(2*p.usualGap))))
}

// linking is what the gap before candidate i costs a reading that leaves its run
// out. Otherwise each gap would be a reason to do so.
func (p *prices) linking(i int) cost {
	if c := &p.candidates[i]; c.rank > 0 && !p.continues(i) {
		return p.gapOf(c.BaseOffset - p.candidates[i-1].LastOffset - 1)
	}
	return 0
}

// testimony is what the other files say of one candidate.
type testimony struct {
	indexed, timed, produced int64
	// sequenced is its last offset going by its producer's other batches.
	sequenced    int64
	above, below int64
	overdue      bool
}

func (p *prices) testify(i int) testimony {
	c := &p.candidates[i]
	t, w := testimony{none, none, none, none, none, math.MaxInt64, false}, p.log.Witnesses
	if c.batches > 1 {
		return t
	}
	t.sequenced = p.sequenced(i)
	if t.produced = w.produced(&c.Header); p.trustsIndex {
		t.indexed, t.timed = w.indexed(&p.cursor, c.start), w.timed(&p.cursor, c.MaxTimestamp)
		t.above, t.below, t.overdue = w.bounds(&p.cursor, c.start)
		t.overdue = t.overdue && p.regular || p.allListed && t.indexed == none
		if c.start > p.inPlaceUntil {
			t.above, t.below, t.overdue = none, math.MaxInt64, false
		}
		if p.lumped {
			t.above, t.overdue = none, false
		}
		if p.lumped && t.indexed > c.LastOffset {
			t.indexed = none
		}
	}
	return t
}

// sequenced places candidate i by the same producer's batches nearby: by two on
// either side that agree with each other, or else by one that agrees with it.
func (p *prices) sequenced(i int) int64 {
	const nearby = 10
	c := &p.candidates[i]
	var room [2][nearby + 1]int64
	drifts := [2][]int64{room[0][:0], room[1][:0]}
	if c.ProducerID < 0 || c.BaseSequence < 0 {
		return none
	}
	for side, step := range [2]int{-1, 1} {
		for k := i + step; 0 <= k && k < len(p.candidates) && (k-i)*step <= nearby; k += step {
			if other := &p.candidates[k]; other.state != claimed && sameProducer(&c.Header, &other.Header) {
				drifts[side] = append(drifts[side], drift(&other.Header))
			}
		}
	}
	if p.start.Writer.ID == c.ProducerID {
		drifts[0] = append(drifts[0], p.start.Writer.Drift)
	}
	own := drift(&c.Header)
	for _, before := range drifts[0] {
		if slices.Contains(drifts[1], before) {
			return c.LastOffset + before - own
		}
	}
	if slices.Contains(drifts[0], own) || slices.Contains(drifts[1], own) {
		return c.LastOffset
	}
	return none
}

// support is what the other files are worth to a reading that moves c by shift.
func (p *prices) support(c *candidate, t *testimony, shift int64) (worth cost) {
	first, last := c.BaseOffset+shift, c.LastOffset+shift
	// An offset inside a batch is legal only from older brokers, and says little.
	exact := t.indexed == last || t.indexed == first && shift == 0 || c.batches > 1 && c.agreed > 0
	weigh := func(holds bool, ifMoved cost) {
		if holds && shift == 0 {
			worth += agreement
		} else if holds {
			worth += ifMoved
		}
	}
	weigh(exact, correction)
	weigh(t.produced == last, correction)
	if !exact && shift == 0 && c.agreed > 0 {
		worth += correction
	}
	// Sequence numbers alone make no log damaged: salvage's copy must verify, though
	// its batches have new neighbours.
	if t.sequenced == last && (shift == 0 || p.flawed) {
		worth += correction + weakCorrection
	}
	// Several batches can share a timestamp, so this one only confirms another.
	weigh(first <= t.timed && t.timed <= last && t.indexed != none && exact, weakCorrection)
	if t.indexed == none && shift != 0 && t.timed == last && (t.timed < c.BaseOffset || t.timed > c.LastOffset) {
		worth += weakCorrection
	}
	if t.indexed != none {
		worth += correction
	}
	if c.inner != none && c.inner != last {
		worth -= 2 * agreement
	}
	return worth
}

// length is what it adds to the cost of leaving c out that its run has come so far.
func (c *candidate) length() cost {
	return 0.5 + 4/float64(c.rank+1) + 3*math.Log2(float64(c.batches))
}

// skipping is the cost of taking the candidate in hand for a part of the damage after r.
func (ch *chain) skipping(r *reading, c *candidate) cost {
	p := ch.prices
	switch {
	case c.state == claimed && r.end == c.start:
		return falseHeader + p.cutting(c)
	case c.state == claimed && c.enclosed:
		return 0
	case c.state == claimed:
		return falseHeader
	case c.enclosed:
		return c.length()/4 + p.linking(ch.number)
	}
	total := c.length()
	if !ch.followed && ch.tail == tailEnd {
		total += c.flush()
	}
	switch inRun := c.rank > 0 && !p.candidates[ch.number-1].enclosed; {
	case inRun && r.end > c.start && r.confirmed:
		return total/2 + p.linking(ch.number)
	case inRun:
		return total + p.linking(ch.number)
	case r.end > c.start && r.confirmed:
		return total + valueInBatch
	case r.end > c.start:
		return total + valueInClaim
	case c.start-r.end < format.MinSize(0) && !r.inBatch:
		return total + valueBehindScrap
	case c.zerosUntil > r.end:
		return total + valueBehindZeros
	}
	return total + valueBehindNoise
}

// flush is the cost of a value that ends right where a batch does, beside c.
func (c *candidate) flush() cost {
	if c.Magic < 2 {
		return flushValue
	}
	return flushValueInV2
}

// cutting is the cost of not believing where a header claims to end.
func (p *prices) cutting(c *candidate) cost {
	switch {
	case c.refuted:
		return 0
	case c.confirmed:
		return falseConfirmedClaim
	}
	return falseClaim
}

// entering is the cost of taking c for the next batch in the file after r.
func (ch *chain) entering(r *reading, c *candidate) (total cost) {
	if c.enclosed && (r.end != c.start || ch.number == 0 || !ch.candidates[ch.number-1].enclosed) {
		if total = falseEnclosure; c.Magic < 2 {
			total = falseLegacyEnclosure
		}
	}
	if r.end == c.start {
		return total
	}
	if c.attached && (ch.number == 0 || !ch.candidates[ch.number-1].enclosed) {
		total += c.flush()
	}
	if ch.testimony.overdue && !ch.leadsToHeader(c) || ch.wrapped && c.Magic < 2 && !c.Wrapper() && ch.leadsToWrapper() {
		total += outOfStyle
	}
	return total
}

// leadsToHeader reports whether a broken batch follows c with the very next offset.
// That outweighs an index. A sound one does not: a value can hold several batches in order.
func (ch *chain) leadsToHeader(c *candidate) bool {
	next := &ch.candidates[min(ch.number+1, len(ch.candidates)-1)]
	return next.state != sound && next.start == c.end && next.BaseOffset == c.LastOffset+1
}

// leadsToWrapper reports whether the bare messages from the candidate in hand on end
// as those in a wrapper would: at another wrapper, or at damage.
func (ch *chain) leadsToWrapper() bool {
	for _, c := range ch.candidates[ch.number+1:] {
		if !c.attached || c.Wrapper() || c.Magic == 2 {
			return c.Magic < 2
		}
	}
	return false
}

// ending is the cost of the log's ending after r.
func (p *prices) ending(r *reading) cost {
	end, size := r.last+1, max(0, p.reached-r.since)
	expected := p.log.ExpectedEnd
	if p.log.Ceiling < math.MaxInt64 {
		expected = p.log.Ceiling
	}
	whole := r.since >= p.DataEnd && r.since > p.start.Since
	switch {
	case whole && (end == expected || p.log.Witnesses.endsAt(end)):
		return -p.endingWorth(r, size > 0)
	case expected > p.start.Last+1 && end >= expected:
		return nothingLost
	case expected > end && size > 0 && !r.loose:
		lost, _ := p.missing(r, expected-end, size, false)
		return lost
	}
	return 0
}

// endingWorth is for a log that ends where another file says. Zeros, or the cleaner
// in a closed segment, may have taken its real last batches, so there a batch that
// has to be moved to fit is worth less.
func (p *prices) endingWorth(r *reading, padded bool) cost {
	switch {
	case !r.moved:
		return agreement
	case r.gapped && (padded || r.last+1 == p.log.Ceiling), padded && p.flawed:
		return weakCorrection
	}
	return correction + 4
}
