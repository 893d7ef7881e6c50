package repair

import (
	"path/filepath"
	"slices"

	"kseg/decode/schema"
	"kseg/format"
	"kseg/internal/cluster"
	"kseg/internal/finding"
	"kseg/internal/kafka"
	"kseg/internal/logdir"
	"kseg/internal/replay/metadata"
	"kseg/internal/sidefile"
	"kseg/internal/store/overlay"
)

// Some files hold records that Kafka had already deleted or compacted away. Rewriting or renaming these files would
// bring those records back, or lose current ones, so they are set aside.

// setAsideMerged sets aside the segments that the cleaner has merged into this one, as rsync without --delete leaves
// them.
func (p *planner) setAsideMerged(cleaned *logdir.Segment) (found bool) {
	partition, own := cleaned.Partition, p.summariseLog(cleaned.Path, format.Header{})
	if own.last.LastOffset >= partition.Checkpointed(sidefile.CleanerOffsets) {
		return false
	}
	// One batch alone may have a damaged offset.
	for next := partition.SegmentAfter(cleaned.Offset); next != nil && own.batches > 1 && next.Offset <= own.beforeLast.LastOffset; next = partition.SegmentAfter(next.Offset) {
		if other := p.summariseLog(next.Path, format.Header{}); other.last.LastOffset > own.last.LastOffset {
			break
		}
		p.removeSegment(next, "The segment is from before a compaction, which has merged it into "+filepath.Base(cleaned.Path)+".")
		p.markStale(next.Path)
		p.obsoleteReasons[pathKey(next.Path)], found = "Compaction had removed them.", true
	}
	return found
}

// setAsideEarlierTopic sets aside a directory of a deleted topic of the same name, and adds a blocker for one that may
// be. settled is false if only the directory's topic id is wrong.
func (p *planner) setAsideEarlierTopic(f fault) (settled bool, err error) {
	partition := f.report.Partition
	state := p.image.Partition(partition.Topic, partition.Number)
	id, valid := partition.TopicUUID()
	if state == nil || !valid || f.report.Empty() || p.image.TopicByID(id) != nil || differsByDamage(id, p.image.Topic(partition.Topic).ID) {
		return false, nil
	}
	history, err := p.topicHistory()
	switch {
	case err != nil:
		return false, err
	case history.WasDeleted(id) || slices.Contains(p.deletedTopics, id.String()):
		p.moveAside(partition.Dir, "The directory is of an earlier topic of this name, which the metadata log shows as deleted.")
		p.obsoleteReasons[pathKey(partition.Dir)] = "Their topic was deleted."
	case history.complete && partition.LogEnd().Epoch <= state.LeaderEpoch:
		// This cluster never had such a topic.
		return false, nil
	default:
		p.addBlocker(f.Finding, finding.MayBeEarlierTopic)
		p.stalePaths[pathKey(f.Target)] = true
	}
	return true, nil
}

// differsByDamage reports whether two random ids are too alike to be of two topics.
func differsByDamage(a, b kafka.UUID) bool {
	equal := 0
	for i := range a {
		if a[i] == b[i] {
			equal++
		}
	}
	return equal >= len(a)/2
}

// topicHistory is the creations and deletions in the metadata log. It is complete if that log starts at offset 0 and
// has no hole.
type topicHistory struct {
	metadata.TopicHistory
	complete bool
}

func (p *planner) topicHistory() (*topicHistory, error) {
	if p.cachedTopicHistory != nil {
		return p.cachedTopicHistory, nil
	}
	disks, err := cluster.New(p.found)
	if err != nil {
		return nil, err
	}
	p.cachedTopicHistory = &topicHistory{TopicHistory: metadata.NewTopicHistory()}
	state, err := metadata.Read(p.ctx, p.options.WalkOptions(), disks, metadata.Request{OnChange: p.cachedTopicHistory.Add})
	p.cachedTopicHistory.complete = state != nil && state.FirstOffset == 0 && !state.Incomplete
	return p.cachedTopicHistory, err
}

// reportUnknownStrays reports the -stray directories of topics that the metadata log has never had, as after a start
// with an empty one. A plan for a cluster has judged those already.
func (p *planner) reportUnknownStrays() error {
	if p.options.LeadersPinned {
		return nil
	}
	for _, dir := range p.found.LogDirs {
		strays, err := dir.PartitionsEndingIn(logdir.StrayDir)
		if err != nil {
			return err
		}
		for _, stray := range strays {
			id, valid := stray.TopicUUID()
			if _, hasRecords := stray.LastBatch(); !hasRecords || !valid || p.image.TopicByID(id) != nil {
				continue
			}
			history, err := p.topicHistory()
			if err != nil {
				return err
			}
			if !history.WasDeleted(id) && (history.complete || len(p.image.Features()) > 0 && len(p.image.Topics()) == 0) {
				message := "The metadata log neither has this topic nor shows its deletion, so no broker serves these records."
				p.Findings, p.ErrorsRemain = append(p.Findings, stray.Finding(finding.TopicSetAside, stray.Dir, message)), true
			}
		}
	}
	return nil
}

// dropBelowSnapshot removes a fault from the metadata log by starting that log at a later, valid snapshot.
func (p *planner) dropBelowSnapshot(f fault) bool {
	log := f.report.Partition
	if schema.Topic(log.Topic) != schema.Metadata || p.stalePaths[pathKey(log.Dir)] || f.Action != finding.AskOperator {
		return false
	}
	last := f.LastOffset
	if at := slices.IndexFunc(log.Segments, func(s *logdir.Segment) bool { return s.Path == f.File }); last < 0 && at >= 0 {
		last = log.Segments[at].Next - 1
	}
	for _, snapshot := range slices.Backward(log.KRaftSnapshots) {
		valid := !slices.ContainsFunc(f.report.Findings, func(other finding.Finding) bool { return other.File == snapshot.Path })
		if valid && 0 <= last && last < snapshot.Offset && p.truncateFromStart(log, snapshot.Offset, last, f.Message+" "+filepath.Base(snapshot.Path)+" has all that was lost.") {
			return true
		}
	}
	return false
}

// truncateFromStart removes a log's offsets up to last, and at most those below until. It reports false if the log does
// not continue from there.
func (p *planner) truncateFromStart(log *logdir.Partition, until, last int64, reason string) bool {
	first := log.SegmentAfter(last)
	if first == nil || first.Offset > until {
		if first = log.SegmentOf(until); first == nil || !p.copySegmentFrom(first, until, reason) {
			return false
		}
		first = log.SegmentAfter(until)
	}
	for _, segment := range log.Segments {
		if first != nil && segment.Offset >= first.Offset {
			break
		}
		p.removeSegment(segment, reason)
		p.keptElsewhere[pathKey(segment.Path)] = true
	}
	for _, file := range log.OrphanedIndexes {
		if file.Offset <= last {
			p.remove(file.Path, reason)
		}
	}
	p.markStale(log.FilePath(sidefile.EpochsName))
	return true
}

// copySegmentFrom makes a segment of a log's bytes from the batch at an offset on, or an empty one if the log's batches
// end there.
func (p *planner) copySegmentFrom(segment *logdir.Segment, offset int64, reason string) bool {
	info, err := p.files.Stat(segment.Path)
	if err != nil {
		return false
	}
	position := int64(-1)
	for b := range segment.ValidBatches(0) {
		if b.BaseOffset == offset {
			position = b.Position
		} else if b.LastOffset+1 == offset {
			position = b.End()
		}
	}
	// Damage in the last batch below the offset leaves only the snapshot at the log's end to show that nothing follows.
	if snapshots := segment.Partition.Snapshots; position < 0 && !segment.Closed() && len(snapshots) > 0 && snapshots[len(snapshots)-1].Offset == offset {
		position = info.Size()
	}
	if position < 0 {
		return false
	}
	content := &overlay.Content{Source: p.overlay.Source(segment.Path), Modified: info.ModTime()}
	content.AppendRange(position, info.Size()-position)
	path := segment.Partition.SegmentPath(offset, format.LogFile)
	p.writeContent(path, content, reason)
	return true
}
