package txn

import (
	"fmt"
	"math"

	"kseg/decode/schema"
	"kseg/index"
	"kseg/internal/finding"
	"kseg/internal/walk"
)

// Producer is what the broker remembers of an idempotent producer. What is not
// known is -1.
type Producer struct {
	ID               int64
	Epoch            int16
	CoordinatorEpoch int32
	// LastSequence is -1 after a marker has raised the epoch.
	LastSequence              int32
	LastOffset, LastTimestamp int64
	OpenTransactionStart      int64
	// Duplicates and Skips count the batches whose sequence did not follow the last.
	Duplicates, Skips int64

	// sequenceOffset is the offset that has LastSequence.
	sequenceOffset int64
	// bumpsEpoch says that each of its markers raises its epoch.
	bumpsEpoch bool
	lastMarker previousMarker
}

func (t *tracker) findOrAddProducer(id int64) *Producer {
	if t.lastProducer == nil || t.lastProducer.ID != id {
		if t.lastProducer = t.producers[id]; t.lastProducer == nil {
			t.lastProducer = &Producer{ID: id, Epoch: -1, CoordinatorEpoch: -1, LastSequence: -1, LastOffset: -1, lastMarker: previousMarker{Offset: -1}}
			t.producers[id] = t.lastProducer
		}
	}
	return t.lastProducer
}

func (t *tracker) updateProducer(b *walk.Batch) (err error) {
	// Without --producers, only the coordinator's epoch is needed.
	if b.ProducerID < 0 || !t.request.Producers && !b.Control() {
		return nil
	}
	p := t.findOrAddProducer(b.ProducerID)
	if b.ProducerEpoch != p.Epoch {
		p.Epoch, p.LastSequence = b.ProducerEpoch, -1
	}
	if b.ControlType.Marker() {
		p.CoordinatorEpoch, p.lastMarker = b.CoordinatorEpoch, previousMarker{Offset: b.BaseOffset, Timestamp: b.MaxTimestamp, Outcome: outcomeOf(b)}
	} else if !b.Control() {
		err = t.checkSequence(p, b)
		p.LastSequence, p.sequenceOffset = b.LastSequence(), b.LastOffset
	}
	p.LastOffset, p.LastTimestamp = b.LastOffset, b.MaxTimestamp
	return err
}

func (t *tracker) checkSequence(p *Producer, b *walk.Batch) error {
	expected := int32((int64(p.LastSequence) + 1) & math.MaxInt32)
	if p.LastSequence < 0 || b.BaseSequence < 0 || b.BaseSequence == expected {
		return nil
	}
	// A coordinator starts every batch at sequence 0, whatever its directory is called now.
	topic := t.segment.Partition.Topic
	if schema.Topic(topic).Internal() || topic == "" && b.Transactional() && b.BaseSequence == 0 {
		return nil
	}
	code, what := finding.SequenceDuplicate, "repeats"
	if ahead := (int64(b.BaseSequence) - int64(expected)) & math.MaxInt32; ahead >= math.MaxInt32/2 {
		p.Duplicates++
	} else if p.sequenceOffset < t.afterLastGap {
		// The batches in between may be among the offsets that are gone.
		return nil
	} else {
		code, what = finding.SequenceGap, "skips"
		p.Skips++
	}
	message := fmt.Sprintf("Producer %d %s sequence numbers: the batch starts at %d, where %d was next.", p.ID, what, b.BaseSequence, expected)
	return t.request.Finding(t.segment.Finding(code, message).Bytes(b.Position, b.Size, finding.Unknown).Offsets(b.BaseOffset, b.LastOffset))
}

// addSnapshotProducers takes over the producers whose latest batches are not in the log.
func (t *tracker) addSnapshotProducers(snapshot []index.Producer) {
	for _, entry := range snapshot {
		if !t.request.Producers && entry.OpenTransactionStart < 0 {
			continue
		}
		p := t.findOrAddProducer(entry.ID)
		p.CoordinatorEpoch = max(p.CoordinatorEpoch, entry.CoordinatorEpoch)
		if entry.Epoch > p.Epoch || entry.Epoch == p.Epoch && entry.LastOffset > p.sequenceOffset {
			p.Epoch, p.LastSequence, p.LastTimestamp = entry.Epoch, entry.LastSequence, entry.Timestamp
			p.LastOffset, p.sequenceOffset = max(p.LastOffset, entry.LastOffset), entry.LastOffset
		}
	}
}
