package txn

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"

	"kseg/decode/schema"
	"kseg/internal/finding"
	"kseg/internal/logdir"
	"kseg/internal/sidefile"
	"kseg/internal/walk"
)

// Request says what to find out, and receives it.
type Request struct {
	// Reporter gets the errors and warnings met on the way.
	finding.Reporter
	// Producers asks for every producer's state, and checks their sequences.
	Producers bool
	// Coordinator, if set, is asked about lost markers, and with Standings about each transaction too.
	Coordinator *Coordinator
	Standings   bool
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
	// Lost lists, by first offset, the transactions whose Lost is set.
	Lost []*Transaction
	// Doubtful says that part of the log is missing or could not be read.
	Doubtful bool
	// Unread says that none of it could.
	Unread bool
}

// Scan follows the transactions of each partition.
func Scan(ctx context.Context, options walk.Options, partitions []*logdir.Partition, request *Request) error {
	for _, p := range partitions {
		if request.Coordinator != nil && schema.Topic(p.Topic) == schema.Transactions {
			request.Coordinator.scanned[p] = true
		}
	}
	scan := walk.Partitions{Depth: walk.Headers, Visit: func(p *logdir.Partition) walk.Visitor {
		return &tracker{
			Concerns: walk.Concerns{Reporter: request.Reporter}, ctx: ctx, request: request, partition: p,
			snapshots: p.Snapshots, producers: map[int64]*Producer{}, start: -1, next: -1, holes: newHoles(), awaiting: map[int64][]*LostMarker{},
		}
	}}
	return scan.Run(ctx, options, partitions)
}

type tracker struct {
	walk.Passive
	walk.Concerns
	ctx       context.Context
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

	holes holes
	// cleaned says that the log has gaps which only the cleaner leaves.
	cleaned bool
	// evidence is nil until a hole calls for it.
	evidence *evidence
	lost     []*Transaction
	// awaiting holds, by producer, the lost markers that no marker in the log has followed yet.
	awaiting map[int64][]*LostMarker
}

// Finding notes the losses that leave no damaged bytes, such as a log that is cut short.
func (t *tracker) Finding(f finding.Finding) error {
	if f.Severity > finding.Note && f.Length <= 0 && walk.Shortens(f) && f.Code != finding.OffsetGap || f.Code == finding.LogCutShort {
		t.holes.losing, t.holes.dataUntil = true, -1
	}
	return t.Concerns.Finding(f)
}

func (t *tracker) Failure(err error) {
	t.holes.losing, t.holes.dataUntil = true, -1
	t.Concerns.Failure(err)
}

func (t *tracker) BeginSegment(log *logdir.Reader) error {
	if t.segment = log.Segment; t.start < 0 {
		t.start, t.next = log.Base, log.Base
	}
	return nil
}

func (t *tracker) Batch(b *walk.Batch) error {
	if !b.Usable() {
		t.holes.damage(b, t.next)
		return nil
	}
	if t.start < 0 {
		t.start, t.next = b.BaseOffset, b.BaseOffset
	}
	if b.BaseOffset > t.next {
		t.miss(offsetRange{t.next, b.BaseOffset - 1}, b.Position == 0)
	}
	t.holes.losing = false
	if err := t.reach(b.BaseOffset); err != nil {
		return err
	}
	if t.next = b.LastOffset + 1; !b.Transactional() {
		return t.followProducer(b)
	}
	return t.transactional(b)
}

func (t *tracker) transactional(b *walk.Batch) error {
	open := t.ledger.open[b.ProducerID]
	if open != nil && open.LastOffset < t.lastGap && (!b.Control() || b.ControlType.Marker()) {
		if err := t.examine(open, b, b.BaseOffset, false); err != nil {
			return err
		}
	}
	if err := t.followProducer(b); err != nil {
		return err
	}
	done := t.ledger.Add(b)
	if done != nil && done.State == Committed {
		t.producer(b.ProducerID).bumps = b.ProducerEpoch != done.ProducerEpoch
	}
	if !b.Control() && (open == nil || open.State != Open) {
		previous := previousMarker{offset: -1}
		if p := t.producers[b.ProducerID]; p != nil {
			previous = p.lastMarker
		}
		previous.adjoins = t.lastGap <= max(0, previous.offset) && (previous.offset >= 0 || t.start == 0)
		t.ledger.open[b.ProducerID].previous = previous
	}
	err := t.ended(done)
	if len(t.awaiting) > 0 && b.ControlType.Marker() {
		for _, lost := range t.awaiting[b.ProducerID] {
			lost.next, lost.nextAt = outcomeOf(b), b.BaseOffset
		}
		delete(t.awaiting, b.ProducerID)
	}
	return err
}

// miss takes in the offsets that the log lacks. between says that no segment holds them.
func (t *tracker) miss(missing offsetRange, between bool) {
	t.lastGap = min(missing.last, endless-1) + 1
	t.cleaned = t.cleaned || !between && !t.holes.losing
	vanished := between && !t.holes.losing && !t.cleaned && !t.partition.Compacted()
	t.holes.list = t.holes.from(t.ledger.lastStable(missing.first))
	t.holes.add(missing, vanished)
}

func (t *tracker) ended(done *Transaction) error {
	if done == nil {
		return nil
	}
	if err := t.settle(done); err != nil {
		return err
	}
	if done.Lost != nil && (done.Records > 0 || done.FirstOffset < t.start) {
		t.lost, t.awaiting[done.ProducerID] = append(t.lost, done), append(t.awaiting[done.ProducerID], done.Lost)
	}
	if t.request.Standings && (done.Lost != nil || t.request.Ended != nil) {
		if err := t.stand(done); err != nil {
			return err
		}
	}
	if t.request.Ended == nil {
		return nil
	}
	return t.request.Ended(t.partition, done)
}

func (t *tracker) stand(x *Transaction) (err error) {
	x.Standing, err = t.request.Coordinator.standing(t.ctx, t.partition, x)
	return err
}

// finish deals with the snapshots and the holes after the last batch.
func (t *tracker) finish(offsets *walk.Offsets) error {
	end := offsets.End
	if offsets.EndsInDamage {
		t.holes.losing, t.holes.dataUntil = true, -1
		t.miss(offsetRange{max(0, t.next), endless}, false)
		if last := len(t.snapshots) - 1; last >= 0 {
			end = max(end, t.snapshots[last].Offset)
		}
	} else if t.next >= 0 && end > t.next {
		t.miss(offsetRange{t.next, end - 1}, true)
	}
	if err := t.reach(end); err != nil {
		return err
	}
	for _, open := range t.ledger.Open() {
		if err := t.examine(open, nil, math.MaxInt64, false); err != nil {
			return err
		}
		if open.State != Open {
			continue
		}
		if err := t.settle(open); err != nil {
			return err
		}
		if open.Lost != nil && open.Records > 0 {
			t.lost = append(t.lost, open)
		}
	}
	t.ledger.reorder()
	slices.SortStableFunc(t.lost, func(a, b *Transaction) int { return cmp.Compare(a.FirstOffset, b.FirstOffset) })
	Place(t.lost)
	return nil
}

func (t *tracker) End(offsets *walk.Offsets) error {
	if err := t.finish(offsets); err != nil {
		return err
	}
	if err := t.Doubt(t.partition, sidefile.LogStartOffsets, sidefile.HighWatermarks); err != nil {
		return err
	}
	summary := &Summary{
		Partition: t.partition, Open: t.ledger.Open(), Lost: t.lost, Doubtful: t.Incomplete, Unread: t.Failed && t.next <= t.start,
		LastStableOffset: t.ledger.lastStable(offsets.End), LogEndOffset: offsets.End,
		HighWatermark: t.partition.Checkpointed(sidefile.HighWatermarks),
	}
	if len(summary.Open) > 0 {
		// Records below the log start offset hold no consumer back.
		summary.LastStableOffset = min(max(summary.LastStableOffset, t.partition.LogStart()), max(offsets.End, summary.LastStableOffset))
	}
	for _, p := range t.producers {
		p.OpenTransactionStart = -1
	}
	for _, open := range summary.Open {
		if p := t.producers[open.ProducerID]; p != nil {
			open.CoordinatorEpoch, p.OpenTransactionStart = p.CoordinatorEpoch, open.FirstOffset
		}
		if t.request.Standings {
			if err := t.stand(open); err != nil {
				return err
			}
		}
	}
	if t.request.Producers {
		summary.Producers = slices.SortedFunc(maps.Values(t.producers), func(a, b *Producer) int { return cmp.Compare(a.ID, b.ID) })
	}
	return t.request.Done(summary)
}
