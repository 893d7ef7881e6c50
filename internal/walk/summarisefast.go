package walk

import (
	"encoding/binary"
	"math"

	"kseg/format"
)

// minLongVarint is the least varint that needs three bytes.
const minLongVarint = 1 << 14

// takeShortVarint takes a varint of one or two bytes off the low end of a word, and adds its size to at.
// A longer one gives minLongVarint or more.
func takeShortVarint(word uint64, at uint) (value, rest uint64, next uint) {
	if word&0x80 == 0 {
		return uint64(uint8(word)), word >> 8, at + 1
	}
	return word&0x7f | word>>1&0x7f80, word >> 16, at + 2
}

// summariseFast sums up the records of a v2 data batch as summariser.readEach does, in under half the
// time, since it reads only lengths and deltas. It returns false at any fault and any long varint.
func (b *Batch) summariseFast(records []byte) bool {
	least, greatest := int64(math.MaxInt64), int64(math.MinInt64)
	b.Tombstones = 0
	left, lastDelta := b.Count, int64(-1)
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
		length, word, i := takeShortVarint(word, at)
		end := i + uint(length>>1)
		timestampDelta, word, i := takeShortVarint(word>>8, i+1)
		offsetDelta, word, i := takeShortVarint(word, i)
		if (length|timestampDelta|offsetDelta) >= minLongVarint || (length|offsetDelta)&1 != 0 || end > size || i+3 > end || int64(offsetDelta>>1) <= lastDelta {
			return false
		}
		lastDelta = int64(offsetDelta >> 1)
		delta := int64(timestampDelta>>1) ^ -int64(timestampDelta&1)
		if least = min(least, delta); delta >= greatest {
			if b.LastOffsetOfLatest = lastDelta; delta > greatest {
				greatest, b.FirstOffsetOfLatest = delta, lastDelta
			}
		}

		keyLength := uint(uint8(word))
		if i++; keyLength >= 0x80 {
			keyLength, i = keyLength-0x80+uint(records[i])<<7, i+1
		}
		if i += keyLength >> 1; i+2 > end {
			return false
		}
		valueLength := uint(records[i])
		if i++; valueLength >= 0x80 {
			valueLength, i = valueLength-0x80+uint(records[i])<<7, i+1
		}
		if i += valueLength >> 1; i >= end {
			return false
		}
		// The only odd length that is right is 1, for null.
		if (keyLength|valueLength)&(minLongVarint|1) != 0 {
			if (keyLength|valueLength) >= minLongVarint || keyLength&1 != 0 && keyLength != 1 || valueLength&1 != 0 && valueLength != 1 {
				return false
			}
			b.Tombstones += int32(valueLength & 1)
		}
		if (records[i] != 0 || i+1 != end) && !areValidHeaders(records[i:end]) {
			return false
		}
		at = end
	}
	b.LastRecordOffset = b.BaseOffset + lastDelta
	b.FirstOffsetOfLatest, b.LastOffsetOfLatest = b.BaseOffset+b.FirstOffsetOfLatest, b.BaseOffset+b.LastOffsetOfLatest
	b.EarliestTime, b.LatestTime = b.BaseTimestamp+least, b.BaseTimestamp+greatest
	return size > 0 && left == 0 && b.BaseOffset <= b.LastRecordOffset && b.LastRecordOffset <= b.LastOffset && 0 <= b.EarliestTime && b.EarliestTime <= b.LatestTime
}

// areValidHeaders reports whether the tail of a record is a one-byte count and exactly that many headers.
func areValidHeaders(tail []byte) bool {
	headers := format.Headers(tail[1:])
	for count := tail[0] >> 1; count > 0; count-- {
		if _, _, ok := headers.Next(); !ok {
			return false
		}
	}
	return tail[0]&0x81 == 0 && len(headers) == 0
}
