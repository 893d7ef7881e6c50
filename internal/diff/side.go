package diff

import (
	"context"
	"hash/maphash"
	"math/bits"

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

// parcel is what one side sends to the comparison.
type parcel struct {
	marks    []walk.Mark
	findings []finding.Finding
	failures []error
	// last ends a partition.
	last bool
}

const parcelMarks = 16 << 10

// side walks one side's partitions in the background, and is read in step with the other.
type side struct {
	walk.Passive
	ctx     context.Context
	parcels chan parcel
	spare   chan []walk.Mark
	filling parcel
	// err is set before parcels is closed.
	err error

	// The comparison's end of it.
	marks, buffer []walk.Mark
	ended         bool
}

func startSide(ctx context.Context, options walk.Options, partitions []*logdir.Partition) *side {
	s := &side{ctx: ctx, parcels: make(chan parcel, 4), spare: make(chan []walk.Mark, 8)}
	go func() {
		defer close(s.parcels)
		scan := walk.Partitions{Depth: walk.Records, Fingerprint: fingerprint, Visit: func(*logdir.Partition) walk.Visitor { return s }}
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

func (s *side) Batch(b *walk.Batch) error {
	if !b.Usable() {
		return nil
	}
	s.filling.marks = append(s.filling.marks, b.Marks...)
	if len(s.filling.marks) >= parcelMarks {
		return s.send()
	}
	return nil
}

func (s *side) End(*walk.Offsets) error {
	s.filling.last = true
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
