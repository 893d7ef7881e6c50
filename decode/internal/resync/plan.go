package resync

import (
	"cmp"
	"slices"

	"kseg/format"
)

// Log is what is known of a log from outside its bytes.
type Log struct {
	// Ceiling is the next segment's name, or the largest int64.
	Ceiling int64
	// ExpectedEnd is where a snapshot says that the last segment ends, or 0.
	ExpectedEnd int64
	Witnesses   *Witnesses
	// Unwrap completes the header of a v0 or v1 wrapper, and gives the last offset that
	// the messages inside it bear, or -1 where they do not tell.
	Unwrap func(h format.Header, wrapper []byte) (whole format.Header, inner int64)
}

// History sums up the batches that have been taken for the log.
type History struct {
	Batches, Gaps int64
	// Missing counts the offsets in the gaps.
	Missing int64
}

// Add takes in the history of a later stretch.
func (h *History) Add(later History) {
	h.Batches, h.Gaps, h.Missing = h.Batches+later.Batches, h.Gaps+later.Gaps, h.Missing+later.Missing
}

// Writer is the producer of a batch. Drift counts the offsets before the batch that
// it did not write.
type Writer struct{ ID, Drift int64 }

// WriterOf is the producer of the batch h. A marker has no sequence number, and so the ID -1.
func WriterOf(h *format.Header) Writer {
	return Writer{h.ProducerID | int64(h.BaseSequence>>31), drift(h)}
}

// Outruns reports whether h is this producer's, with sequence numbers that have risen by more than the offsets.
func (w Writer) Outruns(h *format.Header) bool {
	return w.ID == h.ProducerID && w.ID >= 0 && h.BaseSequence >= 0 && drift(h) < w.Drift
}

// Start is where a plan begins, and what lies before.
type Start struct {
	History
	Position int64
	// Aligned says that a batch should begin at Position.
	Aligned bool
	// Last is the last offset so far, and Since the position where its batch ended.
	// Unless Exact, it is only a lower bound.
	Last, Since int64
	Exact       bool
	// Writer is that batch's.
	Writer Writer
	// Damaged says that the log has had a fault, Zeroed that there are zeros after
	// Since, and Astray that the batch before Position was Foreign.
	Damaged, Zeroed, Astray bool
}

// Verdict is what some batches are to the log.
type Verdict uint8

// The verdicts. What gets none is part of the damage between the steps.
const (
	// Kept batches are the log.
	Kept Verdict = iota
	// Moved is a batch of the log whose offset has been changed.
	Moved
	// Foreign batches have a place in the file, but none among its offsets.
	Foreign
	// Misframed is one batch whose CRC holds but for its length or magic.
	Misframed
)

// Step is neighbouring batches with one verdict.
type Step struct {
	Start, End int64
	// First and Last are the offsets that they are taken to have had.
	First, Last int64
	Verdict     Verdict
	// RivalEnd is the last offset that too little evidence gives a Kept batch, or -1.
	RivalEnd int64
}

// Doubt is batches that would be kept in one reading and not in another, about as likely.
type Doubt struct {
	Start, End int64
	// First and Last are the offsets that they claim.
	First, Last int64
	Kept        bool
}

// Plan says how to read a log up to Until.
type Plan struct {
	Steps  []Step
	Doubts []Doubt
	Until  int64
	// Ended says that Until is the log's end.
	Ended bool
}

// Plan looks ahead from start until the log is plain again, and decides.
func (r *Search) Plan(log *Log, start Start) Plan {
	s := newSurvey(r, log, start)
	plan := Plan{Until: s.reached, Ended: s.ended}
	if open := s.undecided(); open < len(s.candidates) {
		plan.Until = s.candidates[open].start
	}
	plan.Steps, plan.Doubts = cheapestChain(s)
	plan.Steps = slices.DeleteFunc(plan.Steps, func(step Step) bool { return step.Start >= plan.Until })
	return plan
}

// From drops the steps that end before pos, and returns the others.
func (p *Plan) From(pos int64) []Step {
	for len(p.Steps) > 0 && p.Steps[0].End <= pos {
		p.Steps = p.Steps[1:]
	}
	return p.Steps
}

// StepAt returns the step that starts at pos.
func (p *Plan) StepAt(pos int64) (Step, bool) {
	i, found := slices.BinarySearchFunc(p.Steps, pos, func(s Step, pos int64) int { return cmp.Compare(s.Start, pos) })
	if !found {
		return Step{}, false
	}
	return p.Steps[i], true
}

// DoubtAround returns a doubt about batches between the positions, or else right beside them.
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
