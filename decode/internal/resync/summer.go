package resync

import (
	"hash/crc32"

	"kseg/decode/internal/source"
	"kseg/internal/crcjoin"
)

const markStride = source.LookBack / 2

// summer gives the CRC of any range in constant time, after one pass over the
// bytes. Without it, many false headers that each claim megabytes would make
// the search quadratic.
//
// The CRC of a range follows from those of two prefixes, and a prefix's from the nearest mark.
type summer struct {
	window source.Window
	table  *crc32.Table
	joiner *crcjoin.Joiner
	origin int64
	// marks[i] is the CRC of i strides from origin.
	marks   []uint32
	scratch [2 * markStride]byte
}

func newSummer(src *source.Source, table *crc32.Table, polynomial uint32) summer {
	s := summer{table: table, joiner: crcjoin.New(polynomial), marks: []uint32{0}}
	s.window.Reset(src)
	return s
}

// moveTo says that no range will start before pos.
func (s *summer) moveTo(pos int64) {
	if pos > s.origin+int64(len(s.marks)-1)*markStride {
		s.origin, s.marks = pos, s.marks[:1]
	}
}

func (s *summer) sum(from, to int64) uint32 {
	if from < s.origin {
		s.origin, s.marks = from, s.marks[:1]
	}
	return s.joiner.Join(s.prefix(from), s.prefix(to), to-from)
}

func (s *summer) prefix(end int64) uint32 {
	mark := int((end - s.origin) / markStride)
	for last := len(s.marks) - 1; last < mark; last++ {
		b := s.window.At(s.origin+int64(last)*markStride, markStride)
		s.marks = append(s.marks, crc32.Update(s.marks[last], s.table, b[:min(len(b), markStride)]))
	}
	from := s.origin + int64(mark)*markStride
	return crc32.Update(s.marks[mark], s.table, s.window.Peek(from, s.scratch[:end-from]))
}
