package walk

import (
	"context"
	"unsafe"

	"kseg/decode"
	"kseg/format"
	"kseg/internal/finding"
	"kseg/internal/logdir"
)

// Record is a record of a usable batch, control records included. It and its
// bytes are valid during the call that gives it.
type Record struct {
	format.Record
	Batch   *decode.Extent
	Segment *logdir.Segment
}

// Replayed is what a replay has learnt of the log.
type Replayed struct {
	*Offsets
	// Incomplete says that the replay met an error or a warning, or a file that could not be read.
	Incomplete bool
}

// Replay gives apply the partition's records of the wanted offsets, in order.
// reporter gets the errors and warnings, each in its place between the records.
// An error from apply ends the replay.
func Replay(ctx context.Context, options Options, p *logdir.Partition, wanted Bounds, reporter finding.Reporter, apply func(*Record) error) (*Replayed, error) {
	visitor := &replayVisitor{CompletenessReporter: CompletenessReporter{Reporter: reporter}}
	replay := Partitions{
		Wanted:     &wanted,
		NewVisitor: func(*logdir.Partition) Visitor { return visitor },
		NewExtractor: func(flush func() error) Extractor {
			return &replayExtractor{wanted: wanted, apply: apply, flush: flush}
		},
	}
	err := replay.Run(ctx, options, []*logdir.Partition{p})
	if visitor.offsets == nil {
		visitor.offsets = newOffsets(p)
	}
	return &Replayed{visitor.offsets, visitor.Incomplete}, err
}

type replayVisitor struct {
	NopVisitor
	CompletenessReporter
	offsets *Offsets
}

func (v *replayVisitor) End(offsets *Offsets) error {
	v.offsets = offsets
	return nil
}

// replayExtractor is the Extractor of Replay. It keeps records until they can be applied in log order.
type replayExtractor struct {
	wanted Bounds
	apply  func(*Record) error
	flush  func() error

	reader  decode.Records
	batches []decode.Extent
	records []copiedRecord
	bytes   []byte
	record  Record
}

type copiedRecord struct {
	format.Record
	batchIndex int
}

func (e *replayExtractor) Extract(_ *logdir.Reader, piece *decode.Piece) (fault, err error) {
	if piece.Kind != decode.Batch || !piece.Sound() || !e.wanted.Overlaps(piece.BaseOffset, piece.LastOffset) {
		return nil, nil
	}
	// Nothing of a batch is applied unless all of it can be.
	for e.reader.Reset(piece); e.reader.Next(); {
		continue
	}
	if fault = e.reader.Err(); !Readable(fault) {
		return fault, nil
	}
	e.batches = append(e.batches, piece.Extent)
	for e.reader.Reset(piece); e.reader.Next(); {
		if r := e.reader.Record; e.wanted.Contains(r.Offset) {
			r.Key, r.Value, r.Headers = e.copyBytes(r.Key), e.copyBytes(r.Value), e.copyBytes(r.Headers)
			e.records = append(e.records, copiedRecord{r, len(e.batches) - 1})
		}
		if e.Held() > FlushSize {
			if err := e.flush(); err != nil {
				return nil, err
			}
			e.batches = append(e.batches, piece.Extent)
		}
	}
	return fault, nil
}

// copyBytes copies b. Where that moves the buffer, earlier copies stay valid in the old one.
func (e *replayExtractor) copyBytes(b []byte) []byte {
	if len(b) == 0 {
		return b
	}
	e.bytes = append(e.bytes, b...)
	return e.bytes[len(e.bytes)-len(b) : len(e.bytes) : len(e.bytes)]
}

func (e *replayExtractor) Len() int { return len(e.records) }

// Held is the size in bytes of the copied records.
func (e *replayExtractor) Held() int {
	return len(e.bytes) + len(e.records)*int(unsafe.Sizeof(copiedRecord{})) + len(e.batches)*int(unsafe.Sizeof(decode.Extent{}))
}

func (e *replayExtractor) Deliver(log *logdir.Reader, from, to int) error {
	for _, r := range e.records[from:to] {
		e.record = Record{r.Record, &e.batches[r.batchIndex], log.Segment}
		if err := e.apply(&e.record); err != nil {
			return err
		}
	}
	return nil
}

func (e *replayExtractor) Reset() {
	e.batches, e.records, e.bytes = e.batches[:0], e.records[:0], e.bytes[:0]
}
