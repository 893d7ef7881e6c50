package agree

import (
	"context"
	"time"

	"kseg/decode/schema"
	"kseg/internal/finding"
	"kseg/internal/kafka"
	"kseg/internal/replay/txn"
)

// Leader is the replica of a partition that is compared.
type Leader struct {
	Dir string
	// End is the offset that its next record gets, and Epoch the lowest leader epoch that an appended batch may have.
	End    int64
	Epoch  int32
	Others OtherReplicas
	// RunningAt is when the replica was read from a running broker, in Unix milliseconds, or 0 if the broker was
	// stopped.
	RunningAt int64
}

// OtherReplicas says what is known of the replicas that were not compared.
type OtherReplicas uint8

// The values, from the most certain to the least.
const (
	// NoOtherReplicas means that no other replica can contradict what is appended.
	NoOtherReplicas OtherReplicas = iota
	// OthersBehind means that no other replica has records that the leader lacks.
	OthersBehind
	// OthersMayBeAhead means that another replica may have records that the leader lacks.
	OthersMayBeAhead
)

// condition gives the condition for a finding in a log whose other replicas are o. ofFixes describes the other replicas
// of the logs that the finding's fixes change.
func (o OtherReplicas) condition(ofFixes OtherReplicas) finding.Condition {
	switch {
	case o == OthersMayBeAhead:
		return finding.OtherReplicas
	case ofFixes > NoOtherReplicas:
		return finding.NeedsAllNodes
	}
	return ""
}

// comparison has the rules that hold for one node and for a cluster.
type comparison struct {
	now time.Time
	// leader gives the replica of a partition that is compared. known is false if it cannot be compared.
	leader       func(kafka.TopicPartition) (l Leader, known bool)
	transactions *txn.Comparison
	// coordinatorLogs are all partitions of __transaction_state.
	coordinatorLogs  []kafka.TopicPartition
	commitsBeyondEnd []groupCommit
	// ofCluster says that fixes are wanted even if there are other replicas.
	ofCluster bool
	// skippedWhileRunning says that something was left out, since a running broker's writes may be its only cause.
	skippedWhileRunning bool
	// err is the last failure to encode a fix's record.
	err error
}

// disagreements may be called once all logs are added. hasAll says that each of coordinatorLogs was added, or is empty.
func (c *comparison) disagreements(ctx context.Context, hasAll bool) (found []Disagreement, err error) {
	producers, err := c.transactions.Disagreements(ctx, hasAll)
	if err != nil {
		return nil, err
	}
	for _, d := range producers {
		if c.dropTransient(d) {
			found = append(found, c.describeProducer(d))
		}
	}
	found = append(found, c.checkCommits(producers)...)
	return found, c.err
}

// otherReplicasOf gives the least certain Leader.Others among the partitions.
func (c *comparison) otherReplicasOf(names ...kafka.TopicPartition) (worst OtherReplicas) {
	for _, name := range names {
		l, _ := c.leader(name)
		worst = max(worst, l.Others)
	}
	return worst
}

func (c *comparison) newFix(name kafka.TopicPartition) Fix {
	l, _ := c.leader(name)
	return Fix{TopicPartition: name, Dir: l.Dir, LeaderEpoch: l.Epoch}
}

func (c *comparison) newRecordFix(name kafka.TopicPartition, record schema.Record, reason string) Fix {
	f := c.newFix(name)
	key, value, err := record.Encode()
	if err != nil {
		c.err = err
	}
	f.Key, f.Value, f.Timestamp, f.Reason = key, value, c.now.UnixMilli(), reason
	return f
}
