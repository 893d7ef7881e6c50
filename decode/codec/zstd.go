package codec

import (
	"bytes"

	"github.com/klauspost/compress/zstd"
)

// zstdSlack lets the decoder use its fast path, which writes past the end.
const zstdSlack = 64

// The buffer's capacity is the limit. The library's own memory limit also caps
// the window, and would refuse small, valid batches.
func (d *Decoder) fillZstd(dst, src []byte) (int, error) {
	if d.zstd == nil {
		decoder, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecodeAllCapLimit(true))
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
	if len(out) > 0 && &out[0] != &dst[0] {
		copy(dst, out)
	}
	return len(out), nil
}

func measureZstd(src []byte, limit int) (int, error) {
	var header zstd.Header
	if header.Decode(src) == nil && header.HasFCS && header.FrameContentSize > uint64(limit) {
		return limit + 1, nil
	}
	stream, err := zstd.NewReader(bytes.NewReader(src), zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true))
	if err != nil {
		return 0, err
	}
	defer stream.Close()
	return countUpTo(stream, limit)
}
