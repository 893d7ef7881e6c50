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
	"kseg/internal/logdir"
	"kseg/internal/walk"
)

// Comparison compares partitions with the transaction coordinators. It takes one replica of each partition, as files or
// as a Digest.
type Comparison struct {
	// MustEnd, if set, picks the transactions in flight that are not to be left to their coordinator.
	MustEnd func(*Entry) bool

	options walk.Options
	// coordinators has the latest entry of each producer in __transaction_state.
	coordinators clusterTxnState
	// producerEnds has, by producer id, the producer's state at the end of each partition.
	producerEnds map[int64][]*producerEnd
	// histories holds the decisions of the coordinators' logs that were read again for them.
	histories map[*coordinatorLog]map[int64][]decision
}

// NewComparison starts with no logs.
func NewComparison(options walk.Options) *Comparison {
	return &Comparison{
		options: options, coordinators: clusterTxnState{entries: map[int64]*Entry{}},
		producerEnds: map[int64][]*producerEnd{}, histories: map[*coordinatorLog]map[int64][]decision{},
	}
}

// AddPartition adds any partition's producers.
func (c *Comparison) AddPartition(p *logdir.Partition, state *EndState) {
	state.addTo(c.producerEnds, p)
}

// AddCoordinator replays a partition of __transaction_state. It returns the finding
// for a record that the coordinator fails on, and whether all records were understood.
func (c *Comparison) AddCoordinator(ctx context.Context, p *logdir.Partition) (cannotLoad []finding.Finding, understood bool, err error) {
	replay, err := c.replayCoordinator(ctx, p, &c.coordinators)
	return replay.cannotLoad, !replay.skippedAny, err
}

func (c *Comparison) replayCoordinator(ctx context.Context, p *logdir.Partition, into *clusterTxnState) (*entryReplay, error) {
	var failure finding.FirstFailure
	replay := &entryReplay{log: into, source: &coordinatorLog{partition: p, damagedUntil: -1}, entries: map[string]*Entry{}, reporter: &failure}
	if err := replay.run(ctx, c.options); err != nil {
		return replay, err
	}
	return replay, failure.Err
}

func (c *Comparison) readDecisions(ctx context.Context, of *coordinatorLog, id int64) ([]decision, error) {
	if _, read := c.histories[of]; !read {
		log := &clusterTxnState{entries: map[int64]*Entry{}, decisions: map[int64][]decision{}}
		if _, err := c.replayCoordinator(ctx, of.partition, log); err != nil {
			return nil, err
		}
		c.histories[of] = log.decisions
	}
	return c.histories[of][id], nil
}

// IsCommitting reports whether the coordinator is about to commit a producer's transaction.
func (c *Comparison) IsCommitting(id int64) bool {
	entry := c.coordinators.entries[id]
	return entry != nil && entry.Status == prepareCommit
}

// HighestProducerID is the highest producer id that a coordinator has, and its log. The log is nil if there is none.
func (c *Comparison) HighestProducerID() (id int64, in *logdir.Partition) {
	for candidate, entry := range c.coordinators.entries {
		if in == nil || candidate > id {
			id, in = candidate, entry.coordinatorLog.partition
		}
	}
	return id, in
}

// Disagreement is a producer on which the partitions and the coordinator disagree.
type Disagreement struct {
	ProducerID int64
	// Entry is nil if no coordinator has the producer.
	Entry *Entry
	// WhyCoordinatorBehind is the evidence that the coordinator's log has lost records, or empty.
	WhyCoordinatorBehind string
	// AheadIn is the partition with a write later than the coordinator's last record, or nil.
	AheadIn *logdir.Partition
	// Open are the transactions that need a marker.
	Open []Unfinished
	// NeedsFence says that the coordinator needs the record that FenceRecord makes.
	NeedsFence bool

	// highestEpoch is the producer's highest epoch in the coordinator's log or any partition.
	highestEpoch int16
}

// Unfinished is a transaction that is open in a partition.
type Unfinished struct {
	Partition *logdir.Partition
	*NeededMarker
	// InFlight says that the coordinator would end it, so it needs a marker only because the producer is fenced.
	InFlight bool
	// EndedAt is the time by which the other logs show it to have ended, or 0.
	EndedAt int64
}

// NeededMarker is the marker that a transaction needs. Its JSON is part of a plan's format.
type NeededMarker struct {
	// State is what the other logs say, and Why names the evidence. A marker needs Committed or Aborted.
	State State  `json:"state"`
	Why   string `json:"why"`
	// FirstOffset and LastOffset are those of the transaction's records.
	FirstOffset      int64 `json:"firstOffset"`
	LastOffset       int64 `json:"lastOffset"`
	ProducerID       int64 `json:"producerId"`
	ProducerEpoch    int16 `json:"producerEpoch"`
	CoordinatorEpoch int32 `json:"coordinatorEpoch"`
	// Timestamp is that of the transaction's last record.
	Timestamp int64 `json:"time"`
}

// TransactionAt gives the transaction, with an offset for its marker.
func (e *NeededMarker) TransactionAt(offset int64) *Transaction {
	return &Transaction{
		State: e.State, ProducerID: e.ProducerID, CoordinatorEpoch: e.CoordinatorEpoch, FirstOffset: e.FirstOffset, LastOffset: e.LastOffset,
		LostMarker: &LostMarker{Offset: offset, Why: e.Why, epoch: e.ProducerEpoch, timestamp: e.Timestamp},
	}
}

// Disagreements lists the disagreements by producer id. hasAll says that every partition of __transaction_state was
// added.
func (c *Comparison) Disagreements(ctx context.Context, hasAll bool) ([]*Disagreement, error) {
	var all []*Disagreement
	for _, id := range slices.Sorted(maps.Keys(c.producerEnds)) {
		entry := c.coordinators.entries[id]
		if entry == nil && !hasAll {
			continue
		}
		slices.SortFunc(c.producerEnds[id], func(a, b *producerEnd) int { return a.partition.Name().Compare(b.partition.Name()) })
		logs := &producerLogs{entry, c.producerEnds[id], func() ([]decision, error) { return c.readDecisions(ctx, entry.coordinatorLog, id) }}
		d, err := logs.compare(ctx, c.options, id, entry != nil && c.MustEnd != nil && c.MustEnd(entry))
		if err != nil {
			return nil, err
		}
		if d.NeedsFence || len(d.Open) > 0 {
			all = append(all, d)
		}
	}
	return all, nil
}

func (l *producerLogs) compare(ctx context.Context, options walk.Options, id int64, mustEnd bool) (*Disagreement, error) {
	d := &Disagreement{ProducerID: id, Entry: l.entry}
	current := l.entry != nil && l.entry.ProducerID == id
	if current {
		d.highestEpoch = l.entry.ProducerEpoch
	}
	if ahead := l.aheadOfCoordinator(id); ahead != nil {
		d.WhyCoordinatorBehind, d.AheadIn, d.NeedsFence = l.describeAhead(ahead), ahead.partition, true
	}
	for _, end := range l.ends {
		if d.highestEpoch = max(d.highestEpoch, end.Epoch); end.OpenFrom < 0 {
			continue
		}
		t := end.openTransaction(id)
		found, err := l.findOutcome(ctx, options, end.partition, t)
		if err != nil {
			return nil, err
		}
		ending := &NeededMarker{found.state, found.why, t.FirstOffset, t.LastOffset, id, t.ProducerEpoch, t.CoordinatorEpoch, t.LastTimestamp}
		if l.bumpsEpoch() && t.ProducerEpoch < math.MaxInt16 {
			ending.ProducerEpoch++
		}
		d.Open = append(d.Open, Unfinished{end.partition, ending, found.inFlight, found.endedAt})
		// A producer that is still running must not commit the rest of a transaction of which a part is aborted.
		undecided := !found.inFlight && (found.state == Open || found.state == Unknown)
		d.NeedsFence = d.NeedsFence || current && (found.inFlight && mustEnd ||
			undecided && t.ProducerEpoch == l.entry.ProducerEpoch || !found.inFlight && ending.ProducerEpoch > l.entry.ProducerEpoch)
	}
	if !d.NeedsFence {
		d.Open = slices.DeleteFunc(d.Open, func(u Unfinished) bool { return u.InFlight })
	}
	return d, nil
}

// describeAhead says in a sentence that a partition has a write which the coordinator's log lacks.
func (l *producerLogs) describeAhead(p *producerEnd) string {
	return fmt.Sprintf("The coordinator's log has lost records: it ends with %s at epoch %d, but %s has a later write, at epoch %d.",
		l.entry.Status, l.entry.ProducerEpoch, p.partition.Name(), p.Epoch)
}

// Log is the partition of __transaction_state that has the entry.
func (e *Entry) Log() *logdir.Partition { return e.coordinatorLog.partition }

// FenceRecord makes the record with which the transactional id has no transaction, and an epoch above that of any partition.
func (d *Disagreement) FenceRecord(now time.Time) schema.Record {
	const empty = 0
	return schema.Record{
		Key: schema.NewMessage("TransactionLogKey", 0, schema.Fields{"transactionalId": schema.StringOf(d.Entry.TransactionalID)}),
		Value: schema.NewMessage("TransactionLogValue", 0, schema.Fields{
			"producerId": schema.IntOf(d.ProducerID), "producerEpoch": schema.IntOf(min(int(d.highestEpoch)+1, math.MaxInt16)),
			"transactionTimeoutMs": schema.IntOf(d.Entry.Timeout), "transactionStatus": schema.IntOf(empty), "transactionPartitions": schema.NullValue(),
			"transactionLastUpdateTimestampMs": schema.IntOf(now.UnixMilli()), "transactionStartTimestampMs": schema.IntOf(-1),
		}),
	}
}
