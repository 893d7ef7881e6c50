package groups

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"kseg/decode/schema"
	"kseg/internal/finding"
	"kseg/internal/kafka"
	"kseg/internal/logdir"
)

// group is a group while its records are replayed.
type group struct {
	Group
	// targetEpoch is the epoch of the target assignment.
	targetEpoch int32
	members     map[string]*member
	// topology is nil if a streams group has none. validatedTopologyEpoch is the epoch of the last topology that was
	// found valid.
	topology               *topology
	validatedTopologyEpoch int32
}

type member struct {
	Member
	// reconciled says that the member holds all of its assignment, and nothing else.
	reconciled bool
	// assigned is by topic id, or in a streams group by subtopology.
	assigned []assignedPartitions
}

// assignedPartitions is the assigned partitions of one topic or subtopology.
type assignedPartitions struct {
	topicOrSubtopology string
	partitions         []int32
}

// topology is a streams group's topology.
type topology struct {
	epoch int32
	// sourceTopics holds the topics that each subtopology reads.
	sourceTopics map[string][]string
}

// addGroup replaces any group of that name.
func (r *replay) addGroup(name string, kind Type) *group {
	g := &group{Group: Group{Name: name, Type: kind, Epoch: -1, LastRebalance: -1}, targetEpoch: 1, validatedTopologyEpoch: -1, members: map[string]*member{}}
	r.groups[name] = g
	return g
}

// splitKeyType splits the name of a key, such as ShareGroupMetadataKey, into the type
// of group and the rest. Consumer, share and streams groups have the same records. Any other name gives Classic.
func splitKeyType(name string) (kind Type, rest string) {
	switch prefix, rest, _ := strings.Cut(name, "Group"); prefix {
	case "Consumer":
		return Consumer, rest
	case "Share":
		return Share, rest
	case "Streams":
		return Streams, rest
	}
	return Classic, ""
}

func textField(v *schema.Value, field string) string { return string(v.Field(field).Bytes) }

func intField(v *schema.Value, field string, absent int32) int32 {
	if f := v.Field(field); f.Kind == schema.Int {
		return int32(f.Int)
	}
	return absent
}

// applyRecord follows GroupMetadataManager.replay, for any record but a commit.
// Where Kafka would refuse a record for its order, applyRecord still applies it.
func (r *replay) applyRecord(segment *logdir.Segment, it *item, rawKey, rawValue []byte) error {
	record, err := r.decoder.Decode(schema.Offsets, rawKey, rawValue)
	if err != nil {
		return err
	}
	if isCommitKey(rawKey) {
		return errCommitValue
	}
	key, value := &record.Key.Data, &record.Value.Data
	if record.Key.Type == "GroupMetadataKey" {
		r.applyClassic(it, textField(key, "group"), value)
		return nil
	}
	kind, keyType := splitKeyType(record.Key.Type)
	name := textField(key, "groupId")
	g := r.groups[name]
	if g == nil || g.Type != kind {
		if it.isTombstone || kind == Classic {
			return nil
		}
		r.checkTypeChange(segment, it, g, kind)
		g = r.addGroup(name, kind)
	}
	switch id := textField(key, "memberId"); {
	case keyType == "MetadataKey" && it.isTombstone:
		r.deleteGroup(it, name)
	case keyType == "MetadataKey":
		r.setGroupEpoch(it, g, intField(value, "epoch", 0))
		g.validatedTopologyEpoch = intField(value, "validatedTopologyEpoch", -1)
	case keyType == "TargetAssignmentMetadataKey":
		g.targetEpoch = intField(value, "assignmentEpoch", -1)
	case keyType == "MemberMetadataKey" && it.isTombstone:
		r.removeMember(it, g, id)
	case keyType == "MemberMetadataKey":
		m := r.findOrAddMember(it, g, id)
		m.InstanceID, m.ClientID, m.Host = textField(value, "instanceId"), textField(value, "clientId"), textField(value, "clientHost")
	case keyType == "CurrentMemberAssignmentKey" && (!it.isTombstone || g.members[id] != nil):
		r.findOrAddMember(it, g, id).setAssignment(kind, value)
	case keyType == "TopologyKey":
		g.topology = readTopology(value)
	default:
		r.addTopicNames(value)
	}
	return nil
}

// checkTypeChange reports the first record that changes a group's type in a way that the coordinator refuses. It
// follows GroupMetadataManager.getOrMaybeCreatePersistedConsumerGroup and the same for share and streams groups.
// Without a tombstone, those replace at most a classic group that has nothing but commits.
func (r *replay) checkTypeChange(segment *logdir.Segment, it *item, old *group, kind Type) {
	if old == nil || r.incomplete || r.loadFails || old.Type == Classic && old.ProtocolType == "" && len(old.members) == 0 && kind != Share {
		return
	}
	r.loadFails = true
	message := fmt.Sprintf("This record makes %q a %s group, but no tombstone has removed the %s group of that name. "+
		"The coordinator fails here, and serves none of this partition's groups.", old.Name, kind, old.Type)
	r.findings = append(r.findings, segment.Finding(finding.CoordinatorCannotLoad, message).Offsets(it.recordOffset, it.recordOffset))
}

func (m *member) setAssignment(kind Type, value *schema.Value) {
	list, owner, stable := "assignedPartitions", "topicId", int32(0)
	if kind == Streams {
		list, owner, stable = "activeTasks", "subtopologyId", 1
	}
	m.Epoch, m.reconciled, m.assigned = intField(value, "memberEpoch", -1), intField(value, "state", -1) == stable, readAssignedPartitions(value.Field(list), owner)
}

func readAssignedPartitions(list *schema.Value, owner string) []assignedPartitions {
	owned := make([]assignedPartitions, len(list.Items))
	for i := range list.Items {
		owned[i].topicOrSubtopology = textField(&list.Items[i], owner)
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
	t := &topology{intField(value, "epoch", 0), map[string][]string{}}
	for _, part := range value.Field("subtopologies").Items {
		id := textField(&part, "subtopologyId")
		for _, topic := range part.Field("sourceTopics").Items {
			t.sourceTopics[id] = append(t.sourceTopics[id], string(topic.Bytes))
		}
		for _, topic := range part.Field("repartitionSourceTopics").Items {
			t.sourceTopics[id] = append(t.sourceTopics[id], textField(&topic, "name"))
		}
	}
	return t
}

// addTopicNames takes the topics' names from the records that have them beside their ids.
func (r *replay) addTopicNames(value *schema.Value) {
	for _, list := range [...]string{"topics", "initializingTopics", "initializedTopics"} {
		for _, topic := range value.Field(list).Items {
			if id := topic.Field("topicId"); id.Kind == schema.UUID {
				r.names.add(kafka.UUID(id.Bytes), textField(&topic, "topicName"))
			}
		}
	}
}

// applyClassic applies a GroupMetadataValue, which holds the whole group.
func (r *replay) applyClassic(it *item, name string, value *schema.Value) {
	g := r.groups[name]
	if it.isTombstone {
		r.deleteGroup(it, name)
		return
	}
	if g == nil || g.Type != Classic {
		g = r.addGroup(name, Classic)
	}
	// If the previous generation is gone from the log, it is not known which members are new.
	generation := intField(value, "generation", 0)
	joinsUnknown := g.Epoch < 0 && generation > 1 && r.afterLastGap > 0
	r.setGroupEpoch(it, g, generation)
	g.ProtocolType, g.Assignor = textField(value, "protocolType"), textField(value, "protocol")

	present := map[string]bool{}
	for _, listed := range value.Field("members").Items {
		id := textField(&listed, "memberId")
		if present[id] = true; joinsUnknown {
			g.members[id] = new(member)
		}
		m := r.findOrAddMember(it, g, id)
		*m = member{Member: Member{ID: id, ClientID: textField(&listed, "clientId"), Host: textField(&listed, "clientHost"), InstanceID: textField(&listed, "groupInstanceId"), Epoch: -1}}
		if assignment := listed.Field("assignment"); assignment.Kind == schema.Struct || len(assignment.Bytes) == 0 {
			m.assigned = readAssignedPartitions(assignment.Field("assignedPartitions"), "topic")
		}
	}
	for _, id := range slices.Sorted(maps.Keys(g.members)) {
		if !present[id] {
			r.removeMember(it, g, id)
		}
	}
}

// state follows maybeUpdateGroupState of ConsumerGroup, ShareGroup and StreamsGroup.
func (g *group) state() State {
	switch {
	case len(g.members) == 0:
		return Empty
	case g.Type == Classic || g.Type == Share:
		return Stable
	case g.Type == Streams && (g.topology == nil || g.topology.epoch != g.validatedTopologyEpoch):
		return NotReady
	case g.Epoch > g.targetEpoch:
		return Assigning
	}
	for _, m := range g.members {
		if !m.reconciled || m.Epoch != g.targetEpoch {
			return Reconciling
		}
	}
	return Stable
}

// assignment lists a member's partitions, by topic name.
func (g *group) assignment(m *member, names *topicNames) []kafka.TopicPartition {
	if m.assigned == nil && g.Type == Classic {
		return nil
	}
	all := []kafka.TopicPartition{}
	for _, owned := range m.assigned {
		topics := []string{owned.topicOrSubtopology}
		switch {
		case g.Type == Streams && g.topology != nil && g.topology.sourceTopics[owned.topicOrSubtopology] != nil:
			topics = g.topology.sourceTopics[owned.topicOrSubtopology]
		case g.Type == Consumer || g.Type == Share:
			topics[0] = names.nameOf(kafka.UUID([]byte(owned.topicOrSubtopology)))
		}
		for _, topic := range topics {
			for _, number := range owned.partitions {
				all = append(all, kafka.TopicPartition{Topic: topic, Number: number})
			}
		}
	}
	slices.SortFunc(all, kafka.TopicPartition.Compare)
	return slices.Compact(all)
}
