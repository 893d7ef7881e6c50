package walk

import (
	"math"

	"kseg/decode"
	"kseg/internal/finding"
	"kseg/internal/logdir"
)

// Extractor takes what a command needs from the records, as numbered items. Each
// core has its own.
type Extractor interface {
	// Extract adds a piece's items. It runs beside other extractors, and may be
	// given pieces that turn out not to be the log's, so it must have no effect
	// outside itself. fault is what is wrong with the records, for the walk to
	// report; err is flush's, or another that ends the walk.
	Extract(log *logdir.Reader, piece *decode.Piece) (fault, err error)
	// Len counts the items.
	Len() int
	// Held is the size of the items, in bytes.
	Held() int
	// Deliver passes on the items in the range [from, to). Calls run one at a time, in log order, each finding in its
	// place between them. They may lag behind Visitor.Batch, but not behind EndSegment.
	Deliver(log *logdir.Reader, from, to int) error
	// Reset drops all items.
	Reset()
}

// FlushSize is how many bytes an Extractor holds before it flushes, which keeps one
// huge batch from becoming one huge buffer.
const FlushSize = 4 << 20

// Bounds is an inclusive range.
type Bounds struct{ From, To int64 }

// Unbounded includes every value.
var Unbounded = Bounds{math.MinInt64, math.MaxInt64}

// Contains reports whether v is in the range.
func (b Bounds) Contains(v int64) bool { return b.From <= v && v <= b.To }

// Overlaps reports whether the range shares anything with first to last.
func (b Bounds) Overlaps(first, last int64) bool { return b.From <= last && first <= b.To }

// overlapsFinding reports whether a finding may touch the range, so that an answer is
// the same wherever the scan began.
func (b Bounds) overlapsFinding(f finding.Finding) bool {
	return f.FirstOffset <= b.To && (f.LastOffset == finding.Unknown || f.LastOffset >= b.From)
}

// OverlappingSegments gives the segments whose names allow offsets of the range. The first
// and the last are the only evidence of what lies before and after the log.
func (b Bounds) OverlappingSegments(segments []*logdir.Segment) []*logdir.Segment {
	for len(segments) > 1 && segments[0].Next > 0 && segments[0].Next <= b.From {
		segments = segments[1:]
	}
	for len(segments) > 1 && segments[len(segments)-1].Base() > b.To {
		segments = segments[:len(segments)-1]
	}
	return segments
}
