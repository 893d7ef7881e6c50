package txn

import (
	"context"
	"slices"

	"kseg/internal/logdir"
)

// refineHangCheck corrects a prediction by the coordinator's history and the producer's other partitions, which
// kafka-transactions.sh find-hanging does not use. They show what either log has lost in a crash.
func (c *Coordinator) refineHangCheck(ctx context.Context, log *clusterTxnState, p *logdir.Partition, t *Transaction, s HangCheck) (HangCheck, error) {
	e := s.Entry
	// Copies that were taken at different times disagree without any loss.
	sameTime := e != nil && p.NodeID() == e.Log().NodeID() && log.hasLatest(p) && log.hasLatest(e.Log())
	if s.Prediction == WillEnd && !sameTime {
		return s, nil
	}
	others, err := c.otherPartitions(log, p, t, s)
	if err != nil {
		return s, err
	}
	logs := &producerLogs{entry: e, readDecisions: func() ([]decision, error) {
		_, err := c.loadClusterOf(ctx, p, true)
		return log.decisions[t.ProducerID], err
	}}
	logs.ends = []*producerEnd{{partition: p, ID: t.ProducerID, Epoch: t.ProducerEpoch, OpenFrom: t.FirstOffset, LastMarker: t.previousMarker}}
	for _, other := range others {
		if log.endStates[other.Dir] == nil {
			if log.endStates[other.Dir], err = readEndState(ctx, c.options, other); err != nil {
				return s, err
			}
		}
		if end := log.endStates[other.Dir].producers[t.ProducerID]; end != nil {
			end.partition = other
			logs.ends = append(logs.ends, end)
		}
	}
	found, err := logs.findOutcome(ctx, c.options, p, t)
	if err != nil || found.inFlight {
		return s, err
	}
	if sameTime && e.Log().GrewBeyond(e.coordinatorLog.end) {
		if sameTime = false; s.Prediction == WillEnd {
			return s, nil
		}
	}
	if sameTime {
		if ahead := logs.aheadOfCoordinator(t.ProducerID); ahead != nil {
			s.Prediction, s.Why, s.NeedsRepair = Hangs, logs.describeAhead(ahead), true
		} else if s.Prediction == WillEnd {
			s.Prediction, s.Why, s.NeedsRepair = Hangs, "The coordinator's unfinished transaction is a later one, whose outcome this one would share.", true
		}
	}
	switch found.state {
	case Committed:
		s.Why, s.NeedsRepair = "It committed, but this log lacks the marker. "+found.why, true
	case Unknown:
		s.Why += " " + found.why
	}
	return s, nil
}

// hasLatest reports whether the metadata log shows that no other replica is ahead of this one.
func (l *clusterTxnState) hasLatest(p *logdir.Partition) bool {
	return l.image.NoReplicaAheadOf(p.Topic, p.Number, p.NodeID())
}

// otherPartitions lists the other partitions in which t may have a marker.
func (c *Coordinator) otherPartitions(log *clusterTxnState, p *logdir.Partition, t *Transaction, s HangCheck) (others []*logdir.Partition, err error) {
	switch {
	case s.Prediction == WillEnd && s.Entry.includes(p, t):
		for _, name := range s.Entry.Partitions {
			copies, err := log.cluster.Copies(name.Topic, name.Number)
			if err != nil {
				return nil, err
			}
			others = append(others, copies...)
		}
	case s.Entry == nil && log.whyIncomplete == whyCoordinatorAbsent, len(log.image.Topics()) == 0:
		others = slices.DeleteFunc(slices.Clone(c.found.Partitions), func(q *logdir.Partition) bool { return c.clusterIDOf(q.LogDir) != c.clusterIDOf(p.LogDir) })
	default:
		for _, topic := range log.image.Topics() {
			partitions, err := log.cluster.CopiesOfTopic(topic.Name)
			if err != nil {
				return nil, err
			}
			others = append(others, slices.Concat(partitions...)...)
		}
	}
	return slices.DeleteFunc(others, func(q *logdir.Partition) bool { return q.Name() == p.Name() || q.RequestedFile != nil }), nil
}
