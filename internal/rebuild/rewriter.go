package rebuild

import (
	"encoding/binary"
	"fmt"
	"math"

	"kseg/decode"
	"kseg/format"
	"kseg/index"
	"kseg/internal/epoch"
	"kseg/internal/finding"
	"kseg/internal/logdir"
	"kseg/internal/replay/txn"
	"kseg/internal/verify"
	"kseg/internal/walk"
)

// maxTimestampWarnings bounds the warnings about batches that are kept despite a fault.
const maxTimestampWarnings = 1000

// rewriter visits the segments, and gives the sink their usable batches.
type rewriter struct {
	Result
	job  *Job
	sink Sink

	// source is the log being read, or nil between two logs.
	source *logdir.Reader
	// segment is the new segment being made. It stays open after its source ends, until it is known what is lost after
	// it.
	segment *Segment
	// previous is the last batch, if Batches is not 0.
	previous format.Header
	// epochCorrection is the run of batches whose epoch is being corrected.
	epochCorrection epochMismatch

	producers   txn.ProducerState
	abortStarts abortStarts
	epochs      verify.EpochTracker
	// epochCheckpoint is what can be read of leader-epoch-checkpoint.
	epochCheckpoint epoch.History
	validator       epochValidator
	// markers are the transactions whose new marker is still to come, and snapshots the input's snapshots not yet
	// reached.
	markers   []*txn.Transaction
	snapshots []logdir.File
	// lastSnapshotOffset is the offset of the last snapshot that the sink got.
	lastSnapshotOffset int64

	// damageSinceBatch says that there has been damage since the last batch of the source, and
	// sawDamageOrGap that there has been any, or a gap.
	damageSinceBatch, sawDamageOrGap bool
	sawTransaction                   bool
	// lossesWithTimestamp counts the losses that a batch of data has followed, and timestampWarnings the warnings of a
	// wrong maximum timestamp.
	lossesWithTimestamp, timestampWarnings int
}

func newRewriter(job *Job, sink Sink) *rewriter {
	p := job.Partition
	r := &rewriter{job: job, sink: sink, markers: job.markersToRestore, snapshots: p.Snapshots, lastSnapshotOffset: -1}
	r.Partitions, r.Start, r.End, r.SourceEnd, r.LastTimestamp = 1, -1, -1, -1, format.NoTimestamp
	entries, complete := p.EpochsLenient()
	if job.ResetEpochs {
		entries, complete = nil, false
	}
	r.epochCheckpoint, r.validator = entries, newEpochValidator(p, entries, complete)
	return r
}

// visitor adapts the rewriter to walk.Visitor, because the rewriter's own End is an offset.
type visitor struct{ *rewriter }

func (v visitor) End(*walk.Offsets) error { return v.finish() }

func (r *rewriter) Finding(f finding.Finding) error {
	r.sawDamageOrGap = r.sawDamageOrGap || f.Severity > finding.Note
	r.damageSinceBatch = r.damageSinceBatch || f.Effect == finding.Lost && f.Code != finding.OffsetGap
	return r.sink.Finding(f)
}

func (r *rewriter) Failure(err error) {
	if r.damageSinceBatch, r.sawDamageOrGap = true, true; r.source != nil {
		r.noteDamage()
	}
	r.sink.Failure(err)
}

func (r *rewriter) BeginSegment(log *logdir.Reader) error {
	named := log.Named && log.Base >= r.End
	if named {
		if err := r.fillUpToSegment(log.Base); err != nil {
			return err
		}
	}
	r.source = log
	r.abortStarts.readIndex(log.Segment)
	if err := r.closeSegment(); err != nil {
		return err
	}
	if err := r.sink.Source(log); err != nil || !named {
		return err
	}
	return r.openSegment(log.Base, log.Segment)
}

func (r *rewriter) Batch(b *walk.Batch) error {
	if b.Kind == decode.Padding && r.segment != nil && (r.source.Next == 0 || r.End >= r.source.Next) {
		r.segment.Trimmed = true
		return nil
	}
	if !b.Usable() {
		r.noteDamage()
		return nil
	}
	if r.validator.add(r.source.Segment, b); len(r.job.wrongEpochs) > 0 {
		if wrong, found := r.job.wrongEpochs[batchPosition{r.source.Segment, b.Position}]; found && !r.job.ResetEpochs {
			r.epochCorrection = wrong
		}
	}
	if f, wrong := walk.DescribeMaxTimestamp(r.source, b); wrong && r.timestampWarnings < maxTimestampWarnings {
		r.timestampWarnings++
		if err := r.sink.Finding(f); err != nil {
			return err
		}
	}
	lost := (b.BaseOffset != r.SourceEnd || r.damageSinceBatch) && r.noteLoss(b.BaseOffset)
	if err := r.restoreMarkers(b.BaseOffset); err != nil {
		return err
	}
	// After a gap, nothing would confirm the offset of the log's last batch, and a high watermark that lags would
	// contradict it.
	if lost && r.source.Next == 0 && b.End() == r.source.Size && r.Batches > 0 {
		if err := r.fillGap(b.BaseOffset); err != nil {
			return err
		}
	}
	if r.SourceEnd = b.LastOffset + 1; !b.Control() && b.MaxTimestamp >= 0 {
		for r.LastTimestamp = b.MaxTimestamp; r.lossesWithTimestamp < len(r.Losses); r.lossesWithTimestamp++ {
			r.Losses[r.lossesWithTimestamp].NextTimestamp = b.MaxTimestamp
		}
	}
	if b.BaseOffset < r.job.SplitAt && r.job.SplitAt <= b.LastOffset {
		return r.splitBatch(*b)
	}
	if r.epochCorrection.Batches > 0 && b.LeaderEpoch == r.epochCorrection.Epoch {
		return r.correctEpoch(*b)
	}
	if r.job.ResetEpochs && b.Magic >= 2 && b.LeaderEpoch != 0 {
		return r.addWithEpoch(*b, 0)
	}
	if err := r.recordBatch(b); err != nil {
		return err
	}
	return r.sink.CopyRange(b.Position, b.Size)
}

// noteDamage records that some of the source is left out.
func (r *rewriter) noteDamage() {
	if r.damageSinceBatch, r.sawDamageOrGap = true, true; r.segment != nil {
		r.segment.Altered = true
	}
}

// correctEpoch adds a batch of epochCorrection with the right epoch, and reports that.
func (r *rewriter) correctEpoch(b walk.Batch) error {
	epoch := r.epochCorrection.rightEpoch
	if r.epochCorrection.Batches--; epoch < 0 {
		epoch = r.epochAt(b.BaseOffset)
	}
	message := fmt.Sprintf("The batch has leader epoch %d, which is not what leader-epoch-checkpoint or the adjacent batches give it. "+
		"It was kept, with the epoch %d.", b.LeaderEpoch, epoch)
	f := r.source.Segment.Finding(finding.EpochCheckpointMismatch, message).Offsets(b.BaseOffset, b.LastOffset)
	if err := r.sink.Finding(f.With(finding.CopiedWithFault)); err != nil {
		return err
	}
	return r.addWithEpoch(b, epoch)
}

func (r *rewriter) addWithEpoch(b walk.Batch, epoch int32) error {
	const after = leaderEpochPosition + 4
	b.LeaderEpoch = epoch
	if err := r.recordBatch(&b); err != nil {
		return err
	}
	r.segment.Altered = true
	if err := r.sink.CopyRange(b.Position, leaderEpochPosition); err != nil {
		return err
	}
	if err := r.sink.Append(binary.BigEndian.AppendUint32(nil, uint32(epoch))); err != nil {
		return err
	}
	return r.sink.CopyRange(b.Position+after, b.Size-after)
}

// epochAt is the leader epoch for a batch that has no valid one of its own.
func (r *rewriter) epochAt(offset int64) int32 {
	return max(0, r.previous.LeaderEpoch, r.epochCheckpoint.At(offset))
}

// recordBatch updates the indexes, the producers and the totals for a batch, before its bytes go to the sink. It rolls
// the segment if it must.
func (r *rewriter) recordBatch(b *walk.Batch) error {
	if err := r.rollAtSplitOffset(b.BaseOffset); err != nil {
		return err
	}
	if r.segment == nil || !r.segment.fits(b) && b.BaseOffset > r.segment.Base {
		if err := r.rollSegment(b.BaseOffset); err != nil {
			return err
		}
	}
	if b.Count == 0 {
		r.abortStarts.setMissingUntil(b.LastOffset + 1)
	} else if b.BaseOffset > r.End {
		r.abortStarts.setMissingUntil(b.BaseOffset)
	}
	if len(r.snapshots) > 0 && r.snapshots[0].Offset <= b.BaseOffset {
		if err := r.applySnapshotsUpTo(b.BaseOffset); err != nil {
			return err
		}
	}
	s := r.segment
	s.indexes.Add(&b.Header, s.Size)
	r.epochs.Add(s.Source, b)
	if ended := r.producers.Add(b); b.ControlType.Marker() {
		r.indexMarker(b, ended)
	}
	r.previous, r.End, r.sawTransaction = b.Header, b.LastOffset+1, r.sawTransaction || b.Transactional()
	s.Size, s.Batches, s.Records = s.Size+b.Size, s.Batches+1, s.Records+int64(max(0, b.Count))
	r.Batches++
	r.Records += int64(max(0, b.Count))
	r.Bytes += b.Size
	return nil
}

// rollSegment starts a new segment.
func (r *rewriter) rollSegment(base int64) error {
	var source *logdir.Segment
	if r.source != nil {
		if source = r.source.Segment; r.segment != nil {
			r.segment.Altered = true
		}
	}
	if err := r.closeSegment(); err != nil {
		return err
	}
	if err := r.openSegment(base, source); err != nil {
		return err
	}
	r.segment.Altered = true
	return nil
}

func (r *rewriter) openSegment(base int64, source *logdir.Segment) error {
	if r.Start < 0 {
		r.Start, r.SourceEnd = base, base
		r.abortStarts.noSnapshot = r.startsAboveRemote()
	}
	if base > r.End {
		r.abortStarts.setMissingUntil(base)
	}
	if r.Segments == 0 && r.job.producersAtStart != nil {
		r.producers.Load(*r.job.producersAtStart)
		r.abortStarts.applySnapshot(*r.job.producersAtStart)
	}
	r.segment, r.End = &Segment{Base: base, Source: source, indexes: index.NewBuilder(base, r.job.IndexInterval)}, base
	r.Segments++
	if err := r.sink.Begin(r.segment); err != nil {
		return err
	}
	return r.writeSnapshot(base)
}

func (r *rewriter) closeSegment() error {
	s := r.segment
	if s == nil {
		return nil
	}
	r.segment = nil
	s.indexes.Seal()
	return r.sink.End(s)
}

func (r *rewriter) EndSegment(*logdir.Reader, int64) error {
	r.source = nil
	return r.sink.Source(nil)
}

func (r *rewriter) finish() error {
	if err := r.finishLastSegment(); err != nil {
		return err
	}
	r.Epochs, r.OutOfOrderEpochs = r.epochs.Split(r.epochCheckpoint)
	return r.closeSegment()
}

// finishLastSegment adds what follows the job's last batch: up to the next segment, or at the log's end.
func (r *rewriter) finishLastSegment() error {
	if segments := r.job.Partition.Segments; r.job.Until < len(segments) {
		return r.fillUpToSegment(segments[r.job.Until].Offset)
	}
	if r.Start < 0 {
		return nil
	}
	if r.noteLoss(math.MaxInt64) {
		r.Losses[len(r.Losses)-1].Last = finding.Unknown
	}
	if err := r.restoreMarkers(math.MaxInt64); err != nil {
		return err
	}
	if err := r.rollAtSplitOffset(r.End); err != nil {
		return err
	}
	return r.writeSnapshot(r.End)
}
