// Package agree answers one question: do the logs agree with each other? Each log loses its own tail in a power cut,
// and a copy takes each log at a different time. A broker starts on such logs without an error, and then does harm.
//
// Check compares the logs of one node. A ClusterComparison compares those of a cluster, from each node's Summary.
package agree

import (
	"context"
	"fmt"
	"slices"
	"time"

	"kseg/decode/schema"
	"kseg/internal/broker/load"
	"kseg/internal/broker/settings"
	"kseg/internal/cluster"
	"kseg/internal/finding"
	"kseg/internal/kafka"
	"kseg/internal/logdir"
	"kseg/internal/replay/groups"
	"kseg/internal/replay/metadata"
	"kseg/internal/replay/txn"
	"kseg/internal/sidefile"
	"kseg/internal/store"
	"kseg/internal/walk"
)

// Log is the result of the caller's check of a whole partition.
type Log struct {
	*logdir.Partition
	// End is the offset after the last valid batch.
	End int64
	// Producers is the state of the producers and their transactions at the log's end.
	Producers *txn.EndState
	// IsServed says that the log was read, and that the broker would serve its valid batches.
	IsServed bool
}

// Disagreement is one way in which logs disagree, with the records that correct it.
type Disagreement struct {
	Findings []finding.Finding
	// Fixes is empty if Check finds another replica of a log that needs a record.
	Fixes []Fix
}

// Fix is one batch to append to a partition: the marker that ends a transaction, or else a record. Its JSON is part of
// a plan's format.
type Fix struct {
	kafka.TopicPartition
	// Dir is the directory of the replica that was compared.
	Dir string `json:"-"`
	// LeaderEpoch is the lowest that the batch may have.
	LeaderEpoch int32 `json:"leaderEpoch"`
	// Marker is nil for a record, which has the fields below instead.
	Marker *txn.NeededMarker `json:"marker,omitempty"`

	Key       []byte `json:"key,omitempty"`
	Value     []byte `json:"value,omitempty"`
	Timestamp int64  `json:"time,omitempty"`
	// Reason is a sentence that says what the record does.
	Reason string `json:"reason,omitempty"`
}

// notCheckedWhileRunning is the sentence in Result.NotChecked when running brokers prevent a comparison.
const notCheckedWhileRunning = "whether the logs agree with each other: brokers were writing them."

// Result is what a comparison has found.
type Result struct {
	Disagreements []Disagreement
	// NotChecked says, in sentences, what was not compared.
	NotChecked []string
}

// nodeComparison compares the logs of one node.
type nodeComparison struct {
	comparison
	Result
	ctx     context.Context
	options walk.Options
	// leadersPinned says that no follower has a record which its leader lacks, so a fix may append to a leader.
	leadersPinned bool
	forecast      *load.Forecast
	image         *metadata.Image
	logs          []Log
	byName        map[kafka.TopicPartition]Log
	// coordinatorCount counts the partitions of __transaction_state that were added to the comparison.
	coordinatorCount int
}

// Check compares the logs of the forecast's node. Without a forecast, it only loads the coordinators' logs. now is the
// time for new records. pinned says that every follower's log is the start of its leader's, as in a plan for a cluster.
func Check(ctx context.Context, options walk.Options, now time.Time, pinned bool, forecast *load.Forecast, logs []Log) (Result, error) {
	options.Progress = nil
	n := &nodeComparison{
		ctx: ctx, options: options, leadersPinned: pinned, forecast: forecast, image: metadata.NewImage(), logs: logs,
		byName: map[kafka.TopicPartition]Log{},
	}
	n.comparison = comparison{now: now, transactions: txn.NewComparison(options), leader: n.leaderOf}
	for _, log := range logs {
		if _, twice := n.byName[log.Name()]; twice {
			log.IsServed = false
		}
		n.byName[log.Name()] = log
	}
	if forecast != nil && forecast.Image != nil && n.metadataLog().IsServed {
		n.image = forecast.Image
	}
	understood, err := n.loadCoordinators()
	if n.checkCompaction(); err != nil || !understood || len(n.image.Topics()) == 0 || !forecast.HasAllLogDirs {
		return n.Result, err
	}
	// A running broker's logs were read at different times. The coordinators' logs are few, so they are checked for
	// growth first.
	var found []Disagreement
	grew := n.anyLogGrew(func(log Log) bool { return schema.Topic(log.Topic) == schema.Transactions })
	if !grew {
		if found, err = n.compare(); err != nil {
			return n.Result, err
		}
	}
	if grew || len(found) > 0 && n.anyLogGrew(func(Log) bool { return true }) {
		n.NotChecked = append(n.NotChecked, notCheckedWhileRunning)
	} else {
		n.Disagreements = append(n.Disagreements, found...)
	}
	return n.Result, nil
}

func (n *nodeComparison) metadataLog() Log {
	return n.byName[cluster.MetadataPartition]
}

func (n *nodeComparison) anyLogGrew(which func(Log) bool) bool {
	return slices.ContainsFunc(n.logs, func(log Log) bool { return log.IsServed && which(log) && log.GrewBeyond(log.End) })
}

// hasLatestReplica reports whether no other replica is ahead of this node's.
func (n *nodeComparison) hasLatestReplica(name kafka.TopicPartition) bool {
	return n.forecast != nil && n.image.NoReplicaAheadOf(name.Topic, name.Number, n.forecast.NodeID)
}

// canAppendTo reports whether records can be appended to a log, since no other replica can contradict them.
func (n *nodeComparison) canAppendTo(name kafka.TopicPartition) bool {
	return n.hasLatestReplica(name) && (n.leadersPinned || len(n.image.Partition(name.Topic, name.Number).Replicas) == 1)
}

// leaderOf gives this node's replica. known is false if it cannot be compared, or if another replica may be ahead.
func (n *nodeComparison) leaderOf(name kafka.TopicPartition) (l Leader, known bool) {
	if n.forecast == nil {
		return l, false
	}
	log, exists := n.byName[name]
	if l.Dir = store.Join(n.forecast.Dirs[0], name.String()); exists {
		l.Dir, l.End = log.Dir, max(log.End, log.Checkpointed(sidefile.LogStartOffsets))
	}
	switch state := n.image.Partition(name.Topic, name.Number); {
	case state == nil || n.canAppendTo(name):
	case slices.Equal(state.ISR, []int32{n.forecast.NodeID}):
		l.Others = OthersBehind
	default:
		l.Others = OthersMayBeAhead
	}
	return l, log.IsServed && n.hasLatestReplica(name) || n.startsEmpty(name)
}

// startsEmpty reports whether this node has a partition's only replica, but no directory for it. It is false if the
// forecast has an error for the partition, since the directory may then only be misnamed.
func (n *nodeComparison) startsEmpty(name kafka.TopicPartition) bool {
	_, exists := n.byName[name]
	return !exists && n.canAppendTo(name) && len(n.forecast.Failures) == 0 && !slices.ContainsFunc(n.forecast.Consequences, func(c load.Consequence) bool {
		return c.Severity == finding.Error && c.Topic == name.Topic && c.Partition == name.Number
	})
}

// compare checks the producer ids, the transactions and the commits.
func (n *nodeComparison) compare() ([]Disagreement, error) {
	for _, log := range n.logs {
		if n.byName[log.Name()].IsServed && n.hasLatestReplica(log.Name()) {
			n.transactions.AddPartition(log.Partition, log.Producers)
		}
	}
	// Without __transaction_state, no coordinator has any producer.
	unread := -n.coordinatorCount
	if topic := n.image.Topic(string(schema.Transactions)); topic != nil {
		for _, p := range topic.Partitions() {
			name := kafka.TopicPartition{Topic: topic.Name, Number: p.Number}
			if n.coordinatorLogs = append(n.coordinatorLogs, name); !n.startsEmpty(name) {
				unread++
			}
		}
	}
	ids := n.checkProducerIDs()
	found, err := n.disagreements(n.ctx, unread == 0)
	return append(ids, found...), err
}

func (n *nodeComparison) addDisagreement(findings ...finding.Finding) {
	if len(findings) > 0 {
		n.Disagreements = append(n.Disagreements, Disagreement{Findings: findings})
	}
}

// loadCoordinators replays each coordinator's log, and keeps the state of those for which hasLatestReplica is true. understood
// is false if one of those has a record of __transaction_state that cannot be decoded.
func (n *nodeComparison) loadCoordinators() (understood bool, err error) {
	understood = true
	for _, log := range n.servedLogsOf(schema.Transactions) {
		into, used := txn.NewComparison(n.options), n.hasLatestReplica(log.Name())
		if used {
			into, n.coordinatorCount = n.transactions, n.coordinatorCount+1
		}
		cannotLoad, whole, err := into.AddCoordinator(n.ctx, log.Partition)
		if err != nil {
			return false, err
		}
		n.addDisagreement(cannotLoad...)
		understood = understood && (whole || !used)
	}
	for _, log := range n.servedLogsOf(schema.Offsets) {
		loaded, cannotLoad, err := groups.Load(n.ctx, n.options, log.Partition, n.image)
		if err != nil {
			return false, err
		}
		if n.addDisagreement(cannotLoad...); len(cannotLoad) == 0 && n.hasLatestReplica(log.Name()) {
			n.addCommits(log.Name(), loaded)
		}
	}
	return understood, nil
}

func (n *nodeComparison) servedLogsOf(topic schema.Topic) []Log {
	return slices.DeleteFunc(slices.Clone(n.logs), func(log Log) bool { return schema.Topic(log.Topic) != topic || !log.IsServed })
}

// checkCompaction reports the topics that hold state and whose settings let retention delete that state.
func (n *nodeComparison) checkCompaction() {
	for _, topic := range settings.CompactedTopics {
		logs := n.servedLogsOf(topic)
		if len(logs) == 0 || n.image.Topic(string(topic)) == nil {
			continue
		}
		s := settings.OfTopic(n.image, string(topic), n.forecast.NodeID)
		limited := s.RetentionMs.Value >= 0 || s.RetentionBytes.Value >= 0
		message := fmt.Sprintf("%s has cleanup.policy=%s, so ", topic, s.Cleanup.Text)
		switch {
		case s.Cleanup.Value.Delete && limited:
			message += "retention deletes old records, even if they are the latest of their keys."
		case !s.Cleanup.Value.Compact:
			message += "it grows without a limit, and takes ever longer to load."
		default:
			continue
		}
		n.addDisagreement(logs[0].Finding(finding.NotCompacted, logs[0].Dir, message))
	}
}
