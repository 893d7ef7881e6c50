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
	// Coordinator, if set, is asked about lost markers, and with CheckHanging about each transaction too.
	Coordinator  *Coordinator
	CheckHanging bool
	// Segments, if set, limits the scan to a partition's last segments. They must be enough to find every open
	// transaction.
	Segments func(*logdir.Partition) []*logdir.Segment
	// OnEnded, if set, gets each transaction as it ends.
	OnEnded func(*logdir.Partition, *Transaction) error
	// OnSummary gets each partition's state at its end.
	OnSummary func(*Summary) error
}

// Summary is a partition's state at the end of its log. What is not known is -1.
type Summary struct {
	Partition                                     *logdir.Partition
	Open                                          []*Transaction
	Producers                                     []*Producer
	LastStableOffset, HighWatermark, LogEndOffset int64
	// LostMarkers lists, by first offset, the transactions whose LostMarker is set.
	LostMarkers []*Transaction
	// Incomplete says that part of the log is missing or could not be read.
	Incomplete bool
	// Unread says that none of the log could be read.
	Unread bool
}

// Scan follows the transactions of each partition.
func Scan(ctx context.Context, options walk.Options, partitions []*logdir.Partition, request *Request) error {
	for _, p := range partitions {
		if request.Coordinator != nil && schema.Topic(p.Topic) == schema.Transactions {
			request.Coordinator.reportedElsewhere[p] = true
		}
	}
	scan := walk.Partitions{Depth: walk.Headers, Segments: request.Segments, NewVisitor: func(p *logdir.Partition) walk.Visitor {
		return &tracker{
			CompletenessReporter: walk.CompletenessReporter{Reporter: request.Reporter}, ctx: ctx, request: request, partition: p,
			snapshots: p.Snapshots, producers: map[int64]*Producer{}, firstOffset: -1, nextOffset: -1,
			gaps: gaps{lastDamaged: -1, lastUnindexed: -1}, lostBeforeNextMarker: map[int64][]*LostMarker{},
		}
	}}
	return scan.Run(ctx, options, partitions)
}

// tracker is the walk.Visitor that follows the transactions and producers of one partition.
type tracker struct {
	walk.NopVisitor
	walk.CompletenessReporter
	ctx         context.Context
	request     *Request
	partition   *logdir.Partition
	segment     *logdir.Segment
	ongoingTxns OngoingTxns
	producers   map[int64]*Producer
	// lastProducer caches the last look-up in producers.
	lastProducer *Producer
	// snapshots are those not yet reached.
	snapshots []logdir.File
	// firstOffset is where the scan began, and nextOffset the offset that should come next. Both are -1 at first.
	firstOffset, nextOffset int64
	// afterLastGap is the offset after the latest missing offset.
	afterLastGap int64

	gaps gaps
	// hasCleanerGaps says that the log has gaps which only the cleaner leaves.
	hasCleanerGaps bool
	// evidence is what .txnindex and the producer snapshots say. It is nil until a gap needs it.
	evidence    *evidence
	lostMarkers []*Transaction
	// lostBeforeNextMarker holds, by producer, the lost markers that no marker in the log has followed yet.
	lostBeforeNextMarker map[int64][]*LostMarker
}

// Finding notes the losses that leave no damaged bytes, such as a log that is cut short.
func (t *tracker) Finding(f finding.Finding) error {
	if f.Severity > finding.Note && f.Length <= 0 && walk.MakesIncomplete(f) && f.Code != finding.OffsetGap || f.Code == finding.LogCutShort {
		t.gaps.inDamage, t.gaps.noMarkerBelow = true, -1
	}
	return t.CompletenessReporter.Finding(f)
}

func (t *tracker) Failure(err error) {
	t.gaps.inDamage, t.gaps.noMarkerBelow = true, -1
	t.CompletenessReporter.Failure(err)
}

func (t *tracker) BeginSegment(log *logdir.Reader) error {
	if t.segment = log.Segment; t.firstOffset < 0 {
		t.firstOffset, t.nextOffset = log.Base, log.Base
	}
	return nil
}

func (t *tracker) Batch(b *walk.Batch) error {
	if !b.Usable() {
		t.gaps.addDamage(b, t.nextOffset)
		return nil
	}
	if t.firstOffset < 0 {
		t.firstOffset, t.nextOffset = b.BaseOffset, b.BaseOffset
	}
	if b.BaseOffset > t.nextOffset {
		t.addGap(offsetRange{t.nextOffset, b.BaseOffset - 1}, b.Position == 0)
	}
	t.gaps.inDamage = false
	if err := t.applySnapshots(b.BaseOffset); err != nil {
		return err
	}
	if t.nextOffset = b.LastOffset + 1; !b.Transactional() {
		return t.updateProducer(b)
	}
	return t.addTransactional(b)
}

func (t *tracker) addTransactional(b *walk.Batch) error {
	open := t.ongoingTxns.open[b.ProducerID]
	if open != nil && open.LastOffset < t.afterLastGap && (!b.Control() || b.ControlType.Marker()) {
		if err := t.findLostMarker(open, b, b.BaseOffset, false); err != nil {
			return err
		}
	}
	if err := t.updateProducer(b); err != nil {
		return err
	}
	done := t.ongoingTxns.Add(b)
	if done != nil && done.State == Committed {
		t.findOrAddProducer(b.ProducerID).bumpsEpoch = b.ProducerEpoch != done.ProducerEpoch
	}
	if !b.Control() && (open == nil || open.State != Open) {
		previous := previousMarker{Offset: -1}
		if p := t.producers[b.ProducerID]; p != nil {
			previous = p.lastMarker
		}
		previous.Adjacent = t.afterLastGap <= max(0, previous.Offset) && (previous.Offset >= 0 || t.firstOffset == 0)
		t.ongoingTxns.open[b.ProducerID].previousMarker = previous
	}
	err := t.handleEnded(done)
	if len(t.lostBeforeNextMarker) > 0 && b.ControlType.Marker() {
		for _, lost := range t.lostBeforeNextMarker[b.ProducerID] {
			lost.nextOutcome, lost.nextMarkerOffset = outcomeOf(b), b.BaseOffset
		}
		delete(t.lostBeforeNextMarker, b.ProducerID)
	}
	return err
}

// addGap records the offsets that the log lacks. between says that no segment holds them.
func (t *tracker) addGap(missing offsetRange, between bool) {
	t.afterLastGap = min(missing.last, noEnd-1) + 1
	t.hasCleanerGaps = t.hasCleanerGaps || !between && !t.gaps.inDamage
	segmentMissing := between && !t.gaps.inDamage && !t.hasCleanerGaps && !t.partition.Compacted()
	t.gaps.list = t.gaps.endingAtOrAfter(t.ongoingTxns.lastStableOffset(missing.first))
	t.gaps.add(missing, segmentMissing)
}

// handleEnded notes a transaction that has ended, unless it is nil, and gives it to Request.OnEnded.
func (t *tracker) handleEnded(done *Transaction) error {
	if done == nil {
		return nil
	}
	if err := t.splitAtPossibleEnds(done); err != nil {
		return err
	}
	if done.LostMarker != nil && (done.Records > 0 || done.FirstOffset < t.firstOffset) {
		t.lostMarkers, t.lostBeforeNextMarker[done.ProducerID] = append(t.lostMarkers, done), append(t.lostBeforeNextMarker[done.ProducerID], done.LostMarker)
	}
	if t.request.CheckHanging && (done.LostMarker != nil || t.request.OnEnded != nil) {
		if err := t.setHangCheck(done); err != nil {
			return err
		}
	}
	if t.request.OnEnded == nil {
		return nil
	}
	return t.request.OnEnded(t.partition, done)
}

func (t *tracker) setHangCheck(x *Transaction) (err error) {
	x.HangCheck, err = t.request.Coordinator.checkHanging(t.ctx, t.partition, x)
	return err
}

// finish deals with the snapshots and the gaps after the last batch.
func (t *tracker) finish(offsets *walk.Offsets) error {
	end := offsets.End
	if offsets.EndsInDamage {
		t.gaps.inDamage, t.gaps.noMarkerBelow = true, -1
		t.addGap(offsetRange{max(0, t.nextOffset), noEnd}, false)
		if last := len(t.snapshots) - 1; last >= 0 {
			end = max(end, t.snapshots[last].Offset)
		}
	} else if t.nextOffset >= 0 && end > t.nextOffset {
		t.addGap(offsetRange{t.nextOffset, end - 1}, true)
	}
	if err := t.applySnapshots(end); err != nil {
		return err
	}
	for _, open := range t.ongoingTxns.Open() {
		if err := t.findLostMarker(open, nil, math.MaxInt64, false); err != nil {
			return err
		}
		if open.State != Open {
			continue
		}
		if err := t.splitAtPossibleEnds(open); err != nil {
			return err
		}
		if open.LostMarker != nil && open.Records > 0 {
			t.lostMarkers = append(t.lostMarkers, open)
		}
	}
	t.ongoingTxns.sortQueue()
	slices.SortStableFunc(t.lostMarkers, func(a, b *Transaction) int { return cmp.Compare(a.FirstOffset, b.FirstOffset) })
	AssignMarkerOffsets(t.lostMarkers)
	return nil
}

func (t *tracker) End(offsets *walk.Offsets) error {
	if n := len(t.partition.Segments); t.request.Segments != nil && t.segment == nil && !t.Failed && n > 0 {
		// No log was read, so the snapshot at the end has the state.
		offsets.End, _ = t.partition.Segments[n-1].ValidEnd()
		t.firstOffset, t.nextOffset = offsets.End, offsets.End
	}
	if err := t.finish(offsets); err != nil {
		return err
	}
	if err := t.WarnOfCheckpoints(t.partition, sidefile.LogStartOffsets, sidefile.HighWatermarks); err != nil {
		return err
	}
	summary := &Summary{
		Partition: t.partition, Open: t.ongoingTxns.Open(), LostMarkers: t.lostMarkers, Incomplete: t.Incomplete, Unread: t.Failed && t.nextOffset <= t.firstOffset,
		LastStableOffset: t.ongoingTxns.lastStableOffset(offsets.End), LogEndOffset: offsets.End,
		HighWatermark: t.partition.Checkpointed(sidefile.HighWatermarks),
	}
	if len(summary.Open) > 0 {
		// Records below the log start offset do not block any consumer.
		summary.LastStableOffset = min(max(summary.LastStableOffset, t.partition.LogStart()), max(offsets.End, summary.LastStableOffset))
	}
	for _, p := range t.producers {
		p.OpenTransactionStart = -1
	}
	for _, open := range summary.Open {
		if p := t.producers[open.ProducerID]; p != nil {
			open.CoordinatorEpoch, p.OpenTransactionStart = p.CoordinatorEpoch, open.FirstOffset
		}
		if t.request.CheckHanging {
			if err := t.setHangCheck(open); err != nil {
				return err
			}
		}
	}
	if t.request.Producers {
		summary.Producers = slices.SortedFunc(maps.Values(t.producers), func(a, b *Producer) int { return cmp.Compare(a.ID, b.ID) })
	}
	return t.request.OnSummary(summary)
}
