package row

import (
	"encoding/binary"
	"strconv"
)

// threeDigits has the three digits of each number below 1000, the first in the lowest byte.
var threeDigits = func() (table [1000]uint32) {
	for n := range uint32(len(table)) {
		table[n] = n/100 | n/10%10<<8 | n%10<<16 | 0x303030
	}
	return table
}()

// AppendInt appends a number. A record's row has four, and strconv took a fifth of its time.
func AppendInt(dst []byte, value int64) []byte {
	n, free := uint64(value), dst[len(dst):cap(dst)]
	if n >= 1e15 || len(free) < 16 {
		return strconv.AppendInt(dst, value, 10)
	}
	// Each store has a spare byte, which the next one overwrites. The branches are nearly
	// always as for the row before, so no store waits for a division.
	out := (*[16]byte)(free)
	switch {
	case n < 1e3:
		return dst[:len(dst)+putLeadingDigits(out, n)]
	case n < 1e6:
		return dst[:len(dst)+putThreeDigits(out, putLeadingDigits(out, n/1e3), n)]
	case n < 1e9:
		return dst[:len(dst)+putThreeDigits(out, putThreeDigits(out, putLeadingDigits(out, n/1e6), n/1e3), n)]
	}
	var at int
	if n < 1e12 {
		at = putLeadingDigits(out, n/1e9)
	} else {
		at = putThreeDigits(out, putLeadingDigits(out, n/1e12), n/1e9)
	}
	return dst[:len(dst)+putThreeDigits(out, putThreeDigits(out, putThreeDigits(out, at, n/1e6), n/1e3), n)]
}

// putLeadingDigits writes a number below 1000, and gives its length.
func putLeadingDigits(out *[16]byte, n uint64) int {
	digits, size := threeDigits[n], 3
	if n < 100 {
		if digits, size = digits>>8, 2; n < 10 {
			digits, size = digits>>8, 1
		}
	}
	binary.LittleEndian.PutUint32(out[:], digits)
	return size
}

// putThreeDigits writes the last three digits of n, and gives the place after them.
func putThreeDigits(out *[16]byte, at int, n uint64) int {
	binary.LittleEndian.PutUint32(out[at:at+4], threeDigits[n%1000])
	return at + 3
}
