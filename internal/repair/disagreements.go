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
	"kseg/internal/verify"
)

// fixDisagreements appends the records that make the logs agree: first those that the cluster's plan gives, and in
// the planner's next round the fixes for what the node's own logs still show. It comes last,
// since any other step may change a log's end.
func (p *planner) fixDisagreements() error {
	if len(p.givenFixes) > 0 {
		appended, err := p.appendFixes(p.givenFixes)
		if appended {
			p.givenFixes = nil
		}
		return err
	}
	fixes := p.fixesWithOutcomes(p.result.Disagreements)
	if len(p.blockers) > 0 {
		return nil
	}
	appended, err := p.appendFixes(fixes)
	if appended {
		for _, d := range p.result.Disagreements {
			p.reportFixed(d)
		}
	}
	return err
}

// appendFixes gives each fix a batch at the end of the node's replica. Replicas that end at one offset get the same
// bytes. If a log has to be cut first, it does that instead, and appended is false: call it again in the next round.
func (p *planner) appendFixes(fixes []agree.Fix) (appended bool, err error) {
	reports := map[kafka.TopicPartition]*verify.Report{}
	for _, report := range p.result.Reports {
		if r := report.Partition; r != nil && r.HasPlainName() {
			reports[r.Name()] = report
		}
	}
	var tails []*appendedSegment
	byName := map[kafka.TopicPartition]*appendedSegment{}
	for _, fix := range fixes {
		if byName[fix.TopicPartition] != nil {
			continue
		}
		if reports[fix.TopicPartition] == nil {
			return false, fmt.Errorf("%s: has no directory for %s, which the plan appends to; plan the repair again", p.dirs[0], fix.TopicPartition)
		}
		t, err := p.newAppendedSegment(reports[fix.TopicPartition])
		if err != nil {
			return false, err
		}
		byName[fix.TopicPartition], tails = t, append(tails, t)
	}
	if p.changeCount > 0 || len(p.blockers) > 0 {
		return false, nil
	}
	for _, fix := range fixes {
		t := byName[fix.TopicPartition]
		if err := t.addFix(fix); err != nil {
			return false, fmt.Errorf("%s: %w", t.partition.Dir, err)
		}
	}
	for _, t := range tails {
		t.write()
	}
	return true, nil
}

// fixesWithOutcomes lists the fixes, with an outcome for each marker. It adds a blocker for each that the user must decide.
func (p *planner) fixesWithOutcomes(disagreements []agree.Disagreement) (fixes []agree.Fix) {
	for _, d := range disagreements {
		for _, fix := range d.Fixes {
			if fixes = append(fixes, fix); fix.Marker != nil {
				p.decideOutcome(stubPartition(fix), fix.Marker)
			}
		}
	}
	return fixes
}

// stubPartition makes a partition with names only, since its files may be on another machine.
func stubPartition(fix agree.Fix) *logdir.Partition {
	return &logdir.Partition{Topic: fix.Topic, Number: fix.Number, Dir: fix.Dir}
}

// decideOutcome takes the outcome that the user gave where the logs have none. A transaction that never ended is
// aborted, as its coordinator would.
func (p *planner) decideOutcome(partition *logdir.Partition, t *txn.NeededMarker) {
	name, verdicts := rebuild.TransactionName(partition, t.TransactionAt(-1)), p.options.GivenOutcomes
	switch t.State {
	case txn.Open:
		t.State = cmp.Or(verdicts[name], txn.Open)
	case txn.Unknown:
		t.State = cmp.Or(verdicts[name], verdicts[""], txn.Unknown)
	}
	switch {
	// If __consumer_offsets has lost this marker, it has lost the groups' later commits too, so an abort only moves the
	// groups back a little further.
	case t.State == txn.Open, t.State == txn.Unknown && schema.Topic(partition.Topic) == schema.Offsets:
		t.State = txn.Aborted
	case t.State == txn.Unknown:
		message := fmt.Sprintf("Producer %d's transaction from offset %d has no marker. %s To decide it, give --%s %s=abort or =commit.",
			t.ProducerID, t.FirstOffset, t.Why, rebuild.LostMarkerFlag, name)
		p.addBlocker(partition.Finding(finding.TransactionHangs, partition.Dir, message).Offsets(t.FirstOffset, t.LastOffset), finding.Undecided)
	}
}

// reportFixed reports what the fixes of a disagreement do.
func (p *planner) reportFixed(d agree.Disagreement) {
	if len(d.Fixes) == 0 {
		return
	}
	for _, f := range d.Findings {
		for _, fix := range d.Fixes {
			if t := fix.Marker; t != nil && fix.Dir == f.File && t.FirstOffset == f.FirstOffset {
				f.Message += " " + describeNewMarker(t)
				// An earlier round may have asked the user about this transaction.
				p.Findings = slices.DeleteFunc(p.Findings, func(earlier finding.Finding) bool {
					return earlier.Code == finding.MarkerLost && earlier.File == f.File && strings.Contains(earlier.Message, rebuild.TransactionName(stubPartition(fix), t.TransactionAt(-1))+"=")
				})
			}
		}
		if f.Code == finding.CommitBeyondEnd {
			p.reportLossShownByCommit(f)
		}
		p.reportOnce(f.With(finding.Appended))
	}
}

// reportLossShownByCommit reports the lost offsets that only a group's commit shows.
func (p *planner) reportLossShownByCommit(f finding.Finding) {
	lost := finding.New(finding.RecordsLost, f.File, "").Offsets(f.FirstOffset, f.LastOffset).InPartition(f.TopicPartition())
	for _, loss := range p.losses[f.TopicPartition()] {
		if loss.Reaches(f.LastOffset) {
			return
		}
		lost.FirstOffset = max(lost.FirstOffset, loss.Last+1)
	}
	lost.Message = fmt.Sprintf("Offsets %d to %d are lost, and perhaps later ones: a group had read that far.", lost.FirstOffset, lost.LastOffset)
	p.Lost = true
	p.reportOnce(lost)
}

func describeNewMarker(t *txn.NeededMarker) string {
	return fmt.Sprintf("A new marker ends producer %d's transaction as %s.", t.ProducerID, t.State)
}

// refuseAbandonedTxns refuses a plan that leaves a transaction open whose marker may be lost, unless its coordinator
// will end it. It skips a partition with another replica in sync, which has the marker, and a cluster's plan, which has
// checked every coordinator's log.
func (p *planner) refuseAbandonedTxns() error {
	coordinator := txn.NewCoordinator(p.options.WalkOptions(), p.found, nil)
	for _, partition := range p.found.Partitions {
		if p.options.LeadersPinned || len(p.otherISRMembers(partition)) > 0 {
			continue
		}
		abandoned, err := coordinator.AbandonedAmong(p.ctx, p.options.WalkOptions(), partition, p.possiblyOpenTxns[partition.Name()])
		if err != nil {
			return err
		}
		for _, t := range abandoned {
			p.addBlocker(rebuild.DescribeAbandoned(partition, t), finding.Undecided)
		}
	}
	return nil
}
