package agree

import (
	"context"
	"slices"
	"time"

	"kseg/decode/schema"
	"kseg/internal/kafka"
	"kseg/internal/logdir"
	"kseg/internal/replay/groups"
	"kseg/internal/replay/metadata"
	"kseg/internal/replay/txn"
	"kseg/internal/walk"
)

// Summary is what a ClusterComparison needs of one node. It has no record's key, value or header, except for the names
// of groups and transactional ids. Its JSON is part of an inventory's format.
type Summary struct {
	// HighestProducer is nil if no log has a producer id.
	HighestProducer *ProducerID `json:"highestProducer,omitempty"`
	// Logs has the replicas with transactions or commits, by directory.
	Logs map[string]LogSummary `json:"byDir"`
}

// Valid reports whether a summary from a file can be used.
func (s *Summary) Valid() bool {
	for _, log := range s.Logs {
		if !log.Valid() {
			return false
		}
	}
	return true
}

// LogSummary is the summary of one replica.
type LogSummary struct {
	txn.Digest
	Commits []groups.Position `json:"commits,omitempty"`
	// Unread says that the replica could not be read.
	Unread bool `json:"unread,omitempty"`
}

// Summarise reads the coordinators' logs among those of a node. image may be nil. Log.IsServed says only that a log was read.
func Summarise(ctx context.Context, options walk.Options, image *metadata.Image, logs []Log) (*Summary, error) {
	if options.Progress = nil; image == nil {
		image = metadata.NewImage()
	}
	states := make([]*txn.EndState, len(logs))
	for i, log := range logs {
		states[i] = log.Producers
	}
	s := &Summary{Logs: map[string]LogSummary{}}
	for i, digest := range txn.Digests(states) {
		log, own := logs[i], LogSummary{Digest: digest}
		var err error
		switch schema.Topic(log.Topic) {
		case schema.Transactions:
			err = own.ReadCoordinator(ctx, options, log.Partition)
		case schema.Offsets:
			own.Commits, _, err = groups.Load(ctx, options, log.Partition, image)
		}
		// An inventory file has no time or metadata for a commit, and the disks must give the same fixes as the file.
		for i := range own.Commits {
			own.Commits[i].Timestamp, own.Commits[i].Metadata = 0, ""
		}
		if log.Producers.HasProducerIDs {
			s.HighestProducer = s.HighestProducer.orHigher(log.Producers.HighestProducerID, log.Name())
		}
		for _, entry := range own.Entries {
			s.HighestProducer = s.HighestProducer.orHigher(entry.ProducerID, log.Name())
		}
		// verify reports the error.
		if own.Unread = err != nil || !log.IsServed; own.Unread || own.HasUndecodedRecords || len(own.Producers)+len(own.Entries)+len(own.Commits) > 0 {
			s.Logs[log.Dir] = own
		}
	}
	return s, ctx.Err()
}

// Fill gives the summary of a replica whose holes are filled from another replica that has not diverged. holds reports
// whether the other replica has an offset, and inHole whether the offset is in a hole.
func (s LogSummary) Fill(other LogSummary, holds, inHole func(offset int64) bool) LogSummary {
	if !other.Unread {
		s.Digest = s.Digest.Fill(other.Digest, holds, inHole)
	}
	return s
}

// ClusterComparison compares the logs of a cluster, one node after another.
type ClusterComparison struct {
	comparison
	// coordinatorUnread says that a coordinator's log could not be read, and coordinatorUndecoded that a coordinator's
	// log has a record that cannot be decoded.
	coordinatorUnread, coordinatorUndecoded bool
	unreadPartitions                        map[kafka.TopicPartition]bool
}

// NewClusterComparison starts with no logs. leader gives each partition's leader, with known false if a node that was
// not given may have more records. coordinators is the number of partitions of __transaction_state. now is the time for
// new records.
func NewClusterComparison(now time.Time, coordinators int32, leader func(kafka.TopicPartition) (l Leader, known bool)) *ClusterComparison {
	a := &ClusterComparison{comparison: comparison{now: now, leader: leader, transactions: txn.NewComparison(walk.Options{}), ofCluster: true}, unreadPartitions: map[kafka.TopicPartition]bool{}}
	for number := range coordinators {
		a.coordinatorLogs = append(a.coordinatorLogs, kafka.TopicPartition{Topic: string(schema.Transactions), Number: number})
	}
	return a
}

// EndInFlight asks for fixes that end each transaction in flight, if all its partitions can get a marker. While a
// cluster starts, a partition may have no leader, and TransactionMarkerChannelManager of Kafka 4 then drops its marker.
func (a *ClusterComparison) EndInFlight() {
	a.transactions.MustEnd = func(e *txn.Entry) bool {
		return !slices.ContainsFunc(e.Partitions, func(name kafka.TopicPartition) bool { return a.unreadPartitions[name] })
	}
}

// Add takes the summary of a partition's leader.
func (a *ClusterComparison) Add(name kafka.TopicPartition, s LogSummary) {
	if l, known := a.leader(name); known && !s.Unread {
		a.transactions.AddDigest(&logdir.Partition{Topic: name.Topic, Number: name.Number, Dir: l.Dir}, s.Digest)
		a.addCommits(name, s.Commits)
		a.coordinatorUndecoded = a.coordinatorUndecoded || s.HasUndecodedRecords
	} else if a.unreadPartitions[name] = true; schema.Topic(name.Topic) == schema.Transactions {
		a.coordinatorUnread = true
	}
}

// EndNode follows the last Add of a node. It frees the parts of its summaries that are no longer needed.
func (a *ClusterComparison) EndNode() { a.transactions.Trim() }

// Result compares what was added.
func (a *ClusterComparison) Result() (r Result, err error) {
	if a.coordinatorUndecoded {
		a.transactions = txn.NewComparison(walk.Options{})
		r.NotChecked = append(r.NotChecked, "whether transactions hang: "+string(schema.Transactions)+" has records that kseg cannot decode.")
	}
	hasAll := !a.coordinatorUnread && !slices.ContainsFunc(a.coordinatorLogs, func(name kafka.TopicPartition) bool {
		_, known := a.leader(name)
		return !known
	})
	// The comparison has only digests and reads no file, so it needs no context.
	r.Disagreements, err = a.disagreements(context.Background(), hasAll)
	if a.skippedWhileRunning {
		r.NotChecked = append(r.NotChecked, notCheckedWhileRunning)
	}
	return r, err
}
