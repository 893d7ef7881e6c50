package compression

import (
	"bytes"
	"io"
	"slices"

	"github.com/golang/snappy"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"

	"kseg/format"
)

// compressor compresses records as Kafka's Java client does by default, to learn their size.
type compressor struct {
	gzip   *gzip.Writer
	lz4    *lz4.Writer
	zstd   *zstd.Encoder
	out    bytes.Buffer
	buffer []byte
}

func newCompressor() (c *compressor, err error) {
	const gzipLevel = 6
	c = &compressor{lz4: lz4.NewWriter(nil)}
	if c.gzip, err = gzip.NewWriterLevel(nil, gzipLevel); err != nil {
		return nil, err
	}
	if err = c.lz4.Apply(lz4.BlockSizeOption(lz4.Block64Kb), lz4.ChecksumOption(false)); err != nil {
		return nil, err
	}
	c.zstd, err = zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithEncoderCRC(false))
	return c, err
}

func (c *compressor) compressedSize(codec format.Codec, records []byte) (int, error) {
	switch codec {
	case format.Gzip:
		return c.streamedSize(c.gzip, records)
	case format.LZ4:
		return c.streamedSize(c.lz4, records)
	case format.Zstd:
		c.buffer = c.zstd.EncodeAll(records, c.buffer[:0])
		return len(c.buffer), nil
	case format.Snappy:
		// SnappyOutputStream writes a header, and then blocks with their lengths.
		const headerSize, blockSize, lengthSize = 16, 32 << 10, 4
		size := headerSize
		for block := range slices.Chunk(records, blockSize) {
			c.buffer = snappy.Encode(c.buffer[:cap(c.buffer)], block)
			size += lengthSize + len(c.buffer)
		}
		return size, nil
	}
	return len(records), nil
}

type streamWriter interface {
	io.WriteCloser
	Reset(io.Writer)
}

func (c *compressor) streamedSize(w streamWriter, records []byte) (int, error) {
	c.out.Reset()
	w.Reset(&c.out)
	if _, err := w.Write(records); err != nil {
		return 0, err
	}
	err := w.Close()
	return c.out.Len(), err
}
