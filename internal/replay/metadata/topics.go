package metadata

import (
	"cmp"
	"slices"
	"strconv"

	"kseg/decode/schema"
	"kseg/internal/kafka"
)

// NoLeader is the leader of a partition that is offline.
const NoLeader = -1

// Topic is a topic. One that was deleted and created again has a new ID.
type Topic struct {
	Name string
	ID   kafka.UUID
	// partitions are in order. A map for each topic would take more room than they do.
	partitions []*Partition
}

// Resource is the owner of the topic's settings.
func (t *Topic) Resource() Resource { return Resource{TopicResource, t.Name} }

// Partition finds a partition, or returns nil.
func (t *Topic) Partition(number int32) *Partition {
	if i, found := t.searchPartitions(number); found {
		return t.partitions[i]
	}
	return nil
}

func (t *Topic) searchPartitions(number int32) (i int, found bool) {
	return slices.BinarySearchFunc(t.partitions, number, func(p *Partition, number int32) int { return cmp.Compare(p.Number, number) })
}

func (t *Topic) setPartition(p *Partition) {
	if i, found := t.searchPartitions(p.Number); found {
		t.partitions[i] = p
	} else {
		t.partitions = slices.Insert(t.partitions, i, p)
	}
}

// Partitions lists the partitions by number.
func (t *Topic) Partitions() []*Partition { return slices.Clone(t.partitions) }

// PartitionCount is len(Partitions()).
func (t *Topic) PartitionCount() int { return len(t.partitions) }

// ReplicationFactor is that of the first partition, as kafka-topics.sh gives it, or -1.
func (t *Topic) ReplicationFactor() int {
	if p := t.Partition(0); p != nil {
		return len(p.Replicas) - len(p.Adding)
	}
	return -1
}

// Partition says where a partition's replicas are, and which are in sync.
type Partition struct {
	Number, Leader, LeaderEpoch int32
	Replicas, ISR               []int32
	// ELR holds the eligible leader replicas: out of the ISR, but safe to elect.
	ELR, LastKnownELR []int32
	// Adding and Removing are the replicas of a reassignment under way.
	Adding, Removing []int32
	// Directories[i] is the log directory of Replicas[i]. It is empty before Kafka 3.7.
	Directories []kafka.UUID
}

// Offline reports whether the partition has no leader.
func (p *Partition) Offline() bool { return p.Leader == NoLeader }

// UnderReplicated reports whether a replica is out of sync, not counting those being added.
func (p *Partition) UnderReplicated() bool { return len(p.ISR) < len(p.Replicas)-len(p.Adding) }

// Directory is the log directory that holds a node's replica, if one is assigned.
func (p *Partition) Directory(node int32) (kafka.UUID, bool) {
	if i := slices.Index(p.Replicas, node); i >= 0 && i < len(p.Directories) {
		return p.Directories[i], !p.Directories[i].Reserved()
	}
	return kafka.UUID{}, false
}

// Health counts partitions. An offline one does not also count as under-replicated.
type Health struct{ Partitions, Offline, UnderReplicated, Reassigning int64 }

// Add returns h with the partitions counted too.
func (h Health) Add(partitions ...*Partition) Health {
	for _, p := range partitions {
		h.Partitions++
		if len(p.Adding)+len(p.Removing) > 0 {
			h.Reassigning++
		}
		if p.Offline() {
			h.Offline++
		} else if p.UnderReplicated() {
			h.UnderReplicated++
		}
	}
	return h
}

// nodeList is one of a partition's lists of nodes. field is its name in a record, and what its name in a Change.
type nodeList struct {
	field, what string
	nodes       *[]int32
}

func (p *Partition) nodeLists() [6]nodeList {
	return [...]nodeList{
		{"replicas", "replicas", &p.Replicas}, {"isr", "isr", &p.ISR},
		{"eligibleLeaderReplicas", "elr", &p.ELR}, {"lastKnownElr", "lastKnownElr", &p.LastKnownELR},
		{"addingReplicas", "adding", &p.Adding}, {"removingReplicas", "removing", &p.Removing},
	}
}

func nodesOf(v *schema.Value) []int32 {
	nodes := make([]int32, len(v.Items))
	for i := range nodes {
		nodes[i] = int32(v.Items[i].Int)
	}
	return nodes
}

func (d *delta) addTopic(r *schema.Value) {
	t := &Topic{Name: textOf(r, "name"), ID: idOf(r.Field("topicId"))}
	if old := d.topics[t.Name]; old != nil {
		d.contradiction = "it creates a topic that already exists"
		d.dropTopic(old)
	}
	d.topics[t.Name], d.topicsByID[t.ID] = t, t
	d.noteChange(t.subject(), "created", None(), Text(t.ID.String()))
}

func (d *delta) removeTopic(r *schema.Value) {
	if t := d.topicOf(r); t != nil {
		d.noteChange(t.subject(), "deleted", Text(t.ID.String()), None())
		d.dropTopic(t)
	}
}

func (d *delta) dropTopic(t *Topic) {
	delete(d.topics, t.Name)
	delete(d.topicsByID, t.ID)
	delete(d.settings, t.Resource())
}

// topicOf finds the topic that a record is about. If it is not known, topicOf notes a contradiction and returns nil, or
// while the records before a snapshot are replayed, adds the topic.
func (d *delta) topicOf(r *schema.Value) *Topic {
	id := idOf(r.Field("topicId"))
	t := d.topicsByID[id]
	switch {
	case t != nil:
	case d.nextSnapshot == nil:
		d.contradiction = "it is about a topic that is not known"
	default:
		t = &Topic{Name: id.String(), ID: id}
		if named := d.nextSnapshot.topicsByID[id]; named != nil {
			t.Name = named.Name
		}
		d.topicsByID[id] = t
	}
	return t
}

func (d *delta) addPartition(r *schema.Value) {
	t := d.topicOf(r)
	if t == nil {
		return
	}
	p := &Partition{
		Number: int32(r.Field("partitionId").Int), Leader: int32(r.Field("leader").Int),
		LeaderEpoch: int32(r.Field("leaderEpoch").Int), Directories: idsOf(r.Field("directories")),
	}
	for _, list := range p.nodeLists() {
		*list.nodes = nodesOf(r.Field(list.field))
	}
	// A list is replaced and never changed in place, so two equal ones can share memory.
	if slices.Equal(p.ISR, p.Replicas) {
		p.ISR = p.Replicas
	}
	if t.setPartition(p); d.hasListener() {
		d.noteChange(t.partitionSubject(p), "created", None(), nodesValue(p.Replicas))
	}
}

// unknownLeader is the leader of a partition whose PartitionRecord is no longer in the log. Its lists are nil.
const unknownLeader = -2

func (d *delta) changePartition(r *schema.Value) {
	t := d.topicOf(r)
	if t == nil {
		return
	}
	number := int32(r.Field("partitionId").Int)
	p := t.Partition(number)
	if p == nil && d.nextSnapshot == nil {
		d.contradiction = "it changes a partition that is not known"
		return
	}
	if p == nil {
		p = &Partition{Number: number, Leader: unknownLeader}
		t.setPartition(p)
	}
	// As in PartitionRegistration.merge, a record with a leader starts an epoch, even if the leader stays.
	if leader := r.Field("leader"); leader.Kind == schema.Int {
		if d.hasListener() {
			d.noteChange(t.partitionSubject(p), "leader", leaderValue(p.Leader), leaderValue(int32(leader.Int)))
		}
		p.Leader, p.LeaderEpoch = int32(leader.Int), p.LeaderEpoch+1
	}
	if r.Field("leaderRecoveryState").Int == 1 {
		d.noteChange(t.partitionSubject(p), "election", None(), Text("unclean"))
	}
	for _, list := range p.nodeLists() {
		if v := r.Field(list.field); v.Kind == schema.Array {
			d.setNodes(t, p, list, nodesOf(v))
		}
	}
	if v := r.Field("directories"); v.Kind == schema.Array {
		p.Directories = idsOf(v)
	}
}

func (d *delta) setNodes(t *Topic, p *Partition, list nodeList, nodes []int32) {
	if d.hasListener() {
		d.noteChange(t.partitionSubject(p), list.what, nodesValue(*list.nodes), nodesValue(nodes))
	}
	*list.nodes = nodes
}

func (d *delta) clearELR(r *schema.Value) {
	var topics []*Topic
	if name := textOf(r, "topicName"); name == "" {
		topics = d.Topics()
	} else if t := d.topics[name]; t != nil {
		topics = []*Topic{t}
	}
	for _, t := range topics {
		for _, p := range t.partitions {
			for _, list := range p.nodeLists() {
				if (list.nodes == &p.ELR || list.nodes == &p.LastKnownELR) && len(*list.nodes) > 0 {
					d.setNodes(t, p, list, []int32{})
				}
			}
		}
	}
}

func (t *Topic) subject() Subject {
	return Subject{Kind: TopicSubject, Name: t.Name, Topic: t.Name, TopicID: t.ID}
}

func (t *Topic) partitionSubject(p *Partition) Subject {
	return Subject{Kind: PartitionSubject, Name: kafka.TopicPartition{Topic: t.Name, Number: p.Number}.String(), Topic: t.Name, TopicID: t.ID, Partition: p.Number}
}

func leaderValue(leader int32) Value {
	if leader == unknownLeader {
		return Unknown()
	}
	return Text(strconv.Itoa(int(leader)))
}

func nodesValue(nodes []int32) Value {
	if nodes == nil {
		return Unknown()
	}
	return Text(JoinNodes(nodes))
}

// JoinNodes writes node ids as Kafka's tools do: 1,2,3.
func JoinNodes(nodes []int32) string {
	var text []byte
	for _, node := range nodes {
		text = append(strconv.AppendInt(text, int64(node), 10), ',')
	}
	return string(text[:max(0, len(text)-1)])
}
