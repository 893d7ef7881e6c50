package row

import "unicode/utf8"

// Spill writes out the start of a line that is too large to hold, and returns the buffer to continue in. A nil one
// holds everything.
type Spill func(dst []byte) []byte

// partSize is how many bytes are encoded between two spills. It is a multiple of three, so that base64 parts join
// up.
const partSize = 48 << 10

// FlushIfLarge spills dst if it has grown large.
func (s Spill) FlushIfLarge(dst []byte) []byte {
	if s != nil && len(dst) > partSize {
		return s(dst)
	}
	return dst
}

// Bytes appends data, encoded part by part.
func (s Spill) Bytes(dst, data []byte, encode func(dst, part []byte) []byte) []byte {
	for ; s != nil && len(data) > partSize; data = data[partSize:] {
		dst = s(encode(dst, data[:partSize]))
	}
	return encode(dst, data)
}

// Text is like Bytes, but never splits a character.
func (s Spill) Text(dst, text []byte, encode func(dst, part []byte) []byte) []byte {
	for s != nil && len(text) > partSize {
		end := partSize
		for back := range utf8.UTFMax {
			if utf8.RuneStart(text[partSize-back]) {
				end = partSize - back
				break
			}
		}
		dst, text = s(encode(dst, text[:end])), text[end:]
	}
	return encode(dst, text)
}

// Verbatim is the encoding that changes nothing.
func Verbatim(dst, part []byte) []byte { return append(dst, part...) }
