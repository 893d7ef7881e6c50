package load

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"kseg/format"
	"kseg/index"
	"kseg/internal/finding"
	"kseg/internal/logdir"
)

// producerState is a producer snapshot. It also represents the state that ProducerStateManager builds from it.
type producerState struct {
	// path is empty for state that was built from the log alone.
	path   string
	offset int64
	// isLoaded says that openTransactions is set: the file has been read, or there is none.
	isLoaded         bool
	openTransactions []index.Producer
}

func (l *loader) listSnapshots() error {
	l.snapshots = map[int64]*producerState{}
	return l.eachFile(func(name string, offset int64) error {
		l.snapshots[offset] = &producerState{path: l.pathsByName[name], offset: offset}
		return nil
	}, format.SnapshotFile.Extension())
}

// takeSnapshot records the producer snapshot that the broker takes after it has recovered a segment.
func (l *loader) takeSnapshot(s *segment, state *producerState) {
	if state != nil && s.next > s.base {
		l.snapshots[s.next] = state
	}
}

// loadProducers follows the end of LogLoader.load, and the look-up of the first open transaction that comes next.
func (l *loader) loadProducers() error {
	l.removeStraySnapshots()
	if len(l.snapshots) == 0 && l.cleanShutdown {
		l.checkOpenWithoutSnapshot()
		return nil
	}
	state, err := l.rebuildProducers(l.start, l.end)
	if err != nil {
		return err
	}
	unstable := int64(math.MaxInt64)
	for _, producer := range state.openTransactions {
		unstable = min(unstable, max(producer.OpenTransactionStart, l.start))
		l.checkStaleSnapshot(state, producer)
	}
	if at := l.floorSegment(unstable); unstable < l.end && at >= 0 && !l.segments[at].recovered {
		_, err = l.translateOffset(l.segments[at], unstable)
	}
	return err
}

// removeStraySnapshots keeps the snapshots at a segment's base offset, and the latest if it is above all those.
func (l *loader) removeStraySnapshots() {
	latest := int64(math.MinInt64)
	for offset := range l.snapshots {
		latest = max(latest, offset)
	}
	maps.DeleteFunc(l.snapshots, func(offset int64, _ *producerState) bool {
		at := l.floorSegment(offset)
		return at < 0 || l.segments[at].base != offset && (offset != latest || at < len(l.segments)-1)
	})
}

// rebuildProducers follows UnifiedLog.rebuildProducerState: a snapshot, and a replay from there up to end.
func (l *loader) rebuildProducers(start, end int64) (*producerState, error) {
	maps.DeleteFunc(l.snapshots, func(offset int64, _ *producerState) bool { return offset > end || offset <= start })
	state, from, err := l.loadLatestSnapshot(start)
	if err != nil || from >= end {
		return state, err
	}
	last := l.floorSegment(end)
	for i := max(0, l.floorSegment(from)); i < len(l.segments) && l.segments[i].base < end; i++ {
		if s := l.segments[i]; !s.recovered {
			if err := l.replayProducers(s, max(s.base, from), end, i == last); err != nil {
				return nil, err
			}
		}
	}
	l.snapshots[end] = state
	return state, nil
}

func (l *loader) loadLatestSnapshot(start int64) (*producerState, int64, error) {
	for _, offset := range slices.Backward(slices.Sorted(maps.Keys(l.snapshots))) {
		state := l.snapshots[offset]
		if state.isLoaded {
			return state, offset, nil
		}
		producers, _, corrupt, err := l.files.ReadSnapshot(state.path)
		if err != nil {
			return nil, 0, logdir.InputError(state.path, err)
		}
		if corrupt == nil {
			state.isLoaded, state.openTransactions = true, slices.DeleteFunc(producers, func(p index.Producer) bool { return p.OpenTransactionStart < 0 })
			return state, offset, nil
		}
		delete(l.snapshots, offset)
	}
	return &producerState{isLoaded: true}, start, nil
}

// replayProducers goes through a segment's batches from the offset from. It reads the records only of markers.
func (l *loader) replayProducers(s *segment, from, end int64, holdsEnd bool) error {
	limit := s.size
	if holdsEnd {
		if position, err := l.translateOffset(s, end); err != nil {
			return err
		} else if position >= 0 {
			limit = position
		}
	}
	position, err := l.translateOffset(s, from)
	if err != nil || position < 0 {
		return err
	}
	if position > limit {
		return &corruptRecordError{s, limit, reasonOffsetsBackwards}
	}
	position, err = l.skipValid(s, position)
	for err == nil {
		var f *frame
		if f, err = l.frameAt(s, position, limit); f == nil {
			break
		}
		position = f.end()
		_, err = l.readMarker(s, f)
	}
	return err
}

// readMarker gives the type of a transaction's marker, and -1 for any other batch.
func (l *loader) readMarker(s *segment, f *frame) (format.ControlType, error) {
	if _, err := s.lastOffsetOf(f); err != nil || f.Magic < 2 {
		return -1, err
	}
	h := f.header()
	if !h.Control() || h.ProducerID < 0 || h.Count == 0 {
		return -1, nil
	}
	batch, err := l.readBytes(s, f.position, min(f.Size, windowSize))
	if err != nil {
		return -1, err
	}
	var record format.Record
	if len(batch) > format.HeaderSize && h.Count > 0 && h.Codec() == format.None {
		if _, err := record.Parse(batch[format.HeaderSize:], &h); err == nil {
			kind, keyErr := format.ParseControlType(record.Key)
			if _, valueErr := format.ParseCoordinatorEpoch(record.Value); keyErr == nil && valueErr == nil && kind.Marker() {
				return kind, nil
			}
		}
	}
	return -1, &corruptRecordError{s, f.position, "cannot read a transaction's marker"}
}

// checkOpenWithoutSnapshot reports open transactions that a clean start without a snapshot does not look for.
func (l *loader) checkOpenWithoutSnapshot() {
	if l.check == nil || len(l.check.OpenTxnStarts) == 0 {
		return
	}
	first := slices.Min(slices.Collect(maps.Values(l.check.OpenTxnStarts)))
	message := fmt.Sprintf("The partition has no producer snapshot. After a clean shutdown the broker does not rebuild one, so it "+
		"forgets the transaction that is open since offset %d, and serves its records as committed.", first)
	f := l.partition.Finding(finding.SnapshotMissing, l.partition.SegmentPath(l.end, format.SnapshotFile), message)
	l.otherEffects = append(l.otherEffects, Consequence{Finding: f.Offsets(first, l.end-1)})
}

// checkStaleSnapshot reports a transaction that is open in an old snapshot, and whose batches and marker the
// cleaner has removed.
func (l *loader) checkStaleSnapshot(state *producerState, producer index.Producer) {
	if l.check == nil || state.offset >= l.end || producer.OpenTransactionStart < l.start || !l.partition.Compacted() {
		return
	}
	if _, open := l.check.OpenTxnStarts[producer.ID]; open || l.check.LastMarker[producer.ID] >= state.offset {
		return
	}
	message := fmt.Sprintf("The start takes producer state from this snapshot, in which producer %d has a transaction open. Its marker is "+
		"no longer in the log, so read_committed consumers stop at offset %d permanently.", producer.ID, producer.OpenTransactionStart)
	f := l.partition.Finding(finding.SnapshotStale, state.path, message)
	l.otherEffects = append(l.otherEffects, Consequence{Finding: f.Offsets(producer.OpenTransactionStart, l.end-1)})
}
