package format

// uvarintAt reads an unsigned varint at b[i] and returns the index after it.
// It returns -1 when the varint is cut short or too long, and when i is
// negative, so a caller can read several and check once. It is kept small
// enough to be inlined, which encoding/binary's is not once it is wrapped.
func uvarintAt(b []byte, i int) (value uint64, next int) {
	if uint(i) < uint(len(b)) && b[i] < 0x80 {
		return uint64(b[i]), i + 1
	}
	for shift := 0; uint(i) < uint(len(b)) && shift < 64; shift += 7 {
		value |= uint64(b[i]&0x7f) << (shift & 63)
		if i++; b[i-1] < 0x80 {
			return value, i
		}
	}
	return 0, -1
}

func unzigzag(u uint64) int64 { return int64(u>>1) ^ -int64(u&1) }

// sizedAt returns the field at b[i], given its zigzag-encoded length, and the index after it. A length of -1 gives
// nil. For an error, or a negative i, next is negative.
func sizedAt(b []byte, i int, zigzag uint64) (field []byte, next int) {
	if zigzag == 1 {
		return nil, i
	}
	if zigzag&1 != 0 || i < 0 || zigzag>>1 > uint64(len(b)-i) {
		return nil, -1
	}
	next = i + int(zigzag>>1)
	return b[i:next], next
}
