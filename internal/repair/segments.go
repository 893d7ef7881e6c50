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

// writeSegments puts into the overlay what is needed of the segments that were rebuilt from
// sources. first and last say that these begin and end the partition.
func (r *partitionRepair) writeSegments(segments []rebuiltSegment, sources []*logdir.Segment, first, last bool) {
	for _, source := range sources {
		if !slices.ContainsFunc(segments, func(s rebuiltSegment) bool { return s.Source == source }) {
			r.removeSegment(source, r.faultMessage(source)+" Nothing of the log can be read.")
		}
	}
	for i, s := range segments {
		rewritten := s.Altered || s.Trimmed && r.logAtFault(s.Source)
		switch {
		case s.Source == nil:
			r.writeLogAndIndexes(s, "The segment covers lost offsets.")
		case s.Size == 0 && (rewritten || r.logAtFault(s.Source)) && (!last || i < len(segments)-1) && (first || i > 0 || rewritten):
			// An empty log would answer look-ups by its file's modification time.
			r.removeSegment(s.Source, r.faultMessage(s.Source)+" No record is left in the segment.")
		case rewritten:
			r.writeLogAndIndexes(s, r.faultMessage(s.Source)+" The new segment has the valid batches.")
		case r.faultsBySegment[s.Source] != nil:
			r.writeFaultyIndexes(s, i+1 < len(segments) && segments[i+1].Source == nil)
		case s.Source.TxnIndex == "" && first && s.Source.Offset > 0:
			// verify does not ask for the entry of an abort whose records are all in tiered storage.
			if aborts, exists := s.Index(format.TxnIndexFile); exists {
				r.writeFile(r.pathOf(s, format.TxnIndexFile), aborts, "The index is missing.")
			}
		}
	}
}

// faultMessage is the message of a fault in the segment's log, or else of its first fault.
func (r *partitionRepair) faultMessage(segment *logdir.Segment) string {
	faults := r.faultsBySegment[segment]
	if len(faults) == 0 {
		return "The segment has lost offsets."
	}
	at := slices.IndexFunc(faults, func(f finding.Finding) bool { return f.File == segment.Path })
	return faults[max(0, at)].Message
}

// pathOf is where one of a new segment's files goes: the path of the source's file, if the segment has the same name.
func (r *partitionRepair) pathOf(s rebuiltSegment, kind format.FileKind) string {
	name := s.FileName(kind)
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
	return r.partition.FilePath(name)
}

func (r *partitionRepair) writeLogAndIndexes(s rebuiltSegment, reason string) {
	path := r.pathOf(s, format.LogFile)
	r.writeContent(path, s.log, reason)
	for _, kind := range logdir.IndexKinds {
		r.writeIndex(s, kind, reason)
	}
}

// writeIndex writes one of the segment's indexes, or removes the file if a broker would have none.
func (r *partitionRepair) writeIndex(s rebuiltSegment, kind format.FileKind, reason string) {
	if data, exists := s.Index(kind); exists {
		r.writeFile(r.pathOf(s, kind), data, reason)
	} else {
		r.remove(r.pathOf(s, kind), reason)
	}
}

// writeFaultyIndexes writes the faulty indexes of a valid log. closed says that a new segment follows it.
func (r *partitionRepair) writeFaultyIndexes(s rebuiltSegment, closed bool) {
	before := r.changeCount
	for _, kind := range logdir.IndexKinds {
		at := slices.IndexFunc(r.faultsBySegment[s.Source], func(f finding.Finding) bool {
			return f.Action == finding.WriteIndexes && format.ParseFileName(filepath.Base(f.File)).Kind == kind
		})
		switch {
		case at >= 0:
			r.writeIndex(s, kind, r.faultsBySegment[s.Source][at].Message)
		case s.Source.IndexPath(kind) == "":
			r.writeIndex(s, kind, "The index is missing.")
		}
	}
	// The indexes may refer to offsets that are gone, or be padded as only the last segment's may.
	cut := slices.ContainsFunc(r.faultsBySegment[s.Source], func(f finding.Finding) bool { return f.Code == finding.LogCutShort })
	if cut || closed && !s.Source.Trimmed() || r.changeCount == before && !r.onlyLostOffsets(s.Source) {
		for _, kind := range logdir.IndexKinds {
			r.writeIndex(s, kind, r.faultMessage(s.Source))
		}
	}
	if r.changeCount > before {
		r.logsOfNewIndexes[pathKey(s.Source.Path)] = true
	}
}

// onlyLostOffsets reports whether the segment has no fault but lost offsets.
func (r *partitionRepair) onlyLostOffsets(segment *logdir.Segment) bool {
	return !slices.ContainsFunc(r.faultsBySegment[segment], func(f finding.Finding) bool { return f.Action != finding.AcceptLoss })
}

// writeSnapshots writes the producer snapshots that are wrong, and those without which a broker would
// forget its producers or never upload a segment. lowered says that later ones were set aside.
func (r *partitionRepair) writeSnapshots(c *overlaySink, outcome *rebuild.Result, losses []rebuild.Loss, lowered bool) {
	for _, s := range c.snapshots {
		path := cmp.Or(s.Path, r.partition.SegmentPath(s.Offset, format.SnapshotFile))
		made := slices.ContainsFunc(c.segments, func(b rebuiltSegment) bool { return b.Base == s.Offset && b.isNew() })
		switch {
		case s.Corrupt && !s.AtSegmentBoundary:
			r.remove(path, "The snapshot is corrupt, and the broker has no need of one at this offset.")
		case s.Corrupt:
			r.writeFile(path, s.Data, "The snapshot is corrupt. The new one is made from the log.")
		case s.Stale && (r.snapshotFault != nil || r.readsAllSegments && len(losses) > 0 && losses[0].First < s.Offset):
			r.writeFile(path, s.Data, "The snapshot has other transactions open than the log does.")
		case s.Stale || s.Offset == outcome.Start:
		case made, lowered && s.Offset == outcome.End:
			r.writeFile(path, s.Data, "The broker needs the producers' state at this offset.")
		case r.snapshotFault != nil && r.snapshotFault.Code != finding.SnapshotCorrupt:
			r.writeFile(path, s.Data, r.snapshotFault.Message)
		}
	}
}

func (r *partitionRepair) writeEpochs(outcome *rebuild.Result) error {
	old, complete := r.partition.EpochsLenient()
	f, _ := rebuild.EpochsLostFinding(r.partition)
	if rebuild.MayBeTiered(r.partition, r.image) && (!complete || r.epochFault.Action == finding.WriteRemoteEpochs) {
		remoteLog, err := r.readRemoteMetadata()
		if err != nil {
			return err
		}
		var known bool
		if old, known = rebuild.WithRemoteEpochs(remoteLog, r.image.TopicID(r.partition.Topic), r.partition.Number, old); !known {
			r.blockers = append(r.blockers, f)
			return nil
		}
	}
	entries := rebuild.MergeEpochs(old, outcome.Epochs, outcome.End)
	r.writeFile(r.partition.FilePath(sidefile.EpochsName), sidefile.EncodeEpochs(entries), r.epochFault.Message)
	return nil
}

// trimEpochs moves the first epoch up to the first segment, as a broker does when it deletes the segments before. It
// skips a tiered log, since the broker would then delete their remote copies.
func (r *partitionRepair) trimEpochs(start int64) {
	entries, complete := r.partition.EpochsLenient()
	if !complete || len(entries) == 0 || entries[0].Start >= start || r.topicSettings(r.partition.Topic).Tiered() || r.partition.LogDir.UsesTiering() && r.image.TopicID(r.partition.Topic) == "" {
		return
	}
	r.writeFile(r.partition.EpochsFile, sidefile.EncodeEpochs(rebuild.EpochsFrom(entries, start)), fmt.Sprintf("The log now starts at offset %d.", start))
}
