package row

import (
	"encoding/binary"
	"math/bits"
	"strconv"
)

// AppendInt appends a number. A record's row has four, and strconv took a fifth of its time.
func AppendInt(dst []byte, value int64) []byte {
	const eightDigits = 100_000_000
	n := uint64(value)
	if n >= eightDigits*eightDigits || cap(dst)-len(dst) < 16 {
		return strconv.AppendInt(dst, value, 10)
	}
	head := n
	if n >= eightDigits {
		head /= eightDigits
	}
	digits := digitsOf(head)
	// The last digit stays even if it is a zero.
	zeros := bits.TrailingZeros64(digits|1<<56) / 8
	end := len(dst) + 8 - zeros
	binary.LittleEndian.PutUint64(dst[len(dst):cap(dst)], (digits|lowBits*'0')>>(8*zeros))
	if n >= eightDigits {
		binary.LittleEndian.PutUint64(dst[end:cap(dst)], digitsOf(n%eightDigits)|lowBits*'0')
		end += 8
	}
	return dst[:end]
}

// digitsOf puts eight decimal digits in the bytes of a word, the first lowest. Each
// step splits all the parts at once, dividing by multiplication.
func digitsOf(n uint64) uint64 {
	fours := n/10_000 | n%10_000<<32
	hundreds := fours * 10486 >> 20 & 0x0000007f_0000007f
	twos := hundreds | (fours-hundreds*100)<<16
	tens := twos * 103 >> 10 & 0x000f_000f_000f_000f
	return tens | (twos-tens*10)<<8
}
