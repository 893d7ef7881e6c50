package txn

import (
	"context"
	"maps"

	"kseg/index"
	"kseg/internal/logdir"
	"kseg/internal/walk"
)

// EndState is the transactional producers at the end of a partition's log, as UnifiedLog.rebuildProducerState has them.
// It needs the batches from the latest snapshot on, and then that snapshot. The zero value is ready.
type EndState struct {
	// HighestID is the highest producer id of any kind, if HasIDs.
	HighestID int64
	HasIDs    bool

	producers              map[int64]*producerEnd
	fromZero, snapshotSeen bool
}

// producerEnd is one producer in one partition. What is not known is -1.
type producerEnd struct {
	partition        *logdir.Partition
	epoch            int16
	coordinatorEpoch int32
	// openFrom is the first offset of the open transaction.
	openFrom, lastOffset, lastTimestamp int64
	lastMarker                          previousMarker
	bumpsEpoch                          bool
}

// Add takes the next usable batch.
func (s *EndState) Add(b *walk.Batch) {
	if s.fromZero = s.fromZero || b.BaseOffset == 0; b.ProducerID < 0 {
		return
	}
	if s.HighestID, s.HasIDs = max(s.HighestID, b.ProducerID), true; !b.Transactional() {
		return
	}
	switch p := s.producer(b.ProducerID); {
	case !b.Control():
		if p.openFrom < 0 {
			p.openFrom = b.BaseOffset
		}
		p.epoch, p.lastOffset, p.lastTimestamp = b.ProducerEpoch, b.LastOffset, b.MaxTimestamp
	case b.ControlType.Marker():
		if outcomeOf(b) == Committed && p.openFrom >= 0 {
			p.bumpsEpoch = b.ProducerEpoch != p.epoch
		}
		p.epoch, p.coordinatorEpoch, p.openFrom, p.lastOffset = b.ProducerEpoch, b.CoordinatorEpoch, -1, b.LastOffset
		p.lastMarker = previousMarker{b.BaseOffset, b.MaxTimestamp, outcomeOf(b), true}
	}
}

func (s *EndState) producer(id int64) *producerEnd {
	p := s.producers[id]
	if p == nil {
		if s.producers == nil {
			s.producers = map[int64]*producerEnd{}
		}
		p = &producerEnd{epoch: -1, coordinatorEpoch: -1, openFrom: -1, lastOffset: -1, lastMarker: previousMarker{offset: -1, adjacent: s.fromZero}}
		s.producers[id] = p
	}
	return p
}

// AddSnapshot takes the valid snapshots that are not beyond the log's end, the latest first. Only that one counts.
func (s *EndState) AddSnapshot(offset int64, entries []index.Producer) {
	if s.snapshotSeen {
		return
	}
	s.snapshotSeen = true
	listed := map[int64]bool{}
	for _, entry := range entries {
		if s.HighestID, s.HasIDs = max(s.HighestID, entry.ID), true; entry.CoordinatorEpoch < 0 && entry.OpenTransactionStart < 0 {
			continue
		}
		listed[entry.ID] = true
		p := s.producer(entry.ID)
		if p.lastMarker.offset >= offset {
			continue
		}
		if p.coordinatorEpoch = entry.CoordinatorEpoch; entry.OpenTransactionStart >= 0 {
			p.openFrom = entry.OpenTransactionStart
		} else if p.lastMarker.offset < 0 {
			p.lastMarker = previousMarker{-1, entry.Timestamp, Unknown, true}
		}
		if p.lastOffset < offset {
			p.epoch, p.openFrom, p.lastTimestamp = entry.Epoch, entry.OpenTransactionStart, entry.Timestamp
			p.lastOffset = max(entry.LastOffset, entry.OpenTransactionStart)
		}
	}
	maps.DeleteFunc(s.producers, func(id int64, p *producerEnd) bool { return p.lastOffset < offset && !listed[id] })
}

// OpenFrom gives, by producer, the first offset of each open transaction.
func (s *EndState) OpenFrom() map[int64]int64 {
	open := map[int64]int64{}
	for id, p := range s.producers {
		if p.openFrom >= 0 {
			open[id] = p.openFrom
		}
	}
	return open
}

// addTo adds the partition's producers to those of others, by id.
func (s *EndState) addTo(all map[int64][]producerEnd, p *logdir.Partition) {
	for id, producer := range s.producers {
		own := *producer
		own.partition = p
		all[id] = append(all[id], own)
	}
}

func (p *producerEnd) openTransaction(id int64) *Transaction {
	return &Transaction{
		State: Open, ProducerID: id, ProducerEpoch: p.epoch, CoordinatorEpoch: p.coordinatorEpoch,
		FirstOffset: p.openFrom, LastOffset: p.lastOffset, LastTimestamp: p.lastTimestamp, previous: p.lastMarker,
	}
}

// readEndState is for a partition whose batches no caller reads.
func readEndState(ctx context.Context, options walk.Options, p *logdir.Partition) (*EndState, error) {
	end, state := p.LogEnd().Offset, new(EndState)
	from, entries, err := p.LatestSnapshot(func(offset int64, _ []index.Producer) bool { return offset <= end })
	if err != nil {
		return nil, err
	}
	if from = max(0, from); from < end {
		err = readHeaders(ctx, options, p, from, state.Add)
	}
	state.AddSnapshot(from, entries)
	return state, err
}

// readHeaders visits the usable batches from an offset on. Damage is not reported.
func readHeaders(ctx context.Context, options walk.Options, p *logdir.Partition, from int64, visit func(*walk.Batch)) error {
	wanted, visitor := walk.Unbounded, &usableBatches{visit: visit}
	wanted.From = from
	scan := walk.Partitions{Depth: walk.Headers, Wanted: &wanted, Visit: func(*logdir.Partition) walk.Visitor { return visitor }}
	if err := scan.Run(ctx, options, []*logdir.Partition{p}); err != nil {
		return err
	}
	return visitor.err
}

type usableBatches struct {
	walk.Passive
	firstFailure
	visit func(*walk.Batch)
}

func (v *usableBatches) Batch(b *walk.Batch) error {
	if b.Usable() {
		v.visit(b)
	}
	return nil
}
