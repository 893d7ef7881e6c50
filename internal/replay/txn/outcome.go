package txn

import (
	"context"
	"fmt"
	"slices"

	"kseg/index"
	"kseg/internal/logdir"
	"kseg/internal/walk"
)

// Each log loses its own unflushed tail in a power cut. This file finds the outcome of a transaction that is open at
// the end of one log, from the coordinator's log and from the producer's other partitions.

const (
	whyNeverEnded   = "The coordinator will write no marker, and no log shows that it ended."
	whyMayHaveEnded = "It may have committed, but no log has its outcome any more."
)

// producerLogs is what the logs say of one producer.
type producerLogs struct {
	// entry is nil if the coordinator has none.
	entry *Entry
	ends  []producerEnd
	// decisions reads the producer's history in the coordinator's log.
	decisions func() ([]decision, error)
}

func (e *Entry) prepared() bool { return e.Status == prepareCommit || e.Status == prepareAbort }

// includes reports whether the coordinator's unfinished transaction is t.
func (e *Entry) includes(p *logdir.Partition, t *Transaction) bool {
	if e == nil || e.ProducerID != t.ProducerID || !slices.Contains(e.partitions, p.Name()) {
		return false
	}
	rise := int(e.ProducerEpoch) - int(t.ProducerEpoch)
	if e.prepared() && e.bumpsEpoch {
		return rise == 1
	}
	// A coordinator that aborts of its own accord raises the epoch.
	return rise == 0 && (e.Status == ongoing || e.prepared()) || rise == 1 && e.Status == prepareAbort
}

func (l *producerLogs) bumpsEpoch() bool {
	return l.entry != nil && l.entry.bumpsEpoch || slices.ContainsFunc(l.ends, func(p producerEnd) bool { return p.bumpsEpoch })
}

// ahead finds a partition with a batch that must follow a record which the coordinator's log lacks, or nil.
func (l *producerLogs) ahead(id int64) *producerEnd {
	e := l.entry
	if e == nil || e.ProducerID != id {
		return nil
	}
	anyOpen, bumps := slices.ContainsFunc(l.ends, func(p producerEnd) bool { return p.openFrom >= 0 }), l.bumpsEpoch()
	for i, p := range l.ends {
		var ahead bool
		// Where markers do not raise the epoch, only their times tell. Such a loss does no harm unless a transaction is open.
		switch laterMarker := p.lastMarker.timestamp > e.Timestamp && slices.Contains(e.partitions, p.partition.Name()); {
		case e.prepared() && e.bumpsEpoch:
			ahead = p.openFrom >= 0 && p.epoch == e.ProducerEpoch
		case e.prepared():
			ahead = p.openFrom >= 0 && laterMarker
		case !bumps:
			ahead = anyOpen && laterMarker
		}
		if ahead || p.epoch > e.ProducerEpoch {
			return &l.ends[i]
		}
	}
	return nil
}

// outcome is what the other logs say of a transaction that is open in one.
type outcome struct {
	// state is Open if it has not ended.
	state State
	why   string
	// inFlight says that the coordinator will write its marker.
	inFlight bool
}

func (l *producerLogs) outcome(ctx context.Context, options walk.Options, p *logdir.Partition, t *Transaction) (outcome, error) {
	e := l.entry
	inFlight := e.includes(p, t) && l.ahead(t.ProducerID) == nil
	var decided *decision
	certain := true
	if e != nil && (!inFlight || !e.bumpsEpoch) {
		decisions, err := l.decisions()
		if err != nil {
			return outcome{}, err
		}
		decided, certain = l.decisionOn(decisions, p, t)
	}
	switch {
	case inFlight && (decided == nil || decided.completed == 0 || !t.previous.adjacent):
		state := map[Status]State{ongoing: Open, prepareCommit: Committed, prepareAbort: Aborted}[e.Status]
		return outcome{state, fmt.Sprintf("The coordinator has it as %s.", e.Status), true}, nil
	case decided != nil && certain:
		return outcome{state: decided.outcome, why: whyCoordinator}, nil
	}
	found, err := l.markerElsewhere(ctx, options, p, t)
	if found.state == Open && !certain {
		found = outcome{state: Unknown, why: whyMayHaveEnded}
	}
	return found, err
}

// decisionOn finds the coordinator's decision on t, or nil. certain is false if the answer may be wrong.
func (l *producerLogs) decisionOn(decisions []decision, p *logdir.Partition, t *Transaction) (found *decision, certain bool) {
	e, since := l.entry, t.previous.timestamp
	certain = e.source.wholeSince <= max(since, t.LastTimestamp)
	for i, d := range decisions {
		rise, named := int(d.epoch)-int(t.ProducerEpoch), slices.Contains(d.partitions, p.Name())
		switch {
		case d.bumpsEpoch && rise == 1:
			return &decisions[i], named || d.prepared == 0 || d.outcome == Aborted
		case d.bumpsEpoch || !named || d.prepared <= since || rise != 0 && (rise != 1 || d.outcome != Aborted):
		case d.prepared >= t.LastTimestamp:
			return &decisions[i], certain && t.previous.adjacent
		default:
			// Either the decision is on an earlier transaction that is lost, or the producer's clock is ahead.
			certain = false
		}
	}
	return nil, certain || e.bumpsEpoch && e.ProducerID == t.ProducerID && e.ProducerEpoch <= t.ProducerEpoch
}

// markerElsewhere looks for t's marker in the producer's other partitions.
func (l *producerLogs) markerElsewhere(ctx context.Context, options walk.Options, p *logdir.Partition, t *Transaction) (outcome, error) {
	e, bumps := l.entry, l.bumpsEpoch()
	// The coordinator's log has each decision up to its last record.
	known, reached := int64(0), int16(-1)
	if e != nil {
		known, reached = e.Timestamp, e.ProducerEpoch
	}
	isLater := func(epoch int16, timestamp int64) bool {
		if bumps {
			return epoch > t.ProducerEpoch
		}
		return timestamp > max(known, t.previous.timestamp)
	}
	result := outcome{state: Open, why: whyNeverEnded}
	for _, other := range l.ends {
		if other.partition.Name() == p.Name() || !isLater(other.epoch, other.lastMarker.timestamp) {
			continue
		}
		if bumps && reached <= t.ProducerEpoch || !bumps && other.lastMarker.timestamp > t.LastTimestamp {
			result = outcome{state: Unknown, why: whyMayHaveEnded}
		}
		// Without epochs, only the coordinator's last record shows that two partitions were in one transaction.
		together := e.includes(p, t) && e.Status == ongoing && t.previous.timestamp <= known && slices.Contains(e.partitions, other.partition.Name())
		if !bumps && !together {
			continue
		}
		marker, raisesEpoch, err := firstMarker(ctx, options, other.partition, t.ProducerID, isLater)
		if err != nil {
			return result, err
		}
		if marker != nil && (!bumps || raisesEpoch && marker.ProducerEpoch == t.ProducerEpoch+1) {
			return outcome{state: outcomeOf(marker), why: fmt.Sprintf("%s has its marker, at offset %d.", other.partition.Name(), marker.BaseOffset)}, nil
		}
	}
	return result, nil
}

// firstMarker finds a producer's first marker that isLater, or nil. The snapshots tell where to begin.
func firstMarker(ctx context.Context, options walk.Options, p *logdir.Partition, id int64, isLater func(epoch int16, timestamp int64) bool) (marker *walk.Batch, raisesEpoch bool, err error) {
	from, _, err := p.LatestSnapshot(func(_ int64, entries []index.Producer) bool {
		return !slices.ContainsFunc(entries, func(e index.Producer) bool {
			return e.ID == id && (e.OpenTransactionStart >= 0 || isLater(e.Epoch, e.Timestamp))
		})
	})
	if err != nil {
		return nil, false, err
	}
	epoch := int16(-1)
	err = readHeaders(ctx, options, p, max(0, from), func(b *walk.Batch) {
		if marker != nil || b.ProducerID != id {
			return
		}
		if b.ControlType.Marker() && isLater(b.ProducerEpoch, b.MaxTimestamp) {
			copied := *b
			marker, raisesEpoch = &copied, b.ProducerEpoch > epoch
		}
		epoch = b.ProducerEpoch
	})
	return marker, raisesEpoch, err
}
