package recovery

import (
	"cmp"
	"crypto/rand"
	"maps"
	"path/filepath"
	"slices"

	"kseg/decode/schema"
	"kseg/format"
	"kseg/internal/cluster"
	"kseg/internal/finding"
	"kseg/internal/kafka"
	"kseg/internal/logdir"
	"kseg/internal/replay/metadata"
)

// Partition is one of the cluster's, as it will be.
type Partition struct {
	kafka.TopicPartition
	// Copies has at most one on each node, and may have directories that end in -stray. The first is the leader's.
	Copies []*logdir.Partition
	// Leader is -1 if all of its replicas are on lost nodes.
	Leader int32

	topicID  kafka.UUID
	replicas []int32
	// before is nil if the metadata log lacks the partition.
	before *metadata.Partition
}

// directory is a partition's, with its topic id if it has a valid one.
type directory struct {
	*logdir.Partition
	id    kafka.UUID
	stray bool
}

func (d directory) hasRecords() bool {
	_, found := d.LastBatch()
	return found
}

func sortedKeys[K cmp.Ordered, V any](m map[K]V) []K { return slices.Sorted(maps.Keys(m)) }

// directoriesByTopic includes those that a broker has set aside, since its metadata log lacked them.
func directoriesByTopic(found logdir.Found) (map[string][]directory, error) {
	byTopic := map[string][]directory{}
	add := func(p *logdir.Partition, stray bool) {
		// repair writes a file that cannot be parsed anew.
		text, _ := p.TopicID()
		id, _ := kafka.ParseUUID(text)
		if schema.Topic(p.Topic) != schema.Metadata && len(p.Segments) > 0 {
			byTopic[p.Topic] = append(byTopic[p.Topic], directory{p, id, stray})
		}
	}
	for _, p := range found.Partitions {
		if filepath.Base(p.Dir) == p.Name().String() {
			add(p, false)
		}
	}
	for _, dir := range found.LogDirs {
		for _, path := range dir.Leftovers {
			if name, _ := format.ParseDirName(filepath.Base(path)); name.State == "stray" {
				p, err := dir.Partition(filepath.Base(path))
				if err != nil {
					return nil, err
				}
				add(p, true)
			}
		}
	}
	return byTopic, nil
}

func (d *decider) choosePartitions(found logdir.Found) error {
	byTopic, err := directoriesByTopic(found)
	if err != nil {
		return err
	}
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
	if (len(guessed) > 0 || d.Log == nil) && (byTopic[string(schema.RemoteLog)] != nil || slices.ContainsFunc(found.LogDirs, (*logdir.LogDir).UsesTiering)) {
		return d.refuse(finding.TieredCluster, "The cluster uses tiered storage, and the directories do not say which topics do.")
	}
	if len(guessed) > 0 {
		d.assume("Taken from their directories, with as many partitions and replicas as those show: %s. Their settings are not known, so "+
			"they get unlimited retention, and only those of offsets, transactions and schemas are compacted. Set these again once the cluster runs.", finding.FirstOf(guessed, 20))
	}
	return nil
}

// chooseTopicID gives the id of the topic that is to have a name. It is zero if none is.
func (d *decider) chooseTopicID(name string, dirs []directory) (id kafka.UUID, err error) {
	if known := d.image.Topic(name); known != nil {
		id = known.ID
	}
	if !d.RebuildMetadata {
		return id, nil
	}
	var withRecords, empty []kafka.UUID
	for _, dir := range dirs {
		switch {
		case dir.id.Reserved() || dir.id != id && d.topics.WasDeleted(dir.id) || slices.Contains(withRecords, dir.id):
		case dir.hasRecords():
			withRecords = append(withRecords, dir.id)
		default:
			empty = append(empty, dir.id)
		}
	}
	switch {
	case len(withRecords) > 1:
		return id, d.refuse(finding.TwoTopics, "The directories of %s have records under two topic ids, %s and %s.", name, withRecords[0], withRecords[1])
	case len(withRecords) == 1:
		return withRecords[0], nil
	case !id.Reserved():
	case len(empty) > 0:
		return empty[0], nil
	case slices.ContainsFunc(dirs, func(dir directory) bool { return dir.id.Reserved() }):
		// As in Kafka's Uuid.randomUuid, the text must not start with a dash.
		rand.Read(id[:])
		id[0] &= 0x7f
	}
	return id, nil
}

func (d *decider) addTopic(name string, id kafka.UUID, dirs []directory) {
	byNumber, count := map[int32][]directory{}, int32(0)
	known := d.image.TopicByID(id)
	if known != nil {
		count = int32(known.PartitionCount())
	}
	for _, dir := range dirs {
		// A directory with no id is the topic's, unless it was set aside while that had the name.
		if dir.id == id || dir.id.Reserved() && (!dir.stray || known == nil) {
			if byNumber[dir.Number] = append(byNumber[dir.Number], dir); d.RebuildMetadata && dir.Number < maxPartitions {
				count = max(count, dir.Number+1)
			}
		}
	}
	for number := range count {
		p := &Partition{TopicPartition: kafka.TopicPartition{Topic: name, Number: number}, topicID: id, Leader: metadata.NoLeader}
		if known != nil {
			p.before = known.Partition(number)
		}
		d.chooseLeader(p, byNumber[number])
		if len(p.replicas) == 0 {
			p.Leader = dirs[0].NodeID()
			p.replicas = []int32{p.Leader}
		}
		d.Partitions = append(d.Partitions, p)
	}
}

// maxPartitions keeps one misnamed directory from giving a topic millions of partitions.
const maxPartitions = 200_000

func (d *decider) chooseLeader(p *Partition, dirs []directory) {
	leader := int32(metadata.NoLeader)
	if p.before != nil {
		p.replicas, leader = slices.Clone(p.before.Replicas), p.before.Leader
	}
	var candidates []*logdir.Partition
	for _, dir := range dirs {
		// Only a log that is whole says for certain where the replicas are.
		if d.Log == nil || p.before == nil || slices.Contains(p.replicas, dir.NodeID()) {
			candidates = append(candidates, dir.Partition)
		}
	}
	ranked := cluster.Rank(candidates, leader)
	if i := slices.IndexFunc(ranked, func(r cluster.Replica) bool { return r.End() == ranked[0].End() && !d.Damaged(r.Partition) }); i > 0 {
		ranked[0], ranked[i] = ranked[i], ranked[0]
	}
	for _, r := range ranked {
		if !slices.ContainsFunc(p.Copies, func(other *logdir.Partition) bool { return other.NodeID() == r.NodeID }) {
			p.Copies = append(p.Copies, r.Partition)
		}
		if !slices.Contains(p.replicas, r.NodeID) {
			p.replicas = append(p.replicas, r.NodeID)
		}
	}
	if len(ranked) > 0 {
		p.Leader = ranked[0].NodeID
		return
	}
	f := finding.New(finding.RecordsLost, d.place, "No disk that was given has "+p.String()+". It starts empty.")
	if i := slices.IndexFunc(p.replicas, func(id int32) bool { return d.node(id) != nil }); i >= 0 {
		p.Leader = p.replicas[i]
	} else if len(p.replicas) > 0 {
		f.Message = "All replicas of " + p.String() + " are on lost nodes. It stays offline until a node with one of their ids is started."
	}
	f.Topic, f.Partition = p.Topic, p.Number
	d.Findings = append(d.Findings, f.With(finding.NoReplicaLeft))
}
