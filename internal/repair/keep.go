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
func (r *partitionRepair) keepSegments(segments []built, sources []*logdir.Segment, first, last bool) {
	for _, source := range sources {
		if !slices.ContainsFunc(segments, func(s built) bool { return s.Source == source }) {
			r.removeSegment(source, r.why(source)+" Nothing of the log can be read.")
		}
	}
	for i, s := range segments {
		rewritten := s.Altered || s.Trimmed && r.logAtFault(s.Source)
		switch {
		case s.Source == nil:
			r.keepLog(s, "The segment covers lost offsets.")
		case s.Size == 0 && (rewritten || r.logAtFault(s.Source)) && (!last || i < len(segments)-1) && (first || i > 0 || rewritten):
			// An empty log would answer look-ups by its file's time.
			r.removeSegment(s.Source, r.why(s.Source)+" No record is left in the segment.")
		case rewritten:
			r.keepLog(s, r.why(s.Source)+" The new segment has the valid batches.")
		case r.bySegment[s.Source] != nil:
			r.keepIndexes(s, i+1 < len(segments) && segments[i+1].Source == nil)
		case s.Source.TxnIndex == "" && first && s.Source.Offset > 0:
			// verify does not ask for the entry of an abort whose records are all in tiered storage.
			if aborts, exists := s.Index(format.TxnIndexFile); exists {
				r.put(r.pathOf(s, format.TxnIndexFile), aborts, "The index is missing.")
			}
		}
	}
}

func (r *partitionRepair) why(segment *logdir.Segment) string {
	faults := r.bySegment[segment]
	if len(faults) == 0 {
		return "The segment has lost offsets."
	}
	at := slices.IndexFunc(faults, func(f finding.Finding) bool { return f.File == segment.Path })
	return faults[max(0, at)].Message
}

// pathOf is where one of a new segment's files goes: in the place of its source's, if it has that name.
func (r *partitionRepair) pathOf(s built, kind format.FileKind) string {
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
	return r.partition.Child(name)
}

func (r *partitionRepair) keepLog(s built, reason string) {
	path := r.pathOf(s, format.LogFile)
	r.overlay.Write(path, s.log)
	r.note(path, reason)
	for _, kind := range logdir.IndexKinds {
		r.keepIndex(s, kind, reason)
	}
}

func (r *partitionRepair) keepIndex(s built, kind format.FileKind, reason string) {
	if data, exists := s.Index(kind); exists {
		r.put(r.pathOf(s, kind), data, reason)
	} else {
		r.remove(r.pathOf(s, kind), reason)
	}
}

// keepIndexes writes the indexes at fault of a valid log. closed says that a new segment follows it.
func (r *partitionRepair) keepIndexes(s built, closed bool) {
	before := r.changes
	for _, kind := range logdir.IndexKinds {
		at := slices.IndexFunc(r.bySegment[s.Source], func(f finding.Finding) bool {
			return f.Action == finding.WriteIndexes && format.ParseFileName(filepath.Base(f.File)).Kind == kind
		})
		switch {
		case at >= 0:
			r.keepIndex(s, kind, r.bySegment[s.Source][at].Message)
		case s.Source.IndexPath(kind) == "":
			r.keepIndex(s, kind, "The index is missing.")
		}
	}
	// The indexes may refer to offsets that are gone, or be padded as only the last segment's may.
	cut := slices.ContainsFunc(r.bySegment[s.Source], func(f finding.Finding) bool { return f.Code == finding.LogCutShort })
	if cut || closed && !s.Source.Sealed() || r.changes == before && !r.onlyGone(s.Source) {
		for _, kind := range logdir.IndexKinds {
			r.keepIndex(s, kind, r.why(s.Source))
		}
	}
	if r.changes > before {
		r.sources[key(s.Source.Path)] = true
	}
}

func (r *partitionRepair) onlyGone(segment *logdir.Segment) bool {
	return !slices.ContainsFunc(r.bySegment[segment], func(f finding.Finding) bool { return f.Action != finding.AcceptLoss })
}

// keepSnapshots writes those that are wrong, and those without which a broker would
// forget its producers or never upload a segment. lowered says that later ones were set aside.
func (r *partitionRepair) keepSnapshots(c *collector, outcome *rebuild.Outcome, losses []rebuild.Loss, lowered bool) {
	for _, s := range c.snapshots {
		path := cmp.Or(s.Path, r.partition.SegmentPath(s.Offset, format.SnapshotFile))
		made := slices.ContainsFunc(c.segments, func(b built) bool { return b.Base == s.Offset && b.isNew() })
		switch {
		case s.Corrupt && !s.Boundary:
			r.remove(path, "The snapshot is corrupt, and the broker has no need of one at this offset.")
		case s.Corrupt:
			r.put(path, s.Data, "The snapshot is corrupt. The new one is made from the log.")
		case s.Stale && (r.snapshots != nil || r.whole && len(losses) > 0 && losses[0].First < s.Offset):
			r.put(path, s.Data, "The snapshot has other transactions open than the log does.")
		case s.Stale || s.Offset == outcome.Start:
		case made, lowered && s.Offset == outcome.End:
			r.put(path, s.Data, "The broker needs the producers' state at this offset.")
		case r.snapshots != nil && r.snapshots.Code != finding.SnapshotCorrupt:
			r.put(path, s.Data, r.snapshots.Message)
		}
	}
}

func (r *partitionRepair) writeEpochs(outcome *rebuild.Outcome) error {
	old, complete := r.partition.EpochsLenient()
	f, _ := rebuild.EpochsLost(r.partition)
	if rebuild.MayBeTiered(r.partition, r.image) && (!complete || r.epochs.Action == finding.WriteRemoteEpochs) {
		remoteLog, err := r.remoteMetadata()
		if err != nil {
			return err
		}
		var known bool
		if old, known = rebuild.WithRemoteEpochs(remoteLog, r.topicID(r.partition.Topic), r.partition.Number, old); !known {
			r.blockers = append(r.blockers, f)
			return nil
		}
	}
	entries := rebuild.MergeEpochs(old, outcome.Epochs, outcome.End)
	r.put(r.partition.Child(sidefile.EpochsName), sidefile.EncodeEpochs(entries), r.epochs.Message)
	return nil
}

// trimEpochs moves the first epoch up to the first segment, as a broker does when it deletes
// those before. With tiered storage, that would have it delete their remote copies.
func (r *partitionRepair) trimEpochs(start int64) {
	entries, complete := r.partition.EpochsLenient()
	if !complete || len(entries) == 0 || entries[0].Start >= start || r.settings(r.partition.Topic).Tiered() || r.partition.LogDir.UsesTiering() && r.topicID(r.partition.Topic) == "" {
		return
	}
	r.put(r.partition.EpochsFile, sidefile.EncodeEpochs(rebuild.EpochsFrom(entries, start)), fmt.Sprintf("The log now starts at offset %d.", start))
}
