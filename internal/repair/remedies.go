package repair

import (
	"path/filepath"
	"slices"

	"kseg/decode/schema"
	"kseg/format"
	"kseg/internal/finding"
	"kseg/internal/logdir"
	"kseg/internal/rebuild"
	"kseg/internal/sidefile"
	"kseg/internal/store"
	"kseg/internal/verify"
)

// applyRemedies works in three stages: file names, the metadata log, then the other logs. A change in
// one stage can remove the faults of the next or change their remedy, so those wait for the next round.
func (p *planner) applyRemedies(faults []fault) error {
	rest, err := p.fixFileNames(faults)
	if err != nil || p.changeCount > 0 {
		return err
	}
	var own, others []fault
	for _, f := range rest {
		if schema.Topic(f.Topic) == schema.Metadata {
			own = append(own, f)
		} else {
			others = append(others, f)
		}
	}
	if err := p.fixContents(own); err != nil || p.changeCount > 0 {
		return err
	}
	if err := p.fixContents(others); err != nil || p.changeCount > 0 || len(p.blockers) > 0 {
		return err
	}
	return p.fixDisagreements()
}

// fixFileNames corrects which files belong to the node, and returns the other faults.
func (p *planner) fixFileNames(faults []fault) (rest []fault, err error) {
	for _, f := range faults {
		done := p.stalePaths[pathKey(f.Target)] || p.fixDirName(f, faults)
		if !done {
			if done, err = p.fixFileName(f); err != nil {
				return nil, err
			}
		}
		if !done {
			rest = append(rest, f)
		}
	}
	return rest, nil
}

// fixContents applies the remedies that change what is in a file, or make a missing partition.
func (p *planner) fixContents(faults []fault) (err error) {
	var reports []*verify.Report
	inLogs := map[*verify.Report][]finding.Finding{}
	for _, f := range faults {
		switch {
		case f.Action == finding.NoAction, f.Action == finding.AppendRecords, p.stalePaths[pathKey(f.Target)]:
		case f.Action == finding.AskOperator:
			p.blockers = append(p.blockers, f.Finding)
		case f.Action == finding.WriteTopicID:
			p.writeTopicID(f)
		case f.Action == finding.RewriteCheckpoint:
			err = p.fixCheckpoint(f)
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
	// The logs cost the most, so they are not read for a plan that is refused anyway.
	if len(p.blockers) > 0 {
		reports = nil
	}
	for _, report := range reports {
		if err := p.repairPartition(report, inLogs[report]); err != nil {
			return err
		}
	}
	p.writeCheckpoints()
	return nil
}

// fixFileName applies a remedy that decides which files belong to the node, and reports whether the fault had one.
func (p *planner) fixFileName(f fault) (bool, error) {
	if p.stalePaths[pathKey(store.Parent(f.Target))] && !p.files.Exists(f.Target) {
		return true, nil
	}
	switch f.Action {
	case finding.KeepOneCopy:
		p.keepOneCopy(f)
	case finding.RenameOrMoveAside:
		if path := p.properLogPath(f); path != "" {
			return true, p.renameLog(f, path)
		}
		p.moveAside(f.Target, f.Message)
	case finding.MoveAside:
		p.moveAside(f.Target, f.Message)
	case finding.RenameLog:
		return true, p.renameLog(f, f.Destination)
	case finding.Rename:
		p.rename(f.Target, f.Destination, f.Message)
	case finding.ResetQuorumState:
		return true, p.resetQuorumState(f)
	case finding.WriteMetaProperties:
		p.fixMeta(f.Finding)
	default:
		return p.fixByMoving(f)
	}
	return true, nil
}

// fixByMoving removes a fault in a file's contents by moving or renaming the file, if it can, and reports whether it
// did.
func (p *planner) fixByMoving(f fault) (bool, error) {
	switch {
	case f.report == nil, f.Action == finding.AppendRecords:
		return false, nil
	case f.Action == finding.WriteTopicID && p.otherCopy(f.report, p.image.TopicID(f.Topic)) != nil:
		p.moveAside(f.report.Partition.Dir, f.Message+" Another log directory has the partition with the right id.")
		p.obsoleteReasons[pathKey(f.report.Partition.Dir)] = "They are not of the present topic of this name."
	case f.Action == finding.WriteTopicID:
		return p.setAsideEarlierTopic(f)
	case p.dropBelowSnapshot(f):
	case isRedundantSnapshot(f):
		p.moveAside(f.File, f.Message+" The metadata log still has all that the snapshot held.")
	default:
		return p.fixSegmentName(f)
	}
	return true, nil
}

// isRedundantSnapshot reports whether a fault is in a snapshot of the metadata log that the node can do without: the
// log reaches the snapshot's offset, from offset 0 or from another snapshot.
func isRedundantSnapshot(f fault) bool {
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

// unreadableFileFinding makes a finding of a file that holds something other than it should, or that the disk has lost.
func unreadableFileFinding(report *verify.Report, err error) (f finding.Finding, repairable bool) {
	path, cause := logdir.SplitInputError(err)
	p := report.Partition
	if p == nil || path == "" || !rebuild.IsCorrupt(err) {
		return f, false
	}
	message := "The file cannot be read: " + cause.Error() + "."
	switch name := filepath.Base(path); format.ParseFileName(name).Kind {
	case format.IndexFile, format.TimeIndexFile, format.TxnIndexFile:
		return p.Finding(finding.IndexMismatch, path, message), true
	case format.SnapshotFile:
		return p.Finding(finding.SnapshotCorrupt, path, message), true
	case format.LogFile:
		return p.Finding(finding.DamagedBytes, path, message), schema.Topic(p.Topic) != schema.Metadata && rebuild.IsUnrecoverable(err)
	case format.UnknownFile:
		f = p.Finding(finding.CheckpointMalformed, path, message)
		if name == sidefile.TopicIDName {
			return f.With(finding.PartitionMetadata), true
		}
		return f.With(finding.EpochCheckpoint), name == sidefile.EpochsName
	}
	return f, false
}

// addBlocker notes that there is no safe plan, for a reason that the finding's own advice does not give.
func (p *planner) addBlocker(f finding.Finding, why finding.Condition) {
	p.blockers = append(p.blockers, finding.New(finding.NoSafePlan, f.File, f.Message).Offsets(f.FirstOffset, f.LastOffset).With(why).InPartition(f.TopicPartition()))
}

func (p *planner) writeTopicID(f fault) {
	dir := store.Parent(f.Target)
	if f.report != nil {
		dir = f.report.Partition.Dir
	}
	id := p.image.TopicID(f.Topic)
	// Without a metadata log, as under ZooKeeper, the topic's other partitions give the answer.
	for _, other := range p.found.Partitions {
		if id == "" && other.Topic == f.Topic && other.LogDir != nil && len(p.image.Topics()) == 0 {
			id, _ = other.TopicID()
		}
	}
	path := store.Join(dir, sidefile.TopicIDName)
	switch {
	case id != "":
		p.writeFile(path, sidefile.EncodeTopicID(id), f.Message+" The new file has the topic's id, "+id+".")
	case p.underZooKeeper(store.Parent(dir)):
		p.remove(path, f.Message+" The controller gives the id again.")
	default:
		p.addBlocker(f.Finding, finding.TopicUnknown)
	}
}
