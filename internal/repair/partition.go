package repair

import (
	"fmt"
	"path/filepath"
	"slices"

	"kseg/decode/schema"
	"kseg/format"
	"kseg/internal/broker/settings"
	"kseg/internal/finding"
	"kseg/internal/logdir"
	"kseg/internal/rebuild"
	"kseg/internal/verify"
)

// partitionRepair is the work on one partition's logs, indexes, snapshots and epochs.
type partitionRepair struct {
	*planner
	partition *logdir.Partition
	report    *verify.Report
	// faultsBySegment holds the faults that are about one segment.
	faultsBySegment map[*logdir.Segment][]finding.Finding
	// lostOffsetFaults are the faults that say offsets are gone, whose remedy is to accept the loss.
	lostOffsetFaults []finding.Finding
	// snapshotFault is a fault that calls for new producer snapshots, and epochFault one that calls for a new
	// leader-epoch-checkpoint. Each may be nil.
	snapshotFault, epochFault *finding.Finding
	// readsAllSegments says that the whole log must be read, not only the segments at fault.
	readsAllSegments bool
}

func (p *planner) repairPartition(report *verify.Report, faults []finding.Finding) error {
	r := &partitionRepair{planner: p, partition: report.Partition, report: report, faultsBySegment: map[*logdir.Segment][]finding.Finding{}}
	if len(r.partition.Segments) == 0 {
		return r.repairWithoutLog(faults)
	}
	for _, f := range faults {
		r.classifyFault(f)
	}
	blockers, changes := len(r.blockers), r.changeCount
	windows, err := r.rebuildFaultySegments()
	if err != nil {
		return err
	}
	for _, w := range windows {
		if err := r.writeWindow(w); err != nil || len(r.blockers) > blockers {
			return err
		}
	}
	if r.removeObsolete(faults); r.changeCount == changes {
		r.closeGaps()
	}
	return nil
}

// closeGaps renames segments to cover lost offsets, in the formats that have no empty batch. A segment's name may lie
// below its first offset.
func (r *partitionRepair) closeGaps() {
	for _, f := range r.lostOffsetFaults {
		next := r.partition.SegmentWithBase(f.LastOffset + 1)
		if f.Code == finding.OffsetGap && next != nil && next != r.partition.Segments[0] && r.partition.SegmentWithBase(f.FirstOffset) == nil {
			r.renameSegment(next, f.FirstOffset, "The segment takes over the lost offsets before it, as after compaction.")
		}
	}
}

func (r *partitionRepair) repairWithoutLog(faults []finding.Finding) error {
	f := faults[0]
	switch {
	case schema.Topic(r.partition.Topic) == schema.Metadata:
		r.blockers = append(r.blockers, f.With(finding.InMetadataLog))
		return nil
	case !slices.ContainsFunc(faults, func(f finding.Finding) bool { return f.Action == finding.AcceptLoss }):
		for _, f := range faults {
			r.remove(f.File, f.Message+" The partition has no log.")
		}
		return nil
	}
	if r.refuseEmptyRemoteMetadata(r.partition) {
		return nil
	}
	return r.startEmpty(r.partition, faults, f.Message+" An empty log takes its place.")
}

// classifyFault records which work a fault needs.
func (r *partitionRepair) classifyFault(f finding.Finding) {
	segments := r.partition.Segments
	segment := r.partition.SegmentOf(format.ParseFileName(filepath.Base(f.Target)).Offset)
	switch f.Action {
	case finding.WriteSnapshots:
		r.snapshotFault, r.readsAllSegments = &f, true
		return
	case finding.WriteEpochs, finding.WriteRemoteEpochs:
		r.epochFault, r.readsAllSegments = &f, true
		return
	case finding.AcceptLoss:
		if r.lostOffsetFaults = append(r.lostOffsetFaults, f); f.FirstOffset >= 0 {
			segment = r.partition.SegmentOf(f.FirstOffset)
		} else {
			segment = segments[len(segments)-1]
		}
	}
	// Any batch may belong to a transaction whose start or end is in another segment.
	r.readsAllSegments = r.readsAllSegments || r.report.HasTransactions || f.Code == finding.LeaderEpoch
	if segment != nil {
		r.faultsBySegment[segment] = append(r.faultsBySegment[segment], f)
	}
}

// logAtFault reports whether a segment has a fault that new indexes alone do not remove.
func (r *partitionRepair) logAtFault(segment *logdir.Segment) bool {
	return slices.ContainsFunc(r.faultsBySegment[segment], func(f finding.Finding) bool { return f.Action != finding.WriteIndexes })
}

func (p *planner) topicSettings(topic string) *settings.Log {
	return settings.OfTopic(p.image, topic, p.nodeID)
}

// writeWindow puts into the overlay what a window's faults call for.
func (r *partitionRepair) writeWindow(w window) (err error) {
	partition, outcome, c := r.partition, w.result, w.sink
	last := w.until == len(partition.Segments)
	losses := r.lostOffsets(outcome, c.findings, last)
	if len(losses) > 0 && schema.Topic(partition.Topic) == schema.Metadata && !r.isOnlyTornWrite(losses) {
		hole := partition.Finding(finding.MetadataHole, partition.Dir, "The metadata log would have a hole.")
		r.blockers = append(r.blockers, hole.Offsets(losses[0].First, losses[0].Last))
		return nil
	}
	if len(losses) > 0 && schema.Topic(partition.Topic) == schema.RemoteLog && !r.isOnlyTornWrite(losses) && losses[len(losses)-1].Reaches(partition.LogStart()) {
		r.blockers = append(r.blockers, rebuild.RemoteMetadataHole(partition, losses[0]))
		return nil
	}
	if !r.requireTransactionsDecided(outcome) {
		return nil
	}
	for _, loss := range losses {
		r.reportLoss(partition, loss, outcome.End)
	}
	for _, t := range outcome.LostMarkers {
		r.reportOnce(rebuild.DescribeMarker(partition, t))
	}
	r.possiblyOpenTxns[partition.Name()] = append(r.possiblyOpenTxns[partition.Name()], r.options.GivenOutcomes.MayBeRunning(partition, outcome)...)
	r.writeSegments(c.segments, partition.Segments[w.from:w.until], w.from == 0, last)
	lowered := false
	if last && (len(losses) > 0 || len(r.lostOffsetFaults) > 0) {
		if lowered, err = r.adjustToLowerEnd(partition, outcome.End, fmt.Sprintf("The log of %s now ends at offset %d.", filepath.Base(partition.Dir), outcome.End)); err != nil {
			return err
		}
	}
	r.writeSnapshots(c, outcome, losses, lowered)
	if r.epochFault != nil {
		return r.writeEpochs(outcome)
	}
	return nil
}

// isOnlyTornWrite reports whether all that a log loses is a last write, which a broker cuts off by itself.
func (r *partitionRepair) isOnlyTornWrite(losses []rebuild.Loss) bool {
	return len(losses) == 1 && losses[0].Last == finding.Unknown && len(r.lostOffsetFaults) == 0
}

// requireTransactionsDecided adds a blocker for each transaction whose outcome is not known, or that was aborted and
// has no known start. It reports whether there is none.
func (r *partitionRepair) requireTransactionsDecided(outcome *rebuild.Result) bool {
	before := len(r.blockers)
	for _, t := range outcome.Undecided() {
		r.addBlocker(rebuild.DescribeMarker(r.partition, t), finding.Undecided)
	}
	for _, f := range outcome.UnknownAborts {
		if r.options.WithRemote != nil {
			f.Message += " The remote segments that --remote gives do not say either."
		}
		r.blockers = append(r.blockers, f)
	}
	return len(r.blockers) == before
}

// removeObsolete sets aside the files that refer to what is gone, or for which no replacement could be made.
func (r *partitionRepair) removeObsolete(faults []finding.Finding) {
	for _, f := range faults {
		file := format.ParseFileName(filepath.Base(f.File))
		if f.Action == finding.WriteSnapshots && file.Kind == format.SnapshotFile && !r.overlay.Changed(f.File) {
			r.remove(f.File, f.Message)
		}
		if f.Action == finding.AcceptLoss && f.FirstOffset >= 0 && f.FirstOffset < r.partition.Segments[0].Offset {
			r.reportLoss(r.partition, rebuild.Loss{First: f.FirstOffset, Last: f.LastOffset, PreviousTimestamp: format.NoTimestamp, NextTimestamp: format.NoTimestamp}, -1)
			r.trimEpochs(r.partition.Segments[0].Offset)
		}
	}
	if left := slices.IndexFunc(r.partition.Segments, func(s *logdir.Segment) bool { return r.files.Exists(s.Path) }); left > 0 {
		r.trimEpochs(r.partition.Segments[left].Offset)
	}
	for _, orphan := range r.partition.OrphanedIndexes {
		if len(r.lostOffsetFaults) > 0 && !r.files.Exists(r.partition.SegmentPath(orphan.Offset, format.LogFile)) {
			r.remove(orphan.Path, "The log that this index belongs to is gone.")
		}
	}
}
