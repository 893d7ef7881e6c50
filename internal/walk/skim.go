package walk

import (
	"encoding/binary"
	"math"

	"kseg/format"
)

// shortLimit is the least varint that needs three bytes.
const shortLimit = 1 << 14

// cutShort takes a varint of one or two bytes off the low end of a word, and adds its size to at.
// A longer one gives shortLimit or more.
func cutShort(word uint64, at uint) (value, rest uint64, next uint) {
	if word&0x80 == 0 {
		return uint64(uint8(word)), word >> 8, at + 1
	}
	return word&0x7f | word>>1&0x7f80, word >> 16, at + 2
}

// skim sums up the records of a v2 data batch as summariser.readEach does, in under half the
// time, since it only measures their fields. It gives up at any fault and any long number.
func (b *Batch) skim(records []byte) bool {
	least, greatest := int64(math.MaxInt64), int64(math.MinInt64)
	b.Tombstones = 0
	left, last := b.Count, int64(-1)
	at, size := uint(0), uint(len(records))
	for ; at < size; left-- {
		var word uint64
		if at+8 <= size {
			word = binary.LittleEndian.Uint64(records[at : at+8 : at+8])
		} else {
			var padded [8]byte
			copy(padded[:], records[at:])
			word = binary.LittleEndian.Uint64(padded[:])
		}
		length, word, i := cutShort(word, at)
		end := i + uint(length>>1)
		time, word, i := cutShort(word>>8, i+1)
		offset, word, i := cutShort(word, i)
		if (length|time|offset) >= shortLimit || (length|offset)&1 != 0 || end > size || i+3 > end || int64(offset>>1) <= last {
			return false
		}
		last = int64(offset >> 1)
		delta := int64(time>>1) ^ -int64(time&1)
		if least = min(least, delta); delta >= greatest {
			if b.LastLatest = last; delta > greatest {
				greatest, b.FirstLatest = delta, last
			}
		}

		key := uint(uint8(word))
		if i++; key >= 0x80 {
			key, i = key-0x80+uint(records[i])<<7, i+1
		}
		if i += key >> 1; i+2 > end {
			return false
		}
		value := uint(records[i])
		if i++; value >= 0x80 {
			value, i = value-0x80+uint(records[i])<<7, i+1
		}
		if i += value >> 1; i >= end {
			return false
		}
		// The only odd length that is right is 1, for null.
		if (key|value)&(shortLimit|1) != 0 {
			if (key|value) >= shortLimit || key&1 != 0 && key != 1 || value&1 != 0 && value != 1 {
				return false
			}
			b.Tombstones += int32(value & 1)
		}
		if (records[i] != 0 || i+1 != end) && !headersFill(records[i:end]) {
			return false
		}
		at = end
	}
	b.LastRecord = b.BaseOffset + last
	b.FirstLatest, b.LastLatest = b.BaseOffset+b.FirstLatest, b.BaseOffset+b.LastLatest
	b.Earliest, b.Latest = b.BaseTimestamp+least, b.BaseTimestamp+greatest
	return size > 0 && left == 0 && b.BaseOffset <= b.LastRecord && b.LastRecord <= b.LastOffset && 0 <= b.Earliest && b.Earliest <= b.Latest
}

// headersFill reports whether a record ends in a short count, and just that many headers.
func headersFill(end []byte) bool {
	headers := format.Headers(end[1:])
	for count := end[0] >> 1; count > 0; count-- {
		if _, _, ok := headers.Next(); !ok {
			return false
		}
	}
	return end[0]&0x81 == 0 && len(headers) == 0
}
