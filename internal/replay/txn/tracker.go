package txn

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"kseg/format"
	"kseg/index"
	"kseg/internal/finding"
	"kseg/internal/logdir"
	"kseg/internal/walk"
)

// Request says what to find out, and receives it.
type Request struct {
	// Reporter gets the errors and warnings met on the way.
	finding.Reporter
	// Producers asks for every producer's state, and checks their sequences.
	Producers bool
	// Ended, if set, gets each transaction as it ends.
	Ended func(*logdir.Partition, *Transaction) error
	// Done gets each partition's state at its end.
	Done func(*Summary) error
}

// Summary is how a partition stands at the end of its log. What is not known is -1.
type Summary struct {
	Partition                                     *logdir.Partition
	Open                                          []*Transaction
	Producers                                     []*Producer
	LastStableOffset, HighWatermark, LogEndOffset int64
	// Doubtful says that part of the log is missing or could not be read.
	Doubtful bool
	// Unread says that none of it could.
	Unread bool
}

// Scan follows the transactions of each partition.
func Scan(ctx context.Context, options walk.Options, partitions []*logdir.Partition, request *Request) error {
	scan := walk.Partitions{Depth: walk.Headers, Visit: func(p *logdir.Partition) walk.Visitor {
		return &tracker{
			Concerns: walk.Concerns{Reporter: request.Reporter}, request: request, partition: p,
			snapshots: p.Snapshots, producers: map[int64]*Producer{}, start: -1, next: -1,
		}
	}}
	return scan.Run(ctx, options, partitions)
}

type tracker struct {
	walk.Passive
	walk.Concerns
	request   *Request
	partition *logdir.Partition
	segment   *logdir.Segment
	ledger    Ledger
	producers map[int64]*Producer
	recent    *Producer
	// snapshots are those not yet reached.
	snapshots   []logdir.File
	start, next int64
	// lastGap is the offset after the latest ones that are missing.
	lastGap int64
	// aborts is the segment's .txnindex, once damage has called for it.
	aborts *index.Contents
}

func (t *tracker) BeginSegment(log *logdir.Reader) error {
	if t.segment, t.aborts = log.Segment, nil; t.start < 0 {
		t.start, t.next = log.Base, log.Base
	}
	return nil
}

func (t *tracker) Batch(b *walk.Batch) error {
	if !b.Usable() {
		return t.recoverAborts(b)
	}
	if t.start < 0 {
		t.start, t.next = b.BaseOffset, b.BaseOffset
	}
	if err := t.reach(b.BaseOffset); err != nil {
		return err
	}
	t.next = b.LastOffset + 1
	// Only a marker raises the epoch, so one has been lost.
	if open := t.ledger.open[b.ProducerID]; open != nil && !b.Control() && open.ProducerEpoch != b.ProducerEpoch && open.LastOffset < t.lastGap {
		if err := t.endUnseen(open); err != nil {
			return err
		}
	}
	if err := t.followProducer(b); err != nil {
		return err
	}
	return t.ended(t.ledger.Add(b))
}

func (t *tracker) ended(done *Transaction) error {
	if done == nil || t.request.Ended == nil {
		return nil
	}
	return t.request.Ended(t.partition, done)
}

// endUnseen ends a transaction whose marker is not in the log. If its records
// are gone too, compaction has removed the whole of it.
func (t *tracker) endUnseen(open *Transaction) error {
	if t.ledger.end(open, Unknown); open.Records == 0 {
		return nil
	}
	return t.ended(open)
}

// recoverAborts asks .txnindex about the markers that damage has taken.
func (t *tracker) recoverAborts(b *walk.Batch) error {
	if b.Fault == nil || t.segment.TxnIndex == "" {
		return nil
	}
	if t.aborts == nil {
		t.aborts = new(index.Contents)
		if err := t.partition.Files.ReadIndex(t.segment.TxnIndex, format.TxnIndexFile, t.aborts); err != nil {
			t.aborts.Data, t.aborts.EntrySize = nil, index.TxnEntrySize
			t.Failure(logdir.InputError(t.segment.TxnIndex, err))
		}
	}
	for i := range t.aborts.Len() {
		abort := index.ParseAbortedTxn(t.aborts.Entry(i))
		open := t.ledger.open[abort.ProducerID]
		if open == nil || abort.FirstOffset > open.FirstOffset || abort.LastOffset < t.next || abort.LastOffset > b.Fault.LastOffset {
			continue
		}
		open.LastOffset = abort.LastOffset
		if err := t.ended(t.ledger.end(open, Aborted)); err != nil {
			return err
		}
	}
	return nil
}

// reach moves on to offset, and takes in the snapshots up to it.
func (t *tracker) reach(offset int64) error {
	if offset > t.next {
		t.lastGap = offset
	}
	for len(t.snapshots) > 0 && t.snapshots[0].Offset <= offset {
		file := t.snapshots[0]
		if t.snapshots = t.snapshots[1:]; file.Offset < t.start {
			continue
		}
		entries, size, corrupt, err := t.partition.Files.ReadSnapshot(file.Path)
		switch {
		case logdir.Vanished(err):
			err = nil
		case err != nil || corrupt != nil:
			f := t.partition.CorruptSnapshot(file.Path, size, logdir.Cause(cmp.Or(err, corrupt)))
			f.Message += " The answer does without it."
			err = t.request.Finding(f.As(finding.Warning, f.Advice))
		default:
			err = t.reconcile(entries)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// reconcile believes a snapshot wherever the log has a hole.
func (t *tracker) reconcile(snapshot []index.Producer) error {
	starts := map[int64]int64{}
	for _, entry := range snapshot {
		if entry.OpenTransactionStart >= 0 {
			starts[entry.ID] = entry.OpenTransactionStart
		}
	}
	for _, open := range t.ledger.Open() {
		if _, stillOpen := starts[open.ProducerID]; !stillOpen && open.LastOffset < t.lastGap {
			if err := t.endUnseen(open); err != nil {
				return err
			}
		}
	}
	t.ledger.Adopt(snapshot, func(first int64) bool { return first < t.start || first < t.lastGap && !t.partition.Compacted() })
	t.adoptProducers(snapshot)
	return nil
}

func (t *tracker) End(offsets *walk.Offsets) error {
	end := offsets.End
	if last := len(t.snapshots) - 1; offsets.EndsInDamage && last >= 0 {
		end = max(end, t.snapshots[last].Offset)
	}
	if err := t.reach(end); err != nil {
		return err
	}
	if err := t.Doubt(t.partition, logdir.LogStartOffsets, logdir.HighWatermarks); err != nil {
		return err
	}
	summary := &Summary{
		Partition: t.partition, Open: t.ledger.Open(), Doubtful: t.Doubtful, Unread: t.Failed && t.next <= t.start,
		LastStableOffset: t.ledger.lastStable(offsets.End), LogEndOffset: offsets.End,
		HighWatermark: t.partition.Checkpointed(logdir.HighWatermarks),
	}
	for _, p := range t.producers {
		p.OpenTransactionStart = -1
	}
	for _, open := range summary.Open {
		if p := t.producers[open.ProducerID]; p != nil {
			open.CoordinatorEpoch, p.OpenTransactionStart = p.CoordinatorEpoch, open.FirstOffset
		}
	}
	if t.request.Producers {
		summary.Producers = slices.SortedFunc(maps.Values(t.producers), func(a, b *Producer) int { return cmp.Compare(a.ID, b.ID) })
	}
	return t.request.Done(summary)
}
