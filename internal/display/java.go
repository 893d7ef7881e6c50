package display

import (
	"bytes"
	"math"
	"strconv"
	"unicode/utf8"
)

// AppendJavaString appends what Java makes of bytes when it reads them as UTF-8.
// Go puts U+FFFD for each bad byte; Java puts one for the whole of a sequence
// that is cut short, and one for an encoded surrogate.
func AppendJavaString(dst, text []byte) []byte {
	if utf8.Valid(text) {
		return append(dst, text...)
	}
	for len(text) > 0 {
		r, size := utf8.DecodeRune(text)
		if r == utf8.RuneError && size == 1 {
			size = malformedLength(text)
		}
		dst, text = utf8.AppendRune(dst, r), text[size:]
	}
	return dst
}

// malformedLength is how many bytes at the start of text Java replaces by one U+FFFD.
func malformedLength(text []byte) int {
	lead, low, high := text[0], byte(0x80), byte(0xbf)
	switch {
	case lead < 0xe0 || lead > 0xf4:
		return 1
	case lead == 0xe0:
		low = 0xa0
	case lead == 0xf0:
		low = 0x90
	case lead == 0xf4:
		high = 0x8f
	}
	switch {
	case len(text) < 2 || text[1] < low || text[1] > high:
		return 1
	case len(text) < 3 || utf8.RuneStart(text[2]):
		return 2
	}
	return 3
}

// appendJavaDouble appends a number as Java's Double.toString does since JDK 19.
func appendJavaDouble(dst []byte, number float64) []byte {
	switch magnitude := math.Abs(number); {
	case math.IsNaN(number):
		return append(dst, "NaN"...)
	case math.IsInf(number, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(number, -1):
		return append(dst, "-Infinity"...)
	case magnitude == 0 || 1e-3 <= magnitude && magnitude < 1e7:
		start := len(dst)
		if dst = strconv.AppendFloat(dst, number, 'f', -1, 64); bytes.IndexByte(dst[start:], '.') < 0 {
			dst = append(dst, ".0"...)
		}
		return dst
	}
	var scratch [32]byte
	text := strconv.AppendFloat(scratch[:0], number, 'E', -1, 64)
	if bytes.IndexByte(text, '.') < 0 {
		// Java always gives two digits, and the nearest two: 4.9E-324, not 5.0E-324.
		text = strconv.AppendFloat(scratch[:0], number, 'E', 1, 64)
	}
	mantissa, exponent, _ := bytes.Cut(text, []byte("E"))
	if dst = append(append(dst, mantissa...), 'E'); exponent[0] == '-' {
		dst = append(dst, '-')
	}
	return append(dst, bytes.TrimLeft(exponent[1:], "0")...)
}
