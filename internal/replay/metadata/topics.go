package metadata

import (
	"cmp"
	"slices"
	"strconv"

	"kseg/decode/schema"
)

// NoLeader is the leader of a partition that is offline.
const NoLeader = -1

// Topic is a topic. One that was deleted and made again has a new ID.
type Topic struct {
	Name string
	ID   ID
	// partitions are in order. A map for each topic would take more room than they do.
	partitions []*Partition
}

// Resource is the owner of the topic's settings.
func (t *Topic) Resource() Resource { return Resource{TopicResource, t.Name} }

// Partition finds a partition, or returns nil.
func (t *Topic) Partition(number int32) *Partition {
	if i, found := t.place(number); found {
		return t.partitions[i]
	}
	return nil
}

func (t *Topic) place(number int32) (i int, found bool) {
	return slices.BinarySearchFunc(t.partitions, number, func(p *Partition, number int32) int { return cmp.Compare(p.Number, number) })
}

func (t *Topic) put(p *Partition) {
	if i, found := t.place(p.Number); found {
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
	Directories []ID
}

// Offline reports whether the partition has no leader.
func (p *Partition) Offline() bool { return p.Leader == NoLeader }

// UnderReplicated reports whether a replica is out of sync, those being added aside.
func (p *Partition) UnderReplicated() bool { return len(p.ISR) < len(p.Replicas)-len(p.Adding) }

// Reassigning reports whether a reassignment is under way.
func (p *Partition) Reassigning() bool { return len(p.Adding)+len(p.Removing) > 0 }

// Directory is the log directory that holds a node's replica, if one is assigned.
func (p *Partition) Directory(node int32) (ID, bool) {
	if i := slices.Index(p.Replicas, node); i >= 0 && i < len(p.Directories) {
		return p.Directories[i], !p.Directories[i].Reserved()
	}
	return ID{}, false
}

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

func (e *editor) addTopic(r *schema.Value) {
	t := &Topic{Name: textOf(r, "name"), ID: idOf(r.Field("topicId"))}
	if old := e.topics[t.Name]; old != nil {
		e.contradict("it makes a topic that exists")
		e.dropTopic(old)
	}
	e.topics[t.Name], e.topicsByID[t.ID] = t, t
	e.note(t.subject(), "created", None(), Text(t.ID.String()))
}

func (e *editor) removeTopic(r *schema.Value) {
	if t := e.topicOf(r); t != nil {
		e.note(t.subject(), "deleted", Text(t.ID.String()), None())
		e.dropTopic(t)
	}
}

func (e *editor) dropTopic(t *Topic) {
	delete(e.topics, t.Name)
	delete(e.topicsByID, t.ID)
	delete(e.settings, t.Resource())
}

func (e *editor) topicOf(r *schema.Value) *Topic {
	id := idOf(r.Field("topicId"))
	t := e.topicsByID[id]
	switch {
	case t != nil:
	case e.later == nil:
		e.contradict("it is about a topic that is not known")
	default:
		t = &Topic{Name: id.String(), ID: id}
		if named := e.later.topicsByID[id]; named != nil {
			t.Name = named.Name
		}
		e.topicsByID[id] = t
	}
	return t
}

func (e *editor) addPartition(r *schema.Value) {
	t := e.topicOf(r)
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
	// A list is only ever replaced, so two can be one.
	if slices.Equal(p.ISR, p.Replicas) {
		p.ISR = p.Replicas
	}
	if t.put(p); e.watched() {
		e.note(t.partitionSubject(p), "created", None(), nodesValue(p.Replicas))
	}
}

// unknownLeader and nil lists are those of a partition that only changes tell of.
const unknownLeader = -2

func (e *editor) changePartition(r *schema.Value) {
	t := e.topicOf(r)
	if t == nil {
		return
	}
	number := int32(r.Field("partitionId").Int)
	p := t.Partition(number)
	if p == nil && e.later == nil {
		e.contradict("it changes a partition that is not known")
		return
	}
	if p == nil {
		p = &Partition{Number: number, Leader: unknownLeader}
		t.put(p)
	}
	// Naming the leader starts an epoch, even if it is the same one.
	if leader := r.Field("leader"); leader.Kind == schema.Int {
		if e.watched() {
			e.note(t.partitionSubject(p), "leader", leaderValue(p.Leader), leaderValue(int32(leader.Int)))
		}
		p.Leader, p.LeaderEpoch = int32(leader.Int), p.LeaderEpoch+1
	}
	if r.Field("leaderRecoveryState").Int == 1 {
		e.note(t.partitionSubject(p), "election", None(), Text("unclean"))
	}
	for _, list := range p.nodeLists() {
		if v := r.Field(list.field); v.Kind == schema.Array {
			e.setNodes(t, p, list, nodesOf(v))
		}
	}
	if v := r.Field("directories"); v.Kind == schema.Array {
		p.Directories = idsOf(v)
	}
}

func (e *editor) setNodes(t *Topic, p *Partition, list nodeList, nodes []int32) {
	if e.watched() {
		e.note(t.partitionSubject(p), list.what, nodesValue(*list.nodes), nodesValue(nodes))
	}
	*list.nodes = nodes
}

func (e *editor) clearELR(r *schema.Value) {
	var topics []*Topic
	if name := textOf(r, "topicName"); name == "" {
		topics = e.Topics()
	} else if t := e.topics[name]; t != nil {
		topics = []*Topic{t}
	}
	for _, t := range topics {
		for _, p := range t.partitions {
			for _, list := range p.nodeLists() {
				if (list.nodes == &p.ELR || list.nodes == &p.LastKnownELR) && len(*list.nodes) > 0 {
					e.setNodes(t, p, list, []int32{})
				}
			}
		}
	}
}

func (t *Topic) subject() Subject {
	return Subject{Kind: TopicSubject, Name: t.Name, Topic: t.Name, TopicID: t.ID}
}

func (t *Topic) partitionSubject(p *Partition) Subject {
	return Subject{Kind: PartitionSubject, Name: t.Name + "-" + strconv.Itoa(int(p.Number)), Topic: t.Name, TopicID: t.ID, Partition: p.Number}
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
	for i, node := range nodes {
		if i > 0 {
			text = append(text, ',')
		}
		text = strconv.AppendInt(text, int64(node), 10)
	}
	return string(text)
}
