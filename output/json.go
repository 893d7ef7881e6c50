package output

import (
	"encoding/binary"
	"math/bits"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"kseg/internal/logdir"
)

// object is a JSON row being appended to a buffer. Rows are built by hand
// because encoding/json would cost reflection and allocation for each record.
type object []byte

func newObject(dst []byte, kind string) object {
	return append(append(append(dst, `{"type":"`...), kind...), '"')
}

func (o object) end() []byte { return append(o, '}', '\n') }

func (o object) key(name string) object {
	return append(append(append(o, ',', '"'), name...), '"', ':')
}

func (o object) null(name string) object { return append(o.key(name), "null"...) }

func (o object) int(name string, value int64) object { return appendInt(o.key(name), value) }

func (o object) bool(name string, value bool) object { return strconv.AppendBool(o.key(name), value) }

// known writes a number, or null for a negative one.
func (o object) known(name string, value int64) object {
	if value < 0 {
		return o.null(name)
	}
	return o.int(name, value)
}

// word writes a string that needs no escaping.
func (o object) word(name, value string) object {
	return append(append(append(o.key(name), '"'), value...), '"')
}

// text writes a string, or null for an empty one.
func (o object) text(name, value string) object {
	if value == "" {
		return o.null(name)
	}
	quoted, _ := appendQuoted(o.key(name), []byte(strings.ToValidUTF8(value, "\uFFFD")))
	return quoted
}

// nested writes an object whose fields were appended to an empty one.
func (o object) nested(name string, fields object) object {
	return append(append(append(o.key(name), '{'), fields[min(1, len(fields)):]...), '}')
}

func (o object) partition(p *logdir.Partition) object {
	return o.text("topic", p.Topic).known("partition", int64(p.Number))
}

// A byte of 1 in each lane of a word, and the lanes' high bits.
const (
	lanes    = 0x0101010101010101
	highBits = 0x8080808080808080
)

// escapes has the letter that follows the backslash, for the bytes that have one.
var escapes = [utf8.RuneSelf]byte{'"': '"', '\\': '\\', '\b': 'b', '\t': 't', '\n': 'n', '\f': 'f', '\r': 'r'}

// appendQuoted appends text as a JSON string, escaped as Kafka's JSON is. If text
// is not UTF-8, it appends nothing and reports false.
func appendQuoted(dst, text []byte) ([]byte, bool) {
	start := len(dst)
	// Room for every byte to double, and for a whole word to be stored at the end.
	dst = slices.Grow(dst, 2*len(text)+16)
	out, n := dst[:cap(dst)], start+1
	out[start] = '"'
	unchecked := uint64(highBits)
	for i := 0; i < len(text); {
		// Copy a word at a time, as far as the first byte that needs a closer look.
		if i+8 <= len(text) {
			word := binary.LittleEndian.Uint64(text[i:])
			binary.LittleEndian.PutUint64(out[n:], word)
			quotes, slashes := word^(lanes*'"'), word^(lanes*'\\')
			special := ((word-lanes*' ')|(quotes-lanes)|(slashes-lanes))&^word&highBits | word&unchecked
			if special == 0 {
				i, n = i+8, n+8
				continue
			}
			ordinary := bits.TrailingZeros64(special) / 8
			i, n = i+ordinary, n+ordinary
		}
		switch c := text[i]; {
		case c >= utf8.RuneSelf:
			if unchecked != 0 && !utf8.Valid(text[i:]) {
				return dst[:start], false
			}
			out[n], n, unchecked = c, n+1, 0
		case escapes[c] != 0:
			out[n], out[n+1], n = '\\', escapes[c], n+2
		case c < ' ':
			const digits = "0123456789ABCDEF"
			out = append(slices.Grow(out[:n], 2*(len(text)-i)+22), '\\', 'u', '0', '0', digits[c>>4], digits[c&15])
			out, n = out[:cap(out)], len(out)
		default:
			out[n], n = c, n+1
		}
		i++
	}
	return append(out[:n], '"'), true
}

func appendInt(dst []byte, value int64) []byte { return strconv.AppendInt(dst, value, 10) }
