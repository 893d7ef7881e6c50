package load

import (
	"encoding/binary"

	"kseg/format"
	"kseg/index"
	"kseg/internal/logdir"
)

// offsetIndex is Kafka's OffsetIndex, which reads its padding as entries.
type offsetIndex struct {
	base int64
	// entries leaves out the padding. count is the number of entries, with those that the padding makes.
	entries []index.OffsetEntry
	count   int
}

func (r *reader) offsetIndexOf(s *segment) (*offsetIndex, error) {
	if s.index != nil {
		return s.index, nil
	}
	var contents index.Contents
	if s.indexPath != "" {
		if err := r.files.ReadIndex(s.indexPath, format.IndexFile, &contents); err != nil {
			return nil, logdir.InputError(s.indexPath, err)
		}
	}
	x := &offsetIndex{base: s.base, count: int(contents.Size / index.OffsetEntrySize)}
	signed := func(b []byte) int64 { return int64(int32(binary.BigEndian.Uint32(b))) }
	for b := contents.Data; len(b) >= index.OffsetEntrySize; b = b[index.OffsetEntrySize:] {
		x.entries = append(x.entries, index.OffsetEntry{Offset: s.base + signed(b), Position: signed(b[4:])})
	}
	return x, nil
}

func (x *offsetIndex) entryAt(slot int) index.OffsetEntry {
	if slot < 0 || slot >= len(x.entries) {
		return index.OffsetEntry{Offset: x.base}
	}
	return x.entries[slot]
}

func (x *offsetIndex) lastOffset() int64 { return x.entryAt(x.count - 1).Offset }

// lookUp gives the position from which to search the log for the offset target. It makes the same probes as the broker,
// which decides the answer where the entries are out of order.
func (x *offsetIndex) lookUp(target int64) (position int64) {
	const warmEntries = 1024
	low, high := max(0, x.count-1-warmEntries), x.count-1
	if x.entryAt(low).Offset >= target {
		if low, high = 0, low; x.entryAt(0).Offset > target {
			return 0
		}
	}
	for low < high {
		switch middle := (low + high + 1) / 2; {
		case x.entryAt(middle).Offset > target:
			high = middle - 1
		case x.entryAt(middle).Offset < target:
			low = middle
		default:
			low, high = middle, middle
		}
	}
	return max(0, x.entryAt(low).Position)
}
