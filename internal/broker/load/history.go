package load

import (
	"fmt"
	"slices"
	"strings"

	"kseg/internal/kafka"
	"kseg/internal/replay/metadata"
)

// replicaID is a partition of a topic.
type replicaID struct {
	topic  kafka.UUID
	number int32
}

// whyRemoved says which record of the metadata log took a replica from this node, or is empty. A broker that
// stopped just after that record has not yet deleted the directory.
func (n *node) whyRemoved(r *replica) string {
	if n.movedAwayAt == nil {
		n.readRemovals()
	}
	id, _ := kafka.ParseUUID(r.topicID)
	offset, moved := n.movedAwayAt[replicaID{id, r.Partition}]
	switch exists := n.Image.TopicByID(id) != nil; {
	case !exists && n.topicHistory.WasDeleted(id):
		return fmt.Sprintf("The topic was deleted at offset %d of the metadata log", n.topicHistory.Deleted[id].Offset)
	case exists && moved:
		return fmt.Sprintf("The replica was moved to another node at offset %d of the metadata log", offset)
	}
	return ""
}

// deletionLagMs is more than a broker takes to act on a record of the metadata log.
const deletionLagMs = 5000

// justDeleted reports whether the replica's topic was deleted just before the broker was killed, so that the directory
// is still there. Any other directory of a deleted topic was put there by someone, perhaps in place of the current
// topic's directory.
func (n *node) justDeleted(r *replica) bool {
	id, _ := kafka.ParseUUID(r.topicID)
	return !r.logDir.CleanShutdown && n.whyRemoved(r) != "" && n.topicHistory.Deleted[id].Timestamp >= n.lastRecordTime-deletionLagMs
}

// justRecreated reports whether the broker may have been killed before it could make the directories of a topic that
// has the name of a deleted topic. Checkpoints go by name, so they still list the earlier topic.
func (n *node) justRecreated(topic *metadata.Topic) bool {
	if n.movedAwayAt == nil {
		n.readRemovals()
	}
	if created, known := n.topicHistory.Created[topic.ID]; !known || created.Timestamp < n.lastRecordTime-deletionLagMs {
		return false
	}
	for _, deletion := range n.topicHistory.Deleted {
		if deletion.Subject.Name == topic.Name {
			return true
		}
	}
	return false
}

// readRemovals replays the metadata log to learn when topics were created and deleted, and when replicas left the node.
func (n *node) readRemovals() {
	n.topicHistory, n.movedAwayAt = metadata.NewTopicHistory(), map[replicaID]int64{}
	if n.metadataLog == nil || n.metadataDamaged {
		return
	}
	hasNode := func(nodes metadata.Value) bool {
		return slices.Contains(strings.Split(nodes.Text, ","), fmt.Sprint(n.NodeID))
	}
	state, err := metadata.ReadLog(n.ctx, n.options, n.metadataLog, metadata.Request{OnChange: func(c metadata.Change) error {
		if c.Subject.Kind == metadata.PartitionSubject && c.What == "replicas" && hasNode(c.From) && !hasNode(c.To) {
			n.movedAwayAt[replicaID{c.Subject.TopicID, c.Subject.Partition}] = c.Offset
		}
		return n.topicHistory.Add(c)
	}})
	if err != nil {
		n.addFailure(n.metadataLog.Dir, err)
		return
	}
	n.lastRecordTime = state.Timestamp
}
