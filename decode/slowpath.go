package decode

import (
	"cmp"
	"context"
	"math"

	"kseg/decode/internal/resync"
	"kseg/decode/internal/source"
	"kseg/format"
)

// scan is the state of one log that only a scanner in sequential mode may use.
type scan struct {
	progress
	log *sharedLog
	src *source.Source
	// search looks for batches in damaged bytes, and plan is its latest decision on which belong to the log.
	search *resync.Search
	plan   resync.Plan
	// wrapperDecompressor decompresses the v0 and v1 wrappers that the search finds.
	wrapperDecompressor decompressor

	// faultFrom and faultUntil are the bounds of the last series of invalid pieces. afterForeign
	// says that the last of them was a foreign batch.
	faultFrom, faultUntil int64
	afterForeign          bool
	// framedUntil is the end of a series of batches with wrong CRCs and correct lengths.
	framedUntil int64
	// lastLostOffset is the last offset that a Fault has reported.
	lastLostOffset int64
	// misplacedUntil is the end of the last reported series of misplaced batches.
	misplacedUntil int64
	// err says that the file is empty or is not a log. Read errors are in src.
	err error
}

func newScan(ctx context.Context, log *sharedLog) *scan {
	s := &scan{log: log, progress: log.initialProgress(), lastLostOffset: -1, faultUntil: -1}
	if s.src = source.File(log.Data, log.Size); log.Stream != nil {
		s.src = source.Stream(ctx, log.Stream, log.From)
	}
	return s
}

func (s *scan) firstError() error { return cmp.Or(s.src.Err(), s.err) }

func (s *scan) stopped() bool { return s.err != nil || s.src.FatalErr != nil }

// nextSlowPath reads what the fast path does not: the end of the log, a large batch, a batch out
// of order, damage, and all that a plan covers.
func (s *Scanner) nextSlowPath() bool {
	scan, before := s.scan, s.progress
	if !scan.stopped() && s.src.Reaches(s.pos+1) {
		s.readPiece()
	} else if s.pos == 0 && !s.log.Named && !s.options.Literal && !scan.stopped() {
		scan.err = ErrEmpty
	}
	if scan.stopped() || s.pos == before.pos {
		// The piece is dropped: a read failed, or the file is not a log.
		s.progress, s.stopAt = before, 0
		return false
	}
	if p := &s.piece; !p.Sound() {
		if p.Position != scan.faultUntil {
			scan.faultFrom = p.Position
		}
		scan.faultUntil, s.ahead = s.pos, lookahead{}
		s.noteDoubt()
	}
	return true
}

// readPiece makes the batch or the damage at the current position the piece, and moves past it.
func (s *Scanner) readPiece() {
	scan := s.scan
	if scan.search == nil {
		scan.search = resync.NewSearch(s.src, max(s.options.batchLimit(), DefaultMaxBatchBytes))
		scan.wrapperDecompressor = decompressor{ownLimit: s.decompressor.ownLimit, limit: s.decompressor.ownLimit}
	}
	if s.src.Release(s.pos); s.pos >= scan.plan.Until {
		scan.search.MoveTo(s.pos)
		if s.options.Literal {
			s.readLiterally()
			return
		}
		if h, size, valid := scan.search.ValidAt(s.pos); valid && size > s.fastPathLimit && s.loadBatch(h, size) && s.clearlyInOrder() {
			s.accept()
			return
		}
		if !scan.search.ZerosAt(s.pos) {
			s.makePlan(s.pos, false)
		}
	}
	steps := scan.plan.AdvanceTo(s.pos)
	if len(steps) > 0 && steps[0].Start <= s.pos && steps[0].Placement != resync.Misframed {
		if s.readStep(steps) {
			return
		}
		// The file has changed since the plan was made.
		scan.plan, s.plannedUntil = resync.Plan{}, 0
	}
	scan.afterForeign = false
	s.readDamage()
	s.pos = s.piece.End()
}

// makePlan asks resync which batches from pos on belong to the log. pos is the scanner's
// position, or is further inside the damage that starts there.
func (s *Scanner) makePlan(pos int64, zeroed bool) {
	scan, log := s.scan, s.log
	start := resync.Start{
		History: s.History, Position: pos, Aligned: pos == s.pos, Last: s.lastOffset, LastEnd: s.pos, Producer: s.producer,
		Exact: s.Batches > 0 || log.Named && log.From == 0, Damaged: scan.faultUntil >= 0, Zeroed: zeroed,
	}
	if s.pos == scan.faultUntil {
		start.LastEnd, start.AfterForeign = scan.faultFrom, scan.afterForeign
	}
	known := resync.Log{NextBase: log.nextBase, ExpectedEnd: log.ExpectedEnd, Hints: log.hints(), Unwrap: scan.unwrap}
	scan.plan = scan.search.Plan(&known, start)
	s.plannedUntil = scan.plan.Until
}

// unwrap completes the header of the v0 or v1 wrapper in b. innerLast is the offset of its last inner message in v0,
// and otherwise -1.
func (s *scan) unwrap(h format.Header, b []byte) (whole format.Header, innerLast int64) {
	wrapper := Piece{Extent: Extent{Header: h}, Bytes: b, decompressor: &s.wrapperDecompressor}
	if _, err := wrapper.Payload(); err != nil || h.Magic > 0 {
		return wrapper.Header, -1
	}
	return wrapper.Header, wrapper.innerLast
}

// readStep reads one batch of steps[0], and reports whether it is as planned.
func (s *Scanner) readStep(steps []resync.Step) bool {
	if !s.loadFastPath() {
		if h, size, valid := s.scan.search.ValidAt(s.pos); !valid || !s.loadBatch(h, size) {
			return false
		}
	}
	p, scan := &s.piece, s.scan
	if steps[0].Placement == resync.Kept && p.BaseOffset > s.lastOffset {
		p.Disputed = steps[0].OtherLast >= 0 && !p.cleanedAfter(steps[0].OtherLast)
		s.accept()
		return true
	}
	p.Misplaced, scan.afterForeign = true, steps[0].Placement == resync.Foreign
	if s.pos >= scan.misplacedUntil {
		p.Fault = s.describeMisplaced(steps)
		scan.misplacedUntil = s.pos + p.Fault.Length
	}
	s.pos = p.End()
	return true
}

// loadBatch makes the batch at the current position the piece, and reports whether it is complete and
// has a valid CRC.
func (s *Scanner) loadBatch(h format.Header, size int64) bool {
	if size > s.options.batchLimit() {
		s.setRange(OverLimit, s.pos+size, nil)
		s.piece.Header, s.piece.CRCValid = h, true
		return true
	}
	b := s.readBytes(size)
	if int64(len(b)) < size {
		return false
	}
	s.setBatch(b)
	return s.piece.CRCValid
}

// readBytes returns up to size bytes at the current position, and does not move it.
func (s *Scanner) readBytes(size int64) []byte {
	if size <= ownBatchLimit {
		b := s.window.At(s.pos, int(size))
		return b[:min(size, int64(len(b)))]
	}
	large := s.decompressor.large()
	if int64(cap(large.stored)) < size {
		large.stored = make([]byte, size)
	}
	return large.stored[:s.src.Read(large.stored[:size], s.pos, int(size))]
}

// describeMisplaced returns one Fault for the current batch and those after it that are
// misplaced for the same reason.
func (s *Scanner) describeMisplaced(steps []resync.Step) *Fault {
	p, step := &s.piece, steps[0]
	causeOf := func(step resync.Step, first int64) Cause {
		switch {
		case s.log.Named && first < s.log.Base && s.lastOffset < s.log.Base:
			return BelowName
		case step.Placement == resync.Foreign && first > s.lastOffset && step.Last >= s.log.nextBase:
			return BeyondNext
		}
		return OutOfOrder
	}
	cause, end, last := causeOf(step, p.BaseOffset), step.End, step.Last
	if step.Placement == resync.Kept {
		end, last = p.End(), p.LastOffset
	}
	for _, next := range steps[1:] {
		if next.Start != end || next.Placement != resync.Foreign || step.Placement != resync.Foreign || causeOf(next, next.First) != cause {
			break
		}
		end, last = next.End, max(last, next.Last)
	}
	fault := &Fault{Cause: cause, Length: end - s.pos, FirstOffset: max(-1, p.BaseOffset), LastOffset: max(-1, last)}

	// If offsets are missing between the neighbours, these batches belong there.
	next, first := s.offsetAt(end), s.firstUnaccounted()
	switch {
	case cause == BeyondNext:
		return fault
	case first >= 0 && next > first:
		fault.FirstOffset, fault.LastOffset = first, next-1
	case step.Placement == resync.Moved:
		fault.FirstOffset = step.First
	default:
		return fault
	}
	s.scan.lastLostOffset = fault.LastOffset
	return fault
}

// offsetAt is the offset that the log is assumed to have at pos, or -1 if that is not known.
func (s *Scanner) offsetAt(pos int64) int64 {
	if step, found := s.scan.plan.StepAt(pos); found {
		return step.First
	}
	if end := max(s.log.Next, s.log.ExpectedEnd); end > 0 && pos < math.MaxInt64 && !s.src.Reaches(pos+1) {
		return end
	}
	return -1
}

// firstUnaccounted is the offset after the last that was read or reported, or -1 if that is not known.
func (s *Scanner) firstUnaccounted() int64 {
	known := max(s.lastOffset, s.scan.lastLostOffset)
	if known < 0 && !s.log.Named {
		return -1
	}
	return known + 1
}

// noteDoubt marks the current Fault as ambiguous if the plan has a second reading of the bytes in or next to it.
func (s *Scanner) noteDoubt() {
	if f := s.piece.Fault; f != nil {
		if d, found := s.scan.plan.DoubtAround(s.piece.Position, s.piece.Position+f.Length); found {
			f.Ambiguous, f.Doubt = true, Doubt{Position: d.Start, Size: d.End - d.Start, FirstOffset: d.First, LastOffset: d.Last, Kept: d.Kept}
		}
	}
}
