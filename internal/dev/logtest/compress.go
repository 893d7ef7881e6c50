package logtest

import (
	"bytes"
	"io"
	"slices"
	"sync"

	"github.com/golang/snappy"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"

	"kseg/format"
)

// xerialHeader starts snappy's framing as the Java client writes it.
const xerialHeader = "\x82SNAPPY\x00\x00\x00\x00\x01\x00\x00\x00\x01"

type encoder interface {
	io.WriteCloser
	Reset(io.Writer)
}

var encoders [format.Zstd + 1]sync.Pool

func newEncoder(codec format.Codec) encoder {
	if reused, ok := encoders[codec].Get().(encoder); ok {
		return reused
	}
	switch codec {
	case format.Gzip:
		return gzip.NewWriter(nil)
	case format.LZ4:
		w := lz4.NewWriter(nil)
		must(w.Apply(lz4.BlockSizeOption(lz4.Block64Kb), lz4.ChecksumOption(false)))
		return w
	}
	w, err := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithEncoderCRC(false))
	must(err)
	return w
}

// Compress frames data as Kafka's Java client does for a batch of that magic.
func Compress(codec format.Codec, magic int8, data []byte) []byte {
	switch codec {
	case format.None:
		return data
	case format.Snappy:
		framed := []byte(xerialHeader)
		for block := range slices.Chunk(data, 32<<10) {
			packed := snappy.Encode(nil, block)
			framed = append(order.AppendUint32(framed, uint32(len(packed))), packed...)
		}
		return framed
	}
	var packed bytes.Buffer
	w := newEncoder(codec)
	defer encoders[codec].Put(w)
	w.Reset(&packed)
	_, err := w.Write(data)
	must(err)
	must(w.Close())
	if codec == format.LZ4 && magic == 0 {
		const wrongHeaderChecksum = 0x1a
		packed.Bytes()[6] = wrongHeaderChecksum
	}
	return packed.Bytes()
}

// must is for errors that writing to memory cannot have.
func must(err error) {
	if err != nil {
		panic(err)
	}
}
