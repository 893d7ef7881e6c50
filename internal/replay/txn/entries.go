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

// Status is Kafka's TransactionState.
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

// Entry is the latest record of a transactional id in __transaction_state: Kafka's TransactionMetadata.
type Entry struct {
	TransactionalID string `json:"transactionalId"`
	Status          Status `json:"status"`
	ProducerID      int64  `json:"producerId"`
	ProducerEpoch   int16  `json:"producerEpoch"`
	// Deadline is when the coordinator aborts a transaction that is ongoing, or else -1.
	Deadline int64 `json:"-"`
	// Offset and Timestamp are the record's.
	Offset    int64 `json:"offset"`
	Timestamp int64 `json:"time"`

	// PreviousProducerID is the id that the transactional id had before ProducerID, or -1.
	PreviousProducerID int64 `json:"previousProducerId"`
	// Timeout is transaction.timeout.ms.
	Timeout int64 `json:"timeout"`
	// Partitions are the partitions of the transaction that the coordinator has not finished.
	Partitions []kafka.TopicPartition `json:"partitions,omitempty"`
	// BumpsEpoch says that each of the producer's markers raises its epoch.
	BumpsEpoch bool `json:"bumpsEpoch,omitempty"`
	// CompleteSince is the time from which none of its decisions is missing.
	CompleteSince int64 `json:"wholeSince,omitempty"`

	coordinatorLog *coordinatorLog
}

// coordinatorLog is one partition of the coordinator's log.
type coordinatorLog struct {
	partition *logdir.Partition
	// damagedUntil is the last offset that may have been lost, and lastWrite the last record's time.
	damagedUntil, lastWrite int64
	// completeSince is the time of the record after the last gap, and end the log's end offset.
	completeSince, end int64
}

// decision is the coordinator's decision on one transaction.
type decision struct {
	Outcome    State `json:"outcome"`
	Epoch      int16 `json:"epoch"`
	BumpsEpoch bool  `json:"bumpsEpoch,omitempty"`
	// Prepared and Completed are the times of its Prepare and Complete records, or 0 for one that is not there.
	Prepared   int64                  `json:"prepared,omitempty"`
	Completed  int64                  `json:"completed,omitempty"`
	Partitions []kafka.TopicPartition `json:"partitions,omitempty"`
	// gapsBefore counts the gaps in the coordinator's log before the decision.
	gapsBefore int
}

// entryReplay reads one partition of __transaction_state, source, and adds its entries to the cluster's, in log.
type entryReplay struct {
	log      *clusterTxnState
	source   *coordinatorLog
	reporter finding.Reporter
	decoder  schema.Decoder
	// entries are by transactional id.
	entries        map[string]*Entry
	internedTopics map[string]string
	nextOffset     int64
	gapCount       int
	skippedAny     bool
	// cannotLoad has the first record that the coordinator fails on.
	cannotLoad []finding.Finding
	// permissionErr is the error of the first file that the user may not read.
	permissionErr error
}

func (r *entryReplay) run(ctx context.Context, options walk.Options) error {
	r.decoder.Lenient, r.internedTopics = true, map[string]string{}
	replayed, err := walk.Replay(ctx, options, r.source.partition, walk.Unbounded, r, r.apply)
	if err != nil {
		return err
	}
	if r.source.end = replayed.End; r.permissionErr != nil {
		return r.permissionErr
	}
	if (r.source.damagedUntil >= 0 || r.source.partition.RequestedFile != nil) && r.log.whyIncomplete == "" {
		r.log.whyIncomplete = whyCoordinatorDamaged
	}
	for _, entry := range r.entries {
		entry.CompleteSince = r.source.completeSince
		r.log.add(entry)
	}
	return nil
}

func (l *clusterTxnState) add(entry *Entry) {
	if l.entries[entry.PreviousProducerID] == nil && entry.PreviousProducerID >= 0 {
		l.entries[entry.PreviousProducerID] = entry
	}
	l.entries[entry.ProducerID] = entry
}

func (r *entryReplay) Finding(f finding.Finding) error {
	if walk.MakesIncomplete(f) || f.Code == finding.RecordSkipped {
		if r.source.damagedUntil = max(r.source.damagedUntil, f.LastOffset); f.LastOffset < 0 {
			r.source.damagedUntil = max(r.source.damagedUntil, f.FirstOffset, r.nextOffset)
		}
	}
	if r.reporter == nil {
		return nil
	}
	return r.reporter.Finding(f)
}

func (r *entryReplay) Failure(err error) {
	if errors.Is(err, fs.ErrPermission) {
		r.permissionErr = cmp.Or(r.permissionErr, err)
	} else if r.source.damagedUntil = math.MaxInt64; r.reporter != nil {
		r.reporter.Failure(err)
	}
}

func (r *entryReplay) apply(record *walk.Record) error {
	if record.Offset != r.nextOffset {
		r.gapCount++
		r.source.completeSince = record.Timestamp
		// The cleaner neither moves the log's start nor leaves gaps beyond its checkpoint.
		p := r.source.partition
		if cleaned := p.Checkpointed(sidefile.CleanerOffsets); cleaned >= 0 && record.Offset > cleaned || r.nextOffset < p.LogStart() {
			r.source.damagedUntil = max(r.source.damagedUntil, record.Offset-1)
		}
	}
	if r.nextOffset, r.source.lastWrite = record.Offset+1, record.Timestamp; record.Batch.Control() {
		return nil
	}
	decoded, err := r.decoder.Decode(schema.Transactions, record.Key, record.Value)
	if err != nil {
		return r.skipRecord(record, err)
	}
	id := decoded.Key.Data.Field("transactionalId").Bytes
	entry := r.entries[string(id)]
	if record.Value == nil {
		delete(r.entries, string(id))
		return nil
	}
	if entry == nil {
		entry = &Entry{TransactionalID: string(id), coordinatorLog: r.source}
		r.entries[entry.TransactionalID] = entry
	}
	r.fillEntry(entry, &decoded.Value.Data)
	if entry.Offset, entry.Timestamp = record.Offset, record.Timestamp; r.log.decisions != nil {
		r.addDecision(entry, decoded.Value.Data.Field("transactionLastUpdateTimestampMs").Int)
	}
	return nil
}

func (r *entryReplay) skipRecord(record *walk.Record, cause error) error {
	// TransactionStateManager.loadTransactionMetadata skips only an unknown type or version.
	if _, unknown := errors.AsType[*schema.UnknownError](cause); !unknown && r.cannotLoad == nil {
		message := fmt.Sprintf("The coordinator stops loading at this record, and so forgets the later state of its transactional ids: %v.", cause)
		f := record.Segment.Finding(finding.CoordinatorCannotLoad, message).Offsets(record.Offset, record.Offset)
		r.cannotLoad = append(r.cannotLoad, f.With(finding.InTransactionLog))
	}
	r.gapCount++
	if r.source.damagedUntil = max(r.source.damagedUntil, record.Offset); r.skippedAny {
		return nil
	}
	r.skippedAny = true
	message := fmt.Sprintf("Ignored this record, and any like it: %v.", cause)
	return r.Finding(record.Segment.Finding(finding.RecordSkipped, message).Offsets(record.Offset, record.Offset))
}

func (r *entryReplay) fillEntry(entry *Entry, value *schema.Value) {
	entry.Status = Status(value.Field("transactionStatus").Label())
	entry.ProducerID, entry.ProducerEpoch = value.Field("producerId").Int, int16(value.Field("producerEpoch").Int)
	if entry.Deadline, entry.Timeout = -1, value.Field("transactionTimeoutMs").Int; entry.Status == ongoing {
		entry.Deadline = value.Field("transactionStartTimestampMs").Int + entry.Timeout
	}
	entry.BumpsEpoch, entry.PreviousProducerID = value.Field("clientTransactionVersion").Int >= 2, -1
	if former := value.Field("previousProducerId"); former.Kind == schema.Int {
		entry.PreviousProducerID = former.Int
	}
	entry.Partitions = entry.Partitions[:0]
	for _, topic := range value.Field("transactionPartitions").Items {
		name, known := r.internedTopics[string(topic.Field("topic").Bytes)]
		if !known {
			name = string(topic.Field("topic").Bytes)
			r.internedTopics[name] = name
		}
		for _, number := range topic.Field("partitionIds").Items {
			entry.Partitions = append(entry.Partitions, kafka.TopicPartition{Topic: name, Number: int32(number.Int)})
		}
	}
}

func (r *entryReplay) addDecision(entry *Entry, updated int64) {
	decided := decision{Outcome: Aborted, Epoch: entry.ProducerEpoch, BumpsEpoch: entry.BumpsEpoch, gapsBefore: r.gapCount}
	if entry.Status == prepareCommit || entry.Status == completeCommit {
		decided.Outcome = Committed
	}
	decisions := r.log.decisions[entry.ProducerID]
	switch last := len(decisions) - 1; entry.Status {
	case prepareCommit, prepareAbort:
		decided.Prepared, decided.Partitions = updated, slices.Clone(entry.Partitions)
	case completeCommit, completeAbort:
		if last >= 0 && decisions[last].Completed == 0 && decisions[last].Epoch == decided.Epoch && decisions[last].Outcome == decided.Outcome {
			decisions[last].Completed = entry.Timestamp
			return
		}
		decided.Completed = entry.Timestamp
	default:
		return
	}
	r.log.decisions[entry.ProducerID] = append(decisions, decided)
}

// findDecision finds the coordinator's decision on a transaction. Its outcome is empty
// if the log does not have it.
func (c *Coordinator) findDecision(ctx context.Context, p *logdir.Partition, t *Transaction) (decision, error) {
	if c == nil || p.Topic == "" {
		return decision{}, nil
	}
	log, err := c.loadClusterOf(ctx, p, true)
	if err != nil {
		return decision{}, err
	}
	name, decisions := p.Name(), log.decisions[t.ProducerID]

	// Where markers raise the epoch, the epoch identifies the transaction.
	i := sort.Search(len(decisions), func(i int) bool { return decisions[i].Epoch > t.ProducerEpoch })
	if i < len(decisions) && decisions[i].BumpsEpoch && decisions[i].Epoch == t.ProducerEpoch+1 {
		if decisions[i].Prepared == 0 || slices.Contains(decisions[i].Partitions, name) {
			return decisions[i], nil
		}
		return decision{}, nil
	}
	if entry := log.entries[t.ProducerID]; entry != nil && entry.BumpsEpoch && entry.ProducerID == t.ProducerID {
		return decision{BumpsEpoch: true}, nil
	}
	return decisionAfter(decisions, name, t), nil
}

// decisionAfter takes the partition's next decision after the one that wrote the producer's previous marker, if the
// logs have no gap between the two.
func decisionAfter(decisions []decision, name kafka.TopicPartition, t *Transaction) decision {
	previous, gapsBefore := t.previousMarker, 0
	if !previous.Adjacent {
		return decision{}
	}
	if previous.Offset >= 0 {
		// A marker is written between the two records, unless the brokers' clocks disagree.
		i := sort.Search(len(decisions), func(i int) bool { return decisions[i].Completed == 0 || decisions[i].Completed >= previous.Timestamp })
		if i == len(decisions) || decisions[i].Prepared == 0 || decisions[i].Prepared > previous.Timestamp ||
			decisions[i].Outcome != previous.Outcome || !slices.Contains(decisions[i].Partitions, name) {
			return decision{}
		}
		decisions, gapsBefore = decisions[i+1:], decisions[i].gapsBefore
	}
	for _, e := range decisions {
		if e.gapsBefore != gapsBefore {
			break
		}
		if slices.Contains(e.Partitions, name) {
			// A coordinator that aborts by itself raises the epoch.
			if e.Epoch == t.ProducerEpoch || e.Epoch == t.ProducerEpoch+1 && e.Outcome == Aborted {
				return e
			}
			break
		}
	}
	return decision{}
}
