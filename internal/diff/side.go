package diff

import (
	"context"
	"hash/maphash"
	"math/bits"
	"unsafe"

	"kseg/decode"
	"kseg/format"
	"kseg/internal/finding"
	"kseg/internal/logdir"
	"kseg/internal/walk"
)

var hashSeed = maphash.MakeSeed()

// hashRecord's fingerprint covers a record and its producer, and not how it is batched
// or compressed. Two different records share one with a chance of 1 in 2⁶⁴.
func hashRecord(batch *format.Header, record *format.Record) recordHash {
	key := hashField(record.Key)
	sum := mixHash(mixHash(uint64(record.Timestamp), uint64(batch.ProducerID)), uint64(batch.Attributes&(format.AttrTransactional|format.AttrControl)))
	// An old message has no headers, as opposed to null ones.
	if sum = mixHash(mixHash(sum, key), hashField(record.Value)); len(record.Headers) > 0 {
		sum = mixHash(sum, maphash.Bytes(hashSeed, record.Headers))
	}
	return recordHash{record.Offset, sum, keyHashOf(batch, record, key)}
}

// hashField hashes null and empty differently.
func hashField(field []byte) uint64 {
	if field == nil {
		return 1
	}
	return maphash.Bytes(hashSeed, field)
}

// mixHash folds next into the hash sum.
func mixHash(sum, next uint64) uint64 { return bits.RotateLeft64(sum*0x9e3779b97f4a7c15, 31) ^ next }

// recordHash is a record's offset and fingerprint.
type recordHash struct {
	offset      int64
	fingerprint uint64
	key         keyHash
}

// hasher is the walk.Extractor that hashes records.
type hasher struct {
	side    *side
	records decode.Records
	hashes  []recordHash
	keyless bool
}

func (h *hasher) Extract(_ *logdir.Reader, piece *decode.Piece) (fault, err error) {
	if piece.Kind != decode.Batch || !piece.Sound() {
		return nil, nil
	}
	before := len(h.hashes)
	for h.records.Reset(piece); h.records.Next(); {
		h.hashes = append(h.hashes, hashRecord(&piece.Header, &h.records.Record))
		h.keyless = h.keyless || h.records.Key == nil
	}
	if fault = h.records.Err(); !walk.Readable(fault) {
		h.hashes = h.hashes[:before]
	}
	return fault, nil
}

func (h *hasher) Len() int  { return len(h.hashes) }
func (h *hasher) Held() int { return len(h.hashes) * int(unsafe.Sizeof(recordHash{})) }
func (h *hasher) Reset()    { h.hashes, h.keyless = h.hashes[:0], false }

func (h *hasher) Deliver(_ *logdir.Reader, from, to int) error {
	s := h.side
	s.filling.keyless = s.filling.keyless || h.keyless
	if s.filling.hashes = append(s.filling.hashes, h.hashes[from:to]...); len(s.filling.hashes) >= chunkSize {
		return s.send()
	}
	return nil
}

// chunk is what one side sends to the comparison.
type chunk struct {
	hashes   []recordHash
	findings []finding.Finding
	failures []error
	// keyless says that a record has no key.
	keyless bool
	// last marks a partition's last chunk, and then logEnd is its log end offset.
	last   bool
	logEnd int64
}

const chunkSize = 4 << 10

// side walks one side's partitions in the background, and is read in step with the other.
type side struct {
	walk.NopVisitor
	ctx    context.Context
	chunks chan chunk
	// spare returns used buffers to the walk, and filling is the chunk that the walk sends next.
	spare   chan []recordHash
	filling chunk
	// err is set before chunks is closed.
	err error

	// The fields below belong to the goroutine that compares. hashes is the part of buffer, the latest chunk's hashes,
	// that is still to be compared.
	hashes, buffer []recordHash
	// ended says that the partition's last chunk has arrived, and keyless that a record had no key.
	ended, keyless bool
	logEnd         int64
}

func startSide(ctx context.Context, options walk.Options, partitions []*logdir.Partition) *side {
	s := &side{ctx: ctx, chunks: make(chan chunk, 2), spare: make(chan []recordHash, 4)}
	go func() {
		defer close(s.chunks)
		scan := walk.Partitions{
			NewVisitor:   func(*logdir.Partition) walk.Visitor { return s },
			NewExtractor: func(func() error) walk.Extractor { return &hasher{side: s} },
		}
		s.err = scan.Run(ctx, options, partitions)
	}()
	return s
}

func (s *side) Finding(f finding.Finding) error {
	if s.filling.findings = append(s.filling.findings, f); len(s.filling.findings) >= chunkSize {
		return s.send()
	}
	return nil
}

func (s *side) Failure(err error) { s.filling.failures = append(s.filling.failures, err) }

func (s *side) End(offsets *walk.Offsets) error {
	s.filling.last, s.filling.logEnd = true, offsets.End
	return s.send()
}

func (s *side) send() error {
	select {
	case s.chunks <- s.filling:
	case <-s.ctx.Done():
		return context.Cause(s.ctx)
	}
	select {
	case hashes := <-s.spare:
		s.filling = chunk{hashes: hashes[:0]}
	default:
		s.filling = chunk{}
	}
	return nil
}

// refill waits for more hashes, unless there are some or the partition has ended.
func (s *side) refill(reporter finding.Reporter) error {
	for len(s.hashes) == 0 && !s.ended {
		select {
		case s.spare <- s.buffer:
		default:
		}
		next, open := <-s.chunks
		if !open {
			return s.err
		}
		s.hashes, s.buffer, s.ended = next.hashes, next.hashes, next.last
		s.keyless, s.logEnd = s.keyless || next.keyless, next.logEnd
		for _, err := range next.failures {
			reporter.Failure(err)
		}
		for _, f := range next.findings {
			if err := reporter.Finding(f); err != nil {
				return err
			}
		}
	}
	return nil
}

// drain discards the remaining chunks, so that the walk can finish once its context is cancelled.
func (s *side) drain() {
	for range s.chunks {
		continue
	}
}
