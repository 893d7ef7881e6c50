// Package codec decompresses a batch's records, in the four formats that Kafka's clients write.
// It never allocates the size in a length field before it has checked that size against the data.
//
// It reads each format as Kafka does:
//
//   - gzip may have several members, and a name of any length. Anything else after them is ignored.
//   - snappy has xerial's framing, whose header may repeat, or is one raw block. Up to three bytes
//     after the last block are ignored.
//   - lz4 is one frame of independent blocks, with no reserved bit set. An empty block ends it. Its header
//     checksum is wrong in v0. Its content checksum, if announced, must be there, but is never checked.
//   - zstd is only in v2, and often has no content size. Its window is at most 128 MiB.
package codec

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/zstd"

	"kseg/format"
)

// ErrTooLarge means that the bytes decompress to more than the limit. They may be valid.
var ErrTooLarge = errors.New("decompresses to more than the limit")

// errNoRoom means that the buffer may be too small, so Decompress measures and tries again. Its text is for a second
// try that fails too.
var errNoRoom = errors.New("decompresses to a different size when read again")

const firstBufferSize = 128 << 10

// Decoder keeps the codecs' state between batches. The zero value is ready. It
// serves one goroutine at a time.
type Decoder struct {
	inflaterInput bytes.Reader
	inflater      inflater
	zstd          *zstd.Decoder
	lz4Scratch    []byte
	// oneByte takes the read that shows whether gzip has more than fits a full buffer.
	oneByte [1]byte
}

// Decompress returns the bytes that src holds for the batch h, in buffer if they
// fit and otherwise in a new one. Past limit bytes it gives ErrTooLarge.
func (d *Decoder) Decompress(buffer, src []byte, h *format.Header, limit int) ([]byte, error) {
	if cap(buffer) == 0 {
		buffer = make([]byte, min(firstBufferSize, limit))
	}
	room := min(cap(buffer), limit)
	n, err := d.decompressInto(buffer[:room:room], src, h)
	if errors.Is(err, errNoRoom) {
		// Measuring first costs a second pass, but only while the buffer is
		// growing, and a decompression bomb never gets to fill memory.
		if n, err = d.measure(src, h, limit); err == nil && n > limit {
			return buffer[:0], ErrTooLarge
		}
		if err == nil {
			buffer = make([]byte, n+min(n/2, 4<<20)+zstdSpareBytes)
			n, err = d.decompressInto(buffer, src, h)
		}
	}
	if err != nil {
		return buffer[:0], fmt.Errorf("%s: %w", h.Codec(), err)
	}
	return buffer[:n], nil
}

// decompressInto returns the number of bytes written to dst, or errNoRoom.
func (d *Decoder) decompressInto(dst, src []byte, h *format.Header) (int, error) {
	switch h.Codec() {
	case format.Gzip:
		return d.decompressGzip(dst, src)
	case format.Snappy:
		return decompressSnappy(dst, src)
	case format.LZ4:
		return decompressLZ4(dst, src, h.Magic)
	case format.Zstd:
		if h.Magic < 2 {
			return 0, errors.New("only v2 batches may use this codec")
		}
		return d.decompressZstd(dst, src)
	}
	return 0, errors.New("the compression type is unknown")
}

// measure returns the decompressed size, or any size above limit.
func (d *Decoder) measure(src []byte, h *format.Header, limit int) (int, error) {
	switch h.Codec() {
	case format.Gzip:
		return d.measureGzip(src, limit)
	case format.Snappy:
		return measureSnappy(src, limit)
	case format.LZ4:
		return d.measureLZ4(src, h.Magic, limit)
	}
	return measureZstd(src, limit)
}

// countUpTo reads and discards r, and counts its bytes. It stops at limit+1.
func countUpTo(r io.Reader, limit int) (int, error) {
	n, err := io.Copy(io.Discard, io.LimitReader(r, int64(limit)+1))
	return int(n), err
}
