package txn

import (
	"cmp"
	"math"
	"slices"

	"kseg/format"
	"kseg/internal/walk"
)

// The sentences that name the evidence for a transaction's outcome.
const (
	whyIndexed     = ".txnindex lists its abort."
	whyCoordinator = "The coordinator's log has its outcome."
	whyNotIndexed  = "It has ended, and the segment's .txnindex lists no abort for it."
	whyNoOutcome   = "It has ended, but neither a valid .txnindex nor the coordinator's log says how."
	whyNoEnd       = "Neither .txnindex, a producer snapshot nor the coordinator's log says whether it ended there."
)

// possibleEnd is the part of a transaction before a gap in which it may have ended. Whether it ended there does not
// matter if the part and the whole have the same outcome.
type possibleEnd struct {
	part Transaction
	// certain is false if the part's State is right only if the transaction ended in the gap.
	certain bool
	// nextBatch is the producer's next batch.
	nextBatch format.Header
}

// markerSearch is the search for an open transaction's marker in the gaps that lie from the offset from up to, but not
// including, until.
type markerSearch struct {
	open *Transaction
	// nextBatch is the producer's batch at until, if it has one.
	nextBatch   *walk.Batch
	from, until int64
	// ended says that the transaction is known to have ended before until.
	ended bool
}

// findLostMarker ends an open transaction if its marker was lost before the offset until.
func (t *tracker) findLostMarker(open *Transaction, next *walk.Batch, until int64, ended bool) error {
	q := markerSearch{open: open, nextBatch: next, from: max(open.LastOffset+1, open.lastSeenOpen), until: until, ended: ended}
	// Only a marker raises the epoch.
	q.ended = q.ended || next != nil && !next.Control() && next.ProducerEpoch != open.ProducerEpoch
	if len(t.gaps.endingAtOrAfter(q.from)) == 0 || !q.ended && t.gaps.lastDamaged < q.from {
		return nil
	}
	if open.Records == 0 && t.gaps.lastDamaged < q.from {
		// Compaction has removed all of the transaction.
		t.ongoingTxns.end(open, Unknown)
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
		if in := t.gaps.endingAtOrAfter(abort.LastOffset); abort.LastOffset < until && len(in) > 0 && in[0].first <= abort.LastOffset {
			q.from, q.until = abort.LastOffset, abort.LastOffset+1
			t.setLostMarker(open, &q, whyIndexed)
			open.LostMarker.Offset, open.LostMarker.Exact, open.LastOffset = abort.LastOffset, true, abort.LastOffset
			return t.handleEnded(t.ongoingTxns.end(open, Aborted))
		}
	}
	openAt, endedBy := t.evidence.endBounds(open)
	if in := t.gaps.endingAtOrAfter(openAt); len(in) > 0 || !q.ended {
		q.from = max(q.from, openAt)
	}
	if in := t.gaps.endingAtOrAfter(q.from); len(in) == 0 || !q.ended && t.gaps.lastDamaged < q.from {
		return nil
	} else if endedBy <= until && endedBy != math.MaxInt64 && endedBy > max(in[0].first, q.from) {
		q.until, q.ended = endedBy, true
	}
	return t.decideOutcome(&q)
}

// decideOutcome finds the outcome of a transaction for which .txnindex lists no abort.
func (t *tracker) decideOutcome(q *markerSearch) error {
	open, next := q.open, q.nextBatch
	decided, err := t.request.Coordinator.findDecision(t.ctx, t.partition, open)
	if err != nil {
		return err
	}
	producer := t.findOrAddProducer(open.ProducerID)
	producer.bumpsEpoch = producer.bumpsEpoch || decided.BumpsEpoch
	if !q.ended && next != nil {
		// In the second version of transactions, each marker raises the epoch by one.
		rise := int(next.ProducerEpoch) - int(open.ProducerEpoch)
		ownMarker := rise == 1 && (producer.bumpsEpoch || next.ControlType == format.Commit && open.previousMarker.Offset < 0)
		if ownMarker || producer.bumpsEpoch && rise == 0 {
			return nil
		}
		q.ended = rise > 1 || producer.bumpsEpoch
	}
	q.ended = q.ended || next == nil && decided.Completed > 0

	t.setLostMarker(open, q, whyNoEnd)
	lost, state := open.LostMarker, Unknown
	switch {
	case decided.Outcome != "":
		state, lost.Why = decided.Outcome, whyCoordinator
	case t.gaps.lastUnindexed < lost.From && t.evidence.indexesEveryAbort(lost.From, lost.lastPossible):
		state, lost.Why = Committed, whyNotIndexed
	case q.ended:
		lost.Why = whyNoOutcome
	}
	switch {
	case q.ended || next != nil && state == Unknown:
		return t.handleEnded(t.ongoingTxns.end(open, state))
	case next == nil:
		lost.Why = whyNoEnd
	default:
		d := possibleEnd{part: *open, certain: decided.Outcome != "", nextBatch: next.Header}
		d.part.State, d.part.possibleEnds = state, nil
		open.possibleEnds, open.LostMarker = append(open.possibleEnds, d), nil
	}
	return nil
}

// setLostMarker notes in an open transaction the gaps in which its marker may have been, and the evidence.
func (t *tracker) setLostMarker(open *Transaction, q *markerSearch, why string) {
	in := t.gaps.endingAtOrAfter(q.from)
	past, _ := slices.BinarySearchFunc(in, q.until, func(g offsetRange, until int64) int { return cmp.Compare(g.first, until) })
	in = in[:max(1, past)]
	producer := t.findOrAddProducer(open.ProducerID)
	lost := &LostMarker{
		From: max(q.from, in[0].first), lastPossible: min(q.until-1, in[len(in)-1].last), Offset: -1, Why: why, ended: q.ended,
		epoch: open.ProducerEpoch, timestamp: open.LastTimestamp, gaps: in,
	}
	if lost.To = lost.lastPossible; lost.To == noEnd {
		lost.To = -1
	}
	if producer.bumpsEpoch && lost.epoch < math.MaxInt16 {
		lost.epoch++
	}
	open.LostMarker, open.CoordinatorEpoch = lost, producer.CoordinatorEpoch
}

// splitAtPossibleEnds splits from a transaction, now that its state is known, the parts that may have had another
// outcome.
func (t *tracker) splitAtPossibleEnds(whole *Transaction) error {
	possibleEnds := whole.possibleEnds
	for len(possibleEnds) > 0 && possibleEnds[len(possibleEnds)-1].part.State == whole.State {
		possibleEnds = possibleEnds[:len(possibleEnds)-1]
	}
	whole.possibleEnds = nil
	var counted int64
	for i := range possibleEnds {
		d := &possibleEnds[i]
		part := &d.part
		if !d.certain {
			part.State, part.LostMarker.Why = Unknown, whyNoEnd
		}
		part.FirstOffset, part.FirstTimestamp = whole.FirstOffset, whole.FirstTimestamp
		part.Records, counted = part.Records-counted, part.Records
		whole.FirstOffset, whole.FirstTimestamp, whole.Records = d.nextBatch.BaseOffset, firstTimestamp(&d.nextBatch), whole.Records-part.Records
		if err := t.handleEnded(part); err != nil {
			return err
		}
	}
	return nil
}
