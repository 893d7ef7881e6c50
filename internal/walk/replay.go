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
	// Incomplete and Failed are those of Concerns.
	Incomplete, Failed bool
}

// Replay gives apply the partition's records of the wanted offsets, in order.
// reporter gets the errors and warnings, each in its place between the records.
// An error from apply ends the replay.
func Replay(ctx context.Context, options Options, p *logdir.Partition, wanted Bounds, reporter finding.Reporter, apply func(*Record) error) (*Replayed, error) {
	visitor := &replayVisitor{Concerns: Concerns{Reporter: reporter}}
	replay := Partitions{
		Wanted: &wanted,
		Visit:  func(*logdir.Partition) Visitor { return visitor },
		NewExtractor: func(flush func() error) Extractor {
			return &copier{wanted: wanted, apply: apply, flush: flush}
		},
	}
	err := replay.Run(ctx, options, []*logdir.Partition{p})
	if visitor.offsets == nil {
		visitor.offsets = newOffsets(p)
	}
	return &Replayed{visitor.offsets, visitor.Incomplete, visitor.Failed}, err
}

type replayVisitor struct {
	Passive
	Concerns
	offsets *Offsets
}

func (v *replayVisitor) End(offsets *Offsets) error {
	v.offsets = offsets
	return nil
}

// copier is the Extractor of Replay. It keeps records until they can be applied in log order.
type copier struct {
	wanted Bounds
	apply  func(*Record) error
	flush  func() error

	reader  decode.Records
	batches []decode.Extent
	records []copied
	bytes   []byte
	record  Record
}

type copied struct {
	format.Record
	batch int
}

func (c *copier) Extract(_ *logdir.Reader, piece *decode.Piece) (fault, err error) {
	if piece.Kind != decode.Batch || !piece.Sound() || !c.wanted.Meets(piece.BaseOffset, piece.LastOffset) {
		return nil, nil
	}
	// Nothing of a batch is applied unless all of it can be.
	for c.reader.Reset(piece); c.reader.Next(); {
		continue
	}
	if fault = c.reader.Err(); !Readable(fault) {
		return fault, nil
	}
	c.batches = append(c.batches, piece.Extent)
	for c.reader.Reset(piece); c.reader.Next(); {
		if r := c.reader.Record; c.wanted.Holds(r.Offset) {
			r.Key, r.Value, r.Headers = c.keep(r.Key), c.keep(r.Value), c.keep(r.Headers)
			c.records = append(c.records, copied{r, len(c.batches) - 1})
		}
		if c.Held() > FlushSize {
			if err := c.flush(); err != nil {
				return nil, err
			}
			c.batches = append(c.batches, piece.Extent)
		}
	}
	return fault, nil
}

// keep copies b. Where that moves the buffer, earlier copies stay valid in the old one.
func (c *copier) keep(b []byte) []byte {
	if len(b) == 0 {
		return b
	}
	c.bytes = append(c.bytes, b...)
	return c.bytes[len(c.bytes)-len(b) : len(c.bytes) : len(c.bytes)]
}

func (c *copier) Len() int { return len(c.records) }

func (c *copier) Held() int {
	return len(c.bytes) + len(c.records)*int(unsafe.Sizeof(copied{})) + len(c.batches)*int(unsafe.Sizeof(decode.Extent{}))
}

func (c *copier) Deliver(log *logdir.Reader, from, to int) error {
	for _, r := range c.records[from:to] {
		c.record = Record{r.Record, &c.batches[r.batch], log.Segment}
		if err := c.apply(&c.record); err != nil {
			return err
		}
	}
	return nil
}

func (c *copier) Reset() { c.batches, c.records, c.bytes = c.batches[:0], c.records[:0], c.bytes[:0] }
