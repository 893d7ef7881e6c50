package load

import (
	"fmt"
	"slices"
	"strings"

	"kseg/internal/kafka"
	"kseg/internal/replay/metadata"
)

// replicaID is a partition of a topic, or with the number -1 all of them.
type replicaID struct {
	topic  kafka.UUID
	number int32
}

// whyRemoved says which record of the metadata log took a replica from this node, or is empty. A broker that
// stopped just after that record has not yet deleted the directory.
func (n *node) whyRemoved(r *replica) string {
	if n.removed == nil {
		n.readRemovals()
	}
	id, _ := kafka.ParseUUID(r.topicID)
	if n.Image.TopicByID(id) == nil {
		return n.removed[replicaID{id, -1}]
	}
	return n.removed[replicaID{id, r.Partition}]
}

// deletionLagMs is more than a broker takes to act on a record of the metadata log.
const deletionLagMs = 5000

// justDeleted reports whether the broker was killed before it could delete the directory. Any other directory of
// a deleted topic was put there by someone, perhaps in the place of the present topic's.
func (n *node) justDeleted(r *replica) bool {
	id, _ := kafka.ParseUUID(r.topicID)
	return !r.logDir.Clean && n.whyRemoved(r) != "" && n.deletedAt[id] >= n.lastRecordAt-deletionLagMs
}

func (n *node) readRemovals() {
	n.deletedAt = map[kafka.UUID]int64{}
	n.removed = map[replicaID]string{}
	if n.metadataLog == nil || n.metadataDamaged {
		return
	}
	hasNode := func(nodes metadata.Value) bool {
		return slices.Contains(strings.Split(nodes.Text, ","), fmt.Sprint(n.NodeID))
	}
	state, err := metadata.ReadLog(n.ctx, n.options, n.metadataLog, metadata.Request{Changed: func(c metadata.Change) error {
		switch at := fmt.Sprintf(" at offset %d of the metadata log", c.Offset); {
		case c.Subject.Kind == metadata.TopicSubject && c.What == "deleted":
			n.removed[replicaID{c.Subject.TopicID, -1}] = "The topic was deleted" + at
			n.deletedAt[c.Subject.TopicID] = c.Timestamp
		case c.Subject.Kind == metadata.PartitionSubject && c.What == "replicas" && hasNode(c.From) && !hasNode(c.To):
			n.removed[replicaID{c.Subject.TopicID, c.Subject.Partition}] = "The replica was moved to another node" + at
		}
		return nil
	}})
	if err != nil {
		n.fail(n.metadataLog.Dir, err)
		return
	}
	n.lastRecordAt = state.Timestamp
}
