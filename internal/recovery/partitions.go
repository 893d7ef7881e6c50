package recovery

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"

	"kseg/decode/schema"
	"kseg/internal/finding"
	"kseg/internal/inventory"
	"kseg/internal/kafka"
	"kseg/internal/replay/metadata"
)

// Partition is one of the cluster's partitions, as it will be after the plan.
type Partition struct {
	kafka.TopicPartition
	// Copies has at most one copy on each node, and may have directories that end in -stray. The first is the leader's.
	Copies []*Copy
	// Leader is -1 if all of its replicas are on lost nodes.
	Leader int32

	TopicID kafka.UUID
	// replicaNodes are the ids of the nodes that it is assigned to.
	replicaNodes []int32
	// newLeaderEpoch is the leader epoch that the new records give it.
	newLeaderEpoch int32
	// inMetadata is the partition as the old metadata log has it, or nil.
	inMetadata *metadata.Partition
}

func sortedKeys[K cmp.Ordered, V any](m map[K]V) []K { return slices.Sorted(maps.Keys(m)) }

// copiesByTopic lists every node's partition directories, including those that a broker has set aside as -stray.
func (d *decider) copiesByTopic() map[string][]*Copy {
	byTopic := map[string][]*Copy{}
	for _, n := range d.nodes {
		for _, r := range n.Replicas {
			if schema.Topic(r.Topic) != schema.Metadata && len(r.Segments) > 0 {
				byTopic[r.Topic] = append(byTopic[r.Topic], newCopy(n, r))
			}
		}
	}
	return byTopic
}

func (d *decider) choosePartitions() error {
	byTopic := d.copiesByTopic()
	for _, topic := range d.image.Topics() {
		byTopic[topic.Name] = append(byTopic[topic.Name], nil...)
	}
	var guessed []string
	for _, name := range sortedKeys(byTopic) {
		id, err := d.chooseTopicID(name, byTopic[name])
		if err != nil {
			return err
		}
		if id.Reserved() {
			continue
		}
		if d.image.TopicByID(id) == nil {
			guessed = append(guessed, name)
		}
		d.addTopic(name, id, byTopic[name])
	}
	// A broker deletes the remote segments of a topic that has lost its tiered storage settings.
	if (len(guessed) > 0 || d.MetadataLog == nil) && slices.ContainsFunc(d.nodes, (*inventory.Node).UsesTiering) {
		return d.refusal(finding.TieredCluster, "The cluster uses tiered storage, and the directories do not say which topics do.")
	}
	if len(guessed) > 0 {
		d.reportAssumption("Taken from their directories, with as many partitions and replicas as those show: %s. Their settings are not known, so "+
			"they get unlimited retention, and only those of offsets, transactions and schemas are compacted. Set these again once the cluster runs.", finding.JoinFirst(guessed, 20))
	}
	return nil
}

// chooseTopicID gives the id of the topic that will have this name, or zero if no topic will.
func (d *decider) chooseTopicID(name string, dirs []*Copy) (id kafka.UUID, err error) {
	if known := d.image.Topic(name); known != nil {
		id = known.ID
	}
	if !d.RebuildMetadata {
		return id, nil
	}
	var withRecords, empty []kafka.UUID
	for _, dir := range dirs {
		switch {
		case dir.topicID.Reserved() || dir.topicID != id && d.topicHistory.WasDeleted(dir.topicID) || slices.Contains(withRecords, dir.topicID):
		case dir.hasRecords():
			withRecords = append(withRecords, dir.topicID)
		default:
			empty = append(empty, dir.topicID)
		}
	}
	switch {
	case len(withRecords) > 1:
		return id, d.refusal(finding.TwoTopics, "The directories of %s have records under two topic ids, %s and %s.", name, withRecords[0], withRecords[1])
	case len(withRecords) == 1:
		return withRecords[0], nil
	case !id.Reserved():
	case len(empty) > 0:
		return empty[0], nil
	case slices.ContainsFunc(dirs, func(dir *Copy) bool { return dir.topicID.Reserved() }):
		// As in Kafka's Uuid.randomUuid, the text must not start with a dash.
		rand.Read(id[:])
		id[0] &= 0x7f
	}
	return id, nil
}

func (d *decider) addTopic(name string, id kafka.UUID, dirs []*Copy) {
	byNumber, count := map[int32][]*Copy{}, int32(0)
	known := d.image.TopicByID(id)
	if known != nil {
		count = int32(known.PartitionCount())
	}
	for _, dir := range dirs {
		// A directory with no id is the topic's, unless it was set aside while the topic had that name.
		if dir.topicID == id || dir.topicID.Reserved() && (!dir.Stray || known == nil) {
			if byNumber[dir.Partition] = append(byNumber[dir.Partition], dir); d.RebuildMetadata && dir.Partition < maxPartitions {
				count = max(count, dir.Partition+1)
			}
		}
	}
	for number := range count {
		p := &Partition{TopicPartition: kafka.TopicPartition{Topic: name, Number: number}, TopicID: id, Leader: metadata.NoLeader}
		if known != nil {
			p.inMetadata = known.Partition(number)
		}
		d.chooseLeader(p, byNumber[number])
		if len(p.replicaNodes) == 0 {
			p.Leader = dirs[0].Node.ID
			p.replicaNodes = []int32{p.Leader}
		}
		d.Partitions = append(d.Partitions, p)
	}
}

// maxPartitions keeps one misnamed directory from giving a topic millions of partitions.
const maxPartitions = 200_000

// chooseLeader sets a partition's Copies, Leader and replicaNodes from its directories.
func (d *decider) chooseLeader(p *Partition, dirs []*Copy) {
	leader := int32(metadata.NoLeader)
	if p.inMetadata != nil {
		p.replicaNodes, leader = slices.Clone(p.inMetadata.Replicas), p.inMetadata.Leader
	}
	// Only a complete metadata log says for certain where the replicas are.
	dirs = slices.DeleteFunc(dirs, func(c *Copy) bool {
		return d.MetadataLog != nil && p.inMetadata != nil && !slices.Contains(p.replicaNodes, c.Node.ID)
	})
	sortBestFirst(dirs, leader)
	for _, c := range dirs {
		if !slices.ContainsFunc(p.Copies, func(other *Copy) bool { return other.Node == c.Node }) {
			p.Copies = append(p.Copies, c)
		}
		if !slices.Contains(p.replicaNodes, c.Node.ID) {
			p.replicaNodes = append(p.replicaNodes, c.Node.ID)
		}
	}
	if len(dirs) > 0 {
		p.Leader = dirs[0].Node.ID
		d.markDiverged(p)
		return
	}
	f := finding.New(finding.RecordsLost, d.metadataPath, "No disk that was given has "+p.String()+". It starts empty.")
	if i := slices.IndexFunc(p.replicaNodes, func(id int32) bool { return d.node(id) != nil }); i >= 0 {
		p.Leader = p.replicaNodes[i]
	} else if len(p.replicaNodes) > 0 {
		f.Message = "All replicas of " + p.String() + " are on lost nodes. It stays offline until a node with one of their ids is started."
	}
	d.Findings = append(d.Findings, f.InPartition(p.TopicPartition).With(finding.NoReplicaLeft))
}

// markDiverged sets DivergesAt of each follower that differs from the leader, and reports the records that it loses.
func (d *decider) markDiverged(p *Partition) {
	for _, c := range p.Copies[1:] {
		if offset, diverged := inventory.TruncationOffset(p.Copies[0].Replica, c.Replica); diverged {
			message := fmt.Sprintf("The replica has diverged from that of node %d at offset %d. That one has the later leader epoch, so these records are set aside.", p.Leader, offset)
			f := finding.New(finding.RecordsLost, c.Dir, message).Offsets(offset, c.End.Offset-1).InPartition(p.TopicPartition)
			c.DivergesAt, d.Findings = offset, append(d.Findings, f)
		}
	}
}

// logStart is the highest log start offset that a checkpoint has, or 0. Records below it were deleted on purpose.
func (p *Partition) logStart() (start int64) {
	for _, c := range p.Copies {
		if c.DivergesAt < 0 {
			start = max(start, c.CheckpointedStart)
		} else {
			start = max(start, min(c.CheckpointedStart, c.DivergesAt))
		}
	}
	return start
}
