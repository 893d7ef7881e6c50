package rebuild

import (
	"math"

	"kseg/decode"
	"kseg/format"
	"kseg/index"
	"kseg/internal/logdir"
	"kseg/internal/walk"
)

// Segment is a new segment. Only Base and Source are set before its end.
type Segment struct {
	Base int64
	// Source is the segment that its batches come from, or nil if all are new.
	Source *logdir.Segment

	Size, Batches, Records int64
	// Altered says that its log differs from the source's. Trimmed says that zeros were left off its end, which does
	// not count as altered.
	Altered, Trimmed bool

	indexes *index.Builder
	// aborts is the bytes of its .txnindex.
	aborts []byte
}

// FileName is the name of one of the segment's files.
func (s *Segment) FileName(kind format.FileKind) string { return format.SegmentFileName(s.Base, kind) }

// Index gives an index's bytes, and whether a broker would have the file.
func (s *Segment) Index(kind format.FileKind) (data []byte, exists bool) {
	switch kind {
	case format.IndexFile:
		return s.indexes.Offsets, true
	case format.TimeIndexFile:
		return s.indexes.Times, true
	}
	return s.aborts, len(s.aborts) > 0
}

// ForgetIndexes frees the memory of all but .txnindex, which is then the only one that Index gives.
func (s *Segment) ForgetIndexes() { s.indexes = nil }

// fits reports whether an index could still address the batch.
func (s *Segment) fits(b *walk.Batch) bool {
	return s.Size+b.Size <= math.MaxInt32 && b.LastOffset-s.Base <= math.MaxInt32
}

// leaderEpochPosition is where a v2 batch has its leader epoch. The CRC does not cover that field.
const leaderEpochPosition = 12

// emptyBatch has the offsets from first to last and no record, like one that the cleaner has emptied.
func emptyBatch(first, last, timestamp int64, leaderEpoch int32) ([]byte, *walk.Batch, error) {
	h := format.NewHeader()
	h.BaseOffset, h.LastOffset, h.MaxTimestamp, h.LeaderEpoch = first, last, timestamp, leaderEpoch
	data, err := format.EncodeBatch(h)
	if err != nil {
		return nil, nil, err
	}
	b := &walk.Batch{Extent: decode.Extent{Size: format.HeaderSize, CRCValid: true}, ControlType: -1}
	b.Parse(data)
	return data, b, nil
}
