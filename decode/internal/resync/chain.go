package resync

import (
	"cmp"
	"math"
	"math/bits"
	"slices"
)

const (
	// The search carries on with this many readings, and none that costs this much
	// more than the cheapest.
	maxReadings      = 32
	maxExcess   cost = 72
)

// stance is all of a reading that matters to what follows.
type stance struct {
	// end is where the next batch should start.
	end int64
	// last is the last offset, whose batch ended at since. If loose, it is a lower bound.
	last, since int64
	loose       bool
	// gapped says that the log is taken to be compacted.
	gapped bool
	// These describe the last candidate taken. inBatch says that end is not its real end.
	moved, foreign, inBatch, confirmed bool
}

// reading is one way to understand the candidates so far.
type reading struct {
	stance
	cost   cost
	choice *choice
}

// choice is a candidate that a reading takes for a batch in the file.
type choice struct {
	before    *choice
	candidate int
	shift     int64
	foreign   bool
	// rivals are the last choices of readings that came to the same stance, at about the same cost.
	rivals []*choice
}

// chain extends readings candidate by candidate, and keeps the cheapest for each stance.
type chain struct {
	*prices
	readings, taken []reading

	// These describe the candidate in hand.
	number    int
	testimony testimony
	tail      tail
	// tailOffset is what the bytes after it would give as a batch's offset.
	tailOffset int64
	followed   bool
}

func cheapestChain(s *survey) ([]Step, []Doubt) {
	first := stance{end: s.start.Since, last: s.start.Last, since: s.start.Since, loose: !s.start.Exact, foreign: s.start.Astray}
	if s.start.Aligned {
		first.end = s.start.Position
	}
	ch := chain{prices: newPrices(s), readings: []reading{{stance: first}}}
	for i := range s.candidates {
		ch.extend(i)
	}
	for i := range ch.readings {
		if s.ended || s.padded {
			ch.readings[i].cost += ch.ending(&ch.readings[i])
		}
	}
	ch.prune()
	best, doubts := ch.readings[0], []Doubt(nil)
	for _, rival := range ch.readings[1:] {
		if rival.cost-best.cost < ch.margin(&best) {
			doubts = ch.appendDifferences(doubts, best.choice, rival.choice)
		}
	}
	var steps []Step
	for at, after := best.choice, (*choice)(nil); at != nil; at, after = at.before, at {
		if c := &s.candidates[at.candidate]; ch.unanchored(at, after) {
			doubts = append(doubts, Doubt{c.start, c.end, c.BaseOffset, c.LastOffset, true})
		}
		for _, rival := range at.rivals {
			doubts = ch.appendDifferences(doubts, at, rival)
		}
		if c := &s.candidates[at.candidate]; c.state != claimed {
			steps = append(steps, Step{c.start, c.end, c.BaseOffset + at.shift, c.LastOffset + at.shift, ch.verdict(at), ch.rivalEnd(at, after)})
		}
	}
	slices.Reverse(steps)
	slices.SortStableFunc(doubts, func(a, b Doubt) int { return cmp.Compare(a.Start, b.Start) })
	return steps, doubts
}

func (ch *chain) verdict(at *choice) Verdict {
	switch {
	case ch.candidates[at.candidate].state != sound:
		return Misframed
	case at.foreign:
		return Foreign
	case at.shift != 0:
		return Moved
	}
	return Kept
}

// unanchored reports whether a batch behind damage is kept only for want of a reason
// against it. Nothing bears out its offset, or in v0 and v1 that it is no value's end.
func (ch *chain) unanchored(at, after *choice) bool {
	c := &ch.candidates[at.candidate]
	if ch.verdict(at) != Kept || c.agreed > 0 {
		return false
	}
	adjoins, followsOn := c.start == ch.start.Position && ch.start.Aligned, false
	if before := at.before; before != nil {
		other := &ch.candidates[before.candidate]
		adjoins = other.end == c.start && ch.verdict(before) == Kept
		followsOn = !before.foreign && other.LastOffset+before.shift+1 == c.BaseOffset
	}
	switch {
	case adjoins:
		return false
	case c.Magic < 2 && !c.Wrapper() && (at.before == nil || ch.candidates[at.before.candidate].end != c.start):
		return true
	case followsOn || c.batches > 1 || c.inner != none:
		return false
	case after == nil:
		return !ch.log.Witnesses.endsAt(c.LastOffset+1) && c.LastOffset+1 != ch.log.Ceiling && c.LastOffset+1 != ch.log.ExpectedEnd
	}
	return after.foreign || ch.candidates[after.candidate].BaseOffset+after.shift != c.LastOffset+1
}

// margin is the lead that a reading needs to be beyond doubt. In a compacted log
// nearly any batch could have moved unseen, and saying so of each would help no one.
func (ch *chain) margin(r *reading) cost {
	if ch.firstGap > 0 && !r.gapped && ch.flawed {
		return ch.flip + 1
	}
	return laterFlip - 1
}

// appendDifferences adds the candidates that only one of two readings keeps.
func (ch *chain) appendDifferences(doubts []Doubt, won, lost *choice) []Doubt {
	number := func(at *choice) int {
		if at == nil {
			return -1
		}
		return at.candidate
	}
	for won != lost {
		i := max(number(won), number(lost))
		kept, keptByRival := false, false
		if number(won) == i {
			kept, won = ch.verdict(won) == Kept, won.before
		}
		if number(lost) == i {
			keptByRival, lost = ch.verdict(lost) == Kept, lost.before
		}
		if c := &ch.candidates[i]; kept != keptByRival {
			doubts = append(doubts, Doubt{c.start, c.end, c.BaseOffset, c.LastOffset, kept})
		}
	}
	return doubts
}

func (ch *chain) extend(i int) {
	c := &ch.candidates[i]
	ch.number, ch.testimony, ch.taken = i, ch.testify(i), ch.taken[:0]
	next := int64(math.MaxInt64)
	if i+1 < len(ch.candidates) {
		next = ch.candidates[i+1].start
	}
	if ch.followed = c.state == claimed || next == c.end || c.end == ch.reached && !ch.ended; !ch.followed {
		ch.tail, ch.tailOffset = ch.tailAt(c.end, next)
	}
	var room [12]int64
	suggested := ch.suggestShifts(room[:0], i)

	skippers := ch.readings[:0]
	for _, r := range ch.readings {
		if r.end <= c.start {
			ch.take(&r, c, 0)
			ch.takeMoved(&r, c, suggested)
			ch.takeForeign(&r, c)
		}
		// A batch with a good CRC that starts where one should is no part of any damage.
		if r.end != c.start || c.state == claimed {
			r.cost += ch.skipping(&r, c)
			skippers = append(skippers, r)
		}
	}
	skippers = append(skippers, ch.taken...)
	ch.readings = skippers
	ch.prune()
}

func (ch *chain) prune() {
	slices.SortStableFunc(ch.readings, func(a, b reading) int { return cmp.Compare(a.cost, b.cost) })
	n := min(len(ch.readings), maxReadings)
	for ch.readings[n-1].cost > ch.readings[0].cost+maxExcess {
		n--
	}
	// The one that has used the fewest offsets can take whatever comes, so it stays.
	roomiest := slices.MinFunc(ch.readings, func(a, b reading) int { return cmp.Compare(a.last, b.last) })
	if ch.readings = ch.readings[:n]; roomiest.cost <= ch.readings[0].cost+maxExcess && !slices.Contains(ch.readings, roomiest) {
		ch.readings = append(ch.readings, roomiest)
	}
}

// suggestShifts lists the moves of candidate i that something other than the batch
// before it speaks for.
func (ch *chain) suggestShifts(shifts []int64, i int) []int64 {
	c, t := &ch.candidates[i], &ch.testimony
	lasts := []int64{t.indexed, t.produced, t.sequenced, c.inner}
	if i+1 < len(ch.candidates) {
		lasts = append(lasts, ch.candidates[i+1].BaseOffset-1)
	} else {
		lasts = append(lasts, ch.log.Ceiling-1, ch.log.ExpectedEnd-1)
	}
	if !ch.followed {
		lasts = append(lasts, ch.tailOffset-1)
	}
	for _, last := range lasts {
		if last >= 0 && last < math.MaxInt64-1 && !slices.Contains(shifts, last-c.LastOffset) {
			shifts = append(shifts, last-c.LastOffset)
		}
	}
	return shifts
}

func (ch *chain) takeMoved(r *reading, c *candidate, suggested []int64) {
	if c.batches > 1 {
		return
	}
	// Of the offsets one bit away, the lowest that fits leaves most room for the rest.
	// That is the highest bit that can be cleared, or else the lowest that can be set.
	stored, snug := storedOffset(&c.Header), r.last+1-c.BaseOffset
	var lowest int64
	switch {
	case stored < 0:
		lowest = math.MinInt64
	case snug < 0 && stored&(1<<bits.Len64(uint64(-snug))-1) != 0:
		lowest = -1 << (bits.Len64(uint64(stored&(1<<bits.Len64(uint64(-snug))-1))) - 1)
	default:
		above := bits.Len64(uint64(max(snug, 1) - 1))
		lowest = 1 << (above + bits.TrailingZeros64(^uint64(stored)>>above))
	}
	if !slices.Contains(suggested, snug) {
		suggested = append(suggested, snug)
	}
	for _, shift := range suggested {
		if shift != 0 {
			ch.take(r, c, shift)
		}
	}
	if unsupported := *r; !slices.Contains(suggested, lowest) {
		unsupported.cost += unsupportedMove
		ch.take(&unsupported, c, lowest)
	}
}

// take extends r by c as a batch of the log, moved by shift.
func (ch *chain) take(r *reading, c *candidate, shift int64) {
	t, first, last := &ch.testimony, c.BaseOffset+shift, c.LastOffset+shift
	if c.state == claimed && (last < first || last >= ch.log.Ceiling) {
		last = first
	}
	if first <= r.last || last < first || last >= ch.log.Ceiling {
		return
	}
	between := c.start - r.since
	if c.headless {
		between = c.end - r.since
	}
	total, gap := ch.missing(r, first-r.last-1, between, c.zerosUntil > r.end && r.end < c.start)
	next := stance{end: c.end, last: last, since: c.end, gapped: r.gapped || gap || c.gaps > 0, moved: shift != 0}
	if !r.gapped && !gap && c.gaps > 0 {
		total += ch.firstGap
	}
	total += r.cost + ch.entering(r, c) + ch.moving(&c.Header, shift) - ch.support(c, t, shift)
	if (between > 0 || !ch.followed) && (first <= t.above || last >= t.below) {
		total += misfit
	}
	total += ch.leaving(next)

	if c.state == claimed {
		cut := next
		cut.end, cut.since, cut.inBatch = c.start+1, c.start+1, true
		ch.offer(cut, total+ch.cutting(c), choice{before: r.choice, candidate: ch.number, shift: shift})
		next.confirmed = c.confirmed
		if vague := next; c.Magic == 2 && !c.refuted {
			vague.last, vague.since = first, c.start
			ch.offer(vague, total+falseSpan, choice{before: r.choice, candidate: ch.number, shift: shift})
		}
	}
	if !c.refuted {
		ch.offer(next, total, choice{before: r.choice, candidate: ch.number, shift: shift})
	}
}

// leaving is the cost of what follows the candidate in hand, if that leaves a reading at s.
func (ch *chain) leaving(s stance) cost {
	const near = 1 << 12
	gap := ch.tailOffset - s.last - 1
	switch {
	case ch.followed:
		return 0
	case ch.tailOffset == none || gap < 0 || gap > near:
		return tailCosts[ch.tail]
	}
	// What is left of the next header bears the batch out.
	total, _ := ch.missing(&reading{stance: s}, gap, 0, false)
	return min(total-nextOffsetFits, tailCosts[tailFewZeros])
}

func (ch *chain) takeForeign(r *reading, c *candidate) {
	if c.state == claimed {
		return
	}
	total := r.cost + ch.entering(r, c) + ch.leaving(stance{last: c.LastOffset})
	if c.state == sound {
		total += c.length() + ch.linking(ch.number)
	}
	switch continues := r.foreign && r.end == c.start && (c.state != sound || ch.number == 0 || ch.candidates[ch.number-1].state == sound); {
	case continues && (c.rank > 0 || ch.number == 0):
	case continues && !ch.fitsBehindStray(r, c):
		total += furtherForeignRun
	case c.state == sound:
		total += foreignRun
	case ch.number+1 < len(ch.candidates) && ch.candidates[ch.number+1].BaseOffset == c.BaseOffset:
		total += writtenAgain
	default:
		total += foreignAndBroken
	}
	next := r.stance
	next.end, next.foreign, next.moved, next.inBatch, next.confirmed = c.end, true, false, false, false
	ch.offer(next, total, choice{before: r.choice, candidate: ch.number, foreign: true})
}

// fitsBehindStray reports whether c could be the log's next batch, and follows one with
// an offset so wild that the two are no part of one copy.
func (ch *chain) fitsBehindStray(r *reading, c *candidate) bool {
	if ch.number == 0 || c.BaseOffset <= r.last || c.LastOffset >= ch.log.Ceiling {
		return false
	}
	before := ch.candidates[ch.number-1].BaseOffset
	return before < 0 || before-c.LastOffset > WildGap
}

// offer keeps the cheaper of two readings with one stance, and notes a close call.
func (ch *chain) offer(next stance, total cost, made choice) {
	for i := range ch.taken {
		held := &ch.taken[i]
		if held.stance != next {
			continue
		}
		lead, margin := total-held.cost, ch.margin(held)
		if lead >= margin {
			return
		}
		offered := new(made)
		if lead < 0 {
			offered, held.choice, held.cost = held.choice, offered, total
		}
		if lead > -margin {
			held.choice.rivals = append(append(held.choice.rivals, offered), offered.rivals...)
		}
		return
	}
	if len(ch.taken) == 0 || total < ch.taken[0].cost+maxExcess {
		ch.taken = append(ch.taken, reading{next, total, new(made)})
	}
}
