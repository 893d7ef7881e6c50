package codec

import (
	"bytes"
	"encoding/binary"
	"errors"

	"github.com/golang/snappy"
)

const (
	// xerialHeaderSize covers the magic of snappy-java's framing and two version fields, whose byte order varies.
	xerialHeaderSize = 16
	// maxSnappyRatio is the most that a block can expand: Snappy's densest element takes three bytes and copies 64.
	maxSnappyRatio = 22
)

var (
	xerialMagic    = []byte("\x82SNAPPY\x00")
	errXerialBlock = errors.New("a block's length does not fit the batch")
)

// eachSnappyBlock visits the one raw block, or each block of xerial's framing,
// with the size that it claims.
func eachSnappyBlock(src []byte, visit func(block []byte, size int) error) error {
	framed := len(src) >= xerialHeaderSize && bytes.HasPrefix(src, xerialMagic)
	// As in xerial's reader, trailing bytes that are too few for a length are ignored.
	for first := true; first || len(src) >= 4; first = false {
		block := src
		switch {
		case !framed:
			src = nil
		case bytes.HasPrefix(src, xerialMagic[:4]) && len(src) >= xerialHeaderSize:
			src = src[xerialHeaderSize:]
			continue
		case uint64(binary.BigEndian.Uint32(src)) > uint64(len(src)-4):
			return errXerialBlock
		default:
			end := 4 + int(binary.BigEndian.Uint32(src))
			block, src = src[4:end], src[end:]
		}
		size, err := snappy.DecodedLen(block)
		if err == nil {
			err = visit(block, size)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func decompressSnappy(dst, src []byte) (int, error) {
	filled := 0
	err := eachSnappyBlock(src, func(block []byte, size int) error {
		if size > len(dst)-filled {
			return errNoRoom
		}
		_, err := snappy.Decode(dst[filled:], block)
		filled += size
		return err
	})
	return filled, err
}

// measureSnappy adds up the decompressed sizes that the blocks claim.
func measureSnappy(src []byte, limit int) (int, error) {
	total := 0
	err := eachSnappyBlock(src, func(block []byte, size int) error {
		if total += size; total <= limit && size > maxSnappyRatio*len(block) {
			return snappy.ErrCorrupt
		}
		return nil
	})
	return total, err
}
