package txn

import (
	"context"
	"maps"
	"slices"

	"kseg/index"
	"kseg/internal/finding"
	"kseg/internal/logdir"
	"kseg/internal/walk"
)

// EndState is the transactional producers at the end of a partition's log, as UnifiedLog.rebuildProducerState has them.
// It needs the batches from the latest snapshot on, and then that snapshot. The zero value is ready.
type EndState struct {
	// HighestProducerID is the highest producer id of any kind, if HasProducerIDs.
	HighestProducerID int64
	HasProducerIDs    bool

	producers map[int64]*producerEnd
	// fromZero says that the batches were added from offset 0 on, and snapshotSeen that AddSnapshot was called.
	fromZero, snapshotSeen bool
	// markers has the last markers of any producer.
	markers []marker
}

// producerEnd is one producer's state at the end of one partition's log. What is not known is -1.
type producerEnd struct {
	ID               int64 `json:"id"`
	Epoch            int16 `json:"epoch"`
	CoordinatorEpoch int32 `json:"coordinatorEpoch"`
	// OpenFrom is the first offset of the open transaction.
	OpenFrom      int64          `json:"openFrom"`
	LastOffset    int64          `json:"lastOffset"`
	LastTimestamp int64          `json:"lastTime"`
	LastMarker    previousMarker `json:"lastMarker"`
	// BumpsEpoch says that each of the producer's markers raises its epoch.
	BumpsEpoch bool `json:"bumpsEpoch,omitempty"`
	// Markers are the producer's last few markers, in a Digest.
	Markers []marker `json:"markers,omitempty"`

	partition *logdir.Partition
	// fromDigest says that the partition's files were not given.
	fromDigest bool
}

// marker is a batch that ends a transaction.
type marker struct {
	Offset    int64 `json:"offset"`
	Timestamp int64 `json:"time"`
	// PreviousTimestamp is the time of the producer's marker before it, 0 if there is none, or -1 if that is not known.
	PreviousTimestamp int64 `json:"since"`
	Epoch             int16 `json:"epoch"`
	Aborts            bool  `json:"aborts,omitempty"`
	// KeepsEpoch says that the producer's previous batch already had the marker's epoch.
	KeepsEpoch bool `json:"repeats,omitempty"`

	producerID int64
}

func (m *marker) outcome() State {
	if m.Aborts {
		return Aborted
	}
	return Committed
}

func markerOf(b *walk.Batch, epochBefore int16) marker {
	return marker{Offset: b.BaseOffset, Timestamp: b.MaxTimestamp, Epoch: b.ProducerEpoch, Aborts: outcomeOf(b) == Aborted, KeepsEpoch: b.ProducerEpoch <= epochBefore, producerID: b.ProducerID}
}

// Add takes the next usable batch.
func (s *EndState) Add(b *walk.Batch) {
	if s.fromZero = s.fromZero || b.BaseOffset == 0; b.ProducerID < 0 {
		return
	}
	if s.HighestProducerID, s.HasProducerIDs = max(s.HighestProducerID, b.ProducerID), true; !b.Transactional() {
		return
	}
	switch p := s.findOrAddProducer(b.ProducerID); {
	case !b.Control():
		if p.OpenFrom < 0 {
			p.OpenFrom = b.BaseOffset
		}
		p.Epoch, p.LastOffset, p.LastTimestamp = b.ProducerEpoch, b.LastOffset, b.MaxTimestamp
	case b.ControlType.Marker():
		if outcomeOf(b) == Committed && p.OpenFrom >= 0 {
			p.BumpsEpoch = b.ProducerEpoch != p.Epoch
		}
		s.keepMarker(b, p)
		p.Epoch, p.CoordinatorEpoch, p.OpenFrom, p.LastOffset = b.ProducerEpoch, b.CoordinatorEpoch, -1, b.LastOffset
		p.LastMarker = previousMarker{b.BaseOffset, b.MaxTimestamp, outcomeOf(b), true}
	}
}

func (s *EndState) keepMarker(b *walk.Batch, p *producerEnd) {
	if len(s.markers) == maxMarkers {
		s.markers = slices.Delete(s.markers, 0, maxMarkers/4)
	}
	m := markerOf(b, p.Epoch)
	if m.PreviousTimestamp = -1; p.LastMarker.Adjacent {
		m.PreviousTimestamp = p.LastMarker.Timestamp
	}
	s.markers = append(s.markers, m)
}

func (s *EndState) findOrAddProducer(id int64) *producerEnd {
	p := s.producers[id]
	if p == nil {
		if s.producers == nil {
			s.producers = map[int64]*producerEnd{}
		}
		p = &producerEnd{ID: id, Epoch: -1, CoordinatorEpoch: -1, OpenFrom: -1, LastOffset: -1, LastMarker: previousMarker{Offset: -1, Adjacent: s.fromZero}}
		s.producers[id] = p
	}
	return p
}

// AddSnapshot takes the valid snapshots that are not beyond the log's end, the latest first. Only the first call has an
// effect.
func (s *EndState) AddSnapshot(offset int64, entries []index.Producer) {
	if s.snapshotSeen {
		return
	}
	s.snapshotSeen = true
	listed := map[int64]bool{}
	for _, entry := range entries {
		if s.HighestProducerID, s.HasProducerIDs = max(s.HighestProducerID, entry.ID), true; entry.CoordinatorEpoch < 0 && entry.OpenTransactionStart < 0 {
			continue
		}
		listed[entry.ID] = true
		p := s.findOrAddProducer(entry.ID)
		if p.LastMarker.Offset >= offset {
			continue
		}
		if p.CoordinatorEpoch = entry.CoordinatorEpoch; entry.OpenTransactionStart >= 0 {
			p.OpenFrom = entry.OpenTransactionStart
		} else if p.LastMarker.Offset < 0 {
			p.LastMarker = previousMarker{-1, entry.Timestamp, Unknown, true}
		}
		if p.LastOffset < offset {
			p.Epoch, p.OpenFrom, p.LastTimestamp = entry.Epoch, entry.OpenTransactionStart, entry.Timestamp
			p.LastOffset = max(entry.LastOffset, entry.OpenTransactionStart)
		}
	}
	maps.DeleteFunc(s.producers, func(id int64, p *producerEnd) bool { return p.LastOffset < offset && !listed[id] })
}

// OpenFrom gives, by producer, the first offset of each open transaction.
func (s *EndState) OpenFrom() map[int64]int64 {
	open := map[int64]int64{}
	for id, p := range s.producers {
		if p.OpenFrom >= 0 {
			open[id] = p.OpenFrom
		}
	}
	return open
}

// addTo adds the partition's producers to those of others, by id.
func (s *EndState) addTo(all map[int64][]*producerEnd, p *logdir.Partition) {
	for id, producer := range s.producers {
		own := *producer
		own.partition = p
		all[id] = append(all[id], &own)
	}
}

func (p *producerEnd) openTransaction(id int64) *Transaction {
	return &Transaction{
		State: Open, ProducerID: id, ProducerEpoch: p.Epoch, CoordinatorEpoch: p.CoordinatorEpoch,
		FirstOffset: p.OpenFrom, LastOffset: p.LastOffset, LastTimestamp: p.LastTimestamp, previousMarker: p.LastMarker,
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
	scan := walk.Partitions{Depth: walk.Headers, Wanted: &wanted, NewVisitor: func(*logdir.Partition) walk.Visitor { return visitor }}
	if err := scan.Run(ctx, options, []*logdir.Partition{p}); err != nil {
		return err
	}
	return visitor.Err
}

// usableBatches is the walk.Visitor that calls visit for each usable batch.
type usableBatches struct {
	walk.NopVisitor
	finding.FirstFailure
	visit func(*walk.Batch)
}

func (v *usableBatches) Batch(b *walk.Batch) error {
	if b.Usable() {
		v.visit(b)
	}
	return nil
}
