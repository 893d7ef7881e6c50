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
	"kseg/internal/replay/txn"
	"kseg/internal/verify"
)

// partitionRepair is the work on one partition's logs, indexes, snapshots and epochs.
type partitionRepair struct {
	*planner
	partition *logdir.Partition
	report    *verify.Report
	// bySegment holds the faults that are about one segment, and gone those of lost offsets.
	bySegment map[*logdir.Segment][]finding.Finding
	gone      []finding.Finding
	// snapshots and epochs are a fault that calls for these to be written, if there is one.
	snapshots, epochs *finding.Finding
	whole             bool
}

func (p *planner) repairPartition(report *verify.Report, faults []finding.Finding) error {
	m := &partitionRepair{planner: p, partition: report.Partition, report: report, bySegment: map[*logdir.Segment][]finding.Finding{}}
	if len(m.partition.Segments) == 0 {
		return m.mendWithoutLog(faults)
	}
	for _, f := range faults {
		m.sort(f)
	}
	blockers, changes := len(m.blockers), m.changes
	windows, err := m.readWindows()
	if err != nil {
		return err
	}
	for _, w := range windows {
		if err := m.keep(w); err != nil || len(m.blockers) > blockers {
			return err
		}
	}
	if m.clearAway(faults); m.changes == changes {
		m.closeGaps()
	}
	return nil
}

// closeGaps is for the formats that have no empty batch. A segment's name may lie below its first offset.
func (m *partitionRepair) closeGaps() {
	for _, f := range m.gone {
		next := m.partition.SegmentAt(f.LastOffset + 1)
		if f.Code == finding.OffsetGap && next != nil && next != m.partition.Segments[0] && m.partition.SegmentAt(f.FirstOffset) == nil {
			m.rebase(next, f.FirstOffset, "The segment takes over the lost offsets before it, as after compaction.")
		}
	}
}

func (m *partitionRepair) mendWithoutLog(faults []finding.Finding) error {
	f := faults[0]
	switch {
	case schema.Topic(m.partition.Topic) == schema.Metadata:
		m.blockers = append(m.blockers, f.With(finding.InMetadataLog))
		return nil
	case !slices.ContainsFunc(faults, func(f finding.Finding) bool { return f.Action == finding.AcceptLoss }):
		for _, f := range faults {
			m.remove(f.File, f.Message+" The partition has no log.")
		}
		return nil
	}
	if m.needsRemoteMetadata(m.partition) {
		return nil
	}
	return m.startAfresh(m.partition, faults, f.Message+" An empty log takes its place.")
}

// sort files a fault under the work that it calls for.
func (m *partitionRepair) sort(f finding.Finding) {
	segments := m.partition.Segments
	segment := m.partition.SegmentOf(format.ParseFileName(filepath.Base(f.Target)).Offset)
	switch f.Action {
	case finding.WriteSnapshots:
		m.snapshots, m.whole = &f, true
		return
	case finding.WriteEpochs, finding.WriteRemoteEpochs:
		m.epochs, m.whole = &f, true
		return
	case finding.AcceptLoss:
		if m.gone = append(m.gone, f); f.FirstOffset >= 0 {
			segment = m.partition.SegmentOf(f.FirstOffset)
		} else {
			segment = segments[len(segments)-1]
		}
	}
	// Any batch may belong to a transaction whose start or end is in another segment.
	m.whole = m.whole || m.report.Transactions || f.Code == finding.LeaderEpoch
	if segment != nil {
		m.bySegment[segment] = append(m.bySegment[segment], f)
	}
}

func (m *partitionRepair) logAtFault(segment *logdir.Segment) bool {
	return slices.ContainsFunc(m.bySegment[segment], func(f finding.Finding) bool { return f.Action != finding.WriteIndexes })
}

func (p *planner) settings(topic string) *settings.Log {
	return settings.OfTopic(p.image, topic, p.nodeID)
}

// keep puts into the overlay what a window's faults call for.
func (m *partitionRepair) keep(w window) (err error) {
	partition, outcome, c := m.partition, w.outcome, w.collector
	last := w.until == len(partition.Segments)
	losses := m.losses(outcome, c.findings, last)
	if len(losses) > 0 && schema.Topic(partition.Topic) == schema.Metadata && !m.tornWrite(losses) {
		hole := partition.Finding(finding.MetadataHole, partition.Dir, "The metadata log would have a hole.")
		m.blockers = append(m.blockers, hole.Offsets(losses[0].First, losses[0].Last))
		return nil
	}
	if len(losses) > 0 && schema.Topic(partition.Topic) == schema.RemoteLog && !m.tornWrite(losses) && losses[len(losses)-1].Reaches(partition.LogStart()) {
		m.blockers = append(m.blockers, rebuild.RemoteMetadataHole(partition, losses[0]))
		return nil
	}
	if !m.decided(outcome.Transactions) {
		return nil
	}
	for _, loss := range losses {
		m.lose(partition, loss, outcome.End)
	}
	for _, t := range outcome.Transactions {
		m.reportOnce(rebuild.DescribeMarker(partition, t))
	}
	for _, f := range c.warnings {
		m.reportOnce(f)
	}
	m.keepSegments(c.segments, partition.Segments[w.from:w.until], w.from == 0, last)
	lowered := false
	if last && (len(losses) > 0 || len(m.gone) > 0) {
		if lowered, err = m.lowerEnd(partition, outcome.End, fmt.Sprintf("The log of %s now ends at offset %d.", filepath.Base(partition.Dir), outcome.End)); err != nil {
			return err
		}
	}
	m.keepSnapshots(c, outcome, losses, lowered)
	if m.epochs != nil {
		return m.writeEpochs(outcome)
	}
	return nil
}

// tornWrite reports whether all that a log loses is a last write, which a broker cuts off by itself.
func (m *partitionRepair) tornWrite(losses []rebuild.Loss) bool {
	return len(losses) == 1 && losses[0].Last == finding.Unknown && len(m.gone) == 0
}

// decided reports whether the outcome of each transaction is known.
func (m *partitionRepair) decided(transactions []*txn.Transaction) bool {
	before := len(m.blockers)
	for _, t := range transactions {
		if t.State != txn.Open && !rebuild.Restored(t) {
			m.block(rebuild.DescribeMarker(m.partition, t), finding.Undecided)
		}
	}
	return len(m.blockers) == before
}

// clearAway sets aside the files that speak of what is gone, or that nothing could be made for.
func (m *partitionRepair) clearAway(faults []finding.Finding) {
	for _, f := range faults {
		file := format.ParseFileName(filepath.Base(f.File))
		if f.Action == finding.WriteSnapshots && file.Kind == format.SnapshotFile && !m.overlay.Changed(f.File) {
			m.remove(f.File, f.Message)
		}
		if f.Action == finding.AcceptLoss && f.FirstOffset >= 0 && f.FirstOffset < m.partition.Segments[0].Offset {
			m.lose(m.partition, rebuild.Loss{First: f.FirstOffset, Last: f.LastOffset, After: format.NoTimestamp, Before: format.NoTimestamp}, -1)
			m.trimEpochs(m.partition.Segments[0].Offset)
		}
	}
	if left := slices.IndexFunc(m.partition.Segments, func(s *logdir.Segment) bool { return m.files.Exists(s.Path) }); left > 0 {
		m.trimEpochs(m.partition.Segments[left].Offset)
	}
	for _, orphan := range m.partition.OrphanedIndexes {
		if len(m.gone) > 0 && !m.files.Exists(m.partition.SegmentPath(orphan.Offset, format.LogFile)) {
			m.remove(orphan.Path, "The log that this index belongs to is gone.")
		}
	}
}
