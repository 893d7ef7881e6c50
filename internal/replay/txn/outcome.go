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
	// ends has the producer's state at the end of each partition.
	ends []*producerEnd
	// readDecisions reads the producer's history in the coordinator's log.
	readDecisions func() ([]decision, error)
}

func (e *Entry) isPrepared() bool { return e.Status == prepareCommit || e.Status == prepareAbort }

// includes reports whether the coordinator's unfinished transaction is t.
func (e *Entry) includes(p *logdir.Partition, t *Transaction) bool {
	if e == nil || e.ProducerID != t.ProducerID || !slices.Contains(e.Partitions, p.Name()) {
		return false
	}
	rise := int(e.ProducerEpoch) - int(t.ProducerEpoch)
	if e.isPrepared() && e.BumpsEpoch {
		return rise == 1
	}
	// A coordinator that aborts by itself raises the epoch.
	return rise == 0 && (e.Status == ongoing || e.isPrepared()) || rise == 1 && e.Status == prepareAbort
}

// bumpsEpoch reports whether each of the producer's markers raises its epoch.
func (l *producerLogs) bumpsEpoch() bool {
	return l.entry != nil && l.entry.BumpsEpoch || slices.ContainsFunc(l.ends, func(p *producerEnd) bool { return p.BumpsEpoch })
}

// aheadOfCoordinator finds a partition with a batch that must follow a record which the coordinator's log lacks, or nil.
func (l *producerLogs) aheadOfCoordinator(id int64) *producerEnd {
	e := l.entry
	if e == nil || e.ProducerID != id {
		return nil
	}
	anyOpen, bumps := slices.ContainsFunc(l.ends, func(p *producerEnd) bool { return p.OpenFrom >= 0 }), l.bumpsEpoch()
	for _, p := range l.ends {
		var ahead bool
		// Where markers do not raise the epoch, only their timestamps show the order. Such a loss does no harm unless a
		// transaction is open.
		switch laterMarker := p.LastMarker.Timestamp > e.Timestamp && slices.Contains(e.Partitions, p.partition.Name()); {
		case e.isPrepared() && e.BumpsEpoch:
			ahead = p.OpenFrom >= 0 && p.Epoch == e.ProducerEpoch
		case e.isPrepared():
			ahead = p.OpenFrom >= 0 && laterMarker
		case !bumps:
			ahead = anyOpen && laterMarker
		}
		if ahead || p.Epoch > e.ProducerEpoch {
			return p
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
	// endedAt is the time by which its marker was written, or 0.
	endedAt int64
}

func (l *producerLogs) findOutcome(ctx context.Context, options walk.Options, p *logdir.Partition, t *Transaction) (outcome, error) {
	e := l.entry
	inFlight := e.includes(p, t) && l.aheadOfCoordinator(t.ProducerID) == nil
	var decided *decision
	certain := true
	if e != nil && (!inFlight || !e.BumpsEpoch) {
		decisions, err := l.readDecisions()
		if err != nil {
			return outcome{}, err
		}
		decided, certain = l.decisionOn(decisions, p, t)
	}
	switch {
	case inFlight && (decided == nil || decided.Completed == 0 || !t.previousMarker.Adjacent):
		state := map[Status]State{ongoing: Open, prepareCommit: Committed, prepareAbort: Aborted}[e.Status]
		return outcome{state: state, why: fmt.Sprintf("The coordinator has it as %s.", e.Status), inFlight: true}, nil
	case decided != nil && certain:
		return outcome{state: decided.Outcome, why: whyCoordinator, endedAt: decided.Completed}, nil
	}
	found, err := l.findMarkerElsewhere(ctx, options, p, t)
	if found.state == Open && !certain {
		found = outcome{state: Unknown, why: whyMayHaveEnded}
	}
	return found, err
}

// decisionOn finds the coordinator's decision on t, or nil. certain is false if the answer may be wrong.
func (l *producerLogs) decisionOn(decisions []decision, p *logdir.Partition, t *Transaction) (found *decision, certain bool) {
	e, since := l.entry, t.previousMarker.Timestamp
	// The producer's clock may be ahead, but a skipped epoch proves that a decision is missing.
	skipsEpoch := e.CompleteSince > 0 && len(decisions) > 0 && decisions[0].BumpsEpoch && int(decisions[0].Epoch) > int(t.ProducerEpoch)+1
	certain = e.CompleteSince <= max(since, t.LastTimestamp) && !skipsEpoch
	for i, d := range decisions {
		rise, named := int(d.Epoch)-int(t.ProducerEpoch), slices.Contains(d.Partitions, p.Name())
		switch {
		case d.BumpsEpoch && rise == 1:
			return &decisions[i], named || d.Prepared == 0 || d.Outcome == Aborted
		case d.BumpsEpoch || !named || d.Prepared <= since || rise != 0 && (rise != 1 || d.Outcome != Aborted):
		case d.Prepared >= t.LastTimestamp:
			return &decisions[i], certain && t.previousMarker.Adjacent
		default:
			// Either the decision is on an earlier transaction that is lost, or the producer's clock is ahead.
			certain = false
		}
	}
	return nil, certain || e.BumpsEpoch && e.ProducerID == t.ProducerID && e.ProducerEpoch <= t.ProducerEpoch
}

// findMarkerElsewhere looks for t's marker in the producer's other partitions.
func (l *producerLogs) findMarkerElsewhere(ctx context.Context, options walk.Options, p *logdir.Partition, t *Transaction) (outcome, error) {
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
		return timestamp > max(known, t.previousMarker.Timestamp)
	}
	result := outcome{state: Open, why: whyNeverEnded}
	for _, other := range l.ends {
		if other.partition.Name() == p.Name() || !isLater(other.Epoch, other.LastMarker.Timestamp) {
			continue
		}
		if bumps && reached <= t.ProducerEpoch || !bumps && other.LastMarker.Timestamp > t.LastTimestamp {
			result = outcome{state: Unknown, why: whyMayHaveEnded}
		}
		// Without epochs, only the coordinator's last record shows that two partitions were in one transaction.
		together := e.includes(p, t) && e.Status == ongoing && t.previousMarker.Timestamp <= known && slices.Contains(e.Partitions, other.partition.Name())
		if !bumps && !together {
			continue
		}
		m, err := other.firstMarker(ctx, options, isLater)
		if err != nil {
			return result, err
		}
		if m != nil && (bumps && !m.KeepsEpoch && m.Epoch == t.ProducerEpoch+1 || !bumps && m.PreviousTimestamp >= 0 && !isLater(0, m.PreviousTimestamp)) {
			return outcome{state: m.outcome(), why: fmt.Sprintf("%s has its marker, at offset %d.", other.partition.Name(), m.Offset), endedAt: m.Timestamp}, nil
		}
	}
	return result, nil
}

// firstMarker finds the producer's first marker that isLater, or nil. The snapshots show where to begin.
func (p *producerEnd) firstMarker(ctx context.Context, options walk.Options, isLater func(epoch int16, timestamp int64) bool) (first *marker, err error) {
	if p.fromDigest {
		if i := slices.IndexFunc(p.Markers, func(m marker) bool { return isLater(m.Epoch, m.Timestamp) }); i >= 0 {
			first = &p.Markers[i]
		}
		return first, nil
	}
	from, _, err := p.partition.LatestSnapshot(func(_ int64, entries []index.Producer) bool {
		return !slices.ContainsFunc(entries, func(e index.Producer) bool {
			return e.ID == p.ID && (e.OpenTransactionStart >= 0 || isLater(e.Epoch, e.Timestamp))
		})
	})
	if err != nil {
		return nil, err
	}
	epoch := int16(-1)
	err = readHeaders(ctx, options, p.partition, max(0, from), func(b *walk.Batch) {
		if first != nil || b.ProducerID != p.ID {
			return
		}
		if b.ControlType.Marker() && isLater(b.ProducerEpoch, b.MaxTimestamp) {
			first = new(markerOf(b, epoch))
		}
		epoch = b.ProducerEpoch
	})
	return first, err
}
