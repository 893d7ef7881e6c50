package txn

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"kseg/index"
	"kseg/internal/logdir"
	"kseg/internal/walk"
)

// ProducerState is the state that Kafka's ProducerStateManager holds and writes in its snapshots. The zero value
// is ready.
type ProducerState struct {
	ongoingTxns OngoingTxns
	producers   map[int64]*index.Producer
	// firstOffset is the first offset that was added, if started.
	firstOffset int64
	started     bool
}

// Add applies a usable batch, and returns the transaction that it ends, if any.
func (s *ProducerState) Add(b *walk.Batch) *Transaction {
	if !s.started {
		s.firstOffset, s.started = b.BaseOffset, true
	}
	if b.ProducerID < 0 || b.Control() && !b.ControlType.Marker() {
		return nil
	}
	p := s.findOrAddProducer(b.ProducerID)
	if p.Epoch != b.ProducerEpoch {
		p.Epoch, p.LastSequence, p.LastOffset, p.OffsetDelta = b.ProducerEpoch, -1, -1, 0
	}
	if p.Timestamp = b.MaxTimestamp; b.Control() {
		p.CoordinatorEpoch = b.CoordinatorEpoch
	} else {
		p.LastSequence, p.LastOffset, p.OffsetDelta = b.LastSequence(), b.LastOffset, int32(b.LastOffset-b.BaseOffset)
	}
	return s.ongoingTxns.Add(b)
}

func (s *ProducerState) findOrAddProducer(id int64) *index.Producer {
	if s.producers == nil {
		s.producers = map[int64]*index.Producer{}
	}
	p := s.producers[id]
	if p == nil {
		p = &index.Producer{ID: id, Epoch: -1, LastSequence: -1, LastOffset: -1, Timestamp: -1, CoordinatorEpoch: -1}
		s.producers[id] = p
	}
	return p
}

// Load applies a valid snapshot, when all the batches below it have been added. It supplies the producers whose batches
// are gone. It opens only a transaction that began before the first batch: the log would have a batch of any later
// transaction, unless compaction removed it along with its marker.
func (s *ProducerState) Load(snapshot []index.Producer) {
	stillOpen := map[int64]bool{}
	for _, entry := range snapshot {
		stillOpen[entry.ID] = entry.OpenTransactionStart >= 0
		if p := s.findOrAddProducer(entry.ID); entry.Epoch > p.Epoch || entry.Epoch == p.Epoch && entry.LastOffset >= p.LastOffset {
			*p = entry
		}
	}
	for _, open := range s.ongoingTxns.Open() {
		if open.Records == 0 && !stillOpen[open.ProducerID] {
			s.ongoingTxns.end(open, Unknown)
		}
	}
	below := slices.DeleteFunc(slices.Clone(snapshot), func(p index.Producer) bool { return s.started && p.OpenTransactionStart >= s.firstOffset })
	s.ongoingTxns.addFromSnapshot(below, func(int64) bool { return true })
}

// Expire forgets the producers that have no open transaction and last wrote before a time.
func (s *ProducerState) Expire(before int64) {
	maps.DeleteFunc(s.producers, func(id int64, p *index.Producer) bool { return p.Timestamp < before && s.ongoingTxns.open[id] == nil })
}

// LastStableOffset is the first open transaction's offset, or else end.
func (s *ProducerState) LastStableOffset(end int64) int64 { return s.ongoingTxns.lastStableOffset(end) }

// Open lists the open transactions, in order of first offset.
func (s *ProducerState) Open() []*Transaction { return s.ongoingTxns.Open() }

// Snapshot is what the broker would write after the last batch, by producer id.
func (s *ProducerState) Snapshot() []index.Producer {
	snapshot := make([]index.Producer, 0, len(s.producers))
	for id, p := range s.producers {
		if p.OpenTransactionStart = -1; s.ongoingTxns.open[id] != nil {
			p.OpenTransactionStart = s.ongoingTxns.open[id].FirstOffset
		}
		snapshot = append(snapshot, *p)
	}
	slices.SortFunc(snapshot, func(a, b index.Producer) int { return cmp.Compare(a.ID, b.ID) })
	return snapshot
}

// ProducersAt is the producer snapshot that a broker would take at a segment's base offset. known is
// false if the log lacks a batch between its last snapshot, or else logStart, and that offset.
func ProducersAt(ctx context.Context, options walk.Options, p *logdir.Partition, logStart, offset int64) (producers []index.Producer, known bool, err error) {
	next, entries, err := p.LatestSnapshot(func(at int64, _ []index.Producer) bool { return at <= offset })
	if err != nil || next == offset {
		return entries, err == nil, err
	}
	var state ProducerState
	state.Load(entries)
	next = max(0, next, logStart)
	below := *p
	below.Segments = slices.DeleteFunc(slices.Clone(p.Segments), func(s *logdir.Segment) bool { return s.Offset >= offset })
	err = readHeaders(ctx, options, &below, next, func(b *walk.Batch) {
		if b.BaseOffset <= next && next <= b.LastOffset {
			state.Add(b)
			next = b.LastOffset + 1
		}
	})
	return state.Snapshot(), next == offset, err
}
