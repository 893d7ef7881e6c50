package walk

import (
	"math"

	"kseg/format"
)

// shortLimit is the least varint that needs three bytes.
const shortLimit = 1 << 14

// recordHead has room for the numbers before a record's key, if each is short.
type recordHead [16]byte

// shortAt reads a varint of one or two bytes. A longer one gives shortLimit or more.
func (h *recordHead) shortAt(i uint) (value, next uint) {
	if value = uint(h[i%16]); value < 0x80 {
		return value, i + 1
	}
	return value - 0x80 + uint(h[(i+1)%16])<<7, i + 2
}

// skim sums up the records of a v2 data batch as summariser.readEach does, in about half the
// time, since it only measures their fields. It gives up at any fault and any long number.
func (b *Batch) skim(records []byte) bool {
	least, greatest := int64(math.MaxInt64), int64(math.MinInt64)
	count, tombstones, last := int32(0), int32(0), -1
	for ; len(records) > 0; count++ {
		var head *recordHead
		if len(records) >= len(head) {
			head = (*recordHead)(records)
		} else {
			head = new(recordHead)
			copy(head[:], records)
		}
		length, start := head.shortAt(0)
		time, i := head.shortAt(start + 1)
		offset, i := head.shortAt(i)
		key, i := head.shortAt(i)
		size, i := start+length>>1, i+key>>1
		if (length|time|offset|key) >= shortLimit || (length|offset)&1 != 0 || size > uint(len(records)) || i+2 > size || int(offset>>1) <= last {
			return false
		}
		value := uint(records[i])
		if i++; value >= 0x80 {
			value, i = value-0x80+uint(records[i])<<7, i+1
		}
		if i += value >> 1; value >= shortLimit || i >= size {
			return false
		}
		// The only odd length that is right is 1, for null.
		if (key|value)&1 != 0 {
			if key&1 != 0 && key != 1 || value&1 != 0 && value != 1 {
				return false
			}
			tombstones += int32(value & 1)
		}
		if (records[i] != 0 || i+1 != size) && !headersFill(records[i:size]) {
			return false
		}
		records, last = records[size:], int(offset>>1)
		delta := int64(time>>1) ^ -int64(time&1)
		if least = min(least, delta); delta >= greatest {
			if b.LastLatest = int64(last); delta > greatest {
				greatest, b.FirstLatest = delta, int64(last)
			}
		}
	}
	b.Tombstones, b.LastRecord = tombstones, b.BaseOffset+int64(last)
	b.FirstLatest, b.LastLatest = b.BaseOffset+b.FirstLatest, b.BaseOffset+b.LastLatest
	b.Earliest, b.Latest = b.BaseTimestamp+least, b.BaseTimestamp+greatest
	return count > 0 && count == b.Count && b.BaseOffset <= b.LastRecord && b.LastRecord <= b.LastOffset && 0 <= b.Earliest && b.Earliest <= b.Latest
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
