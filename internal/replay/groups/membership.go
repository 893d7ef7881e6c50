package groups

import (
	"kseg/decode/schema"
	"kseg/internal/kafka"
	"kseg/internal/replay/metadata"
)

// group is a group while its records are replayed.
type group struct {
	name string
	kind Type
	// epoch is -1 until a record gives it. target is the epoch of the assignment that members move to.
	epoch, target          int32
	rebalanced             int64
	protocolType, assignor string
	members                map[string]*member
	// topology is nil if a streams group has none. validated is the epoch of the last that was found valid.
	topology  *topology
	validated int32
}

type member struct {
	Member
	// settled says that the member holds all of its assignment, and nothing else.
	settled bool
	// owned is by topic id, or in a streams group by subtopology.
	owned []ownership
}

type ownership struct {
	owner      string
	partitions []int32
}

type topology struct {
	epoch int32
	// sources holds the topics that each subtopology reads.
	sources map[string][]string
}

func newGroup(name string, kind Type) *group {
	return &group{name: name, kind: kind, epoch: -1, target: 1, rebalanced: -1, validated: -1, members: map[string]*member{}}
}

// role is what a record says of a group. The three newer protocols have the same ones.
type role uint8

const (
	ignoredRole role = iota
	epochRole
	memberRole
	targetRole
	assignmentRole
	topologyRole
)

func roleOf(keyType string) (Type, role) {
	for _, kind := range [...]struct {
		prefix string
		kind   Type
	}{{"ConsumerGroup", Consumer}, {"ShareGroup", Share}, {"StreamsGroup", Streams}} {
		if len(keyType) <= len(kind.prefix) || keyType[:len(kind.prefix)] != kind.prefix {
			continue
		}
		switch keyType[len(kind.prefix):] {
		case "MetadataKey":
			return kind.kind, epochRole
		case "MemberMetadataKey":
			return kind.kind, memberRole
		case "TargetAssignmentMetadataKey":
			return kind.kind, targetRole
		case "CurrentMemberAssignmentKey":
			return kind.kind, assignmentRole
		case "TopologyKey":
			return kind.kind, topologyRole
		}
		return kind.kind, ignoredRole
	}
	return Classic, ignoredRole
}

func text(v *schema.Value, field string) string { return string(v.Field(field).Bytes) }

func number(v *schema.Value, field string, absent int32) int32 {
	if f := v.Field(field); f.Kind == schema.Int {
		return int32(f.Int)
	}
	return absent
}

// applyRecord takes any record but a commit. Where Kafka would refuse records for
// their order, which takes a hole in the log, it keeps what they say.
func (r *replay) applyRecord(it *item, rawKey, rawValue []byte) error {
	record, err := r.decoder.Decode(schema.Offsets, rawKey, rawValue)
	if err != nil {
		return err
	}
	if isCommitKey(rawKey) {
		return errCommitValue
	}
	key, value := &record.Key.Data, &record.Value.Data
	if record.Key.Type == "GroupMetadataKey" {
		r.applyClassic(it, text(key, "group"), value)
		return nil
	}
	kind, role := roleOf(record.Key.Type)
	name := text(key, "groupId")
	g := r.groups[name]
	if g == nil || g.kind != kind {
		if it.null || kind == Classic {
			return nil
		}
		g = newGroup(name, kind)
		r.groups[name] = g
	}
	switch id := text(key, "memberId"); {
	case role == epochRole && it.null:
		r.remove(it, g)
	case role == epochRole:
		r.rebalance(it, g, number(value, "epoch", 0))
		g.validated = number(value, "validatedTopologyEpoch", -1)
	case role == targetRole:
		g.target = number(value, "assignmentEpoch", -1)
	case role == memberRole && it.null:
		r.leave(it, g, id)
	case role == memberRole:
		m := r.join(it, g, id)
		m.InstanceID, m.ClientID, m.Host = text(value, "instanceId"), text(value, "clientId"), text(value, "clientHost")
	case role == assignmentRole && (!it.null || g.members[id] != nil):
		r.join(it, g, id).assign(kind, value)
	case role == topologyRole:
		g.topology = readTopology(value)
	default:
		r.learnNames(value)
	}
	return nil
}

func (m *member) assign(kind Type, value *schema.Value) {
	list, owner, stable := "assignedPartitions", "topicId", int32(0)
	if kind == Streams {
		list, owner, stable = "activeTasks", "subtopologyId", 1
	}
	m.Epoch, m.settled, m.owned = number(value, "memberEpoch", -1), number(value, "state", -1) == stable, readOwnership(value.Field(list), owner)
}

func readOwnership(list *schema.Value, owner string) []ownership {
	owned := make([]ownership, len(list.Items))
	for i := range list.Items {
		owned[i].owner = text(&list.Items[i], owner)
		for _, partition := range list.Items[i].Field("partitions").Items {
			owned[i].partitions = append(owned[i].partitions, int32(partition.Int))
		}
	}
	return owned
}

func readTopology(value *schema.Value) *topology {
	if value.Kind != schema.Struct {
		return nil
	}
	t := &topology{number(value, "epoch", 0), map[string][]string{}}
	for _, part := range value.Field("subtopologies").Items {
		id := text(&part, "subtopologyId")
		for _, topic := range part.Field("sourceTopics").Items {
			t.sources[id] = append(t.sources[id], string(topic.Bytes))
		}
		for _, topic := range part.Field("repartitionSourceTopics").Items {
			t.sources[id] = append(t.sources[id], text(&topic, "name"))
		}
	}
	return t
}

// learnNames takes the topics' names from the records that have them beside their ids.
func (r *replay) learnNames(value *schema.Value) {
	for _, list := range [...]string{"topics", "initializingTopics", "initializedTopics"} {
		for _, topic := range value.Field(list).Items {
			if id := topic.Field("topicId"); id.Kind == schema.UUID {
				r.names.learn(metadata.ID(id.Bytes), text(&topic, "topicName"))
			}
		}
	}
}

// applyClassic takes a classic group's record, which holds all of it.
func (r *replay) applyClassic(it *item, name string, value *schema.Value) {
	g := r.groups[name]
	if it.null {
		if g != nil {
			r.remove(it, g)
		}
		return
	}
	if g == nil || g.kind != Classic {
		g = newGroup(name, Classic)
		r.groups[name] = g
	}
	// Without the generation before, nothing tells who is new.
	generation := number(value, "generation", 0)
	quiet := g.epoch < 0 && generation > 1 && r.lastGap > 0
	r.rebalance(it, g, generation)
	g.protocolType, g.assignor = text(value, "protocolType"), text(value, "protocol")

	present := map[string]bool{}
	for _, listed := range value.Field("members").Items {
		id := text(&listed, "memberId")
		if present[id] = true; quiet {
			g.members[id] = new(member)
		}
		m := r.join(it, g, id)
		*m = member{Member: Member{ID: id, ClientID: text(&listed, "clientId"), Host: text(&listed, "clientHost"), InstanceID: text(&listed, "groupInstanceId"), Epoch: -1}}
		if assignment := listed.Field("assignment"); assignment.Kind == schema.Struct || len(assignment.Bytes) == 0 {
			m.owned = readOwnership(assignment.Field("assignedPartitions"), "topic")
		}
	}
	for _, id := range sortedKeys(g.members) {
		if !present[id] {
			r.leave(it, g, id)
		}
	}
}

func (g *group) state() State {
	switch {
	case len(g.members) == 0:
		return Empty
	case g.kind == Classic || g.kind == Share:
		return Stable
	case g.kind == Streams && (g.topology == nil || g.topology.epoch != g.validated):
		return NotReady
	case g.epoch > g.target:
		return Assigning
	}
	for _, m := range g.members {
		if !m.settled || m.Epoch != g.target {
			return Reconciling
		}
	}
	return Stable
}

// assignment names what a member owns.
func (g *group) assignment(m *member, names *topicNames) []kafka.TopicPartition {
	if m.owned == nil && g.kind == Classic {
		return nil
	}
	all := []kafka.TopicPartition{}
	for _, owned := range m.owned {
		topics := []string{owned.owner}
		switch {
		case g.kind == Streams && g.topology != nil && g.topology.sources[owned.owner] != nil:
			topics = g.topology.sources[owned.owner]
		case g.kind == Consumer || g.kind == Share:
			topics[0] = names.of(metadata.ID([]byte(owned.owner)))
		}
		for _, topic := range topics {
			for _, number := range owned.partitions {
				all = append(all, kafka.TopicPartition{Topic: topic, Number: number})
			}
		}
	}
	return sortedPartitions(all)
}
