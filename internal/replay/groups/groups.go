// Package groups replays __consumer_offsets and __share_group_state as Kafka's
// coordinators do when they load them, and so tells where each group stands.
//
// Nearly all records are commits. Each core parses its share of them and finds
// their places in the table; only the stores happen in log order.
package groups

import (
	"kseg/internal/cluster"
	"kseg/internal/kafka"
	"kseg/internal/replay/metadata"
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

// Group is where one group stands. A number that is not known is -1.
type Group struct {
	Name  string
	Type  Type
	State State
	// Epoch is a classic group's generation.
	Epoch int32
	// ProtocolType and Assignor are a classic group's, and may be empty.
	ProtocolType, Assignor string
	Members                []Member
	Commits                []Commit
	// Pending counts the commits of transactions that have not ended.
	Pending int
	// LastRebalance is the time of the latest change of epoch.
	LastRebalance int64
	Source        *Source
}

// Lag adds up the lags that are known, and counts those that are not.
func (g *Group) Lag() (total int64, unknown int) {
	for i := range g.Commits {
		if lag, known := g.Commits[i].Lag(); known {
			total += max(0, lag)
		} else {
			unknown++
		}
	}
	return total, unknown
}

// Member is one client of a group.
type Member struct {
	ID, ClientID, Host string
	// InstanceID is empty unless the member is static.
	InstanceID string
	// Epoch is -1 in a classic group.
	Epoch int32
	// Assignment is nil if it is not in the consumers' format. A topic whose name
	// the disks do not give goes by its id.
	Assignment []kafka.TopicPartition
}

// Commit is a group's position in a partition: for a share group, its start offset.
type Commit struct {
	kafka.TopicPartition
	Offset, Timestamp int64
	Metadata          string
	// End is nil if the partition is not among the paths.
	End *End

	topicID metadata.ID
	// done counts the records from Offset on that a share group has finished with, or is -1.
	done int64
}

// Lag is negative if the commit lies beyond the end.
func (c *Commit) Lag() (lag int64, known bool) {
	if c.End == nil || c.Offset < 0 || c.done < 0 {
		return 0, false
	}
	return c.End.Offset - c.Offset - c.done, true
}

// Source is a coordinator's log that was read. A number that is not known is -1.
type Source struct {
	cluster.Replica
	// Offset and Timestamp are those of the last record that the answer takes in.
	Offset, Timestamp int64
	// Earliest is the time from which the log still gives the state, if it has lost
	// the one before, and HistoryFrom the time from which it has every record.
	Earliest, HistoryFrom int64
	// Hole says that records are missing from the answer.
	Hole bool
	// Stale says that the replica had fallen out of sync.
	Stale bool
}
