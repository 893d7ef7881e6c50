package index

import "kseg/format"

// DefaultIntervalBytes is the default of the broker's index.interval.bytes.
const DefaultIntervalBytes = 4096

// Builder builds a segment's .index and .timeindex as Kafka's LogSegment does.
type Builder struct {
	// Offsets and Times are the two files so far.
	Offsets, Times []byte

	baseOffset, intervalBytes int64
	lastIndexedPosition       int64
	maxTimestampSoFar         TimeEntry
	lastIndexedTimestamp      int64
}

// NewBuilder starts the indexes of the segment with the given base offset.
func NewBuilder(base, intervalBytes int64) *Builder {
	return &Builder{
		baseOffset: base, intervalBytes: intervalBytes,
		maxTimestampSoFar: TimeEntry{Timestamp: format.NoTimestamp}, lastIndexedTimestamp: format.NoTimestamp,
	}
}

// Add indexes the next batch, which starts at position.
func (b *Builder) Add(h *format.Header, position int64) {
	if h.MaxTimestamp > b.maxTimestampSoFar.Timestamp {
		b.maxTimestampSoFar = TimeEntry{h.MaxTimestamp, h.LastOffset}
	}
	if position-b.lastIndexedPosition > b.intervalBytes {
		b.Offsets = OffsetEntry{h.LastOffset, position}.Append(b.Offsets, b.baseOffset)
		b.lastIndexedPosition = position
		b.Seal()
	}
}

// Seal adds the segment's largest timestamp, as the broker does when it closes one.
func (b *Builder) Seal() {
	if b.maxTimestampSoFar.Timestamp > b.lastIndexedTimestamp {
		b.Times = b.maxTimestampSoFar.Append(b.Times, b.baseOffset)
		b.lastIndexedTimestamp = b.maxTimestampSoFar.Timestamp
	}
}
