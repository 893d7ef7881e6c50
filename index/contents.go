package index

import (
	"bytes"
	"errors"
	"io"
	"slices"
)

// Contents is a whole index file, with its padding counted but not kept.
type Contents struct {
	// Data ends with the last entry that is not all zeros.
	Data      []byte
	EntrySize int
	// Size is the size of the whole file.
	Size int64
}

// errTooLarge means that a file holds more than any index can.
var errTooLarge = errors.New("has over 1 GiB of entries, which is too large for an index")

var errEntrySize = errors.New("an entry's size must be above 0")

const maxDataBytes, maxReadBytes = 1 << 30, 64 << 10

// Reserve makes room for a Read of size bytes, so that it need not grow step by step.
func (c *Contents) Reserve(size int64) {
	const usualLargest = 10 << 20
	if size > maxReadBytes {
		c.Data = slices.Grow(c.Data[:0], int(min(size, usualLargest))+maxReadBytes)
	}
}

// Read reads an index, and reuses the memory of c.Data. It returns every error of r except
// io.EOF, so that a truncated compressed file is not mistaken for a complete one.
func (c *Contents) Read(r io.Reader, entrySize int) error {
	if entrySize <= 0 {
		return errEntrySize
	}
	data := c.Data[:0]
	*c = Contents{Data: data, EntrySize: entrySize}
	for block := 4 << 10; ; block = min(2*block, maxReadBytes) {
		data = slices.Grow(data, block)
		room := data[len(data) : len(data)+block]
		n, err := readFull(r, room)
		if used := lengthBeforeZeros(room[:n]); used > 0 {
			if c.Size+int64(used) > maxDataBytes {
				return errTooLarge
			}
			// Zeros that were dropped as padding are between entries, so put them back.
			data = slices.Insert(data[:len(data)+used], len(data), make([]byte, int(c.Size)-len(data))...)
		}
		c.Size += int64(n)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return err
		}
	}
	c.Data = data
	c.Resize(c.Size)
	return nil
}

// readFull is like io.ReadFull, but returns io.ErrUnexpectedEOF only if r does.
func readFull(r io.Reader, room []byte) (filled int, err error) {
	for filled < len(room) && err == nil {
		var n int
		n, err = r.Read(room[filled:])
		filled += n
	}
	return filled, err
}

// Resize says that the file has size bytes, of which those not read are zeros.
func (c *Contents) Resize(size int64) {
	c.Size = size
	whole := (len(c.Data) + c.entrySizeOrOne() - 1) / c.entrySizeOrOne() * c.entrySizeOrOne()
	c.Data = append(c.Data, make([]byte, whole-len(c.Data))...)
}

var zeroBlock [512]byte

func lengthBeforeZeros(b []byte) int {
	for bytes.HasSuffix(b, zeroBlock[:]) {
		b = b[:len(b)-len(zeroBlock)]
	}
	return len(bytes.TrimRight(b, "\x00"))
}

// entrySizeOrOne is EntrySize, or 1 in the zero value, so that it can be a divisor.
func (c *Contents) entrySizeOrOne() int { return max(c.EntrySize, 1) }

// Len counts the entries before the padding.
func (c *Contents) Len() int { return int(min(int64(len(c.Data)), c.Size)) / c.entrySizeOrOne() }

// Entry returns the bytes of entry i.
func (c *Contents) Entry(i int) []byte { return c.Data[i*c.EntrySize:][:c.EntrySize] }

// Ragged counts the bytes after the last whole entry.
func (c *Contents) Ragged() int64 { return c.Size % int64(c.entrySizeOrOne()) }

// Padding counts the bytes of the all-zero entries at the end.
func (c *Contents) Padding() int64 { return c.Size - c.Ragged() - int64(c.Len()*c.EntrySize) }

// KeepFirst counts the first entry as a real one, even if it is all zeros.
func (c *Contents) KeepFirst() {
	if len(c.Data) == 0 && c.Size >= int64(c.EntrySize) {
		c.Data = append(c.Data, make([]byte, c.EntrySize)...)
	}
}
