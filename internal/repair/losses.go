package repair

import (
	"fmt"
	"slices"
	"time"

	"kseg/format"
	"kseg/internal/finding"
	"kseg/internal/logdir"
	"kseg/internal/rebuild"
	"kseg/internal/replay/metadata"
	"kseg/internal/sidefile"
)

// lostOffsets gives what a rebuilt run of segments has lost. If last says that the run ends the log, the snapshots and
// checkpoints say how many offsets are gone from its end.
func (r *partitionRepair) lostOffsets(outcome *rebuild.Result, found []finding.Finding, last bool) []rebuild.Loss {
	losses := outcome.Losses
	if !last {
		return losses
	}
	tail := rebuild.Loss{First: outcome.SourceEnd, Last: finding.Unknown, PreviousTimestamp: outcome.LastTimestamp, NextTimestamp: format.NoTimestamp}
	if n := len(losses) - 1; n >= 0 && (losses[n].Last == finding.Unknown || losses[n].Last == outcome.SourceEnd-1) {
		tail.First, losses = losses[n].First, losses[:n]
	}
	former, cut := rebuild.FormerEnd(r.partition, outcome.SourceEnd, slices.Concat(found, r.lostOffsetFaults))
	switch {
	case former > outcome.SourceEnd || !cut && tail.First < outcome.SourceEnd:
		tail.Last = former - 1
	case !cut:
		return losses
	}
	return append(losses, tail)
}

// reportLoss reports lost offsets, except those below the log start offset. end is where the log now ends, or -1.
func (p *planner) reportLoss(partition *logdir.Partition, loss rebuild.Loss, end int64) {
	start := partition.Checkpointed(sidefile.LogStartOffsets)
	if !loss.Reaches(start) {
		return
	}
	loss.First = max(loss.First, start)
	if next := partition.SegmentAfter(loss.Last); loss.NextTimestamp < 0 && loss.Last != finding.Unknown && next != nil {
		if batch, found := next.FirstBatch(func(b *format.Header) bool { return !b.Control() }); found {
			loss.NextTimestamp = batch.MaxTimestamp
		}
	}
	message := fmt.Sprintf("Offsets %d to %d are lost.", loss.First, loss.Last)
	switch loss.Last {
	case loss.First:
		message = fmt.Sprintf("Offset %d is lost.", loss.First)
	case finding.Unknown:
		message = fmt.Sprintf("The offsets from %d on are lost, and no file tells how many there were.", loss.First)
	}
	message += describeLossTime(loss)
	if end >= 0 && loss.Reaches(end) {
		message += fmt.Sprintf(" New records get the offsets from %d on again: check the groups that have committed past it.", max(end, start))
	}
	if p.topicSettings(partition.Topic).Tiered() {
		message += " The topic is in tiered storage: if they were uploaded, the broker serves them again once the local segment has expired."
	}
	others := p.otherISRMembers(partition)
	if len(others) > 0 {
		message += fmt.Sprintf(" The metadata log shows an in-sync replica on broker %s.", metadata.JoinNodes(others))
	}
	f := partition.Finding(finding.RecordsLost, partition.Dir, message).Offsets(loss.First, loss.Last)
	p.Lost, p.losses[partition.Name()] = true, append(p.losses[partition.Name()], loss)
	p.reportOnce(f.WithIf(len(others) > 0, finding.InSyncElsewhere))
}

// reportOnce reports a finding, unless an earlier round has.
func (p *planner) reportOnce(f finding.Finding) {
	same := f
	if f.Code == finding.RecordsLost {
		// A later round may know less of the same loss.
		same.Message, same.LastOffset = "", finding.Unknown
	}
	if !p.reported[same] {
		p.reported[same], p.Findings = true, append(p.Findings, f)
	}
}

func describeLossTime(loss rebuild.Loss) string {
	show := func(ms int64) string { return time.UnixMilli(ms).UTC().Format("2006-01-02T15:04:05.000Z") }
	switch {
	case loss.PreviousTimestamp >= 0 && loss.NextTimestamp >= 0:
		return fmt.Sprintf(" The records before and after have the timestamps %s and %s.", show(loss.PreviousTimestamp), show(loss.NextTimestamp))
	case loss.PreviousTimestamp >= 0:
		return fmt.Sprintf(" The last record before has the timestamp %s.", show(loss.PreviousTimestamp))
	case loss.NextTimestamp >= 0:
		return fmt.Sprintf(" The first record after has the timestamp %s.", show(loss.NextTimestamp))
	}
	return " No adjacent record shows when they were written."
}

// otherISRMembers lists the other brokers that the metadata log has in the partition's ISR.
func (p *planner) otherISRMembers(partition *logdir.Partition) []int32 {
	state := p.image.Partition(partition.Topic, partition.Number)
	if state == nil || p.nodeID < 0 {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(state.ISR), func(node int32) bool { return node == p.nodeID })
}

// adjustToLowerEnd corrects the snapshots and checkpoints of a log that now ends at end. It reports whether a snapshot had to
// be removed.
func (p *planner) adjustToLowerEnd(partition *logdir.Partition, end int64, reason string) (lowered bool, err error) {
	former, _ := rebuild.FormerEnd(partition, end, nil)
	for _, snapshot := range partition.Snapshots {
		if snapshot.Offset > end {
			p.remove(snapshot.Path, reason)
			lowered = true
		}
	}
	if start := partition.Checkpointed(sidefile.LogStartOffsets); end < start && start <= former {
		// All the remaining records had been deleted, so the log continues from its log start offset.
		p.restartAt(partition, start)
		end, lowered = start, false
	}
	for _, which := range []sidefile.Checkpoint{sidefile.CleanerOffsets, sidefile.RecoveryPoints, sidefile.HighWatermarks} {
		if partition.Checkpointed(which) <= end {
			continue
		}
		c, err := p.editCheckpoint(partition.LogDir, which)
		if err != nil {
			return false, err
		}
		c.offsets[partition.Name()] = end
		c.reason = "It gives offsets beyond the end of a log that has lost records."
	}
	return lowered, nil
}
