package resync

import (
	"cmp"
	"math"
	"math/bits"
	"slices"
)

const (
	// maxHypotheses and maxExtraCost, over the cheapest, limit what the solver keeps.
	maxHypotheses      = 32
	maxExtraCost  cost = 72
)

// logState is the part of a hypothesis that decides the cost of later candidates.
type logState struct {
	// end is where the next batch should start.
	end int64
	// last is the last offset so far, and lastEnd the position where its batch ends.
	last, lastEnd    int64
	lastIsLowerBound bool
	// compacted says that the log is assumed to be compacted.
	compacted bool
	// These describe the last accepted candidate. inBatch says that its length is assumed to be
	// wrong, so end is not its real end.
	moved, foreign, inBatch, endConfirmed bool
}

// hypothesis is one selection of the candidates so far as the log's batches.
type hypothesis struct {
	logState
	cost cost
	// choice is the last candidate that it accepts.
	choice *choice
}

// choice is a candidate that a hypothesis accepts as a batch. shift is added to its offsets.
type choice struct {
	previous *choice
	// candidate is an index into the region's candidates.
	candidate int
	shift     int64
	foreign   bool
	// alternatives are the last choices of other hypotheses with the same logState and about the
	// same cost.
	alternatives []*choice
}

// solver is a beam search. It extends the hypotheses by one candidate at a time, and keeps the
// cheapest for each logState.
type solver struct {
	*costModel
	// hypotheses are those still in the running, and extended the new ones that accept the current candidate.
	hypotheses, extended []hypothesis

	// current is the index of the candidate that is being added, which the next fields describe.
	current int
	hints   batchHints
	tail    tail
	// tailOffset is the bytes after the candidate, read as a batch's offset.
	tailOffset int64
	// hasSuccessor says that another candidate starts at its end, or that what follows is not known.
	hasSuccessor bool
}

// solve returns the steps of the cheapest hypothesis, and the batches on which another of about
// the same cost differs.
func solve(r *region) ([]Step, []Doubt) {
	first := logState{end: r.start.LastEnd, last: r.start.Last, lastEnd: r.start.LastEnd, lastIsLowerBound: !r.start.Exact, foreign: r.start.AfterForeign}
	if r.start.Aligned {
		first.end = r.start.Position
	}
	sv := solver{costModel: newCostModel(r), hypotheses: []hypothesis{{logState: first}}}
	for i := range r.candidates {
		sv.extend(i)
	}
	for i := range sv.hypotheses {
		if r.ended || r.inPadding {
			sv.hypotheses[i].cost += sv.endCost(&sv.hypotheses[i])
		}
	}
	sv.prune()
	best, doubts := sv.hypotheses[0], []Doubt(nil)
	for _, alternative := range sv.hypotheses[1:] {
		if alternative.cost-best.cost < sv.doubtMargin(&best) {
			doubts = sv.appendDifferences(doubts, best.choice, alternative.choice)
		}
	}
	var steps []Step
	for at, after := best.choice, (*choice)(nil); at != nil; at, after = at.previous, at {
		if c := &r.candidates[at.candidate]; sv.isUnconfirmed(at, after) {
			doubts = append(doubts, Doubt{c.start, c.end, c.BaseOffset, c.LastOffset, true})
		}
		for _, alternative := range at.alternatives {
			doubts = sv.appendDifferences(doubts, at, alternative)
		}
		if c := &r.candidates[at.candidate]; c.state != headerOnly {
			steps = append(steps, Step{c.start, c.end, c.BaseOffset + at.shift, c.LastOffset + at.shift, sv.placementOf(at), sv.otherLastOffset(at, after)})
		}
	}
	slices.Reverse(steps)
	slices.SortStableFunc(doubts, func(a, b Doubt) int { return cmp.Compare(a.Start, b.Start) })
	return steps, doubts
}

func (sv *solver) placementOf(at *choice) Placement {
	switch {
	case sv.candidates[at.candidate].state != valid:
		return Misframed
	case at.foreign:
		return Foreign
	case at.shift != 0:
		return Moved
	}
	return Kept
}

// isUnconfirmed reports whether a batch after damage is kept only because nothing contradicts
// it. Its offset may be wrong, and in v0 and v1 it may be the end of a value.
func (sv *solver) isUnconfirmed(at, after *choice) bool {
	c := &sv.candidates[at.candidate]
	if sv.placementOf(at) != Kept || c.indexMatches > 0 {
		return false
	}
	adjacent, consecutive := c.start == sv.start.Position && sv.start.Aligned, false
	if before := at.previous; before != nil {
		other := &sv.candidates[before.candidate]
		adjacent = other.end == c.start && sv.placementOf(before) == Kept
		consecutive = !before.foreign && other.LastOffset+before.shift+1 == c.BaseOffset
	}
	switch {
	case adjacent:
		return false
	case c.Magic < 2 && !c.Wrapper() && (at.previous == nil || sv.candidates[at.previous.candidate].end != c.start):
		return true
	case consecutive || c.batches > 1 || c.innerLast != none:
		return false
	case after == nil:
		return !sv.log.Hints.isKnownEnd(c.LastOffset+1) && c.LastOffset+1 != sv.log.NextBase && c.LastOffset+1 != sv.log.ExpectedEnd
	}
	return after.foreign || sv.candidates[after.candidate].BaseOffset+after.shift != c.LastOffset+1
}

// doubtMargin is how much cheaper a hypothesis must be for no Doubt to be reported. It is small in a
// compacted log, where nearly any batch could have another offset.
func (sv *solver) doubtMargin(hy *hypothesis) cost {
	if sv.firstGap > 0 && !hy.compacted && sv.damaged {
		return sv.bitFlip + 1
	}
	return laterBitFlip - 1
}

// appendDifferences adds the candidates that only one of two hypotheses keeps.
func (sv *solver) appendDifferences(doubts []Doubt, chosen, rejected *choice) []Doubt {
	indexOf := func(at *choice) int {
		if at == nil {
			return -1
		}
		return at.candidate
	}
	for chosen != rejected {
		i := max(indexOf(chosen), indexOf(rejected))
		kept, keptByOther := false, false
		if indexOf(chosen) == i {
			kept, chosen = sv.placementOf(chosen) == Kept, chosen.previous
		}
		if indexOf(rejected) == i {
			keptByOther, rejected = sv.placementOf(rejected) == Kept, rejected.previous
		}
		if c := &sv.candidates[i]; kept != keptByOther {
			doubts = append(doubts, Doubt{c.start, c.end, c.BaseOffset, c.LastOffset, kept})
		}
	}
	return doubts
}

// extend extends each hypothesis in every way by candidate i: kept, moved, foreign or skipped.
func (sv *solver) extend(i int) {
	c := &sv.candidates[i]
	sv.current, sv.hints, sv.extended = i, sv.hintsFor(i), sv.extended[:0]
	next := int64(math.MaxInt64)
	if i+1 < len(sv.candidates) {
		next = sv.candidates[i+1].start
	}
	if sv.hasSuccessor = c.state == headerOnly || next == c.end || c.end == sv.regionEnd && !sv.ended; !sv.hasSuccessor {
		sv.tail, sv.tailOffset = sv.tailAt(c.end, next)
	}
	var room [12]int64
	suggested := sv.suggestShifts(room[:0], i)

	skipping := sv.hypotheses[:0]
	for _, hy := range sv.hypotheses {
		if hy.end <= c.start {
			sv.extendWithBatch(&hy, c, 0)
			sv.extendWithMoved(&hy, c, suggested)
			sv.extendWithForeign(&hy, c)
		}
		// A batch with a valid CRC that starts where one is expected cannot be skipped as damage.
		if hy.end != c.start || c.state == headerOnly {
			hy.cost += sv.skipCost(&hy, c)
			skipping = append(skipping, hy)
		}
	}
	skipping = append(skipping, sv.extended...)
	sv.hypotheses = skipping
	sv.prune()
}

// prune sorts the hypotheses by cost, and drops the unlikely ones.
func (sv *solver) prune() {
	slices.SortStableFunc(sv.hypotheses, func(a, b hypothesis) int { return cmp.Compare(a.cost, b.cost) })
	n := min(len(sv.hypotheses), maxHypotheses)
	for sv.hypotheses[n-1].cost > sv.hypotheses[0].cost+maxExtraCost {
		n--
	}
	// The hypothesis with the lowest last offset can accept any later batch, so it stays.
	lowestLast := slices.MinFunc(sv.hypotheses, func(a, b hypothesis) int { return cmp.Compare(a.last, b.last) })
	if sv.hypotheses = sv.hypotheses[:n]; lowestLast.cost <= sv.hypotheses[0].cost+maxExtraCost && !slices.Contains(sv.hypotheses, lowestLast) {
		sv.hypotheses = append(sv.hypotheses, lowestLast)
	}
}

// suggestShifts lists the changes to the offsets of candidate i that the hints or the next batch suggest.
func (sv *solver) suggestShifts(shifts []int64, i int) []int64 {
	c, bh := &sv.candidates[i], &sv.hints
	lasts := []int64{bh.byIndex, bh.bySnapshot, bh.bySequence, c.innerLast}
	if i+1 < len(sv.candidates) {
		lasts = append(lasts, sv.candidates[i+1].BaseOffset-1)
	} else {
		lasts = append(lasts, sv.log.NextBase-1, sv.log.ExpectedEnd-1)
	}
	if !sv.hasSuccessor {
		lasts = append(lasts, sv.tailOffset-1)
	}
	for _, last := range lasts {
		if last >= 0 && last < math.MaxInt64-1 && !slices.Contains(shifts, last-c.LastOffset) {
			shifts = append(shifts, last-c.LastOffset)
		}
	}
	return shifts
}

// extendWithMoved extends hy by c with each likely change to its offset field.
func (sv *solver) extendWithMoved(hy *hypothesis, c *candidate, suggested []int64) {
	if c.batches > 1 {
		return
	}
	// Of the offsets that differ in one bit, the lowest that fits leaves most room for later
	// batches. It clears the highest bit possible, or else sets the lowest.
	stored, gapless := storedOffset(&c.Header), hy.last+1-c.BaseOffset
	var lowest int64
	switch {
	case stored < 0:
		lowest = math.MinInt64
	case gapless < 0 && stored&(1<<bits.Len64(uint64(-gapless))-1) != 0:
		lowest = -1 << (bits.Len64(uint64(stored&(1<<bits.Len64(uint64(-gapless))-1))) - 1)
	default:
		above := bits.Len64(uint64(max(gapless, 1) - 1))
		lowest = 1 << (above + bits.TrailingZeros64(^uint64(stored)>>above))
	}
	if !slices.Contains(suggested, gapless) {
		suggested = append(suggested, gapless)
	}
	for _, shift := range suggested {
		if shift != 0 {
			sv.extendWithBatch(hy, c, shift)
		}
	}
	if guessed := *hy; !slices.Contains(suggested, lowest) {
		guessed.cost += unknownBit
		sv.extendWithBatch(&guessed, c, lowest)
	}
}

// extendWithBatch extends hy by c as a batch of the log, moved by shift.
func (sv *solver) extendWithBatch(hy *hypothesis, c *candidate, shift int64) {
	bh, first, last := &sv.hints, c.BaseOffset+shift, c.LastOffset+shift
	if c.state == headerOnly && (last < first || last >= sv.log.NextBase) {
		last = first
	}
	if first <= hy.last || last < first || last >= sv.log.NextBase {
		return
	}
	between := c.start - hy.lastEnd
	if c.unknownBase {
		between = c.end - hy.lastEnd
	}
	total, gap := sv.missingCost(hy, first-hy.last-1, between, c.zerosUntil > hy.end && hy.end < c.start)
	next := logState{end: c.end, last: last, lastEnd: c.end, compacted: hy.compacted || gap || c.gaps > 0, moved: shift != 0}
	if !hy.compacted && !gap && c.gaps > 0 {
		total += sv.firstGap
	}
	total += hy.cost + sv.entryCost(hy, c) + sv.moveCost(&c.Header, shift) - sv.hintCredit(c, bh, shift)
	if (between > 0 || !sv.hasSuccessor) && (first <= bh.above || last >= bh.below) {
		total += hintDisagrees
	}
	total += sv.tailCost(next)

	if c.state == headerOnly {
		cut := next
		cut.end, cut.lastEnd, cut.inBatch = c.start+1, c.start+1, true
		sv.keepCheaper(cut, total+sv.wrongLengthCost(c), choice{previous: hy.choice, candidate: sv.current, shift: shift})
		next.endConfirmed = c.endConfirmed
		if unknownLast := next; c.Magic == 2 && !c.endRefuted {
			unknownLast.last, unknownLast.lastEnd = first, c.start
			sv.keepCheaper(unknownLast, total+wrongLastOffset, choice{previous: hy.choice, candidate: sv.current, shift: shift})
		}
	}
	if !c.endRefuted {
		sv.keepCheaper(next, total, choice{previous: hy.choice, candidate: sv.current, shift: shift})
	}
}

// tailCost is the cost of the bytes after the current candidate, for a hypothesis in state s.
func (sv *solver) tailCost(s logState) cost {
	const near = 1 << 12
	gap := sv.tailOffset - s.last - 1
	switch {
	case sv.hasSuccessor:
		return 0
	case sv.tailOffset == none || gap < 0 || gap > near:
		return tailCosts[sv.tail]
	}
	// The offset in the damaged next header confirms the batch.
	total, _ := sv.missingCost(&hypothesis{logState: s}, gap, 0, false)
	return min(total-nextOffsetFits, tailCosts[tailFewZeros])
}

// extendWithForeign extends hy by c as a batch that is in the file but does not belong to the log.
func (sv *solver) extendWithForeign(hy *hypothesis, c *candidate) {
	if c.state == headerOnly {
		return
	}
	total := hy.cost + sv.entryCost(hy, c) + sv.tailCost(logState{last: c.LastOffset})
	if c.state == valid {
		total += c.omitCost() + sv.gapBeforeCost(sv.current)
	}
	switch continues := hy.foreign && hy.end == c.start && (c.state != valid || sv.current == 0 || sv.candidates[sv.current-1].state == valid); {
	case continues && (c.runIndex > 0 || sv.current == 0):
	case continues && !sv.fitsAfterHugeOffset(hy, c):
		total += furtherForeignRun
	case c.state == valid:
		total += foreignRun
	case sv.current+1 < len(sv.candidates) && sv.candidates[sv.current+1].BaseOffset == c.BaseOffset:
		total += writtenAgain
	default:
		total += foreignAndMisframed
	}
	next := hy.logState
	next.end, next.foreign, next.moved, next.inBatch, next.endConfirmed = c.end, true, false, false, false
	sv.keepCheaper(next, total, choice{previous: hy.choice, candidate: sv.current, foreign: true})
}

// fitsAfterHugeOffset reports whether c could be the log's next batch, and the offset of the
// batch before it is too far away for both to come from one other log.
func (sv *solver) fitsAfterHugeOffset(hy *hypothesis, c *candidate) bool {
	if sv.current == 0 || c.BaseOffset <= hy.last || c.LastOffset >= sv.log.NextBase {
		return false
	}
	before := sv.candidates[sv.current-1].BaseOffset
	return before < 0 || before-c.LastOffset > HugeGap
}

// keepCheaper keeps the cheaper of two hypotheses with the same state. If their costs are close, it
// records the other as an alternative.
func (sv *solver) keepCheaper(next logState, total cost, made choice) {
	for i := range sv.extended {
		held := &sv.extended[i]
		if held.logState != next {
			continue
		}
		extraCost, margin := total-held.cost, sv.doubtMargin(held)
		if extraCost >= margin {
			return
		}
		offered := new(made)
		if extraCost < 0 {
			offered, held.choice, held.cost = held.choice, offered, total
		}
		if extraCost > -margin {
			held.choice.alternatives = append(append(held.choice.alternatives, offered), offered.alternatives...)
		}
		return
	}
	if len(sv.extended) == 0 || total < sv.extended[0].cost+maxExtraCost {
		sv.extended = append(sv.extended, hypothesis{next, total, new(made)})
	}
}
