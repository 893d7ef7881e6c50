// Package inventory says what one node holds, in a form that is small and safe enough to send: no
// record's key, value or header, and no secret. Nodes are compared only in this form, whether they
// come from disks (Take) or from files (Read).
//
// `kseg help inventory` lists the file's lines, and the type line in file.go has their parts.
// The JSON names are the file's format. A change that an older kseg would misread needs a new Version.
package inventory

import (
	"cmp"

	"kseg/internal/agree"
	"kseg/internal/broker/load"
	"kseg/internal/cluster"
	"kseg/internal/epoch"
	"kseg/internal/finding"
	"kseg/internal/kafka"
	"kseg/internal/logdir"
	"kseg/internal/verify"
)

// Node is one broker or controller. A number that is not known is -1, and a time is in milliseconds.
type Node struct {
	ID        int32  `json:"nodeId"`
	ClusterID string `json:"clusterId"`
	KRaft     bool   `json:"kraft"`
	TakenAt   int64  `json:"takenAt"`
	// Running says that a broker was using the log directories at that time.
	Running bool  `json:"running"`
	Dirs    []Dir `json:"dirs"`
	// Quorum is needed to write a metadata log that replaces this node's.
	Quorum Quorum `json:"quorum,omitzero"`

	// These, and Findings, are verify's result for the node by itself.
	Totals     verify.Totals    `json:"totals"`
	Forecasts  []*load.Forecast `json:"forecasts"`
	NotChecked []string         `json:"notChecked"`
	Failures   []string         `json:"failures"`

	Findings []finding.Finding `json:"-"`
	Replicas []*Replica        `json:"-"`
	// These read their data on each call, since it is large and is needed for only a few nodes at a time. Logs sums up
	// the transactions and commits in each log, and gives nil if the inventory's file lacks that. Metadata gives nil if
	// the node has no metadata log.
	Logs     func() (*agree.Summary, error) `json:"-"`
	Metadata func() (*Metadata, error)      `json:"-"`
	Clients  func() (*Clients, error)       `json:"-"`
}

// CompareID is for a search among nodes that are in order of id.
func CompareID(n *Node, id int32) int { return cmp.Compare(n.ID, id) }

// Dir is a log directory.
type Dir struct {
	Path string `json:"path"`
	// ID is the directory.id in its meta.properties.
	ID string `json:"id"`
	// CleanShutdownEpoch is the broker epoch that a clean shutdown left in it.
	CleanShutdownEpoch int64 `json:"cleanEpoch"`
	HasMetadataLog     bool  `json:"hasMetadataLog"`
	// BootstrapName is the name of the file that has the first metadata records, if it is there.
	BootstrapName string `json:"bootstrap,omitempty"`
	// Tiered says that the directory shows tiered storage to be turned on.
	Tiered bool `json:"tiered,omitempty"`
}

// Quorum has the highest offset and epoch in quorum-state and in the names of the metadata snapshots.
type Quorum struct {
	Offset int64 `json:"offset"`
	Epoch  int32 `json:"epoch"`
	// Dynamic says that quorum-state is that of a dynamic quorum.
	Dynamic bool `json:"dynamic,omitempty"`
}

// Replica is a partition directory, or the trace of one that is gone.
type Replica struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	TopicID   string `json:"topicId"`
	Dir       string `json:"dir"`
	// Stray says that the broker has set the directory aside, and Missing that it should be there and is not.
	Stray   bool `json:"stray,omitempty"`
	Missing bool `json:"missing,omitempty"`
	// TopicInMetadata says that the node's own metadata log has the topic.
	TopicInMetadata bool `json:"known,omitempty"`
	Compacted       bool `json:"compacted,omitempty"`
	// Damaged says that a log file has an error, whether or not offsets are lost with it.
	Damaged bool `json:"damaged,omitempty"`
	// CheckpointedStart is its entry in log-start-offset-checkpoint, or 0.
	CheckpointedStart int64 `json:"checkpointedStart,omitempty"`
	// CleanedUpTo is its entry in cleaner-offset-checkpoint, or 0.
	CleanedUpTo int64 `json:"cleanedUpTo,omitempty"`
	// Source is the partition's directory. It is nil unless the inventory was taken from the disks just now.
	Source *logdir.Partition `json:"-"`

	// Start is the first offset that the log should have, and End its log end offset with the last batch's epoch.
	Start         int64                `json:"start"`
	End           epoch.OffsetAndEpoch `json:"end"`
	HighWatermark int64                `json:"highWatermark"`
	// LastTime is the timestamp of the last batch.
	LastTime int64 `json:"lastTime"`
	// AfterLastPause is the last batch that follows a pause in writing.
	AfterLastPause verify.OffsetAndTime `json:"resumed,omitzero"`
	Epochs         epoch.History        `json:"epochs"`
	// Holes are the offsets that the log once had and cannot give. They may lie beyond its end.
	Holes cluster.Ranges `json:"holes,omitempty"`
	// UnconfirmedHoles are the holes that retention or the cleaner may have made.
	UnconfirmedHoles cluster.Ranges `json:"unconfirmed,omitempty"`
	// Gaps lie between segments, above CleanedUpTo. Only the other replicas can tell whether a cleaner made them.
	Gaps     cluster.Ranges `json:"gaps,omitempty"`
	Segments []Segment      `json:"segments"`
}

// Name is the topic and the number.
func (r *Replica) Name() kafka.TopicPartition {
	return kafka.TopicPartition{Topic: r.Topic, Number: r.Partition}
}

// IsMetadataLog reports whether the replica is its node's __cluster_metadata-0.
func (r *Replica) IsMetadataLog() bool {
	return r.Name() == cluster.MetadataPartition && !r.Stray && !r.Missing
}

// AddUnconfirmedHole adds a hole that retention or the cleaner may have made.
func (r *Replica) AddUnconfirmedHole(hole cluster.Range) {
	r.Holes, r.UnconfirmedHoles = cluster.Union(append(r.Holes, hole)...), cluster.Union(append(r.UnconfirmedHoles, hole)...)
}

// Segment is a log file. Time is the timestamp of its first record.
type Segment struct {
	Base  int64 `json:"base"`
	Bytes int64 `json:"bytes"`
	Time  int64 `json:"time"`
}

// Metadata is the state that the node's copy of the metadata log gives.
type Metadata struct {
	// Incomplete says that records are missing from it.
	Incomplete bool `json:"incomplete"`
	// SnapshotEnd is the offset after the newest snapshot, and LastChangeOffset that of the last change that a person
	// asked for, such as a topic, a setting or an ACL.
	SnapshotEnd      int64   `json:"snapshotEnd"`
	LastChangeOffset int64   `json:"lastChange"`
	Voters           []Voter `json:"voters"`
	// NextProducerID begins the next block that the controller hands out.
	NextProducerID int64 `json:"nextProducerId"`
	// TracksELR says that the cluster tracks eligible leader replicas.
	TracksELR bool     `json:"elr"`
	Brokers   []Broker `json:"brokers"`
	Topics    []Topic  `json:"topics"`
	// DeletedTopicIDs has the ids of the topics whose deletion is still in the log.
	DeletedTopicIDs []string `json:"deleted"`
	Events          []Event  `json:"events"`
}

// Voter is a controller. DirectoryID is empty in a static quorum.
type Voter struct {
	ID          int32  `json:"id"`
	DirectoryID string `json:"directoryId,omitempty"`
}

// Broker is a registration.
type Broker struct {
	ID    int32 `json:"id"`
	Epoch int64 `json:"epoch"`
	// Directories are the ids of its log directories.
	Directories []string `json:"directories"`
}

// Topic has the settings that an election depends on.
type Topic struct {
	Name string `json:"name"`
	ID   string `json:"id"`
	// CreatedAtOffset is the offset of its first record, or 0 if that is no longer in the log.
	CreatedAtOffset int64 `json:"created"`
	MinISR          int   `json:"minIsr"`
	UncleanElection bool  `json:"uncleanElection,omitempty"`
	// CleanElectionAssumed says that the metadata log does not have the setting, and no server.properties was given.
	CleanElectionAssumed bool         `json:"cleanElectionAssumed,omitempty"`
	Partitions           []Assignment `json:"partitions"`
}

// Assignment is a partition as the controller has it.
type Assignment struct {
	Number       int32   `json:"number"`
	Leader       int32   `json:"leader"`
	Replicas     []int32 `json:"replicas"`
	ISR          []int32 `json:"isr"`
	ELR          []int32 `json:"elr,omitempty"`
	LastKnownELR []int32 `json:"lastKnownElr,omitempty"`
}

// Clients is what consumers and producers have left on the node.
type Clients struct {
	// Commits are the share groups' commits. Node.Logs has the other groups'.
	Commits      []Commit      `json:"commits"`
	Transactions []Transaction `json:"transactions"`
	// Events has the groups' events by their partition of __consumer_offsets.
	Events map[int32][]Event `json:"events"`
}

// Commit is a group's position. Coordinator is the partition of __consumer_offsets that holds it.
type Commit struct {
	Group       string `json:"group"`
	Coordinator int32  `json:"coordinator"`
	Topic       string `json:"topic"`
	Partition   int32  `json:"partition"`
	Offset      int64  `json:"offset"`
}

// Transaction is one of a partition's last few, or one that is open.
type Transaction struct {
	Topic       string `json:"topic"`
	Partition   int32  `json:"partition"`
	ProducerID  int64  `json:"producerId"`
	State       string `json:"state"`
	FirstOffset int64  `json:"firstOffset"`
	LastOffset  int64  `json:"lastOffset"`
}

// Event is one thing that happened within a second, to Count subjects. The first few are named.
type Event struct {
	Time int64 `json:"time"`
	// Kind is a class such as "election", and What a phrase such as "node 2 elected".
	Kind     string   `json:"kind"`
	What     string   `json:"what"`
	Subjects []string `json:"subjects"`
	Count    int      `json:"count"`
}
