package codec

import (
	"encoding/binary"
	"errors"

	"github.com/pierrec/lz4/v4"
)

// The frame is read here because the library's reader refuses the wrong header checksum that Kafka wrote in
// message format v0, insists on the content checksum that Kafka ignores, and copies twice.
const (
	lz4Magic = 0x184d2204

	// These are bits of the header's flag byte, except the last, which is for its block-size byte.
	lz4VersionMask        = 0xc0
	lz4Version1           = 0x40
	lz4Independent        = 0x20
	lz4HasBlockChecksums  = 0x10
	lz4HasContentSize     = 0x08
	lz4HasContentChecksum = 0x04
	lz4ReservedFlags      = 0x03
	lz4ReservedSizeBits   = 0x8f

	// lz4UncompressedBit is set in the length of a block that is stored as it is.
	lz4UncompressedBit = 1 << 31
)

var (
	errLZ4Header         = errors.New("not an LZ4 frame")
	errLZ4HeaderChecksum = errors.New("the frame's header checksum is wrong")
	errLZ4Linked         = errors.New("the frame has linked blocks, which Kafka refuses")
	errLZ4Reserved       = errors.New("the frame sets reserved bits, which Kafka refuses")
	errLZ4EmptyBlock     = errors.New("the frame has an empty block, which Kafka reads as its end")
	errLZ4BlockLength    = errors.New("a block's length does not fit the frame")
	errLZ4BlockChecksum  = errors.New("a block's checksum is wrong")
)

type lz4Frame struct {
	unreadBlocks      []byte
	maxBlockBytes     int
	hasBlockChecksums bool
	// endSize is the size of the end mark, with the content checksum if there is one.
	endSize int
}

func parseLZ4Header(src []byte, magic int8) (lz4Frame, error) {
	if len(src) < 7 || binary.LittleEndian.Uint32(src) != lz4Magic {
		return lz4Frame{}, errLZ4Header
	}
	flags, sizeCode := src[4], src[5]>>4
	checksumAt := 6
	if flags&lz4HasContentSize != 0 {
		checksumAt += 8
	}
	switch {
	case flags&lz4VersionMask != lz4Version1 || sizeCode < 4 || sizeCode > 7 || len(src) <= checksumAt:
		return lz4Frame{}, errLZ4Header
	case flags&lz4ReservedFlags != 0 || src[5]&lz4ReservedSizeBits != 0:
		return lz4Frame{}, errLZ4Reserved
	case flags&lz4Independent == 0:
		return lz4Frame{}, errLZ4Linked
	case magic > 0 && src[checksumAt] != byte(xxhash32(src[4:checksumAt])>>8):
		return lz4Frame{}, errLZ4HeaderChecksum
	}
	return lz4Frame{src[checksumAt+1:], 1 << (8 + 2*sizeCode), flags&lz4HasBlockChecksums != 0, 4 + int(flags&lz4HasContentChecksum)}, nil
}

// decompressNextBlock decompresses one block into dst. After the last, or an empty one, more is false.
func (f *lz4Frame) decompressNextBlock(dst []byte) (n int, more bool, err error) {
	if len(f.unreadBlocks) < 4 {
		return 0, false, errLZ4BlockLength
	}
	word := binary.LittleEndian.Uint32(f.unreadBlocks)
	size, rest := int(word&^lz4UncompressedBit), f.unreadBlocks[4:]
	if size == 0 && len(f.unreadBlocks) >= f.endSize {
		return 0, false, nil
	}
	if size == 0 || size > len(rest) || size > f.maxBlockBytes {
		return 0, false, errLZ4BlockLength
	}
	block, rest := rest[:size], rest[size:]
	if f.hasBlockChecksums {
		if len(rest) < 4 || binary.LittleEndian.Uint32(rest) != xxhash32(block) {
			return 0, false, errLZ4BlockChecksum
		}
		rest = rest[4:]
	}
	f.unreadBlocks = rest

	dst = dst[:min(len(dst), f.maxBlockBytes)]
	if word&lz4UncompressedBit == 0 {
		n, err = lz4.UncompressBlock(block, dst)
	} else if n = copy(dst, block); n < size {
		err = errNoRoom
	}
	if err != nil && len(dst) < f.maxBlockBytes {
		err = errNoRoom
	}
	return n, n > 0, err
}

func decompressLZ4(dst, src []byte, magic int8) (int, error) {
	frame, err := parseLZ4Header(src, magic)
	filled := 0
	for more := true; more && err == nil; {
		var n int
		n, more, err = frame.decompressNextBlock(dst[filled:])
		filled += n
	}
	if filled == 0 && err == nil && len(frame.unreadBlocks) > frame.endSize {
		err = errLZ4EmptyBlock
	}
	return filled, err
}

// measureLZ4 returns the decompressed size. It stops as soon as that is over limit.
func (d *Decoder) measureLZ4(src []byte, magic int8, limit int) (int, error) {
	frame, err := parseLZ4Header(src, magic)
	if len(d.lz4Scratch) < frame.maxBlockBytes {
		d.lz4Scratch = make([]byte, frame.maxBlockBytes)
	}
	total := 0
	for more := true; more && err == nil && total <= limit; {
		var n int
		n, more, err = frame.decompressNextBlock(d.lz4Scratch)
		total += n
	}
	return total, err
}
