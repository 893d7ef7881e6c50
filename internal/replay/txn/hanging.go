package txn

import (
	"context"
	"fmt"
	"slices"

	"kseg/internal/cluster"
	"kseg/internal/finding"
	"kseg/internal/logdir"
	"kseg/internal/walk"
)

// HangPrediction says whether an open transaction will be ended.
type HangPrediction uint8

// The predictions.
const (
	// MayHang is the prediction if the coordinator's log does not decide.
	MayHang HangPrediction = iota
	// Hangs is a transaction that the coordinator will never end, and WillEnd one that it will, or has.
	Hangs
	WillEnd
)

// HangCheck is the result of comparing a transaction with the coordinator's log.
type HangCheck struct {
	Prediction HangPrediction
	// Entry is nil if the coordinator's log has none for the producer.
	Entry *Entry
	// Why gives the reason for the prediction in a sentence, for an open transaction.
	Why string
	// NeedsRepair says that to abort the transaction would be wrong, or not enough.
	NeedsRepair bool
}

const (
	whyCoordinatorAbsent  = "Its partition of __transaction_state is not among the paths or beside them."
	whyCoordinatorDamaged = "The coordinator's log is damaged or incomplete where it may have recorded this transaction."
)

// checkHanging follows kafka-transactions.sh find-hanging: a transaction hangs unless the coordinator's entry for
// its producer names the partition. The other cases are for logs that were copied at different times.
func (c *Coordinator) checkHanging(ctx context.Context, p *logdir.Partition, t *Transaction) (HangCheck, error) {
	if c == nil {
		return HangCheck{Why: whyCoordinatorAbsent}, nil
	}
	log, err := c.loadClusterOf(ctx, p, false)
	if err != nil {
		return HangCheck{}, err
	}
	if entry := log.entries[t.ProducerID]; t.State != Open {
		if entry == nil || t.State == Unknown {
			return HangCheck{Entry: entry}, nil
		}
		return HangCheck{Prediction: WillEnd, Entry: entry}, nil
	}
	s := log.checkHanging(p, t)
	oneFile := p.Standalone || p.RequestedFile != nil
	switch {
	case p.Topic == "", s.Prediction == WillEnd && oneFile:
		return s, nil
	case s.Prediction == WillEnd:
		return c.refineHangCheck(ctx, log, p, t, s)
	case oneFile:
		s.Prediction, s.Why = MayHang, "This is one file of a partition, so the marker may be in the next."
		return s, nil
	}
	ahead, err := c.copyWithMarker(ctx, log, p, t)
	if err != nil {
		return s, err
	}
	if ahead != nil {
		s.Prediction, s.Why = WillEnd, fmt.Sprintf("It has ended in %s; this copy lacks the marker.", ahead.Dir)
		return s, nil
	}
	return c.refineHangCheck(ctx, log, p, t, s)
}

func (l *clusterTxnState) checkHanging(p *logdir.Partition, t *Transaction) HangCheck {
	entry := l.entries[t.ProducerID]
	if entry == nil {
		if l.whyIncomplete != "" {
			return HangCheck{Why: l.whyIncomplete}
		}
		return HangCheck{Prediction: Hangs, Why: "The coordinator knows no such producer."}
	}
	unfinished := entry.Status == ongoing || entry.Status == prepareCommit || entry.Status == prepareAbort || entry.Status == prepareEpochFence
	named := slices.Contains(entry.Partitions, p.Name())
	elsewhere := p.NodeID() != entry.coordinatorLog.partition.NodeID()
	switch {
	case p.Topic == "":
		return HangCheck{Prediction: MayHang, Entry: entry, Why: "The directory's name does not say which partition this is."}
	case entry.coordinatorLog.damagedUntil > entry.Offset || entry.coordinatorLog.partition.RequestedFile != nil:
		return HangCheck{Prediction: MayHang, Entry: entry, Why: whyCoordinatorDamaged}
	case unfinished && named && entry.ProducerID == t.ProducerID && entry.Status == ongoing:
		return HangCheck{Prediction: WillEnd, Entry: entry, Why: "The coordinator has it as Ongoing, and aborts it if the producer does not end it in time."}
	case unfinished && named && entry.ProducerID == t.ProducerID:
		return HangCheck{Prediction: WillEnd, Entry: entry, Why: fmt.Sprintf("The coordinator has it as %s, and will write the marker.", entry.Status)}
	case entry.ProducerID == t.ProducerID && t.ProducerEpoch > entry.ProducerEpoch && elsewhere,
		elsewhere && l.outOfSync(entry.coordinatorLog.partition) && t.LastTimestamp > entry.coordinatorLog.lastWrite:
		return HangCheck{Prediction: MayHang, Entry: entry, Why: "This copy of the coordinator's log ends before the transaction's last write."}
	case elsewhere && l.outOfSync(p) && entry.Timestamp > t.LastTimestamp:
		return HangCheck{Prediction: MayHang, Entry: entry, Why: "This replica is out of sync, so the marker may be on the leader."}
	case entry.ProducerID != t.ProducerID:
		return HangCheck{Prediction: Hangs, Entry: entry, Why: fmt.Sprintf("The coordinator has since given its transactional id to producer %d.", entry.ProducerID)}
	case unfinished:
		return HangCheck{Prediction: Hangs, Entry: entry, Why: fmt.Sprintf("The coordinator's %s transaction does not include this partition.", entry.Status)}
	}
	return HangCheck{Prediction: Hangs, Entry: entry, Why: fmt.Sprintf("The coordinator's last state is %s, at epoch %d, so it will write no marker.", entry.Status, entry.ProducerEpoch)}
}

// outOfSync reports whether the metadata log shows that this replica is not in the ISR.
func (l *clusterTxnState) outOfSync(p *logdir.Partition) bool {
	return l.image.OutOfSync(p.Topic, p.Number, p.NodeID())
}

// copyWithMarker gives the partition's best copy, if that is another and t has ended there.
func (c *Coordinator) copyWithMarker(ctx context.Context, log *clusterTxnState, p *logdir.Partition, t *Transaction) (*logdir.Partition, error) {
	copies, err := log.cluster.Copies(p.Topic, p.Number)
	if err != nil || len(copies) == 0 {
		return nil, err
	}
	best := cluster.Rank(copies, log.image.Leader(p.Topic, p.Number))[0].Partition
	if best.LogDir == p.LogDir || best.RequestedFile != nil {
		return nil, nil
	}
	if log.summaries[best] == nil {
		request := &Request{Reporter: finding.Discard{}, OnSummary: func(s *Summary) error {
			log.summaries[best] = s
			return nil
		}}
		if err := Scan(ctx, c.options, []*logdir.Partition{best}, request); err != nil {
			return nil, err
		}
	}
	there := log.summaries[best]
	same := func(o *Transaction) bool { return o.ProducerID == t.ProducerID && o.FirstOffset <= t.LastOffset }
	if there.Unread || there.LogEndOffset <= t.LastOffset+1 || slices.ContainsFunc(there.Open, same) {
		return nil, nil
	}
	return best, nil
}

// AbandonedAmong picks, of some transactions that are open at the end of p, those that the coordinator is not known to end.
func (c *Coordinator) AbandonedAmong(ctx context.Context, options walk.Options, p *logdir.Partition, open []*Transaction) (abandoned []*Transaction, err error) {
	if len(open) == 0 {
		return nil, nil
	}
	var reporter finding.FirstFailure
	err = Scan(ctx, options, []*logdir.Partition{p}, &Request{Reporter: &reporter, Coordinator: c, CheckHanging: true, OnSummary: func(s *Summary) error {
		hanging := map[int64]bool{}
		for _, t := range s.Open {
			// WillEnd is also the prediction if only another replica has the marker.
			hanging[t.ProducerID] = t.HangCheck.Prediction != WillEnd || !t.HangCheck.Entry.includes(p, t)
		}
		abandoned = slices.DeleteFunc(slices.Clone(open), func(t *Transaction) bool { return !hanging[t.ProducerID] })
		return reporter.Err
	}})
	return abandoned, err
}
