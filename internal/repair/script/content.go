package script

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"math/bits"
	"sync"

	"kseg/internal/crcjoin"
)

// Content is how the scripts recognise what a name holds.
type Content string

// The contents that need no number.
const (
	None      Content = "none"
	Link      Content = "link"
	AnyFolder Content = "folder"
)

// Sized is any file of that size.
func Sized(bytes int64) Content { return Content(fmt.Sprint("size ", bytes)) }

// FolderOf is a folder whose own files, the hidden ones aside, have that many bytes.
func FolderOf(bytes int64) Content { return Content(fmt.Sprint("folder ", bytes)) }

// Checksum is that of cksum, the only one that POSIX promises. The zero value is ready.
//
// It is the IEEE CRC with the bits the other way round, so mirroring each byte
// lets the processor's instructions for that one do the work.
type Checksum struct {
	crc  uint32
	size int64
}

var joiner = sync.OnceValue(func() *crcjoin.Joiner { return crcjoin.New(crc32.IEEE) })

// Append is Write of the bytes that another checksum was given.
func (c *Checksum) Append(other Checksum) {
	c.crc, c.size = joiner().Join(c.crc, other.crc, other.size), c.size+other.size
}

func (c *Checksum) Write(p []byte) (int, error) {
	c.size += int64(len(p))
	c.crc = update(c.crc, p)
	return len(p), nil
}

var mirrorRooms = sync.Pool{New: func() any { return new([16 << 10]byte) }}

func update(crc uint32, p []byte) uint32 {
	mirrored, _ := mirrorRooms.Get().(*[16 << 10]byte)
	defer mirrorRooms.Put(mirrored)
	for len(p) > 0 {
		n := min(len(p), len(mirrored))
		mirror(mirrored[:n], p[:n])
		crc, p = ^crc32.Update(^crc, crc32.IEEETable, mirrored[:n]), p[n:]
	}
	return crc
}

func mirror(dst, src []byte) {
	done := mirrorBlocks(dst, src)
	dst, src = dst[done:], src[done:]
	for ; len(src) >= 8 && len(dst) >= 8; dst, src = dst[8:], src[8:] {
		binary.LittleEndian.PutUint64(dst, bits.ReverseBytes64(bits.Reverse64(binary.LittleEndian.Uint64(src))))
	}
	for i, b := range src {
		dst[i] = bits.Reverse8(b)
	}
}

// Content is that of a file with the bytes written so far.
func (c *Checksum) Content() Content {
	var length []byte
	for size := c.size; size > 0; size >>= 8 {
		length = append(length, byte(size))
	}
	return Content(fmt.Sprint(^bits.Reverse32(update(c.crc, length)), c.size))
}
