package txn

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"kseg/internal/logdir"
	"kseg/internal/walk"
)

// These bound a node's digests. Evidence that is left out makes an outcome Unknown, never wrong.
const (
	// maxMarkers is for one partition, and maxNodeMarkers for all of a node.
	maxMarkers, maxNodeMarkers = 256, 1 << 14
	// maxClosedProducerEnds counts the pairs of a producer and a partition in which it has no open transaction.
	maxClosedProducerEnds = 1 << 13
	// maxLogDecisions counts the decisions of one coordinator's log, and the partitions that they name.
	maxLogDecisions = 1 << 13
)

// Digest is what a Comparison needs of a log that is on another machine. Its JSON is part of an inventory's format.
type Digest struct {
	// Producers has each transactional producer's state at the end of the log.
	Producers []*producerEnd `json:"producers,omitempty"`
	// Entries and Decisions, by producer id, come from a partition of __transaction_state.
	Entries   []*Entry             `json:"entries,omitempty"`
	Decisions map[int64][]decision `json:"decisions,omitempty"`
	// HasUndecodedRecords says that some of its records are not understood.
	HasUndecodedRecords bool `json:"undecoded,omitempty"`
}

// Valid reports whether a digest from a file can be used.
func (d *Digest) Valid() bool {
	for _, decisions := range d.Decisions {
		if slices.ContainsFunc(decisions, func(d decision) bool { return d.Outcome != Committed && d.Outcome != Aborted }) {
			return false
		}
	}
	return !slices.Contains(d.Producers, nil) && !slices.Contains(d.Entries, nil)
}

// Digests gives a Digest for each partition of a node. They have every open transaction, and each producer's latest
// markers.
func Digests(states []*EndState) []Digest {
	digests, byID, transactional := make([]Digest, len(states)), map[int64][]*producerEnd{}, 0
	for _, s := range states {
		for id, p := range s.producers {
			byID[id] = append(byID[id], p)
		}
		transactional += min(1, len(s.markers))
	}
	kept := map[*producerEnd]bool{}
	for _, ends := range byID {
		for _, p := range keepLatest(ends, len(byID)) {
			kept[p] = true
		}
	}
	for i, s := range states {
		markers := map[int64][]marker{}
		for _, m := range s.markers[max(0, len(s.markers)-max(4, maxNodeMarkers/max(1, transactional))):] {
			markers[m.producerID] = append(markers[m.producerID], m)
		}
		for _, id := range slices.Sorted(maps.Keys(s.producers)) {
			if p := *s.producers[id]; kept[s.producers[id]] {
				p.Markers = markers[id]
				digests[i].Producers = append(digests[i].Producers, &p)
			}
		}
	}
	return digests
}

// keepLatest drops the oldest of one producer's partitions in which it has no open transaction.
func keepLatest(ends []*producerEnd, producers int) []*producerEnd {
	left := max(4, maxClosedProducerEnds/producers)
	if len(ends) <= left {
		return ends
	}
	slices.SortStableFunc(ends, func(a, b *producerEnd) int {
		return cmp.Or(cmp.Compare(b.Epoch, a.Epoch), cmp.Compare(b.LastMarker.Timestamp, a.LastMarker.Timestamp))
	})
	return slices.DeleteFunc(ends, func(p *producerEnd) bool {
		if p.OpenFrom < 0 {
			left--
		}
		return p.OpenFrom < 0 && left < 0
	})
}

// ReadCoordinator adds the entries of a partition of __transaction_state, with their latest decisions.
func (d *Digest) ReadCoordinator(ctx context.Context, options walk.Options, p *logdir.Partition) error {
	log := &clusterTxnState{entries: map[int64]*Entry{}, decisions: map[int64][]decision{}}
	replay, err := NewComparison(options).replayCoordinator(ctx, p, log)
	if err != nil {
		return err
	}
	d.HasUndecodedRecords, d.Decisions = replay.skippedAny, map[int64][]decision{}
	for _, name := range slices.Sorted(maps.Keys(replay.entries)) {
		entry := replay.entries[name]
		for _, id := range []int64{entry.PreviousProducerID, entry.ProducerID} {
			all := log.decisions[id]
			from := len(all)
			for room := max(1, maxLogDecisions/len(replay.entries)); from > 0 && room > 0; from-- {
				room -= 1 + len(all[from-1].Partitions)
			}
			if from > 0 {
				entry.CompleteSince = max(entry.CompleteSince, all[from-1].Prepared+1, all[from-1].Completed+1)
			}
			if from < len(all) {
				d.Decisions[id] = slices.Clone(all[from:])
			}
		}
		d.Entries = append(d.Entries, entry)
	}
	return nil
}

// Fill gives the digest of a replica whose holes are filled from another replica that has not diverged. holds says
// which offsets the other replica has, and inHole which offsets d lacks.
func (d Digest) Fill(other Digest, holds, inHole func(offset int64) bool) Digest {
	theirs := map[int64]*producerEnd{}
	for _, p := range other.Producers {
		theirs[p.ID] = p
	}
	own := d.Producers
	d.Producers = nil
	for _, p := range own {
		switch q := theirs[p.ID]; {
		case p.OpenFrom < 0 || !holds(p.OpenFrom):
		case q == nil:
			if holds(p.LastOffset) {
				continue
			}
		case q.OpenFrom < 0 || q.OpenFrom > p.OpenFrom:
			// The marker is in a hole. What follows it is a later transaction.
			if q.LastMarker.Offset < p.LastOffset && q.LastOffset < p.LastOffset {
				later := *p
				later.OpenFrom, later.LastMarker = max(q.OpenFrom, q.LastMarker.Offset+1), q.LastMarker
				q = &later
			}
			p = q
		}
		d.Producers = append(d.Producers, p)
	}
	// A transaction may have all its records in a hole.
	for _, q := range other.Producers {
		if q.OpenFrom < 0 || !inHole(q.OpenFrom) || !holds(q.OpenFrom) {
			continue
		}
		if i := slices.IndexFunc(d.Producers, func(p *producerEnd) bool { return p.ID == q.ID }); i < 0 {
			d.Producers = append(d.Producers, q)
		} else if p := d.Producers[i]; p.OpenFrom < 0 && p.LastOffset < q.OpenFrom {
			d.Producers[i] = q
		}
	}
	at := map[string]int{}
	for i, entry := range d.Entries {
		at[entry.TransactionalID] = i
	}
	d.Entries, d.Decisions = slices.Clone(d.Entries), maps.Clone(d.Decisions)
	for _, entry := range other.Entries {
		switch i, known := at[entry.TransactionalID]; {
		case !known:
			d.Entries = append(d.Entries, entry)
		case entry.Offset > d.Entries[i].Offset || entry.Offset == d.Entries[i].Offset && entry.CompleteSince < d.Entries[i].CompleteSince:
			d.Entries[i] = entry
		default:
			continue
		}
		if d.Decisions == nil {
			d.Decisions = map[int64][]decision{}
		}
		d.Decisions[entry.ProducerID] = other.Decisions[entry.ProducerID]
	}
	return d
}

// AddDigest adds a log. Of p, only the name and the directory's path are used.
func (c *Comparison) AddDigest(p *logdir.Partition, d Digest) {
	for _, producer := range d.Producers {
		own := *producer
		own.partition, own.fromDigest = p, true
		c.producerEnds[own.ID] = append(c.producerEnds[own.ID], &own)
	}
	if len(d.Entries) == 0 {
		return
	}
	from := &coordinatorLog{partition: p}
	c.histories[from] = d.Decisions
	for _, entry := range d.Entries {
		own := *entry
		own.coordinatorLog = from
		c.coordinators.add(&own)
	}
}

// Trim drops each producer's oldest partitions without an open transaction, down to what one node's digests may have,
// so that memory does not grow with the number of nodes.
func (c *Comparison) Trim() {
	for id, ends := range c.producerEnds {
		c.producerEnds[id] = keepLatest(ends, len(c.producerEnds))
	}
}
