package repair

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"kseg/decode/schema"
	"kseg/internal/agree"
	"kseg/internal/finding"
	"kseg/internal/kafka"
	"kseg/internal/logdir"
	"kseg/internal/rebuild"
	"kseg/internal/replay/txn"
)

// fixDisagreements appends the records that make the logs agree. It comes last, since any other step may change a log's end.
func (p *planner) fixDisagreements() error {
	var tails []*tail
	byLog := map[*logdir.Partition]*tail{}
	for _, d := range p.result.Disagreements {
		for _, fix := range d.Fixes {
			if byLog[fix.Log.Partition] == nil {
				t, err := p.openTail(fix.Log)
				if err != nil {
					return err
				}
				byLog[fix.Log.Partition], tails = t, append(tails, t)
			}
			if fix.Transaction != nil {
				p.decideOutcome(fix.Log.Partition, fix.Transaction)
			}
		}
	}
	// A log that had to be cut first is compared again.
	if p.changes > 0 || len(p.blockers) > 0 {
		return nil
	}
	for _, d := range p.result.Disagreements {
		for _, fix := range d.Fixes {
			if err := byLog[fix.Log.Partition].add(fix); err != nil {
				return fmt.Errorf("%s: %w", fix.Log.Dir, err)
			}
		}
		p.reportFixed(d)
	}
	for _, t := range tails {
		t.write()
	}
	return nil
}

// decideOutcome takes the user's verdict where the logs have none. A transaction that never ended is aborted, as its coordinator would.
func (p *planner) decideOutcome(partition *logdir.Partition, t *txn.Transaction) {
	name, verdicts := rebuild.TransactionName(partition, t), p.options.Verdicts
	switch t.State {
	case txn.Open:
		t.State = cmp.Or(verdicts[name], txn.Open)
	case txn.Unknown:
		t.State = cmp.Or(verdicts[name], verdicts[""], txn.Unknown)
	}
	switch {
	// A log that has lost this marker has lost the groups' later commits too, so an abort only takes them back a little further.
	case t.State == txn.Open, t.State == txn.Unknown && schema.Topic(partition.Topic) == schema.Offsets:
		t.State = txn.Aborted
	case t.State == txn.Unknown:
		message := fmt.Sprintf("Producer %d's transaction from offset %d has no marker. %s To decide it, give --%s %s=abort or =commit.",
			t.ProducerID, t.FirstOffset, t.Lost.Why, rebuild.VerdictFlag, name)
		p.block(partition.Finding(finding.TransactionHangs, partition.Dir, message).Offsets(t.FirstOffset, t.LastOffset), finding.Undecided)
	}
}

func (p *planner) reportFixed(d agree.Disagreement) {
	if len(d.Fixes) == 0 {
		return
	}
	for _, f := range d.Findings {
		for _, fix := range d.Fixes {
			if t := fix.Transaction; t != nil && fix.Log.Dir == f.File && t.FirstOffset == f.FirstOffset {
				f.Message += " " + markerReason(t)
				// An earlier round may have asked the user about this transaction.
				p.Findings = slices.DeleteFunc(p.Findings, func(earlier finding.Finding) bool {
					return earlier.Code == finding.MarkerLost && earlier.File == f.File && strings.Contains(earlier.Message, rebuild.TransactionName(fix.Log.Partition, t)+"=")
				})
			}
		}
		if f.Code == finding.CommitBeyondEnd {
			p.reportConsumedLoss(f)
		}
		p.reportOnce(f.With(finding.Appended))
	}
}

// reportConsumedLoss reports the lost offsets that only a group's commit shows.
func (p *planner) reportConsumedLoss(f finding.Finding) {
	lost := finding.New(finding.RecordsLost, f.File, "").Offsets(f.FirstOffset, f.LastOffset)
	lost.Topic, lost.Partition = f.Topic, f.Partition
	for _, loss := range p.losses[kafka.TopicPartition{Topic: f.Topic, Number: f.Partition}] {
		if loss.Reaches(f.LastOffset) {
			return
		}
		lost.FirstOffset = max(lost.FirstOffset, loss.Last+1)
	}
	lost.Message = fmt.Sprintf("Offsets %d to %d are lost, and perhaps later ones: a group had read that far.", lost.FirstOffset, lost.LastOffset)
	p.Lost = true
	p.reportOnce(lost)
}

func markerReason(t *txn.Transaction) string {
	return fmt.Sprintf("A new marker at offset %d ends producer %d's transaction as %s.", t.Lost.Offset, t.ProducerID, t.State)
}

// askAboutAbandoned refuses a plan that leaves a transaction open whose marker may be lost, unless its coordinator
// will end it. An in-sync replica has the marker too, and a plan for a cluster has every coordinator's log.
func (p *planner) askAboutAbandoned() error {
	coordinator := txn.NewCoordinator(p.options.Walk(), p.found, nil)
	for _, partition := range p.found.Partitions {
		if p.options.LeadersPinned || len(p.inSyncElsewhere(partition)) > 0 {
			continue
		}
		abandoned, err := coordinator.Abandoned(p.ctx, p.options.Walk(), partition, p.mayBeRunning[partition.Name()])
		if err != nil {
			return err
		}
		for _, t := range abandoned {
			p.block(rebuild.DescribeAbandoned(partition, t), finding.Undecided)
		}
	}
	return nil
}
