package repair

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"

	"kseg/format"
	"kseg/internal/finding"
	"kseg/internal/logdir"
	"kseg/internal/rebuild"
	"kseg/internal/sidefile"
)

// keepSegments puts into the overlay what is needed of the segments that were rebuilt from
// sources. first and last say that these begin and end the partition.
func (m *partitionRepair) keepSegments(segments []built, sources []*logdir.Segment, first, last bool) {
	for _, source := range sources {
		if !slices.ContainsFunc(segments, func(s built) bool { return s.Source == source }) {
			m.removeSegment(source, m.why(source)+" Nothing of the log can be read.")
		}
	}
	for i, s := range segments {
		rewritten := s.Altered || s.Trimmed && m.logAtFault(s.Source)
		switch {
		case s.Source == nil:
			m.keepLog(s, "The segment stands in for lost offsets.")
		case s.Size == 0 && (rewritten || m.logAtFault(s.Source)) && (!last || i < len(segments)-1) && (first || i > 0 || rewritten):
			// An empty log would answer look-ups by its file's time.
			m.removeSegment(s.Source, m.why(s.Source)+" No record is left in the segment.")
		case rewritten:
			m.keepLog(s, m.why(s.Source)+" The new segment has the sound batches.")
		case m.bySegment[s.Source] != nil:
			m.keepIndexes(s, i+1 < len(segments) && segments[i+1].Source == nil)
		case s.Source.TxnIndex == "" && first && s.Source.Offset > 0:
			// verify does not ask for the entry of an abort whose records are all in tiered storage.
			if aborts, exists := s.Index(format.TxnIndexFile); exists {
				m.put(m.pathOf(s, format.TxnIndexFile), aborts, "The index is missing.")
			}
		}
	}
}

func (m *partitionRepair) why(segment *logdir.Segment) string {
	faults := m.bySegment[segment]
	if len(faults) == 0 {
		return "The segment has lost offsets."
	}
	at := slices.IndexFunc(faults, func(f finding.Finding) bool { return f.File == segment.Path })
	return faults[max(0, at)].Message
}

// pathOf is where one of a new segment's files goes: in the place of its source's, if it has that name.
func (m *partitionRepair) pathOf(s built, kind format.FileKind) string {
	name := s.Name(kind)
	if s.Source != nil && s.Source.Offset == s.Base {
		if kind == format.LogFile {
			return s.Source.Path
		}
		if path := s.Source.IndexPath(kind); path != "" {
			return path
		}
		if s.Source.State == format.Swap {
			name += ".swap"
		}
	}
	return m.partition.Child(name)
}

func (m *partitionRepair) keepLog(s built, reason string) {
	path := m.pathOf(s, format.LogFile)
	m.overlay.Write(path, s.log)
	m.note(path, reason)
	for _, kind := range logdir.IndexKinds {
		m.keepIndex(s, kind, reason)
	}
}

func (m *partitionRepair) keepIndex(s built, kind format.FileKind, reason string) {
	if data, exists := s.Index(kind); exists {
		m.put(m.pathOf(s, kind), data, reason)
	} else {
		m.remove(m.pathOf(s, kind), reason)
	}
}

// keepIndexes writes the indexes at fault of a sound log. closed says that a new segment follows it.
func (m *partitionRepair) keepIndexes(s built, closed bool) {
	before := m.changes
	for _, kind := range logdir.IndexKinds {
		at := slices.IndexFunc(m.bySegment[s.Source], func(f finding.Finding) bool {
			return f.Action == finding.WriteIndexes && format.ParseFileName(filepath.Base(f.File)).Kind == kind
		})
		switch {
		case at >= 0:
			m.keepIndex(s, kind, m.bySegment[s.Source][at].Message)
		case s.Source.IndexPath(kind) == "":
			m.keepIndex(s, kind, "The index is missing.")
		}
	}
	// These may speak of offsets that are gone, or be padded as only the last segment's may.
	cut := slices.ContainsFunc(m.bySegment[s.Source], func(f finding.Finding) bool { return f.Code == finding.LogCutShort })
	if cut || closed && !s.Source.Sealed() || m.changes == before && !m.onlyGone(s.Source) {
		for _, kind := range logdir.IndexKinds {
			m.keepIndex(s, kind, m.why(s.Source))
		}
	}
	if m.changes > before {
		m.sources[key(s.Source.Path)] = true
	}
}

func (m *partitionRepair) onlyGone(segment *logdir.Segment) bool {
	return !slices.ContainsFunc(m.bySegment[segment], func(f finding.Finding) bool { return f.Action != finding.AcceptLoss })
}

// keepSnapshots writes those that are wrong, and those without which a broker would
// forget its producers or never upload a segment. lowered says that later ones were set aside.
func (m *partitionRepair) keepSnapshots(c *collector, outcome *rebuild.Outcome, losses []rebuild.Loss, lowered bool) {
	for _, s := range c.snapshots {
		path := cmp.Or(s.Path, m.partition.SegmentPath(s.Offset, format.SnapshotFile))
		made := slices.ContainsFunc(c.segments, func(b built) bool { return b.Base == s.Offset && b.isNew() })
		switch {
		case s.Corrupt && !s.Boundary:
			m.remove(path, "The snapshot is corrupt, and the broker has no need of one at this offset.")
		case s.Corrupt:
			m.put(path, s.Data, "The snapshot is corrupt. The new one is made from the log.")
		case s.Stale && (m.snapshots != nil || m.whole && len(losses) > 0 && losses[0].First < s.Offset):
			m.put(path, s.Data, "The snapshot has other transactions open than the log does.")
		case s.Stale || s.Offset == outcome.Start:
		case made, lowered && s.Offset == outcome.End:
			m.put(path, s.Data, "The broker needs the producers' state at this offset.")
		case m.snapshots != nil && m.snapshots.Code != finding.SnapshotCorrupt:
			m.put(path, s.Data, m.snapshots.Message)
		}
	}
}

func (m *partitionRepair) writeEpochs(outcome *rebuild.Outcome) error {
	old, complete := m.partition.EpochsLenient()
	f, below := rebuild.EpochsLost(m.partition)
	if below && m.settings(m.partition.Topic).Tiered() && (!complete || m.epochs.Action == finding.WriteRemoteEpochs) {
		var known bool
		var err error
		old, known, err = rebuild.WithRemoteEpochs(m.ctx, m.options.Walk(), m.original, m.partition, m.topicID(m.partition.Topic), old)
		if !known {
			m.blockers = append(m.blockers, f)
			return err
		}
	}
	entries := rebuild.MergeEpochs(old, outcome.Epochs, outcome.End)
	m.put(m.partition.Child(sidefile.EpochsName), sidefile.EncodeEpochs(entries), m.epochs.Message)
	return nil
}

// trimEpochs moves the first epoch up to the first segment, as a broker does when it deletes
// those before. With tiered storage, that would have it delete their remote copies.
func (m *partitionRepair) trimEpochs(start int64) {
	entries, complete := m.partition.EpochsLenient()
	if !complete || len(entries) == 0 || entries[0].Start >= start || m.settings(m.partition.Topic).Tiered() || m.partition.LogDir.UsesTiering() && m.topicID(m.partition.Topic) == "" {
		return
	}
	for len(entries) > 1 && entries[1].Start <= start {
		entries = entries[1:]
	}
	entries[0].Start = start
	m.put(m.partition.EpochsFile, sidefile.EncodeEpochs(entries), fmt.Sprintf("The log now starts at offset %d.", start))
}
