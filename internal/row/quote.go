package row

import (
	"encoding/binary"
	"slices"
	"unicode/utf8"
)

// escapeLetters has the letter that follows the backslash, for the bytes that have one.
var escapeLetters = [utf8.RuneSelf]byte{'"': '"', '\\': '\\', '\b': 'b', '\t': 't', '\n': 'n', '\f': 'f', '\r': 'r'}

// escapedBytes has each byte as JSON writes it, padded to a word, and escapedSizes has its length.
// With these, escaping needs no branch, which matters for a value that is itself JSON and has a
// quote every few bytes.
var escapedBytes, escapedSizes = func() (words [256]uint64, sizes [256]uint8) {
	for c := range words {
		const digits = "0123456789ABCDEF"
		var word [8]byte
		sequence := append(word[:0], byte(c))
		if c < utf8.RuneSelf && escapeLetters[c] != 0 {
			sequence = append(word[:0], '\\', escapeLetters[c])
		} else if c < ' ' {
			sequence = append(word[:0], '\\', 'u', '0', '0', digits[c>>4], digits[c&15])
		}
		words[c], sizes[c] = binary.LittleEndian.Uint64(word[:]), uint8(len(sequence))
	}
	return words, sizes
}()

// blockSize is how many bytes are looked at together.
const blockSize = 16

// AppendQuoted appends text as a JSON string, escaped as Kafka's JSON is. If text
// is not UTF-8, it appends nothing and reports false.
func AppendQuoted(dst, text []byte) ([]byte, bool) {
	quoted, read := dst, 0
	quoted = append(quoted, '"')
	// Most text is ASCII, which needs no separate check for UTF-8.
	if out := quoted[len(quoted):cap(quoted)]; len(out) >= 2*len(text)+2*blockSize {
		var written int
		read, written = escapeBlocks(out, text, highBits)
		quoted = quoted[:len(quoted)+written]
	}
	if rest := text[read:]; len(rest) > 0 {
		if !utf8.Valid(rest) {
			return dst, false
		}
		quoted = AppendEscaped(quoted, rest)
	}
	return append(quoted, '"'), true
}

// AppendEscaped appends the inside of a JSON string. text must be UTF-8.
func AppendEscaped(dst, text []byte) []byte {
	for len(text) > 0 {
		// The fast path at most doubles its bytes; one block after it may take six each.
		part := text[:min(len(text), 4<<10)]
		dst = slices.Grow(dst, 2*len(part)+8*blockSize)
		out := dst[len(dst):cap(dst)]
		read, written := escapeBlocks(out, part, 0)
		block := part[read:min(len(part), read+blockSize)]
		written += escapeBytes(out[written:], block)
		dst, text = dst[:len(dst)+written], text[read+len(block):]
	}
	return dst
}

// escapeBytes escapes any text. It needs 8 bytes of room beyond what it writes.
func escapeBytes(out, text []byte) (written int) {
	for _, c := range text {
		binary.LittleEndian.PutUint64(out[written:], escapedBytes[c])
		written += int(escapedSizes[c])
	}
	return written
}

// escapeWords escapes text a word at a time, as far as the first control character.
// It is escapeBlocks for processors that have no faster one.
func escapeWords(out, text []byte, stopAt uint64) (read, written int) {
	for ; read+8 <= len(text); read += 8 {
		word := binary.LittleEndian.Uint64(text[read:])
		switch {
		case anyByteBelow(word, ' ') || word&stopAt != 0:
			return read, written
		case anyByteBelow(word^lowBits*'"', 1) || anyByteBelow(word^lowBits*'\\', 1):
			written += escapeBytes(out[written:], text[read:read+8])
		default:
			binary.LittleEndian.PutUint64(out[written:], word)
			written += 8
		}
	}
	return read, written
}

// lowBits and highBits have the lowest and the highest bit of each byte of a word.
const (
	lowBits  = 0x0101010101010101
	highBits = 0x8080808080808080
)

func anyByteBelow(word, limit uint64) bool { return (word-lowBits*limit)&^word&highBits != 0 }
