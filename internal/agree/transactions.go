package agree

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"kseg/internal/finding"
	"kseg/internal/kafka"
	"kseg/internal/replay/txn"
)

// describeProducer makes the findings and fixes for a producer about which the logs disagree.
func (c *comparison) describeProducer(d *txn.Disagreement) (result Disagreement) {
	who, shared := fmt.Sprintf("producer %d", d.ProducerID), c.otherReplicasOf(c.logsInvolved(d)...)
	if d.Entry != nil {
		who += fmt.Sprintf(" (%q)", d.Entry.TransactionalID)
	}
	if d.WhyCoordinatorBehind != "" {
		log := d.Entry.Log()
		f := log.Finding(finding.CoordinatorBehind, log.Dir, fmt.Sprintf("The transactions of %s would fail, or end wrongly. %s", who, d.WhyCoordinatorBehind))
		others := c.otherReplicasOf(log.Name())
		// A replica that was not given may have the transactions' outcomes.
		if result.Findings = append(result.Findings, f.WithIf(shared > NoOtherReplicas, others.condition(shared))); shared > NoOtherReplicas && !c.ofCluster {
			return result
		}
	}
	for _, t := range d.Open {
		fix := c.newFix(t.Partition.Name())
		fix.Marker = t.NeededMarker
		result.Fixes = append(result.Fixes, fix)
		code, what := finding.TransactionHangs, "hangs, so read_committed consumers stop there"
		if t.State == txn.Committed || t.State == txn.Aborted {
			code, what = finding.MarkerMissing, fmt.Sprintf("was %s, but this log has lost the marker", t.State)
		}
		if !t.InFlight {
			message := fmt.Sprintf("The transaction of %s from offset %d %s. %s", who, t.FirstOffset, what, t.Why)
			f := t.Partition.Finding(code, t.Partition.Dir, message).Offsets(t.FirstOffset, t.LastOffset)
			result.Findings = append(result.Findings, f.WithIf(shared > NoOtherReplicas, c.otherReplicasOf(t.Partition.Name()).condition(shared)))
		}
	}
	if len(result.Findings) == 0 && len(d.Open) > 0 {
		t := d.Open[0]
		message := fmt.Sprintf("The transaction of %s is in flight, and could hang if its coordinator starts before its partitions' leaders. %s", who, t.Why)
		result.Findings = append(result.Findings, t.Partition.Finding(finding.TransactionHangs, t.Partition.Dir, message).Offsets(t.FirstOffset, t.LastOffset))
	}
	if d.NeedsFence {
		reason := fmt.Sprintf("A new record gives %s an epoch above those in its partitions.", who)
		result.Fixes = append(result.Fixes, c.newRecordFix(d.Entry.Log().Name(), d.FenceRecord(c.now), reason))
	}
	if shared > NoOtherReplicas && !c.ofCluster {
		result.Fixes = nil
	}
	return result
}

// logsInvolved lists the logs that the fixes change, or depend on.
func (c *comparison) logsInvolved(d *txn.Disagreement) (names []kafka.TopicPartition) {
	for _, t := range d.Open {
		names = append(names, t.Partition.Name())
	}
	if d.Entry == nil {
		return append(names, c.coordinatorLogs...)
	}
	if names = append(names, d.Entry.Log().Name()); d.NeedsFence {
		// After the fence, the coordinator writes no marker to these partitions.
		names = append(names, d.Entry.Partitions...)
	}
	return names
}

// dropTransient removes from a disagreement what running brokers may have caused, and reports whether anything
// is left. Their logs were read at different times, so only a transaction that had outlived its timeout counts.
func (c *comparison) dropTransient(d *txn.Disagreement) bool {
	names, first := c.logsInvolved(d), int64(math.MaxInt64)
	if d.AheadIn != nil {
		names = append(names, d.AheadIn.Name())
	}
	for _, name := range names {
		if l, _ := c.leader(name); l.RunningAt > 0 {
			first = min(first, l.RunningAt)
		}
	}
	if first == math.MaxInt64 {
		return true
	}
	// The default of transaction.max.timeout.ms, and time for the coordinator's abort and for clocks that differ.
	timeout, lastChange, margin := (15 * time.Minute).Milliseconds(), int64(0), time.Minute.Milliseconds()
	if d.Entry != nil {
		timeout, lastChange = d.Entry.Timeout, d.Entry.Timestamp
	}
	d.WhyCoordinatorBehind, d.NeedsFence = "", false
	d.Open = slices.DeleteFunc(d.Open, func(t txn.Unfinished) bool {
		// A producer may give its records any time, so a broker's timestamp must show the delay too.
		return t.InFlight || t.Timestamp+timeout+margin > first || cmp.Or(t.EndedAt, lastChange)+margin > first
	})
	c.skippedWhileRunning = c.skippedWhileRunning || len(d.Open) == 0
	return len(d.Open) > 0
}
