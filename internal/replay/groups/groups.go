// Package groups replays __consumer_offsets and __share_group_state as Kafka's
// GroupCoordinatorShard and ShareCoordinatorShard do when they load them.
//
// Nearly all records are offset commits. They are parsed and looked up in the
// table on every core; only the writes to the table happen in log order.
package groups

import (
	"kseg/internal/cluster"
	"kseg/internal/kafka"
)

// Type is the protocol that a group follows.
type Type string

// The types.
const (
	Classic  Type = "classic"
	Consumer Type = "consumer"
	Share    Type = "share"
	Streams  Type = "streams"
)

// State is a group's state, in Kafka's words. A classic group's rebalances are
// written only when they are over, so it is Empty or Stable.
type State string

// The states.
const (
	Empty       State = "Empty"
	Stable      State = "Stable"
	Assigning   State = "Assigning"
	Reconciling State = "Reconciling"
	NotReady    State = "NotReady"
)

// Group is one group's state, members and commits. A number that is not known is -1.
type Group struct {
	Name  string
	Type  Type
	State State
	// Epoch is the group epoch, or a classic group's generation.
	Epoch int32
	// ProtocolType and Assignor are a classic group's, and may be empty.
	ProtocolType, Assignor string
	Members                []Member
	Commits                []Commit
	// PendingCommits counts the commits of transactions that have not ended.
	PendingCommits int
	// LastRebalance is the time of the latest change of epoch.
	LastRebalance int64
	// Source is the log that holds the group's records.
	Source *Source
	// CoordinatorPartition is the partition of __consumer_offsets that Name hashes to.
	CoordinatorPartition int32
}

// Misplaced reports whether clients are sent to a partition other than the one that holds the group.
func (g *Group) Misplaced() bool {
	return g.CoordinatorPartition >= 0 && g.CoordinatorPartition != g.Source.Partition.Number
}

// Member is one client of a group.
type Member struct {
	ID, ClientID, Host string
	// InstanceID is empty unless the member is static.
	InstanceID string
	// Epoch is -1 in a classic group.
	Epoch int32
	// Assignment is nil if it is not in the consumers' format. A topic whose name
	// the disks do not give is given by its id.
	Assignment []kafka.TopicPartition
}

// Commit is a group's position in a partition: for a share group, its start offset.
type Commit struct {
	kafka.TopicPartition
	Offset, Timestamp int64
	Metadata          string
	// End is the range that can be read in the partition. It is nil if the partition is not among the paths, for a past
	// state or a history, or with EarlierTopic.
	End *End
	// EarlierTopic says that the commit has the id of an earlier topic of the same
	// name. OffsetMetadataManager.fetchOffsets does not give such a commit to a client that knows ids.
	EarlierTopic bool

	topicID kafka.UUID
	// deliveryCompleteCount counts a share group's records from Offset on that need no delivery, or is -1.
	deliveryCompleteCount int64
}

// Source is a coordinator's log that was read. A number that is not known is -1.
type Source struct {
	cluster.Replica
	// Offset and Timestamp are those of the last record that was applied.
	Offset, Timestamp int64
	// EarliestStateTime is the first time for which the log still gives the groups' state. AllRecordsSince is the time
	// from which it has every record, and so every change. Both are -1 if the log has lost nothing.
	EarliestStateTime, AllRecordsSince int64
	// Incomplete says that records are missing from the answer.
	Incomplete bool
	// OutOfSync says that the replica had fallen out of sync.
	OutOfSync bool

	// pendingFindings is what is wrong with the log, until that is reported.
	pendingFindings pendingFindings
}
