package txn

import (
	"cmp"
	"math"
	"slices"

	"kseg/format"
	"kseg/internal/walk"
)

// The evidence for what became of a transaction.
const (
	whyIndexed     = ".txnindex lists its abort."
	whyCoordinator = "The coordinator's log has its outcome."
	whyNotIndexed  = "It has ended, and the segment's .txnindex lists no abort for it."
	whyNoOutcome   = "It has ended, but neither a sound .txnindex nor the coordinator's log says how."
	whyNoEnd       = "Neither .txnindex, a producer snapshot nor the coordinator's log says whether it ended there."
)

// doubt is a transaction up to a place where it may have ended. That makes no
// difference if the whole turns out as the part did.
type doubt struct {
	part Transaction
	// certain is false if the part's State holds only should it have ended there.
	certain bool
	// resumed is the producer's next batch.
	resumed format.Header
}

// inquiry is the question of whether an open transaction ended in the holes
// before the offset until.
type inquiry struct {
	open *Transaction
	// next is the producer's batch at until, if it has one.
	next        *walk.Batch
	from, until int64
	// ended says that it is known to have.
	ended bool
}

// examine ends an open transaction if its marker was lost before the offset until.
func (t *tracker) examine(open *Transaction, next *walk.Batch, until int64, ended bool) error {
	q := inquiry{open: open, next: next, from: max(open.LastOffset+1, open.seenOpen), until: until, ended: ended}
	// Only a marker raises the epoch.
	q.ended = q.ended || next != nil && !next.Control() && next.ProducerEpoch != open.ProducerEpoch
	if len(t.holes.from(q.from)) == 0 || !q.ended && t.holes.lastDamaged < q.from {
		return nil
	}
	if open.Records == 0 && t.holes.lastDamaged < q.from {
		// Compaction has removed the whole of it.
		t.ledger.end(open, Unknown)
		return nil
	}
	if t.evidence == nil {
		t.evidence = readEvidence(t.partition, t.Failure)
	}

	abort, indexed := t.evidence.nextAbort(open.ProducerID, open.LastOffset)
	if indexed && abort.FirstOffset <= open.LastOffset {
		if abort.LastOffset >= until && !q.ended {
			return nil
		}
		if in := t.holes.from(abort.LastOffset); abort.LastOffset < until && len(in) > 0 && in[0].first <= abort.LastOffset {
			q.from, q.until = abort.LastOffset, abort.LastOffset+1
			t.markLost(open, &q, whyIndexed)
			open.Lost.Offset, open.Lost.Exact, open.LastOffset = abort.LastOffset, true, abort.LastOffset
			return t.endLost(open, Aborted)
		}
	}
	openAt, endedBy := t.evidence.bounds(open)
	if in := t.holes.from(openAt); len(in) > 0 || !q.ended {
		q.from = max(q.from, openAt)
	}
	if in := t.holes.from(q.from); len(in) == 0 || !q.ended && t.holes.lastDamaged < q.from {
		return nil
	} else if endedBy <= until && endedBy != math.MaxInt64 && endedBy > max(in[0].first, q.from) {
		q.until, q.ended = endedBy, true
	}
	return t.decide(&q)
}

// decide goes on where .txnindex lists no abort.
func (t *tracker) decide(q *inquiry) error {
	open, next := q.open, q.next
	told, err := t.request.Coordinator.ending(t.ctx, t.partition, open)
	if err != nil {
		return err
	}
	producer := t.producer(open.ProducerID)
	producer.bumps = producer.bumps || told.bumps
	if !q.ended && next != nil {
		// In the second version of transactions, each marker raises the epoch by one.
		rise := int(next.ProducerEpoch) - int(open.ProducerEpoch)
		ownMarker := rise == 1 && (producer.bumps || next.ControlType == format.Commit && open.previous.offset < 0)
		if ownMarker || producer.bumps && rise == 0 {
			return nil
		}
		q.ended = rise > 1 || producer.bumps
	}
	q.ended = q.ended || next == nil && told.completed > 0

	t.markLost(open, q, whyNoEnd)
	lost, state := open.Lost, Unknown
	switch {
	case told.outcome != "":
		state, lost.Why = told.outcome, whyCoordinator
	case t.holes.lastUnindexed < lost.From && t.evidence.indexesEveryAbort(lost.From, lost.until):
		state, lost.Why = Committed, whyNotIndexed
	case q.ended:
		lost.Why = whyNoOutcome
	}
	switch {
	case q.ended || next != nil && state == Unknown:
		return t.endLost(open, state)
	case next == nil:
		lost.Why = whyNoEnd
	default:
		d := doubt{part: *open, certain: told.outcome != "", resumed: next.Header}
		d.part.State, d.part.doubts = state, nil
		open.doubts, open.Lost = append(open.doubts, d), nil
	}
	return nil
}

func (t *tracker) markLost(open *Transaction, q *inquiry, why string) {
	in := t.holes.from(q.from)
	past, _ := slices.BinarySearchFunc(in, q.until, func(h hole, until int64) int { return cmp.Compare(h.first, until) })
	in = in[:max(1, past)]
	producer := t.producer(open.ProducerID)
	lost := &LostMarker{
		From: max(q.from, in[0].first), until: min(q.until-1, in[len(in)-1].last), Offset: -1, Why: why, ended: q.ended,
		epoch: open.ProducerEpoch, timestamp: open.LastTimestamp, holes: in,
	}
	if lost.To = lost.until; lost.To == endless {
		lost.To = -1
	}
	if producer.bumps && lost.epoch < math.MaxInt16 {
		lost.epoch++
	}
	open.Lost, open.CoordinatorEpoch = lost, producer.CoordinatorEpoch
}

func (t *tracker) endLost(open *Transaction, state State) error {
	return t.ended(t.ledger.end(open, state))
}

// settle splits from a transaction, now that its state is known, the parts that
// may have ended otherwise.
func (t *tracker) settle(whole *Transaction) error {
	doubts := whole.doubts
	for len(doubts) > 0 && doubts[len(doubts)-1].part.State == whole.State {
		doubts = doubts[:len(doubts)-1]
	}
	whole.doubts = nil
	var counted int64
	for i := range doubts {
		d := &doubts[i]
		part := &d.part
		if !d.certain {
			part.State, part.Lost.Why = Unknown, whyNoEnd
		}
		part.FirstOffset, part.FirstTimestamp = whole.FirstOffset, whole.FirstTimestamp
		part.Records, counted = part.Records-counted, part.Records
		whole.FirstOffset, whole.FirstTimestamp, whole.Records = d.resumed.BaseOffset, firstTimestamp(&d.resumed), whole.Records-part.Records
		if err := t.ended(part); err != nil {
			return err
		}
	}
	return nil
}
