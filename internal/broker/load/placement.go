package load

import (
	"fmt"
	"slices"

	"kseg/internal/cluster"
	"kseg/internal/finding"
	"kseg/internal/kafka"
	"kseg/internal/logdir"
	"kseg/internal/replay/metadata"
	"kseg/internal/sidefile"
	"kseg/internal/store"
)

// placement compares a node's partition directories with the metadata image, as LogManager does to find stray and
// future logs.
type placement struct {
	*node
	// current has each partition's live directory, and future its -future one.
	current, future map[kafka.TopicPartition]*replica
	// absenceExplained has the partitions whose absence a finding explains already.
	absenceExplained map[kafka.TopicPartition]bool
	// emptyStrays holds the partitions whose directory is set aside with nothing in it.
	emptyStrays map[kafka.TopicPartition]bool
	// hasAllPartitions says that the log directories have every partition that their checkpoints list, so they are not a
	// partial copy.
	hasAllPartitions bool
	// imageAssumedEmpty says that the image is the empty one that a lost metadata log would give.
	imageAssumedEmpty bool
	// keepsStrays says that the release deletes strays, but not at this start, since one lacks partition.metadata.
	keepsStrays bool
}

// placeReplicas decides which directories the broker serves, sets aside or deletes, and reports what that loses.
func (n *node) placeReplicas(replicas []*replica) {
	m := &placement{
		node: n, current: make(map[kafka.TopicPartition]*replica, len(replicas)), future: map[kafka.TopicPartition]*replica{},
		absenceExplained: map[kafka.TopicPartition]bool{}, emptyStrays: map[kafka.TopicPartition]bool{},
	}
	if n.Image == nil {
		m.explainMissingImage(replicas)
	}
	m.checkTopicIDs(replicas)
	var strays, leftovers []*replica
	for _, r := range replicas {
		switch {
		case r.isDeleteOrStray():
			leftovers = append(leftovers, r)
		case r.didLoad && m.isStray(r):
			strays = append(strays, r)
		case r.State == logdir.FutureDir:
			m.addReplica(m.future, r)
		default:
			m.addReplica(m.current, r)
		}
	}
	for _, r := range replicas {
		if m.future[r.topicPartition()] == r && !m.promoteFuture(r) {
			leftovers = append(leftovers, r)
		}
	}
	for _, r := range replicas {
		switch {
		case m.current[r.topicPartition()] != r:
		case r.logDir.notServed:
			m.addDiscard(r.partition, m.countRecords(r), finding.Unknown, finding.Unknown)
		default:
			m.checkName(r)
			n.checkServed(r)
		}
	}
	for _, r := range strays {
		m.reportStray(r)
	}
	for _, r := range leftovers {
		m.checkLeftover(r)
	}
	if n.Image != nil {
		m.checkMissingPartitions()
		n.findPeers()
	}
	if n.HasAllLogDirs && len(n.missingDirs) > 0 {
		n.HasAllLogDirs = false
		m.reportMissingLogDir(n.properties.Path + " also has " + joinFirstFew(n.missingDirs) + ", which is gone, or was not given.")
	}
}

// explainMissingImage distinguishes a node that has lost its metadata log from a node whose log is in a log directory that was
// not given.
func (m *placement) explainMissingImage(replicas []*replica) {
	present := map[kafka.TopicPartition]bool{}
	for _, r := range replicas {
		present[r.topicPartition()] = present[r.topicPartition()] || r.State == ""
	}
	listed, lacking, shared := 0, false, false
	for _, d := range m.logDirs {
		for key := range d.Checkpoint(sidefile.HighWatermarks).Offsets {
			listed, lacking = listed+1, lacking || !present[key]
		}
	}
	for key, live := range present {
		shared = shared || live && key.Number > 0 && !present[kafka.TopicPartition{Topic: key.Topic, Number: key.Number - 1}]
	}
	m.hasAllPartitions = listed > 0 && !lacking
	switch first := m.logDirs[0]; {
	case m.metadataDir() != nil:
		m.HasAllLogDirs, m.hasAllPartitions = true, true
		m.addNotChecked("topic ids and missing partitions: the metadata log in " + m.metadataDir().Path + " cannot be used.")
	case m.hasAllPartitions && !shared && first.Bootstrap != "":
		m.Image, m.imageAssumedEmpty = metadata.NewImage(), true
		message := "The metadata log is not among the node's directories, though they hold every partition of their topics, as those " +
			"of a cluster's only node do. Started without it, such a node knows no topic, and "
		if m.Release.DeletesStrays {
			message += "deletes every partition."
		} else {
			message += "sets every partition aside."
		}
		m.report(finding.New(finding.MetadataLogMissing, store.Join(first.Path, cluster.MetadataDirName), message))
	case !m.hasAllPartitions && len(present) == 1:
		// For a support ticket, people copy one partition together with the log directory's own files.
		m.addNotChecked("whether the broker will start: " + joinFirstFew(m.Dirs) + " is a copy of one partition.")
	default:
		m.reportMissingLogDir("The log directory with the node's metadata log is gone, or was not given. Topic ids and missing partitions were not checked.")
	}
}

// assignedPartition finds a partition in the image, if this node has a replica of it.
func (m *placement) assignedPartition(topic *metadata.Topic, number int32) *metadata.Partition {
	if topic == nil {
		return nil
	}
	if p := topic.Partition(number); p != nil && m.hasReplica(p) {
		return p
	}
	return nil
}

func (n *node) hasReplica(p *metadata.Partition) bool {
	return n.NodeID < 0 || slices.Contains(p.Replicas, n.NodeID)
}

// partitionByTopicID finds a replica's partition as the broker does, which never looks at the name.
func (m *placement) partitionByTopicID(r *replica) (*metadata.Topic, *metadata.Partition) {
	id, _ := kafka.ParseUUID(r.topicID)
	topic := m.Image.TopicByID(id)
	return topic, m.assignedPartition(topic, r.Partition)
}

// checkTopicIDs follows the releases that do not treat a directory without partition.metadata as a stray.
func (m *placement) checkTopicIDs(replicas []*replica) {
	for _, r := range replicas {
		if !r.didLoad || r.topicID != "" || r.isDeleteOrStray() {
			continue
		}
		switch p := r.partition; {
		case m.Release.NeedsTopicIDs:
			m.addBlocker(p.Finding(finding.TopicIDMissing, p.FilePath(sidefile.TopicIDName), "The file is missing, and Kafka "+m.Release.Name+" needs it."))
		case !m.Release.DeletesStrays || m.Image == nil:
		case m.assignedPartition(m.Image.Topic(r.Topic), r.Partition) != nil:
			r.topicID = m.Image.Topic(r.Topic).ID.String()
		default:
			m.keepsStrays = true
		}
	}
}

func (m *placement) isStray(r *replica) bool {
	if r.topicID == "" {
		return !m.Release.NeedsTopicIDs && (m.Image != nil || !m.Release.DeletesStrays)
	}
	if m.Image == nil {
		return false
	}
	_, p := m.partitionByTopicID(r)
	return p == nil
}

// checkName reports a directory that the broker keeps for its topic id, though it has the name of another topic.
func (m *placement) checkName(r *replica) {
	if m.Image == nil || !r.didLoad {
		return
	}
	p := r.partition
	topic, _ := m.partitionByTopicID(r)
	if topic == nil || topic.Name == r.Topic {
		return
	}
	if m.assignedPartition(m.Image.Topic(r.Topic), r.Partition) != nil {
		message := fmt.Sprintf("It gives the id of the topic %s. The broker comes up, but fails to serve this partition, and others after it.", topic.Name)
		m.report(p.Finding(finding.TopicIDWrong, p.TopicIDFile, message).With(finding.FailsAfterStart))
		return
	}
	lacksOne := slices.ContainsFunc(topic.Partitions(), func(other *metadata.Partition) bool {
		return m.hasReplica(other) && m.current[kafka.TopicPartition{Topic: topic.Name, Number: other.Number}] == nil
	})
	message := fmt.Sprintf("The directory has the id of the topic %s, but not its name. The broker loads it, and serves nothing from it.", topic.Name)
	m.report(p.Finding(finding.PartitionUnassigned, p.Dir, message).WithIf(lacksOne, finding.MayBeMissing).WithIf(!lacksOne, finding.Unconfirmed))
}

// addReplica adds r to among. Two directories of one partition are a blocker, and the better one is kept.
func (m *placement) addReplica(among map[kafka.TopicPartition]*replica, r *replica) {
	other := among[r.topicPartition()]
	if other == nil {
		among[r.topicPartition()] = r
		return
	}
	if cluster.Rank([]*logdir.Partition{other.partition, r.partition}, -1)[0].Partition == r.partition {
		among[r.topicPartition()], r, other = r, other, r
	}
	f := r.partition.Finding(finding.PartitionTwice, r.partition.Dir, fmt.Sprintf("The partition is in %s too.", other.partition.Dir))
	if cluster.Diverged(r.partition, other.partition) {
		f.Message += " The two have diverged, and that one has the later records."
		f = f.With(finding.Diverged)
	}
	m.addBlocker(f)
}

// promoteFuture follows LogManager.recoverAbandonedFutureLogs: a move that the controller knows of is finished, however
// far it got. It returns false if the start leaves r a -future directory.
func (m *placement) promoteFuture(r *replica) bool {
	if m.Image == nil || !r.didLoad {
		m.absenceExplained[r.topicPartition()] = true
		return false
	}
	_, p := m.partitionByTopicID(r)
	if id, known := p.Directory(m.NodeID); !known || id != r.logDir.directoryID || !m.Release.PromotesFutures {
		return false
	}
	if old := m.current[r.topicPartition()]; old != nil && old.logDir == r.logDir {
		if r.end > old.end {
			message := fmt.Sprintf("The start fails to put %s, which reaches further, in the place of this directory.", r.partition.Dir)
			m.addBlocker(old.partition.Finding(finding.PartitionTwice, old.partition.Dir, message))
			return true
		}
		message := fmt.Sprintf("The start fails to rename this directory to %s, which is there already.", old.partition.Dir)
		m.addBlocker(r.partition.Finding(finding.FutureBehind, r.partition.Dir, message))
		return true
	} else if old != nil && old.end > r.end {
		message := fmt.Sprintf("The start puts this unfinished copy in the place of %s", old.partition.Dir)
		lost := RecordRun{old.end - r.end, r.end, old.end}
		m.Consequences = append(m.Consequences, newLossCause(r.partition.Finding(finding.FutureBehind, r.partition.Dir, message)).withLoss(lost))
		m.addDiscard(old.partition, lost, r.start, r.end)
	}
	m.current[r.topicPartition()] = r
	return true
}

func (m *placement) countRecords(r *replica) RecordRun {
	all, err := m.newLoader(r.partition, r.check, r.loadConfig).countAllRecords()
	m.okOrReport(r.partition, err, unamended)
	return all
}

// reportStray reports a live directory that the start renames to -stray, or deletes.
func (m *placement) reportStray(r *replica) {
	p, all := r.partition, m.countRecords(r)
	if !r.cleanShutdown && p.ListingChanged() {
		return
	}
	if other := m.current[r.topicPartition()]; other != nil && r.State == "" && m.Release.DeletesStrays {
		// A release that deletes strays looks for them only once it has loaded every log.
		m.addBlocker(p.Finding(finding.PartitionTwice, p.Dir, fmt.Sprintf("The partition is in %s too.", other.partition.Dir)))
		return
	}
	f, certain := m.strayFinding(r)
	empty := all.Records == 0 && r.end == 0
	if empty {
		m.emptyStrays[r.topicPartition()] = true
	} else {
		m.absenceExplained[r.topicPartition()] = true
	}
	switch {
	case empty:
		f.Message += ", but it is empty."
		f = f.With(finding.Harmless)
	case f.Severity == finding.Note:
		f.Message += "."
	case !certain || m.keepsStrays:
		f.Message += "."
		f = f.With(finding.Unconfirmed)
	default:
		f = Consequence{Finding: f}.withLoss(all).Finding
		start, end := int64(finding.Unknown), int64(finding.Unknown)
		if other := m.current[r.topicPartition()]; other != nil {
			start, end = other.start, other.end
		} else if m.Image == nil || m.assignedPartition(m.Image.Topic(r.Topic), r.Partition) != nil {
			start, end = 0, 0
		}
		m.addDiscard(p, all, start, end)
	}
	if !m.imageAssumedEmpty {
		m.report(f)
	}
}

// strayFinding says why r is a stray. certain is false if files that were not given could change that.
func (m *placement) strayFinding(r *replica) (f finding.Finding, certain bool) {
	p, result := r.partition, ", so the broker sets the directory aside"
	if m.keepsStrays {
		result = ", so the broker deletes the directory, at the first start at which every directory has a partition.metadata"
	} else if m.Release.DeletesStrays {
		result = ", so Kafka " + m.Release.Name + " deletes the directory"
	}
	if m.Image == nil {
		return p.Finding(finding.TopicIDMissing, p.FilePath(sidefile.TopicIDName), "The file is missing"+result), m.hasAllPartitions
	}
	topic := m.Image.Topic(r.Topic)
	switch {
	case m.assignedPartition(topic, r.Partition) == nil:
		if reason := m.whyRemoved(r); reason != "" {
			return p.Finding(finding.PartitionUnassigned, p.Dir, reason+result).With(finding.Harmless), true
		}
		message := "The metadata log gives this node no such partition" + result
		// The other controllers may know more than this node's copy of the log.
		return p.Finding(finding.PartitionUnassigned, p.Dir, message).WithIf(m.metadataDamaged, finding.MetadataDamaged),
			m.SoleVoter || m.imageAssumedEmpty || r.topicID == "" || topic != nil
	case r.topicID == "":
		return p.Finding(finding.TopicIDMissing, p.FilePath(sidefile.TopicIDName), "The file is missing"+result), true
	case m.justDeleted(r):
		return p.Finding(finding.PartitionUnassigned, p.Dir, m.whyRemoved(r)+result).With(finding.Harmless), true
	}
	message := fmt.Sprintf("It gives the topic id %s, but the metadata log gives %s the id %s", r.topicID, r.Topic, topic.ID)
	return p.Finding(finding.TopicIDWrong, p.TopicIDFile, message+result), true
}

// checkLeftover looks for a partition's only records in a directory that the broker will not serve.
func (m *placement) checkLeftover(r *replica) {
	p, live := r.partition, m.current[r.topicPartition()]
	if !r.didLoad || m.imageAssumedEmpty || m.Image == nil && r.State != logdir.StrayDir || live != nil && (r.State != logdir.StrayDir || r.topicID == live.topicID && live.end >= r.end) {
		return
	}
	var topic *metadata.Topic
	if m.Image != nil {
		topic = m.Image.Topic(r.Topic)
	}
	wanted := m.assignedPartition(topic, r.Partition) != nil && (r.topicID == topic.ID.String() || r.topicID == "" && r.State == logdir.StrayDir)
	if !wanted && r.State != logdir.StrayDir || r.State == logdir.FutureDir && m.inMissingLogDir(topic.Partition(r.Partition)) {
		return
	}
	all := m.countRecords(r)
	switch held := fmt.Sprintf("This directory holds %d records of %s", all.Records, r.topicPartition().String()); {
	case all.Records == 0:
	// Once retention has deleted the start of the live log, the older records in this directory have expired too.
	case !wanted || live != nil && live.start > 0:
		m.Consequences = append(m.Consequences, Consequence{
			Finding: p.Finding(finding.Leftover, p.Dir, held+".").With(finding.Unconfirmed), Condition: finding.Unconfirmed,
			Sentence: "It may be the only copy of its records.",
		})
	default:
		f := p.Finding(finding.OnlyCopy, p.Dir, held+" that no other on this node has, and the broker does not serve them.")
		f = f.Offsets(all.First, all.Next-1).WithDestination(store.Join(r.logDir.Path, r.topicPartition().String())).WithIf(live != nil && live.end > 0, finding.NameInUse)
		if m.absenceExplained[r.topicPartition()] = true; r.deleting {
			f = f.With(finding.CostsRecords)
			m.addDiscard(p, all, 0, 0)
		}
		// A release that does not promote future logs makes an empty log beside this one, and then fails to give this
		// directory the same name.
		if r.State == logdir.FutureDir && !m.Release.PromotesFutures && len(m.logDirs) == 1 {
			m.addBlocker(f)
			return
		}
		m.report(f)
	}
}
