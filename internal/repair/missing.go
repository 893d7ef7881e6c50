package repair

import (
	"path/filepath"

	"kseg/decode/schema"
	"kseg/format"
	"kseg/internal/finding"
	"kseg/internal/logdir"
	"kseg/internal/rebuild"
	"kseg/internal/sidefile"
	"kseg/internal/store"
)

// makePartition creates an empty partition in the place of one that is gone, as the broker would.
func (p *planner) makePartition(f finding.Finding) error {
	dir, id := f.Target, p.image.TopicID(f.Topic)
	name, named := format.ParseDirName(filepath.Base(dir))
	logDir := p.logDirAt(store.Parent(dir))
	if f.Action != finding.AcceptLoss || !named || name.Topic != f.Topic || id == "" || logDir == nil {
		return nil
	}
	if schema.Topic(f.Topic) == schema.Metadata {
		p.blockers = append(p.blockers, f.With(finding.InMetadataLog))
		return nil
	}
	if p.topicSettings(f.Topic).Tiered() {
		p.addBlocker(f, finding.EpochsInBucket)
		return nil
	}
	gone := &logdir.Partition{Files: p.files, Dir: dir, Topic: f.Topic, Number: f.Partition, LogDir: logDir}
	if p.refuseEmptyRemoteMetadata(gone) {
		return nil
	}
	if !p.files.Exists(dir) {
		p.overlay.Mkdir(dir)
	}
	reason := f.Message + " An empty one takes its place."
	p.writeFile(store.Join(dir, sidefile.TopicIDName), sidefile.EncodeTopicID(id), reason)
	return p.startEmpty(gone, []finding.Finding{f}, reason)
}

// refuseEmptyRemoteMetadata refuses an empty log in the place of __remote_log_metadata, unless the broker can fetch it.
func (p *planner) refuseEmptyRemoteMetadata(gone *logdir.Partition) bool {
	unused := gone.Checkpointed(sidefile.HighWatermarks) == 0 && gone.CleanShutdown()
	if schema.Topic(gone.Topic) != schema.RemoteLog || unused || len(p.otherISRMembers(gone)) > 0 {
		return false
	}
	p.blockers = append(p.blockers, rebuild.RemoteMetadataHole(gone, rebuild.Loss{Last: finding.Unknown}))
	return true
}

// startEmpty gives a partition with no log an empty one, at its log start offset.
func (p *planner) startEmpty(partition *logdir.Partition, findings []finding.Finding, reason string) error {
	start := max(0, partition.Checkpointed(sidefile.LogStartOffsets))
	if len(partition.OrphanedIndexes) > 0 {
		start = max(start, partition.OrphanedIndexes[0].Offset)
	}
	for _, file := range partition.OrphanedIndexes {
		p.remove(file.Path, reason)
	}
	p.writeEmptySegment(partition, start, reason)
	former, _ := rebuild.FormerEnd(partition, start, findings)
	loss := rebuild.Loss{First: start, Last: finding.Unknown, PreviousTimestamp: format.NoTimestamp, NextTimestamp: format.NoTimestamp}
	if former > start {
		loss.Last = former - 1
	}
	// A checkpoint may show that the partition had no record.
	if former > start || partition.Checkpointed(sidefile.HighWatermarks) < 0 || !partition.CleanShutdown() {
		p.reportLoss(partition, loss, start)
	}
	_, err := p.adjustToLowerEnd(partition, start, reason)
	return err
}
