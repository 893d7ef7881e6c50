package rebuild

import (
	"errors"
	"fmt"

	"kseg/decode"
	"kseg/format"
	"kseg/internal/logdir"
	"kseg/internal/walk"
)

// rollAtSplitOffset begins a segment at the job's SplitAt, if the next batch is the first to reach that.
func (r *rewriter) rollAtSplitOffset(next int64) error {
	if at := r.job.SplitAt; r.segment != nil && r.segment.Base < at && at <= next {
		return r.rollSegment(at)
	}
	return nil
}

// splitBatch adds a batch that has the job's SplitAt inside it as two uncompressed v2 batches.
func (r *rewriter) splitBatch(b walk.Batch) error {
	if r.job.ResetEpochs {
		b.LeaderEpoch = 0
	} else if r.epochCorrection.Batches > 0 && b.LeaderEpoch == r.epochCorrection.Epoch {
		r.epochCorrection.Batches, b.LeaderEpoch = r.epochCorrection.Batches-1, r.epochAt(b.BaseOffset)
	}
	for _, offsets := range [][2]int64{{b.BaseOffset, r.job.SplitAt - 1}, {r.job.SplitAt, b.LastOffset}} {
		data, err := encodeBatchPart(r.source.Segment, &b, offsets[0], offsets[1])
		if err != nil {
			return logdir.InputError(r.source.Segment.Path, fmt.Errorf("the batch with the log start offset %d cannot be divided: %w", r.job.SplitAt, err))
		}
		part := &walk.Batch{Extent: decode.Extent{Position: b.Position, Size: int64(len(data)), CRCValid: true}, ControlType: -1}
		part.Parse(data)
		if err := r.addNewBatch(data, part); err != nil {
			return err
		}
	}
	return nil
}

// encodeBatchPart encodes a batch's records from first to last, with their own offsets, timestamps and sequence numbers.
func encodeBatchPart(segment *logdir.Segment, b *walk.Batch, first, last int64) ([]byte, error) {
	if b.Kind == decode.OverLimit {
		return nil, errors.New("it is larger than --max-batch-bytes")
	}
	for piece, err := range segment.Pieces(b.Position) {
		if err != nil {
			return nil, err
		}
		if piece.Position != b.Position || piece.CRC != b.CRC {
			break
		}
		var records []format.Record
		for record, err := range piece.All() {
			if err != nil {
				return nil, err
			}
			if first <= record.Offset && record.Offset <= last {
				records = append(records, record)
			}
		}
		h := format.NewHeader(records...)
		h.BaseOffset, h.LastOffset, h.LeaderEpoch, h.Attributes = first, last, b.LeaderEpoch, b.Attributes&^format.AttrCodecMask
		h.ProducerID, h.ProducerEpoch, h.BaseSequence = b.ProducerID, b.ProducerEpoch, b.SequenceAt(first)
		if horizon, set := b.DeleteHorizon(); set {
			h.BaseTimestamp = horizon
		}
		if len(records) == 0 {
			h.MaxTimestamp = b.MaxTimestamp
		}
		return format.EncodeBatch(h, records...)
	}
	return nil, ErrChanged
}
