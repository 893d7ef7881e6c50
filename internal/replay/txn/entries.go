package txn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"slices"
	"sort"

	"kseg/decode/schema"
	"kseg/internal/finding"
	"kseg/internal/kafka"
	"kseg/internal/logdir"
	"kseg/internal/sidefile"
	"kseg/internal/walk"
)

// Status is a transaction's state in the coordinator's log, in Kafka's words.
type Status string

// The states that matter to a partition.
const (
	ongoing           Status = "Ongoing"
	prepareCommit     Status = "PrepareCommit"
	prepareAbort      Status = "PrepareAbort"
	prepareEpochFence Status = "PrepareEpochFence"
	completeCommit    Status = "CompleteCommit"
	completeAbort     Status = "CompleteAbort"
)

// Entry is the coordinator's latest word on a transactional id.
type Entry struct {
	TransactionalID string
	Status          Status
	ProducerID      int64
	ProducerEpoch   int16
	// Deadline is when the coordinator aborts a transaction that is ongoing, or else -1.
	Deadline int64
	// Offset and Timestamp are the record's.
	Offset, Timestamp int64

	formerProducer int64
	partitions     []kafka.TopicPartition
	// bumps says that each of the producer's markers raises its epoch.
	bumps  bool
	source *source
}

// source is one partition of the coordinator's log.
type source struct {
	partition *logdir.Partition
	// damagedUntil is the last offset that may have been lost, and lastWrite the last record's time.
	damagedUntil, lastWrite int64
}

// ending is the coordinator's decision on one transaction.
type ending struct {
	outcome State
	epoch   int16
	bumps   bool
	// prepared and completed are times, or 0 where that record is not there.
	prepared, completed int64
	partitions          []kafka.TopicPartition
	// run counts the gaps in the coordinator's log before the decision.
	run int
}

type entryReplay struct {
	log      *clusterLog
	source   *source
	reporter finding.Reporter
	decoder  schema.Decoder
	entries  map[string]*Entry
	topics   map[string]string
	next     int64
	gaps     int
	skipped  bool
	// forbidden is the first file that the user may not read.
	forbidden error
}

func (r *entryReplay) run(ctx context.Context, options walk.Options) error {
	r.decoder.Lenient, r.topics = true, map[string]string{}
	if _, err := walk.Replay(ctx, options, r.source.partition, walk.Unbounded, r, r.apply); err != nil {
		return err
	}
	if r.forbidden != nil {
		return r.forbidden
	}
	if (r.source.damagedUntil >= 0 || r.source.partition.RequestedFile != nil) && r.log.missing == "" {
		r.log.missing = whyDamaged
	}
	for _, entry := range r.entries {
		if r.log.entries[entry.formerProducer] == nil && entry.formerProducer >= 0 {
			r.log.entries[entry.formerProducer] = entry
		}
		r.log.entries[entry.ProducerID] = entry
	}
	return nil
}

func (r *entryReplay) Finding(f finding.Finding) error {
	if walk.Shortens(f) || f.Code == finding.RecordSkipped {
		if r.source.damagedUntil = max(r.source.damagedUntil, f.LastOffset); f.LastOffset < 0 {
			r.source.damagedUntil = max(r.source.damagedUntil, f.FirstOffset, r.next)
		}
	}
	if r.reporter == nil {
		return nil
	}
	return r.reporter.Finding(f)
}

func (r *entryReplay) Failure(err error) {
	if errors.Is(err, fs.ErrPermission) {
		r.forbidden = cmp.Or(r.forbidden, err)
	} else if r.source.damagedUntil = math.MaxInt64; r.reporter != nil {
		r.reporter.Failure(err)
	}
}

func (r *entryReplay) apply(record *walk.Record) error {
	if record.Offset != r.next {
		r.gaps++
		// The cleaner neither moves the log's start nor leaves gaps beyond its checkpoint.
		p := r.source.partition
		if cleaned := p.Checkpointed(sidefile.CleanerOffsets); cleaned >= 0 && record.Offset > cleaned || r.next < p.LogStart() {
			r.source.damagedUntil = max(r.source.damagedUntil, record.Offset-1)
		}
	}
	if r.next, r.source.lastWrite = record.Offset+1, record.Timestamp; record.Batch.Control() {
		return nil
	}
	decoded, err := r.decoder.Decode(schema.Transactions, record.Key, record.Value)
	if err != nil {
		return r.skip(record, err)
	}
	id := decoded.Key.Data.Field("transactionalId").Bytes
	entry := r.entries[string(id)]
	if record.Value == nil {
		delete(r.entries, string(id))
		return nil
	}
	if entry == nil {
		entry = &Entry{TransactionalID: string(id), source: r.source}
		r.entries[entry.TransactionalID] = entry
	}
	r.fill(entry, &decoded.Value.Data)
	if entry.Offset, entry.Timestamp = record.Offset, record.Timestamp; r.log.endings != nil {
		r.remember(entry, decoded.Value.Data.Field("transactionLastUpdateTimestampMs").Int)
	}
	return nil
}

func (r *entryReplay) skip(record *walk.Record, cause error) error {
	r.gaps++
	if r.source.damagedUntil = max(r.source.damagedUntil, record.Offset); r.skipped {
		return nil
	}
	r.skipped = true
	message := fmt.Sprintf("The answer does without this record, and any like it: %v.", cause)
	return r.Finding(record.Segment.Finding(finding.RecordSkipped, message).Offsets(record.Offset, record.Offset))
}

func (r *entryReplay) fill(entry *Entry, value *schema.Value) {
	entry.Status = Status(value.Field("transactionStatus").Label())
	entry.ProducerID, entry.ProducerEpoch = value.Field("producerId").Int, int16(value.Field("producerEpoch").Int)
	if entry.Deadline = -1; entry.Status == ongoing {
		entry.Deadline = value.Field("transactionStartTimestampMs").Int + value.Field("transactionTimeoutMs").Int
	}
	entry.bumps, entry.formerProducer = value.Field("clientTransactionVersion").Int >= 2, -1
	if former := value.Field("previousProducerId"); former.Kind == schema.Int {
		entry.formerProducer = former.Int
	}
	entry.partitions = entry.partitions[:0]
	for _, topic := range value.Field("transactionPartitions").Items {
		name, known := r.topics[string(topic.Field("topic").Bytes)]
		if !known {
			name = string(topic.Field("topic").Bytes)
			r.topics[name] = name
		}
		for _, number := range topic.Field("partitionIds").Items {
			entry.partitions = append(entry.partitions, kafka.TopicPartition{Topic: name, Number: int32(number.Int)})
		}
	}
}

func (r *entryReplay) remember(entry *Entry, updated int64) {
	decided := ending{outcome: Aborted, epoch: entry.ProducerEpoch, bumps: entry.bumps, run: r.gaps}
	if entry.Status == prepareCommit || entry.Status == completeCommit {
		decided.outcome = Committed
	}
	endings := r.log.endings[entry.ProducerID]
	switch last := len(endings) - 1; entry.Status {
	case prepareCommit, prepareAbort:
		decided.prepared, decided.completed, decided.partitions = updated, 0, slices.Clone(entry.partitions)
	case completeCommit, completeAbort:
		if last >= 0 && endings[last].completed == 0 && endings[last].epoch == decided.epoch && endings[last].outcome == decided.outcome {
			endings[last].completed = entry.Timestamp
			return
		}
		decided.completed = entry.Timestamp
	default:
		return
	}
	r.log.endings[entry.ProducerID] = append(endings, decided)
}

// ending finds the coordinator's decision on a transaction. Its outcome is empty
// if the log does not have it.
func (c *Coordinator) ending(ctx context.Context, p *logdir.Partition, t *Transaction) (ending, error) {
	if c == nil || p.Topic == "" {
		return ending{}, nil
	}
	log, err := c.logFor(ctx, p, true)
	if err != nil {
		return ending{}, err
	}
	name, endings := p.Name(), log.endings[t.ProducerID]

	// Where markers raise the epoch, the epoch names the transaction.
	i := sort.Search(len(endings), func(i int) bool { return endings[i].epoch > t.ProducerEpoch })
	if i < len(endings) && endings[i].bumps && endings[i].epoch == t.ProducerEpoch+1 {
		if endings[i].prepared == 0 || slices.Contains(endings[i].partitions, name) {
			return endings[i], nil
		}
		return ending{}, nil
	}
	if entry := log.entries[t.ProducerID]; entry != nil && entry.bumps && entry.ProducerID == t.ProducerID {
		return ending{bumps: true}, nil
	}
	return endingAfter(endings, name, t), nil
}

// endingAfter takes the partition's next decision after the one that wrote the
// producer's previous marker, if the logs are whole between the two.
func endingAfter(endings []ending, name kafka.TopicPartition, t *Transaction) ending {
	previous, run := t.previous, 0
	if !previous.adjoins {
		return ending{}
	}
	if previous.offset >= 0 {
		// A marker is written between the two records, unless the brokers' clocks disagree.
		i := sort.Search(len(endings), func(i int) bool { return endings[i].completed == 0 || endings[i].completed >= previous.timestamp })
		if i == len(endings) || endings[i].prepared == 0 || endings[i].prepared > previous.timestamp ||
			endings[i].outcome != previous.outcome || !slices.Contains(endings[i].partitions, name) {
			return ending{}
		}
		endings, run = endings[i+1:], endings[i].run
	}
	for _, e := range endings {
		if e.run != run {
			break
		}
		if slices.Contains(e.partitions, name) {
			// A coordinator that aborts of its own accord raises the epoch.
			if e.epoch == t.ProducerEpoch || e.epoch == t.ProducerEpoch+1 && e.outcome == Aborted {
				return e
			}
			break
		}
	}
	return ending{}
}
