package index

import "kseg/format"

// DefaultIntervalBytes is the default of the broker's index.interval.bytes.
const DefaultIntervalBytes = 4096

// Builder builds a segment's .index and .timeindex as Kafka's LogSegment does.
type Builder struct {
	// Offsets and Times are the two files so far.
	Offsets, Times []byte

	base, interval int64
	lastIndexed    int64
	largest        TimeEntry
	lastTime       int64
}

// NewBuilder starts the indexes of the segment with the given base offset.
func NewBuilder(base, intervalBytes int64) *Builder {
	return &Builder{
		base: base, interval: intervalBytes,
		largest: TimeEntry{Timestamp: format.NoTimestamp}, lastTime: format.NoTimestamp,
	}
}

// Add indexes the next batch, which starts at position.
func (b *Builder) Add(h *format.Header, position int64) {
	if h.MaxTimestamp > b.largest.Timestamp {
		b.largest = TimeEntry{h.MaxTimestamp, h.LastOffset}
	}
	if position-b.lastIndexed > b.interval {
		b.Offsets = OffsetEntry{h.LastOffset, position}.Append(b.Offsets, b.base)
		b.lastIndexed = position
		b.Seal()
	}
}

// Seal adds the segment's largest timestamp, as the broker does when it closes one.
func (b *Builder) Seal() {
	if b.largest.Timestamp > b.lastTime {
		b.Times = b.largest.Append(b.Times, b.base)
		b.lastTime = b.largest.Timestamp
	}
}
