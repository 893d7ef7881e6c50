package format

import (
	"encoding/binary"
	"errors"
)

// The errors of a Cursor.
var (
	errShort     = errors.New("the bytes end in the middle of a field")
	errBadVarint = errors.New("a varint is cut short or too long")
)

// Cursor reads big-endian fields and varints. It keeps its first error: read all the fields,
// then check Err once. After a failure every read returns zero.
type Cursor struct {
	data []byte
	pos  int
	err  error
}

// NewCursor returns a cursor at the start of data.
func NewCursor(data []byte) Cursor { return Cursor{data: data} }

// Err is the first failure.
func (c *Cursor) Err() error { return c.err }

// Fail records err, unless the cursor has already failed.
func (c *Cursor) Fail(err error) {
	if c.err == nil {
		c.err = err
	}
}

// Pos counts the bytes read.
func (c *Cursor) Pos() int { return c.pos }

// Remaining counts the bytes not yet read.
func (c *Cursor) Remaining() int { return len(c.data) - c.pos }

// Bytes takes the next n bytes, without copying them.
func (c *Cursor) Bytes(n int64) []byte {
	if n < 0 || n > int64(c.Remaining()) {
		c.Fail(errShort)
	}
	if c.err != nil {
		return nil
	}
	start := c.pos
	c.pos += int(n)
	return c.data[start:c.pos]
}

// Int reads a signed integer of 1 to 8 bytes.
func (c *Cursor) Int(size int) int64 {
	var word [8]byte
	copy(word[:], c.Bytes(int64(size)))
	return int64(binary.BigEndian.Uint64(word[:])) >> (64 - 8*size)
}

// Uvarint reads an unsigned varint.
func (c *Cursor) Uvarint() uint64 {
	value, next := uvarintAt(c.data, c.pos)
	if next < 0 {
		c.Fail(errBadVarint)
	}
	if c.err != nil {
		return 0
	}
	c.pos = next
	return value
}

// Varint reads a zigzag varint.
func (c *Cursor) Varint() int64 { return unzigzag(c.Uvarint()) }
