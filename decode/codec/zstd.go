package codec

import (
	"bytes"
	"errors"

	"github.com/klauspost/compress/zstd"
)

// zstdMaxWindow is the most that the reference decoder, and so Kafka, allows.
const zstdMaxWindow = 1 << 27

var errZstdCutOff = errors.New("it ends inside a frame")

// zstdSpareBytes is the room to leave in a buffer after the decompressed bytes. The library's fast path copies in
// chunks, and needs it for the last one.
const zstdSpareBytes = 64

// decompressZstd decompresses src into dst, and returns the number of bytes written, or errNoRoom. It limits the
// output by the capacity of dst, because the library's option for a memory limit would also refuse a small batch
// that announces a large window.
func (d *Decoder) decompressZstd(dst, src []byte) (int, error) {
	if d.zstd == nil {
		decoder, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecodeAllCapLimit(true), zstd.WithDecoderMaxWindow(zstdMaxWindow))
		if err != nil {
			return 0, err
		}
		d.zstd = decoder
	}
	out, err := d.zstd.DecodeAll(src, dst[:0])
	if err != nil || len(out) > len(dst) {
		// A full buffer shows as several errors. Measuring finds the real one.
		return 0, errNoRoom
	}
	if !endsWithZstdFrame(src) {
		return 0, errZstdCutOff
	}
	if len(out) > 0 && &out[0] != &dst[0] {
		copy(dst, out)
	}
	return len(out), nil
}

// endsWithZstdFrame reports whether src ends with a frame. The library ignores a few bytes after
// the last one.
func endsWithZstdFrame(src []byte) bool {
	const blockHeaderSize, repeatedByte, checksumSize = 3, 1, 4
	for len(src) > 0 {
		var h zstd.Header
		if h.Decode(src) != nil {
			return false
		}
		pos := h.HeaderSize + int(h.SkippableSize)
		for last := h.Skippable; !last; {
			if pos+blockHeaderSize > len(src) {
				return false
			}
			block := int(src[pos]) | int(src[pos+1])<<8 | int(src[pos+2])<<16
			size := block >> 3
			if block>>1&3 == repeatedByte {
				size = 1
			}
			pos, last = pos+blockHeaderSize+size, block&1 != 0
		}
		if h.HasCheckSum {
			pos += checksumSize
		}
		src = src[min(pos, len(src)):]
	}
	return true
}

// measureZstd returns the decompressed size, or any size above limit.
func measureZstd(src []byte, limit int) (int, error) {
	var header zstd.Header
	if header.Decode(src) == nil && header.HasFCS && header.FrameContentSize > uint64(limit) {
		return limit + 1, nil
	}
	stream, err := zstd.NewReader(bytes.NewReader(src), zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true),
		zstd.WithDecoderMaxWindow(zstdMaxWindow))
	if err != nil {
		return 0, err
	}
	defer stream.Close()
	return countUpTo(stream, limit)
}
