package index

import (
	"encoding/binary"
	"io"
	"sort"
)

// The sizes of an entry of .index and of .timeindex.
const (
	OffsetEntrySize = 8
	TimeEntrySize   = 12
)

// OffsetEntry says that Offset is in, or soon after, the batch at Position.
type OffsetEntry struct {
	Offset, Position int64
}

// ParseOffsetEntry reads the entry at the start of b, for a segment's base offset.
func ParseOffsetEntry(b []byte, base int64) OffsetEntry {
	return OffsetEntry{
		Offset:   base + int64(int32(binary.BigEndian.Uint32(b))),
		Position: int64(int32(binary.BigEndian.Uint32(b[4:]))),
	}
}

// Append encodes the entry for a segment's base offset.
func (e OffsetEntry) Append(dst []byte, base int64) []byte {
	dst = binary.BigEndian.AppendUint32(dst, uint32(e.Offset-base))
	return binary.BigEndian.AppendUint32(dst, uint32(e.Position))
}

// TimeEntry says that no timestamp up to Offset's batch is above Timestamp.
type TimeEntry struct {
	Timestamp, Offset int64
}

// ParseTimeEntry reads the entry at the start of b, for a segment's base offset.
func ParseTimeEntry(b []byte, base int64) TimeEntry {
	return TimeEntry{
		Timestamp: int64(binary.BigEndian.Uint64(b)),
		Offset:    base + int64(int32(binary.BigEndian.Uint32(b[8:]))),
	}
}

// Append encodes the entry for a segment's base offset.
func (e TimeEntry) Append(dst []byte, base int64) []byte {
	dst = binary.BigEndian.AppendUint64(dst, uint64(e.Timestamp))
	return binary.BigEndian.AppendUint32(dst, uint32(e.Offset-base))
}

// Sparse searches an .index or a .timeindex in place, reading only the entries
// that it looks at. An entry that cannot be read counts as padding.
type Sparse[E OffsetEntry | TimeEntry] struct {
	file       io.ReaderAt
	baseOffset int64
	entrySize  int
	parse      func([]byte, int64) E
	entryCount int
	scratch    [TimeEntrySize]byte
}

// NewOffsets opens an .index of size bytes.
func NewOffsets(data io.ReaderAt, size, base int64) *Sparse[OffsetEntry] {
	return newSparse(data, size, base, OffsetEntrySize, ParseOffsetEntry)
}

// NewTimes opens a .timeindex of size bytes.
func NewTimes(data io.ReaderAt, size, base int64) *Sparse[TimeEntry] {
	return newSparse(data, size, base, TimeEntrySize, ParseTimeEntry)
}

func newSparse[E OffsetEntry | TimeEntry](data io.ReaderAt, size, base int64, entrySize int, parse func([]byte, int64) E) *Sparse[E] {
	s := &Sparse[E]{file: data, baseOffset: base, entrySize: entrySize, parse: parse, entryCount: int(size) / entrySize}
	padding := parse(s.scratch[:], base)
	if s.entryCount > 0 && s.At(s.entryCount-1) == padding {
		// The first time entry may be all zeros and still real, so it is padding only if the second is.
		s.entryCount = sort.Search(s.entryCount, func(i int) bool { return s.At(i) == padding && (i > 0 || s.At(1) == padding) })
	}
	return s
}

// Len counts the entries before the padding.
func (s *Sparse[E]) Len() int { return s.entryCount }

// At returns entry i.
func (s *Sparse[E]) At(i int) (entry E) {
	if s.file == nil {
		return entry
	}
	b := s.scratch[:s.entrySize]
	if n, _ := s.file.ReadAt(b, int64(i)*int64(s.entrySize)); n < len(b) {
		clear(b)
	}
	return s.parse(b, s.baseOffset)
}

// Last returns the number of the last entry for which before is true, or -1, by
// binary search. Even in an index out of order, before is true of that entry.
func (s *Sparse[E]) Last(before func(E) bool) int {
	return sort.Search(s.entryCount, func(i int) bool { return !before(s.At(i)) }) - 1
}
