// Package txn follows transactions and producers through a partition, as Kafka's ProducerStateManager does, and
// decides the outcome of a transaction whose marker is lost.
package txn

import (
	"cmp"
	"slices"

	"kseg/format"
	"kseg/index"
	"kseg/internal/walk"
)

// State is a transaction's outcome, or Open.
type State string

// The states.
const (
	Open      State = "open"
	Committed State = "committed"
	Aborted   State = "aborted"
	// Unknown is a transaction whose marker is lost, or may be, and whose outcome no file gives.
	Unknown State = "unknown"
)

// Transaction is one producer's batches from the first up to a marker. What is
// not known is -1.
type Transaction struct {
	State            State
	ProducerID       int64
	ProducerEpoch    int16
	CoordinatorEpoch int32
	// LastOffset and LastTimestamp are the marker's, once there is one.
	FirstOffset, LastOffset       int64
	FirstTimestamp, LastTimestamp int64
	// Records counts the transaction's records that are still on disk.
	Records int64
	// LastStableOffset is the partition's, right after the marker.
	LastStableOffset int64
	// LostMarker is set if the marker is among the offsets that the log lacks, or may be.
	LostMarker *LostMarker
	// HangCheck says whether the coordinator will end the transaction. It is set by a Scan with CheckHanging.
	HangCheck HangCheck

	// lastSeenOpen is the offset of the last snapshot to show it open.
	lastSeenOpen   int64
	previousMarker previousMarker
	// possibleEnds are the gaps within the transaction in which it may have ended, each with the part before it.
	possibleEnds []possibleEnd
}

// previousMarker is a producer's marker before a transaction.
type previousMarker struct {
	// Offset is -1 if there is none.
	Offset    int64 `json:"offset"`
	Timestamp int64 `json:"time"`
	Outcome   State `json:"outcome,omitempty"`
	// Adjacent says that the log lacks no other marker between it and the transaction.
	Adjacent bool `json:"adjacent,omitempty"`
}

// firstTimestamp is the time of a batch's first record, or its largest time where the header does not give the first.
func firstTimestamp(h *format.Header) int64 {
	if _, replaced := h.DeleteHorizon(); replaced || h.LogAppendTime() {
		return h.MaxTimestamp
	}
	return h.BaseTimestamp
}

// IndexEntry is an aborted transaction's entry in .txnindex.
func (t *Transaction) IndexEntry() index.AbortedTxn {
	return index.AbortedTxn{
		ProducerID: t.ProducerID, FirstOffset: t.FirstOffset, LastOffset: t.LastOffset, LastStableOffset: t.LastStableOffset,
	}
}

// OngoingTxns holds the open transactions, like ongoingTxns in Kafka's ProducerStateManager. The zero value is ready.
type OngoingTxns struct {
	// open is by producer id.
	open map[int64]*Transaction
	// queue is in order of first offset. Ended transactions are removed lazily.
	queue []*Transaction
}

// Add applies a usable batch, and returns the transaction that it ends, if any.
func (o *OngoingTxns) Add(b *walk.Batch) *Transaction {
	if !b.Transactional() {
		return nil
	}
	t := o.open[b.ProducerID]
	switch {
	case !b.Control():
		if t == nil {
			t = o.begin(b.ProducerID, b.BaseOffset)
			t.FirstTimestamp = firstTimestamp(&b.Header)
		}
		t.ProducerEpoch, t.LastOffset, t.LastTimestamp = b.ProducerEpoch, b.LastOffset, b.MaxTimestamp
		t.Records += int64(b.Count)
		return nil
	case t == nil || !b.ControlType.Marker():
		return nil
	}
	t.CoordinatorEpoch, t.LastOffset, t.LastTimestamp = b.CoordinatorEpoch, b.BaseOffset, b.MaxTimestamp
	return o.end(t, outcomeOf(b))
}

func outcomeOf(marker *walk.Batch) State {
	if marker.ControlType == format.Abort {
		return Aborted
	}
	return Committed
}

func (o *OngoingTxns) begin(producerID, offset int64) *Transaction {
	if o.open == nil {
		o.open = map[int64]*Transaction{}
	}
	t := &Transaction{
		State: Open, ProducerID: producerID, CoordinatorEpoch: -1,
		FirstOffset: offset, FirstTimestamp: format.NoTimestamp, LastStableOffset: -1,
	}
	o.open[producerID], o.queue = t, append(o.queue, t)
	return t
}

func (o *OngoingTxns) end(t *Transaction, state State) *Transaction {
	t.State = state
	delete(o.open, t.ProducerID)
	for len(o.queue) > 0 && o.queue[0].State != Open {
		o.queue = o.queue[1:]
	}
	if len(o.queue) > 2*len(o.open)+16 {
		o.queue = o.Open()
	}
	t.LastStableOffset = o.lastStableOffset(t.LastOffset + 1)
	return t
}

// addFromSnapshot takes over the transactions that a producer snapshot has open, for which
// accept is true. Their first batches may be gone from the log.
func (o *OngoingTxns) addFromSnapshot(snapshot []index.Producer, accept func(firstOffset int64) bool) {
	for _, p := range snapshot {
		switch t, start := o.open[p.ID], p.OpenTransactionStart; {
		case start < 0:
		case t == nil && accept(start):
			t = o.begin(p.ID, start)
			t.ProducerEpoch, t.LastOffset, t.LastTimestamp = p.Epoch, max(start, p.LastOffset), p.Timestamp
		case t != nil && start < t.FirstOffset:
			t.FirstOffset, t.FirstTimestamp = start, format.NoTimestamp
		}
	}
	o.sortQueue()
}

func (o *OngoingTxns) sortQueue() {
	o.queue = o.Open()
	slices.SortStableFunc(o.queue, func(a, b *Transaction) int { return cmp.Compare(a.FirstOffset, b.FirstOffset) })
}

// Open lists the open transactions, in order of first offset.
func (o *OngoingTxns) Open() []*Transaction {
	return slices.DeleteFunc(slices.Clone(o.queue), func(t *Transaction) bool { return t.State != Open })
}

// lastStableOffset is the first open transaction's offset, or else end.
func (o *OngoingTxns) lastStableOffset(end int64) int64 {
	if len(o.queue) > 0 {
		return o.queue[0].FirstOffset
	}
	return end
}
