package output

import (
	"encoding/binary"
	"math/bits"
	"slices"
	"unicode/utf8"
)

// A 1 in each byte of a word, each byte's high bit, and the other bits.
const (
	lanes    = 0x0101010101010101
	highBits = 0x8080808080808080
	lowBits  = 0x7f7f7f7f7f7f7f7f
)

// escapes has the letter that follows the backslash, for the bytes that have one.
var escapes = [utf8.RuneSelf]byte{'"': '"', '\\': '\\', '\b': 'b', '\t': 't', '\n': 'n', '\f': 'f', '\r': 'r'}

const (
	// blockSize bytes have one bit each in a uint64.
	blockSize = 64
	// stride is how much is copied at once, whether or not all of it is needed.
	stride = 32
	// A byte can take six when escaped, and the last stride may overshoot.
	blockRoom = 512 + stride
)

// appendQuoted appends text as a JSON string, escaped as Kafka's JSON is. If text
// is not UTF-8, it appends nothing and reports false.
func appendQuoted(dst, text []byte) ([]byte, bool) {
	start, checked := len(dst), false
	dst = append(dst, '"')
	for ; len(text) > 0; text = text[min(len(text), blockSize):] {
		size := min(len(text), blockSize)
		var block *[blockSize + stride]byte
		if cap(text) >= len(block) {
			// What lies beyond text is read, and then left out.
			block = (*[blockSize + stride]byte)(text[:len(block)])
		} else {
			block = new([blockSize + stride]byte)
			copy(block[:], text)
		}
		special, ascii := findSpecial(block, size)
		if !ascii && !checked {
			if checked = true; !utf8.Valid(text) {
				return dst[:start], false
			}
		}
		dst = slices.Grow(dst, blockRoom)
		dst = dst[:len(dst)+escapeBlock((*[blockRoom]byte)(dst[len(dst):cap(dst)]), block, size, special)]
	}
	return append(dst, '"'), true
}

// findSpecial sets bit i if byte i needs escaping, a word at a time. It may say
// that the block is not ASCII when only the bytes just after size are not.
func findSpecial(block *[blockSize + stride]byte, size int) (special uint64, ascii bool) {
	var all uint64
	for i := 0; i < blockSize && i < size; i += 8 {
		word := binary.LittleEndian.Uint64(block[i:])
		low := word & lowBits
		// Flipping one bit turns '"' into a space, which joins it to the control
		// characters below. Each sum then carries into the high bit for the others.
		ordinary := ((low ^ lanes*2) + lanes*(0x7f-' ')) & ((low ^ lanes*'\\') + lowBits)
		const gatherHighBits = 0x0002040810204081
		special |= (^(ordinary | word) & highBits * gatherHighBits) >> 56 << i
		all |= word
	}
	return special & (1<<size - 1), all&highBits == 0
}

// escapeBlock copies the runs between the special bytes, and returns the length
// written. Going by a mask keeps each step from waiting on the one before, which
// matters for a value that is itself JSON, with a quote every few bytes. The
// masks on the indexes change nothing; they spare the bounds checks.
func escapeBlock(out *[blockRoom]byte, block *[blockSize + stride]byte, size int, special uint64) int {
	from, n := 0, 0
	for {
		to := min(bits.TrailingZeros64(special), size)
		*(*[stride]byte)(out[n&511:]) = *(*[stride]byte)(block[from&63:])
		if to-from > stride {
			*(*[stride]byte)(out[(n+stride)&511:]) = *(*[stride]byte)(block[(from+stride)&63:])
		}
		if n += to - from; special == 0 {
			return n
		}
		c := block[to&63] & 0x7f
		out[n&511], out[n&511+1] = '\\', escapes[c]
		if n += 2; escapes[c] == 0 {
			const digits = "0123456789ABCDEF"
			n += copy(out[n-1:], []byte{'u', '0', '0', digits[c>>4], digits[c&15]}) - 1
		}
		from, special = to+1, special&(special-1)
	}
}
