// Package emit has what the Avro and Protobuf decoders share: the limits of one
// value, JSON's scalars, and errors that name a field.
package emit

import (
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"kseg/internal/row"
)

// MaxDepth is how deeply a value may nest.
const MaxDepth = 1000

// A few bytes can decode to any amount of JSON, so the limit on the JSON depends on their number.
const (
	baseJSONLimit = 1 << 20
	jsonPerByte   = 256
	maxJSONLimit  = 128 << 20
)

// The errors that all formats share.
var (
	ErrCutOff  = errors.New("the bytes end too soon")
	ErrNotUTF8 = errors.New("a string is not UTF-8")
	ErrTooDeep = errors.New("it is nested deeper than the limit of 1000 levels")
	ErrTooBig  = errors.New("its JSON would exceed the limit of 1 MiB plus 256 times its size, or 128 MiB")
)

// Buffer collects the JSON of one value.
type Buffer struct {
	JSON  []byte
	limit int
}

// Reset makes b ready for a value that is encoded in size bytes.
func (b *Buffer) Reset(size int) {
	b.limit = int(min(baseJSONLimit+jsonPerByte*int64(size), maxJSONLimit))
	// Growing by steps would leave several copies of a large value behind, and one
	// such value should not hold its memory for the rest of the run.
	if likely := min(size+size/2, b.limit); cap(b.JSON) < likely || cap(b.JSON) > 2*b.limit {
		b.JSON = make([]byte, 0, likely)
	}
	b.JSON = b.JSON[:0]
}

// Room returns how many more bytes the limit allows. It is negative once the limit is exceeded.
func (b *Buffer) Room() int { return b.limit - len(b.JSON) }

// Check returns an error if the depth or the size is over its limit, and grows a large buffer ahead of need.
// Decoders call it for each part that can repeat or nest.
func (b *Buffer) Check(depth int) error {
	if depth > MaxDepth {
		return ErrTooDeep
	}
	if cap(b.JSON)-len(b.JSON) < baseJSONLimit/16 && len(b.JSON) > baseJSONLimit {
		b.JSON = slices.Grow(b.JSON, min(len(b.JSON), max(b.Room(), 0))+baseJSONLimit)
	}
	if b.Room() < 0 {
		return ErrTooBig
	}
	return nil
}

// Byte writes one character of JSON.
func (b *Buffer) Byte(c byte) { b.JSON = append(b.JSON, c) }

// Raw writes text that is JSON already.
func (b *Buffer) Raw(text string) { b.JSON = append(b.JSON, text...) }

// Close ends an object or an array whose every member was followed by a comma.
func (b *Buffer) Close(bracket byte) {
	if last := len(b.JSON) - 1; b.JSON[last] == ',' {
		b.JSON[last] = bracket
	} else {
		b.Byte(bracket)
	}
}

// Int writes a number.
func (b *Buffer) Int(n int64) { b.JSON = strconv.AppendInt(b.JSON, n, 10) }

// Uint writes a number.
func (b *Buffer) Uint(n uint64) { b.JSON = strconv.AppendUint(b.JSON, n, 10) }

// Bool writes true or false.
func (b *Buffer) Bool(truth bool) { b.JSON = strconv.AppendBool(b.JSON, truth) }

// Float writes the fewest digits that give back a float of that many bits.
func (b *Buffer) Float(f float64, bits int) {
	switch size := math.Abs(f); {
	case math.IsNaN(f):
		b.Raw(`"NaN"`)
	case math.IsInf(f, 1):
		b.Raw(`"Infinity"`)
	case math.IsInf(f, -1):
		b.Raw(`"-Infinity"`)
	case size != 0 && (size < 1e-6 || size >= 1e21):
		b.JSON = strconv.AppendFloat(b.JSON, f, 'e', -1, bits)
	default:
		b.JSON = strconv.AppendFloat(b.JSON, f, 'f', -1, bits)
	}
}

// Base64 writes bytes as a string.
func (b *Buffer) Base64(data []byte) error {
	if base64.StdEncoding.EncodedLen(len(data)) > b.Room() {
		return ErrTooBig
	}
	b.JSON = append(base64.StdEncoding.AppendEncode(append(b.JSON, '"'), data), '"')
	return nil
}

// String writes text, which must be UTF-8.
func (b *Buffer) String(text []byte) error {

	if len(text) > b.Room() {
		return ErrTooBig
	}
	const partSize = 8 << 10
	if len(text) <= partSize {
		if quoted, valid := row.AppendQuoted(b.JSON, text); valid {
			b.JSON = quoted
			return nil
		}
	}
	if !utf8.Valid(text) {
		return ErrNotUTF8
	}
	b.Byte('"')
	// Escaping can make text six times as long, so the limit is checked part by part.
	for part := range slices.Chunk(text, partSize) {
		b.JSON = row.AppendEscaped(b.JSON, part)
		if err := b.Check(0); err != nil {
			return err
		}
	}
	b.Byte('"')
	return nil
}

// Quote gives a name from a schema as a JSON string.
func Quote(name string) string { return string(row.AppendString(nil, name)) }

// FitsRFC3339 reports whether so many seconds from 1970 fall in the years 1 to 9999,
// which are all that RFC 3339 can write.
func FitsRFC3339(seconds int64) bool { return seconds >= -62135596800 && seconds <= 253402300799 }

// DateTime writes 2006-01-02T15:04:05, in UTC and without quotes.
func (b *Buffer) DateTime(seconds int64) {
	b.JSON = time.Unix(seconds, 0).UTC().AppendFormat(b.JSON, time.RFC3339)
	b.JSON = b.JSON[:len(b.JSON)-len("Z")]
}

// Fraction writes a point, and n with zeros before it to make up the digits.
func (b *Buffer) Fraction(n int64, digits int) {
	b.Raw(".000000000"[:1+digits])
	for i := len(b.JSON) - 1; n > 0; i, n = i-1, n/10 {
		b.JSON[i] = byte('0' + n%10)
	}
}

// fieldError is an error inside a field. Its path has the innermost field first.
type fieldError struct {
	path  []string
	cause error
}

// InField says that err happened inside the named field.
func InField(field string, err error) error {
	var inner *fieldError
	if !errors.As(err, &inner) {
		inner = &fieldError{cause: err}
	}
	inner.path = append(inner.path, field)
	return inner
}

func (e *fieldError) Unwrap() error { return e.cause }

func (e *fieldError) Error() string {
	const most = 8
	path := slices.Clone(e.path)
	slices.Reverse(path)
	if len(path) > most {
		return fmt.Sprintf("%v, below field %s", e.cause, strings.Join(path[:most], "."))
	}
	return fmt.Sprintf("%v, in field %s", e.cause, strings.Join(path, "."))
}
