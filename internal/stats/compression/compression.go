// Package compression estimates what a topic would take with each codec, and with larger batches, by
// compressing a sample of its batches.
package compression

import (
	"cmp"
	"context"
	"math/rand/v2"
	"slices"

	"kseg/format"
	"kseg/internal/finding"
	"kseg/internal/logdir"
	"kseg/internal/stats"
	"kseg/internal/walk"
)

// LargerBatchSize is the size, before compression, of the batches that Topic.WithLargerBatches assumes.
const LargerBatchSize = 128 << 10

// sampledRuns is about how many runs of neighbouring batches are compressed for a topic that has more.
const sampledRuns = 256

// Sizes has a number of bytes for each codec.
type Sizes [format.Zstd + 1]float64

// Topic is the estimate for one topic.
type Topic struct {
	Name string
	// Bytes is what its valid batches take now, and Batches counts those with records.
	Bytes, Batches int64
	// WithSameBatches is what it would take with the batches as they are, and WithLargerBatches with neighbours joined.
	WithSameBatches, WithLargerBatches Sizes
}

// Estimate reads the partitions, and gives the topics, the largest first. reporter gets the damage.
func Estimate(ctx context.Context, options walk.Options, partitions []*logdir.Partition, reporter finding.Reporter) ([]*Topic, error) {
	compressor, err := newCompressor()
	if err != nil {
		return nil, err
	}
	byName := map[string][]*logdir.Partition{}
	var topics []*Topic
	for _, p := range partitions {
		name := cmp.Or(p.Topic, p.Path())
		if byName[name] == nil {
			topics = append(topics, &Topic{Name: name})
		}
		byName[name] = append(byName[name], p)
	}
	for _, topic := range topics {
		size := int64(0)
		for _, p := range byName[topic.Name] {
			size += logdir.TotalSize(p.Segments)
		}
		s := &sampler{topic: topic, compressor: compressor, stepWeight: max(1, float64(size)/sampledRuns), random: rand.New(rand.NewPCG(1, 1))}
		s.nextPick = s.stepWeight * s.random.Float64()
		for _, p := range byName[topic.Name] {
			if _, err := walk.Replay(ctx, options, p, walk.Unbounded, reporter, s.add); err != nil {
				return nil, err
			}
			if err := s.endRun(); err != nil {
				return nil, err
			}
		}
		s.scaleToTotals()
	}
	slices.SortStableFunc(topics, func(a, b *Topic) int { return cmp.Compare(b.Bytes, a.Bytes) })
	return topics, nil
}

// sampler cuts a topic into runs of batches, each with about LargerBatchSize bytes of records. It picks one run at a random
// place in each step of the topic's weight, so a run's chance is in proportion to its weight, and no pattern in the log
// can mislead it. A run's weight is its size on disk, but at least an eighth of its uncompressed size.
type sampler struct {
	topic      *Topic
	compressor *compressor
	random     *rand.Rand

	// These fields describe the current run. batchStarts has the place in records at which each batch begins, and
	// buffer the records' contents. recordBytes is their uncompressed size, and storedBytes the size of the batches on
	// disk. segment and position locate the last batch.
	records     []format.Record
	batchStarts []int
	buffer      []byte
	recordBytes int
	storedBytes int64
	segment     *logdir.Segment
	position    int64

	// totalWeight is that of the runs so far. nextPick is the total weight at which the next run is picked, in the step
	// whose number is steps.
	stepWeight, totalWeight, nextPick float64
	steps                             int
	// uncompressedBytes is about the size of all records before compression, and markerBytes that of the markers, which
	// are never compressed.
	uncompressedBytes, markerBytes float64
	// These sums are over the picked runs, each divided by its chance.
	pickedWeight, pickedUncompressed float64
	sameBatches, largerBatches       Sizes
}

func (s *sampler) add(r *walk.Record) error {
	first := s.segment != r.Segment || s.position != r.Batch.Position
	if first {
		s.segment, s.position, s.topic.Bytes = r.Segment, r.Batch.Position, s.topic.Bytes+r.Batch.Size
	}
	switch {
	case r.Batch.Control():
		if first {
			s.markerBytes += float64(r.Batch.Size)
		}
		return nil
	case first && s.recordBytes >= LargerBatchSize:
		if err := s.endRun(); err != nil {
			return err
		}
		fallthrough
	case first:
		s.batchStarts, s.storedBytes = append(s.batchStarts, len(s.records)), s.storedBytes+r.Batch.Size
		s.topic.Batches++
	}
	s.recordBytes += stats.UncompressedSize(&r.Record)
	s.records = append(s.records, format.Record{Timestamp: r.Timestamp, Key: s.copyBytes(r.Key), Value: s.copyBytes(r.Value), Headers: s.copyBytes(r.Headers)})
	return nil
}

// copyBytes copies b. Where that moves the buffer, earlier copies stay valid in the old one.
func (s *sampler) copyBytes(b []byte) []byte {
	if b == nil {
		return nil
	}
	if s.buffer = append(s.buffer, b...); len(b) == 0 {
		return []byte{}
	}
	return s.buffer[len(s.buffer)-len(b):]
}

func (s *sampler) endRun() (err error) {
	if len(s.records) == 0 {
		return nil
	}
	// A run that is compressed very well now would take much more with a weaker codec.
	plain := float64(s.recordBytes + format.HeaderSize*len(s.batchStarts))
	weight := max(float64(s.storedBytes), plain/8)
	s.uncompressedBytes, s.totalWeight = s.uncompressedBytes+plain, s.totalWeight+weight
	picks := 0.0
	for ; s.nextPick < s.totalWeight; picks++ {
		s.steps++
		s.nextPick = s.stepWeight * (float64(s.steps) + s.random.Float64())
	}
	// A run that weighs a whole step is always measured, and represents only itself.
	share := picks * s.stepWeight / weight
	if weight >= s.stepWeight {
		share = 1
	}
	if share > 0 {
		s.pickedWeight, s.pickedUncompressed = s.pickedWeight+share*weight, s.pickedUncompressed+share*plain
		err = s.measureRun(share)
	}
	s.records, s.batchStarts, s.buffer, s.recordBytes, s.storedBytes = s.records[:0], s.batchStarts[:0], s.buffer[:0], 0, 0
	return err
}

func (s *sampler) measureRun(share float64) (err error) {
	var sizes Sizes
	for i, start := range s.batchStarts {
		end := len(s.records)
		if i+1 < len(s.batchStarts) {
			end = s.batchStarts[i+1]
		}
		if sizes, err = s.measure(s.records[start:end]); err != nil {
			return err
		}
		s.sameBatches.add(sizes, share)
	}
	if len(s.batchStarts) > 1 {
		sizes, err = s.measure(s.records)
	}
	s.largerBatches.add(sizes, share)
	return err
}

func (s *Sizes) add(other Sizes, times float64) {
	for codec := range s {
		s[codec] += times * other[codec]
	}
}

// measure gives the size of the records as one batch.
func (s *sampler) measure(records []format.Record) (sizes Sizes, err error) {
	for i := range records {
		records[i].Offset = int64(i)
	}
	batch, err := format.EncodeBatch(format.NewHeader(records...), records...)
	if err != nil {
		return sizes, err
	}
	for codec := range sizes {
		size, err := s.compressor.compressedSize(format.Codec(codec), batch[format.HeaderSize:])
		if err != nil {
			return sizes, err
		}
		sizes[codec] = float64(format.HeaderSize + size)
	}
	return sizes, nil
}

// scaleToTotals scales the sample to the totals, which are known.
func (s *sampler) scaleToTotals() {
	for codec := range s.sameBatches {
		scale := 0.0
		if s.pickedWeight > 0 {
			if scale = s.totalWeight / s.pickedWeight; format.Codec(codec) == format.None {
				scale = s.uncompressedBytes / s.pickedUncompressed
			}
		}
		s.topic.WithSameBatches[codec], s.topic.WithLargerBatches[codec] = s.markerBytes+scale*s.sameBatches[codec], s.markerBytes+scale*s.largerBatches[codec]
	}
}
