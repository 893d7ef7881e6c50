package txn

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"kseg/decode/schema"
	"kseg/internal/finding"
	"kseg/internal/kafka"
	"kseg/internal/logdir"
	"kseg/internal/walk"
)

// Comparison compares the partitions of one node with its transaction coordinators.
type Comparison struct {
	options walk.Options
	log     clusterLog
	ends    map[int64][]producerEnd
	// histories holds the decisions of the coordinators' logs that were read again for them.
	histories map[*source]map[int64][]decision
}

// NewComparison starts with no logs.
func NewComparison(options walk.Options) *Comparison {
	return &Comparison{
		options: options, log: clusterLog{entries: map[int64]*Entry{}},
		ends: map[int64][]producerEnd{}, histories: map[*source]map[int64][]decision{},
	}
}

// AddPartition adds any partition's producers.
func (c *Comparison) AddPartition(p *logdir.Partition, state *EndState) { state.addTo(c.ends, p) }

// AddCoordinator replays a partition of __transaction_state. It returns the finding
// for a record that the coordinator fails on, and whether all records were understood.
func (c *Comparison) AddCoordinator(ctx context.Context, p *logdir.Partition) (cannotLoad []finding.Finding, understood bool, err error) {
	replay, err := c.replay(ctx, p, &c.log)
	return replay.cannotLoad, !replay.skipped, err
}

func (c *Comparison) replay(ctx context.Context, p *logdir.Partition, into *clusterLog) (*entryReplay, error) {
	var failure firstFailure
	replay := &entryReplay{log: into, source: &source{partition: p, damagedUntil: -1}, entries: map[string]*Entry{}, reporter: &failure}
	if err := replay.run(ctx, c.options); err != nil {
		return replay, err
	}
	return replay, failure.err
}

func (c *Comparison) decisions(ctx context.Context, of *source, id int64) ([]decision, error) {
	if c.histories[of] == nil {
		log := &clusterLog{entries: map[int64]*Entry{}, decisions: map[int64][]decision{}}
		if _, err := c.replay(ctx, of.partition, log); err != nil {
			return nil, err
		}
		c.histories[of] = log.decisions
	}
	return c.histories[of][id], nil
}

// Commits reports whether the coordinator is about to commit a producer's transaction.
func (c *Comparison) Commits(id int64) bool {
	entry := c.log.entries[id]
	return entry != nil && entry.Status == prepareCommit
}

// HighestID is the highest producer id that a coordinator has, and its log. That is nil if there is none.
func (c *Comparison) HighestID() (id int64, in *logdir.Partition) {
	for candidate, entry := range c.log.entries {
		if in == nil || candidate > id {
			id, in = candidate, entry.source.partition
		}
	}
	return id, in
}

// Disagreement is a producer on which the partitions and the coordinator disagree.
type Disagreement struct {
	ProducerID int64
	// Entry is nil if no coordinator has the producer.
	Entry *Entry
	// Behind says, unless it is empty, what shows that the coordinator's log has lost records.
	Behind string
	// Open are the transactions that need a marker.
	Open []Unfinished
	// NeedsFence says that the coordinator needs the record that Fence makes.
	NeedsFence bool

	highestEpoch int16
}

// Unfinished is a transaction that is open in a partition. Its State is what the other logs say,
// and its Lost is set, but for the offset of the marker.
type Unfinished struct {
	Partition *logdir.Partition
	*Transaction
	// InFlight says that it needs a marker only because of the fence.
	InFlight bool
}

// Disagreements lists them by producer id. hasAll says that every partition of __transaction_state was added.
func (c *Comparison) Disagreements(ctx context.Context, hasAll bool) ([]*Disagreement, error) {
	var all []*Disagreement
	for _, id := range slices.Sorted(maps.Keys(c.ends)) {
		entry := c.log.entries[id]
		if entry == nil && !hasAll {
			continue
		}
		logs := &producerLogs{entry, c.ends[id], func() ([]decision, error) { return c.decisions(ctx, entry.source, id) }}
		d, err := logs.compare(ctx, c.options, id)
		if err != nil {
			return nil, err
		}
		if d.NeedsFence || len(d.Open) > 0 {
			all = append(all, d)
		}
	}
	return all, nil
}

func (l *producerLogs) compare(ctx context.Context, options walk.Options, id int64) (*Disagreement, error) {
	d := &Disagreement{ProducerID: id, Entry: l.entry}
	current := l.entry != nil && l.entry.ProducerID == id
	if current {
		d.highestEpoch = l.entry.ProducerEpoch
	}
	if ahead := l.ahead(id); ahead != nil {
		d.Behind, d.NeedsFence = l.describeAhead(ahead), true
	}
	for _, end := range l.ends {
		if d.highestEpoch = max(d.highestEpoch, end.epoch); end.openFrom < 0 {
			continue
		}
		t := end.openTransaction(id)
		found, err := l.outcome(ctx, options, end.partition, t)
		if err != nil {
			return nil, err
		}
		t.State, t.Lost = found.state, &LostMarker{Offset: -1, Why: found.why, epoch: t.ProducerEpoch, timestamp: t.LastTimestamp}
		if l.bumpsEpoch() && t.ProducerEpoch < math.MaxInt16 {
			t.Lost.epoch++
		}
		d.Open = append(d.Open, Unfinished{end.partition, t, found.inFlight})
		// A producer that is still running must not commit the rest of a transaction of which a part is aborted.
		undecided := !found.inFlight && (t.State == Open || t.State == Unknown)
		d.NeedsFence = d.NeedsFence || current && (undecided && t.ProducerEpoch == l.entry.ProducerEpoch || !found.inFlight && t.Lost.epoch > l.entry.ProducerEpoch)
	}
	if !d.NeedsFence {
		d.Open = slices.DeleteFunc(d.Open, func(u Unfinished) bool { return u.InFlight })
	}
	return d, nil
}

func (l *producerLogs) describeAhead(p *producerEnd) string {
	return fmt.Sprintf("The coordinator's log has lost records: it ends with %s at epoch %d, but %s has a later write, at epoch %d.",
		l.entry.Status, l.entry.ProducerEpoch, p.partition.Name(), p.epoch)
}

// Log is the partition of __transaction_state that has the entry.
func (e *Entry) Log() *logdir.Partition { return e.source.partition }

// Partitions are those of the transaction that the coordinator has not finished.
func (e *Entry) Partitions() []kafka.TopicPartition { return e.partitions }

// Fence makes the record with which the transactional id has no transaction, and an epoch above that of any partition.
func (d *Disagreement) Fence(now time.Time) schema.Record {
	const empty = 0
	return schema.Record{
		Key: schema.NewMessage("TransactionLogKey", 0, schema.Fields{"transactionalId": schema.StringOf(d.Entry.TransactionalID)}),
		Value: schema.NewMessage("TransactionLogValue", 0, schema.Fields{
			"producerId": schema.IntOf(d.ProducerID), "producerEpoch": schema.IntOf(min(int(d.highestEpoch)+1, math.MaxInt16)),
			"transactionTimeoutMs": schema.IntOf(d.Entry.timeout), "transactionStatus": schema.IntOf(empty), "transactionPartitions": schema.NullValue(),
			"transactionLastUpdateTimestampMs": schema.IntOf(now.UnixMilli()), "transactionStartTimestampMs": schema.IntOf(-1),
		}),
	}
}
