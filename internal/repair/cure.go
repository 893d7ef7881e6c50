package repair

import (
	"path/filepath"
	"slices"

	"kseg/decode/schema"
	"kseg/format"
	"kseg/internal/finding"
	"kseg/internal/logdir"
	"kseg/internal/rebuild"
	"kseg/internal/store"
	"kseg/internal/verify"
)

// cure takes each fault's remedy. Names are put right first, since they decide
// what the logs are held against.
func (p *planner) cure(faults []fault) error {
	var rest []fault
	for _, f := range faults {
		// The remote log's metadata may have them.
		if f.Code == finding.RemoteEpochsMissing {
			f.Action = finding.WriteEpochs
		}
		if p.moved[key(f.Target)] {
			continue
		}
		if (f.Code == finding.Stranger || f.Code == finding.PartitionUnassigned) && p.cureFolderName(f, faults) {
			continue
		}
		if done, err := p.cureName(f); err != nil {
			return err
		} else if !done {
			rest = append(rest, f)
		}
	}
	var reports []*verify.Report
	inLogs := map[*verify.Report][]finding.Finding{}
	for _, f := range rest {
		var err error
		switch {
		case f.report != nil && p.moved[key(f.report.Partition.Dir)] || p.moved[key(f.Target)]:
		case f.Action == finding.NoAction:
		case f.Action == finding.AskOperator:
			p.blockers = append(p.blockers, f.Finding)
		case f.Action == finding.WriteTopicID:
			p.writeTopicID(f)
		case f.Action == finding.RewriteCheckpoint:
			err = p.cureCheckpoint(f)
		case f.report == nil:
			err = p.makePartition(f.Finding)
		default:
			if inLogs[f.report] == nil {
				reports = append(reports, f.report)
			}
			inLogs[f.report] = append(inLogs[f.report], f.Finding)
		}
		if err != nil {
			return err
		}
	}
	// The other logs cost the most, and what is done to them rests on the names and the metadata log.
	isMetadata := func(r *verify.Report) bool { return schema.Topic(r.Partition.Topic) == schema.Metadata }
	if at := slices.IndexFunc(reports, isMetadata); at >= 0 {
		before := p.changes
		if err := p.mend(reports[at], inLogs[reports[at]]); err != nil {
			return err
		}
		if reports = slices.Delete(reports, at, at+1); p.changes > before {
			reports = nil
		}
	}
	if len(p.moved)+len(p.blockers) > 0 {
		reports = nil
	}
	for _, report := range reports {
		if err := p.mend(report, inLogs[report]); err != nil {
			return err
		}
	}
	p.writeCheckpoints()
	return nil
}

// cureName takes the remedies that say which files are the node's, and reports whether f has one.
func (p *planner) cureName(f fault) (bool, error) {
	switch {
	case p.moved[key(store.Parent(f.Target))] && !p.exists(f.Target):
		return true, nil
	case f.Code == finding.PartitionTwice && f.report != nil:
		p.keepOneCopy(f)
		return true, nil
	case f.Action == finding.WriteTopicID && f.report != nil && p.twin(f.report, p.topicID(f.Topic)) != nil:
		p.remove(f.report.Partition.Dir, f.Message+" Another log directory has the partition with the right id.")
		p.noteMoved(f.report.Partition.Dir)
		return true, nil
	case f.Action == finding.ResetQuorumState:
		return true, p.resetQuorumState(f)
	case f.Action == finding.MoveAside:
		p.remove(f.Target, f.Message)
		p.noteMoved(f.Target)
		return true, nil
	case f.Code == finding.SegmentMisnamed && f.report != nil:
		return true, p.renameLog(f, f.Destination)
	case f.Action == finding.Rename:
		p.rename(f.Target, f.Destination, f.Message)
		return true, nil
	case f.Action == finding.WriteMetaProperties:
		p.cureMeta(f.Finding)
		return true, nil
	case f.report == nil:
		return false, nil
	}
	if dispensable(f) {
		p.remove(f.File, f.Message+" The metadata log still has all that the snapshot held.")
		p.noteMoved(f.File)
		return true, nil
	}
	return p.cureSegmentName(f)
}

// dispensable reports whether a fault is in a snapshot of the metadata log that the
// node can do without: the log reaches it, from its very start or from another one.
func dispensable(f fault) bool {
	p := f.report.Partition
	at := slices.IndexFunc(p.KRaftSnapshots, func(s *logdir.Segment) bool { return s.Path == f.File })
	if at < 0 || len(p.Segments) == 0 || f.report.End < max(1, p.KRaftSnapshots[at].Offset) {
		return false
	}
	start := p.Segments[0].Offset
	return start == 0 || slices.ContainsFunc(p.KRaftSnapshots, func(s *logdir.Segment) bool {
		return s.Offset >= start && !slices.ContainsFunc(f.report.Findings, func(other finding.Finding) bool { return other.File == s.Path })
	})
}

// unreadable makes a finding of a file that holds something else than it should, or that the disk has lost.
func unreadable(report *verify.Report, err error) (f finding.Finding, curable bool) {
	path, cause := logdir.SplitInputError(err)
	p := report.Partition
	if p == nil || path == "" || !rebuild.Spoilt(err) {
		return f, false
	}
	message := "The file cannot be read: " + cause.Error() + "."
	switch name := filepath.Base(path); format.ParseFileName(name).Kind {
	case format.IndexFile, format.TimeIndexFile, format.TxnIndexFile:
		return p.Finding(finding.IndexMismatch, path, message), true
	case format.SnapshotFile:
		return p.Finding(finding.SnapshotCorrupt, path, message), true
	case format.LogFile:
		return p.Finding(finding.DamagedBytes, path, message), schema.Topic(p.Topic) != schema.Metadata && rebuild.Ruined(err)
	case format.UnknownFile:
		f = p.Finding(finding.CheckpointMalformed, path, message)
		if name == rebuild.TopicIDName {
			return f.Given(finding.PartitionMetadata), true
		}
		return f.Given(finding.EpochCheckpoint), name == logdir.EpochCheckpointName
	}
	return f, false
}

// block notes that there is no safe plan, for a reason that the finding's own advice does not give.
func (p *planner) block(f finding.Finding, why finding.Circumstance) {
	blocker := finding.New(finding.NoSafePlan, f.File, f.Message).Offsets(f.FirstOffset, f.LastOffset).Given(why)
	blocker.Topic, blocker.Partition = f.Topic, f.Partition
	p.blockers = append(p.blockers, blocker)
}

// topicID is what the metadata log calls a topic, or empty.
func (p *planner) topicID(topic string) string {
	if schema.Topic(topic) == schema.Metadata {
		return rebuild.MetadataTopicID
	}
	if known := p.image.Topic(topic); known != nil {
		return known.ID.String()
	}
	return ""
}

func (p *planner) writeTopicID(f fault) {
	dir := store.Parent(f.Target)
	if f.report != nil {
		dir = f.report.Partition.Dir
	}
	id := p.topicID(f.Topic)
	// Without a metadata log, as under ZooKeeper, the topic's other partitions tell.
	for _, other := range p.found.Partitions {
		if id == "" && other.Topic == f.Topic && other.LogDir != nil && len(p.image.Topics()) == 0 {
			id, _ = other.TopicID()
		}
	}
	path := store.Join(dir, rebuild.TopicIDName)
	switch {
	case id != "":
		p.put(path, rebuild.EncodeTopicID(id), f.Message+" The new file has the topic's id, "+id+".")
	case p.underZooKeeper(store.Parent(dir)):
		p.remove(path, f.Message+" The controller gives the id again.")
	default:
		p.block(f.Finding, finding.TopicUnknown)
	}
}

// makePartition stands in for a partition that is gone, as the broker would.
func (p *planner) makePartition(f finding.Finding) error {
	dir, id := f.Target, p.topicID(f.Topic)
	name, named := format.ParseDirName(filepath.Base(dir))
	logDir := p.logDir(store.Parent(dir))
	if f.Action != finding.AcceptLoss || !named || name.Topic != f.Topic || id == "" || logDir == nil {
		return nil
	}
	if schema.Topic(f.Topic) == schema.Metadata {
		p.blockers = append(p.blockers, f.Given(finding.InMetadataLog))
		return nil
	}
	if p.tiered(f.Topic) {
		p.block(f, finding.EpochsInBucket)
		return nil
	}
	gone := &logdir.Partition{Files: p.files, Dir: dir, Topic: f.Topic, Number: f.Partition, LogDir: logDir}
	if !p.exists(dir) {
		p.overlay.Mkdir(dir)
	}
	reason := f.Message + " An empty one takes its place."
	p.put(store.Join(dir, rebuild.TopicIDName), rebuild.EncodeTopicID(id), reason)
	return p.startAfresh(gone, []finding.Finding{f}, reason)
}

// startAfresh gives a partition with no log an empty one, at its log start offset.
func (p *planner) startAfresh(partition *logdir.Partition, findings []finding.Finding, reason string) error {
	start := max(0, partition.Checkpointed(logdir.LogStartOffsets))
	if len(partition.Orphans) > 0 {
		start = max(start, partition.Orphans[0].Offset)
	}
	for _, file := range partition.Orphans {
		p.remove(file.Path, reason)
	}
	for _, kind := range []format.FileKind{format.LogFile, format.IndexFile, format.TimeIndexFile} {
		p.put(store.Join(partition.Dir, format.SegmentFileName(start, kind)), nil, reason)
	}
	former, _ := rebuild.FormerEnd(partition, start, findings)
	loss := rebuild.Loss{First: start, Last: finding.Unknown, After: format.NoTimestamp, Before: format.NoTimestamp}
	if former > start {
		loss.Last = former - 1
	}
	// A checkpoint may know that the partition had no record.
	if former > start || partition.Checkpointed(logdir.HighWatermarks) < 0 || !partition.Clean() {
		p.lose(partition, loss, start)
	}
	_, err := p.lowerEnd(partition, start, reason)
	return err
}
