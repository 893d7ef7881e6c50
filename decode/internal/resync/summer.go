package resync

import (
	"hash/crc32"

	"kseg/decode/internal/source"
)

const markStride = source.LookBack / 2

// summer gives the CRC of any range in constant time, after one pass over the
// bytes. Without it, many false headers that each claim megabytes would make
// the search quadratic.
//
// A CRC is linear: crc(AB) = crc(A)·x^(8·len(B)) + crc(B), modulo its
// polynomial. So the CRC of B follows from those of two prefixes, and a prefix's
// from the nearest mark.
type summer struct {
	window     source.Window
	table      *crc32.Table
	polynomial uint32
	// powers[k] is x^(8·2^k).
	powers [40]uint32
	origin int64
	// marks[i] is the CRC of i strides from origin.
	marks   []uint32
	scratch [2 * markStride]byte
}

func newSummer(src *source.Source, table *crc32.Table, polynomial uint32) summer {
	s := summer{table: table, polynomial: polynomial, marks: []uint32{0}}
	s.window.Reset(src)
	// CRCs store x⁰ in the highest bit.
	s.powers[0] = 1 << (31 - 8)
	for k := 1; k < len(s.powers); k++ {
		s.powers[k] = s.multiply(s.powers[k-1], s.powers[k-1])
	}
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
	return s.combine(s.prefix(from), s.prefix(to), to-from)
}

// combine returns crc(AB) from crc(A) and crc(B), or crc(B) from crc(A) and crc(AB).
func (s *summer) combine(first, second uint32, lengthOfB int64) uint32 {
	for k := 0; lengthOfB > 0; k, lengthOfB = k+1, lengthOfB>>1 {
		if lengthOfB&1 != 0 {
			first = s.multiply(s.powers[k], first)
		}
	}
	return first ^ second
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

func (s *summer) multiply(a, b uint32) uint32 {
	var product uint32
	for ; a != 0; a <<= 1 {
		product ^= b & -(a >> 31)
		b = b>>1 ^ s.polynomial&-(b&1)
	}
	return product
}
