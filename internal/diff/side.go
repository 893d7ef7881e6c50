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

var seed = maphash.MakeSeed()

// fingerprint covers a record and its producer, and not how it is batched
// or compressed. Two different records share one with a chance of 1 in 2⁶⁴.
func fingerprint(batch *format.Header, record format.Record) uint64 {
	sum := mix(mix(uint64(record.Timestamp), uint64(batch.ProducerID)), uint64(batch.Attributes&(format.AttrTransactional|format.AttrControl)))
	// An old message has no headers, as opposed to null ones.
	if len(record.Headers) == 0 {
		record.Headers = nil
	}
	for _, part := range [...][]byte{record.Key, record.Value, record.Headers} {
		switch {
		case len(part) > 0:
			sum = mix(sum, maphash.Bytes(seed, part))
		case part == nil:
			sum = mix(sum, 1)
		default:
			sum = mix(sum, 2)
		}
	}
	return sum
}

func mix(sum, next uint64) uint64 { return bits.RotateLeft64(sum*0x9e3779b97f4a7c15, 31) ^ next }

// mark stands for one record.
type mark struct {
	offset      int64
	fingerprint uint64
}

// marker is the walk.Extractor that makes marks.
type marker struct {
	side    *side
	records decode.Records
	marks   []mark
	keyless bool
}

func (m *marker) Extract(_ *logdir.Reader, piece *decode.Piece) (fault, err error) {
	if piece.Kind != decode.Batch || !piece.Sound() {
		return nil, nil
	}
	before := len(m.marks)
	for m.records.Reset(piece); m.records.Next(); {
		m.marks = append(m.marks, mark{m.records.Offset, fingerprint(&piece.Header, m.records.Record)})
		m.keyless = m.keyless || m.records.Key == nil
	}
	if fault = m.records.Err(); !walk.Readable(fault) {
		m.marks = m.marks[:before]
	}
	return fault, nil
}

func (m *marker) Len() int  { return len(m.marks) }
func (m *marker) Held() int { return len(m.marks) * int(unsafe.Sizeof(mark{})) }
func (m *marker) Reset()    { m.marks, m.keyless = m.marks[:0], false }

func (m *marker) Deliver(_ *logdir.Reader, from, to int) error {
	s := m.side
	s.filling.keyless = s.filling.keyless || m.keyless
	if s.filling.marks = append(s.filling.marks, m.marks[from:to]...); len(s.filling.marks) >= parcelMarks {
		return s.send()
	}
	return nil
}

// parcel is what one side sends to the comparison.
type parcel struct {
	marks    []mark
	findings []finding.Finding
	failures []error
	// keyless says that a record has no key.
	keyless bool
	// last ends a partition, and then logEnd is its log end offset.
	last   bool
	logEnd int64
}

const parcelMarks = 16 << 10

// side walks one side's partitions in the background, and is read in step with the other.
type side struct {
	walk.Passive
	ctx     context.Context
	parcels chan parcel
	spare   chan []mark
	filling parcel
	// err is set before parcels is closed.
	err error

	// The comparison's end of it.
	marks, buffer  []mark
	ended, keyless bool
	logEnd         int64
}

func startSide(ctx context.Context, options walk.Options, partitions []*logdir.Partition) *side {
	s := &side{ctx: ctx, parcels: make(chan parcel, 4), spare: make(chan []mark, 8)}
	go func() {
		defer close(s.parcels)
		scan := walk.Partitions{
			Visit:        func(*logdir.Partition) walk.Visitor { return s },
			NewExtractor: func(func() error) walk.Extractor { return &marker{side: s} },
		}
		s.err = scan.Run(ctx, options, partitions)
	}()
	return s
}

func (s *side) Finding(f finding.Finding) error {
	if s.filling.findings = append(s.filling.findings, f); len(s.filling.findings) >= parcelMarks {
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
	case s.parcels <- s.filling:
	case <-s.ctx.Done():
		return context.Cause(s.ctx)
	}
	select {
	case marks := <-s.spare:
		s.filling = parcel{marks: marks[:0]}
	default:
		s.filling = parcel{}
	}
	return nil
}

// refill waits for more marks, unless there are some or the partition has ended.
func (s *side) refill(reporter finding.Reporter) error {
	for len(s.marks) == 0 && !s.ended {
		select {
		case s.spare <- s.buffer:
		default:
		}
		next, open := <-s.parcels
		if !open {
			return s.err
		}
		s.marks, s.buffer, s.ended = next.marks, next.marks, next.last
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

// wait lets the walk finish, once its context is cancelled.
func (s *side) wait() {
	for range s.parcels {
		continue
	}
}
