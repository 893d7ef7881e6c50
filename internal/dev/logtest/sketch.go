package logtest

import (
	"math/rand/v2"

	"pgregory.net/rapid"

	"kseg/format"
)

// Sketch describes a segment and its damage. In every field, less is simpler, so
// that a failing one shrinks.
type Sketch struct {
	Shape
	Batches []BatchSketch
	Hits    []Hit
}

// Shape is what holds for a whole segment.
type Shape struct {
	// Age is 0 for v2, 1 for v1, 2 for v0, and 3 for a log upgraded from one to the next.
	Age int
	// Codec is that of the batches that are compressed.
	Codec format.Codec
	Base  int64
	// Closed has another segment follow. Else there is a snapshot at the end, and the
	// log may be Padded.
	Closed, Padded, Compacted bool
	// Idempotent gives the v2 batches a producer, with sequence numbers.
	Idempotent bool
	// IndexInterval is the broker's index.interval.bytes.
	IndexInterval int64
}

// Filling is what a batch's values hold.
type Filling uint8

// The fillings.
const (
	Text Filling = iota
	Random
	Zeros
	// WholeBatches is one value of nothing but batches, and BatchesInText has text around them.
	WholeBatches
	BatchesInText
)

// BatchSketch describes one batch.
type BatchSketch struct {
	Records, ValueSize int
	Filling            Filling
	// Gap is the offsets before it that compaction has taken, and Sparse says that
	// some inside it have gone too.
	Gap                        int64
	Sparse, Compressed, Elects bool
	// Inner counts the batches in its value. The first has an offset InnerShift from its own.
	Inner      int
	InnerShift int64
}

// Target is what a Hit changes.
type Target uint8

// The targets. No CRC covers the first four.
const (
	BaseOffset Target = iota
	Length
	Magic
	LeaderEpoch
	// Body is any bit that the CRC covers.
	Body
	// Page is 4 KiB of zeros, and Sector 512 bytes.
	Page
	Sector
)

// Hit flips a bit in a batch, or zeroes the page that holds one of its bytes.
type Hit struct {
	Target Target
	// Batch and At are taken modulo what there is. At counts bits from a field's lowest.
	Batch, At int
}

func oneOf[T any](d Dice, options ...T) T { return options[d.IntN(len(options))] }

func newShape(d Dice) Shape {
	s := Shape{
		Age: oneOf(d, 0, 0, 0, 0, 1, 2, 3), Codec: format.Codec(d.IntN(5)), Base: oneOf[int64](d, 0, 0, 1000, 123_456_789),
		Closed: d.IntN(2) == 1, Compacted: d.IntN(3) == 2, IndexInterval: oneOf[int64](d, 4096, 4096, 512, 0),
	}
	throw := d.IntN(4)
	s.Padded, s.Idempotent = !s.Closed && throw&1 == 1, throw&2 == 2
	return s
}

func newBatchSketch(d Dice) BatchSketch {
	return BatchSketch{
		Records: oneOf(d, 1, 1, 2, 3, 4, 9), ValueSize: d.IntN(oneOf(d, 40, 200, 200, 200, 1500)),
		Filling: oneOf(d, Text, Text, Text, Text, Random, Zeros, WholeBatches, BatchesInText),
		Gap:     oneOf[int64](d, 0, 0, 1, 2, 7, 40), Sparse: d.IntN(3) == 2, Compressed: d.IntN(3) > 0, Elects: d.IntN(16) == 15,
		Inner: 1 + d.IntN(3), InnerShift: oneOf[int64](d, 0, 1, 3, -2, -1<<40, 5000, 1<<33),
	}
}

func newHit(d Dice, targets []Target) Hit {
	// Low bits do the harm that is hardest to see.
	return Hit{Target: oneOf(d, targets...), Batch: d.IntN(maxBatches), At: d.IntN(oneOf(d, 4, 14, 1<<16))}
}

const minBatches, maxBatches, maxHits = 16, 120, 8

// UncoveredFields are the targets that no CRC covers.
var UncoveredFields = []Target{BaseOffset, Length, Magic, LeaderEpoch}

// AllTargets is those, and the other damage that leaves every byte in its place.
var AllTargets = []Target{BaseOffset, Length, Magic, LeaderEpoch, Body, Page, Sector, BaseOffset, Length}

// DrawSketch draws a segment with up to eight hits on the targets.
func DrawSketch(t *rapid.T, targets []Target) Sketch {
	shape := rapid.Custom(func(t *rapid.T) Shape { return newShape(Drawn(t)) })
	batch := rapid.Custom(func(t *rapid.T) BatchSketch { return newBatchSketch(Drawn(t)) })
	hit := rapid.Custom(func(t *rapid.T) Hit { return newHit(Drawn(t), targets) })
	return Sketch{
		shape.Draw(t, "shape"),
		rapid.SliceOfN(batch, minBatches, maxBatches).Draw(t, "batches"),
		rapid.SliceOfN(hit, 0, maxHits).Draw(t, "hits"),
	}
}

// SeededSketch is DrawSketch without rapid's taste for small numbers.
func SeededSketch(seed uint64, targets []Target) Sketch {
	r := rand.New(rand.NewPCG(seed, 1))
	s := Sketch{Shape: newShape(r)}
	for range minBatches + r.IntN(maxBatches-minBatches) {
		s.Batches = append(s.Batches, newBatchSketch(r))
	}
	for range 1 + r.IntN(maxHits) {
		s.Hits = append(s.Hits, newHit(r, targets))
	}
	return s
}
