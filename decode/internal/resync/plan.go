package resync

import (
	"cmp"
	"slices"

	"kseg/format"
)

// Log is what is known of a log from outside its bytes.
type Log struct {
	// NextBase is the base offset of the next segment, or the largest int64.
	NextBase int64
	// ExpectedEnd is where a snapshot says that the last segment ends, or 0.
	ExpectedEnd int64
	Hints       *Hints
	// Unwrap completes the header of a v0 or v1 wrapper. innerLast is the absolute offset of its
	// last inner message, or -1 if that is not known.
	Unwrap func(h format.Header, wrapper []byte) (whole format.Header, innerLast int64)
}

// History counts the batches that have been accepted so far, and the gaps between them.
type History struct {
	Batches, Gaps int64
	// Missing counts the offsets in the gaps.
	Missing int64
}

// Add adds the history of a later part of the log.
func (h *History) Add(later History) {
	h.Batches, h.Gaps, h.Missing = h.Batches+later.Batches, h.Gaps+later.Gaps, h.Missing+later.Missing
}

// Producer is the producer of a batch. OffsetMinusSequence is the batch's base offset minus its base
// sequence, which never falls from one of its batches to the next.
type Producer struct{ ID, OffsetMinusSequence int64 }

// ProducerOf returns the producer of the batch h. Its ID is -1 if h has no sequence number, as
// in a marker.
func ProducerOf(h *format.Header) Producer {
	return Producer{h.ProducerID | int64(h.BaseSequence>>31), offsetMinusSequence(h)}
}

// IsOutOfSequence reports whether h is from this producer, and its sequence number has risen by
// more than its offset.
func (p Producer) IsOutOfSequence(h *format.Header) bool {
	return p.ID == h.ProducerID && p.ID >= 0 && h.BaseSequence >= 0 && offsetMinusSequence(h) < p.OffsetMinusSequence
}

// Start is where a plan begins, and what is known about the log before that.
type Start struct {
	History
	Position int64
	// Aligned says that a batch should begin at Position.
	Aligned bool
	// Last is the last offset so far, and LastEnd the position where its batch ends. Unless Exact
	// is set, Last is only a lower bound.
	Last, LastEnd int64
	Exact         bool
	// Producer is the producer of that batch.
	Producer Producer
	// Damaged says that the log has had a fault, Zeroed that there are zeros after LastEnd, and
	// AfterForeign that the batch before Position is Foreign.
	Damaged, Zeroed, AfterForeign bool
}

// Placement says whether and how some batches belong to the log.
type Placement uint8

// The placements. Bytes between the steps have none, and are damage.
const (
	// Kept batches belong to the log as they are.
	Kept Placement = iota
	// Moved is a batch of the log whose offset has been changed.
	Moved
	// Foreign batches are in the file, but their offsets do not belong to the log.
	Foreign
	// Misframed is one batch whose CRC matches once its length or magic is corrected.
	Misframed
)

// Step is adjacent batches with the same placement.
type Step struct {
	Start, End int64
	// First and Last are the offsets that they are assumed to have had originally.
	First, Last int64
	Placement   Placement
	// OtherLast is a different last offset that weak evidence gives to a Kept batch, or -1.
	OtherLast int64
}

// Doubt is batches that one hypothesis keeps and another, about as likely, does not.
type Doubt struct {
	Start, End int64
	// First and Last are the offsets in their headers.
	First, Last int64
	// Kept says that the plan accepts them as part of the log.
	Kept bool
}

// Plan says how to read a log up to Until.
type Plan struct {
	Steps  []Step
	Doubts []Doubt
	Until  int64
	// Ended says that Until is the log's end.
	Ended bool
}

// Plan reads ahead from start until valid batches are in order again, and decides which batches
// belong to the log.
func (s *Search) Plan(log *Log, start Start) Plan {
	region := examineRegion(s, log, start)
	plan := Plan{Until: region.regionEnd, Ended: region.ended}
	if open := region.firstUndecided(); open < len(region.candidates) {
		plan.Until = region.candidates[open].start
	}
	plan.Steps, plan.Doubts = solve(region)
	plan.Steps = slices.DeleteFunc(plan.Steps, func(step Step) bool { return step.Start >= plan.Until })
	return plan
}

// AdvanceTo drops the steps that end at or before pos, and returns the others.
func (p *Plan) AdvanceTo(pos int64) []Step {
	for len(p.Steps) > 0 && p.Steps[0].End <= pos {
		p.Steps = p.Steps[1:]
	}
	return p.Steps
}

// StepAt returns the step that starts at pos.
func (p *Plan) StepAt(pos int64) (Step, bool) {
	i, found := slices.BinarySearchFunc(p.Steps, pos, func(step Step, pos int64) int { return cmp.Compare(step.Start, pos) })
	if !found {
		return Step{}, false
	}
	return p.Steps[i], true
}

// DoubtAround returns a doubt about batches between the positions, or else next to them. It drops the doubts that
// end before from.
func (p *Plan) DoubtAround(from, to int64) (doubt Doubt, found bool) {
	for len(p.Doubts) > 0 && p.Doubts[0].End < from {
		p.Doubts = p.Doubts[1:]
	}
	for _, d := range p.Doubts {
		if d.Start > to {
			break
		}
		if !found || d.Start >= from && d.End <= to && doubt.Kept {
			doubt, found = d, true
		}
	}
	return doubt, found
}
