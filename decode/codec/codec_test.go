package codec

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/golang/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"

	"kseg/format"
	"kseg/internal/dev/logtest"
)

// sample is larger than the first buffer and than a block of any codec, and partly incompressible.
var sample = slices.Concat(bytes.Repeat([]byte("an order, "), 20_000), logtest.Noise(rand.New(rand.NewPCG(1, 1)), 150_000))

func header(codec format.Codec, magic int8) *format.Header {
	return &format.Header{Magic: magic, Attributes: uint16(codec)}
}

func lz4With(t *testing.T, options ...lz4.Option) []byte {
	t.Helper()
	var packed bytes.Buffer
	w := lz4.NewWriter(&packed)
	err := w.Apply(options...)
	_, writeErr := w.Write(sample)
	if err = errors.Join(err, writeErr, w.Close()); err != nil {
		t.Fatal(err)
	}
	return packed.Bytes()
}

func TestEveryFramingThatClientsWrite(t *testing.T) {
	t.Parallel()
	halves := func(codec format.Codec) []byte {
		return slices.Concat(logtest.Compress(codec, 2, sample[:1000]), logtest.Compress(codec, 2, sample[1000:]))
	}
	littleEndian := logtest.Compress(format.Snappy, 2, sample)
	copy(littleEndian[8:], "\x01\x00\x00\x00\x01\x00\x00\x00")
	wrongContentChecksum := lz4With(t, lz4.ChecksumOption(true))
	wrongContentChecksum[len(wrongContentChecksum)-1]++
	sized, err := zstd.NewWriter(nil)
	if err != nil {
		t.Fatal(err)
	}
	for name, c := range map[string]struct {
		header *format.Header
		packed []byte
	}{
		"gzip members":             {header(format.Gzip, 2), halves(format.Gzip)},
		"gzip with a tail":         {header(format.Gzip, 1), append(logtest.Compress(format.Gzip, 1, sample), 0, 0, 0)},
		"raw snappy":               {header(format.Snappy, 2), snappy.Encode(nil, sample)},
		"xerial, repeated":         {header(format.Snappy, 2), halves(format.Snappy)},
		"xerial, little-endian":    {header(format.Snappy, 2), littleEndian},
		"lz4 in v0":                {header(format.LZ4, 0), logtest.Compress(format.LZ4, 0, sample)},
		"lz4 with every option":    {header(format.LZ4, 2), lz4With(t, lz4.BlockChecksumOption(true), lz4.SizeOption(uint64(len(sample))))},
		"lz4 content checksum":     {header(format.LZ4, 2), wrongContentChecksum},
		"zstd frames with no size": {header(format.Zstd, 2), halves(format.Zstd)},
		"zstd with its size":       {header(format.Zstd, 2), sized.EncodeAll(sample, nil)},
	} {
		var d Decoder
		out, err := d.Decompress(nil, c.packed, c.header, len(sample))
		if err != nil || !bytes.Equal(out, sample) {
			t.Errorf("%s: got %d bytes and %v", name, len(out), err)
		}
		if _, err := d.Decompress(out, c.packed, c.header, len(sample)-1); !errors.Is(err, ErrTooLarge) {
			t.Errorf("%s, one byte over the limit: got %v", name, err)
		}
		if _, err := d.Decompress(out, c.packed[:len(c.packed)-20], c.header, len(sample)); err == nil || errors.Is(err, ErrTooLarge) {
			t.Errorf("%s, cut short: got %v", name, err)
		}
	}
}

func TestWhatKafkaRefusesIsRefused(t *testing.T) {
	t.Parallel()
	linked := logtest.Compress(format.LZ4, 0, sample)
	linked[4] &^= lz4Independent
	wrongBlock := lz4With(t, lz4.BlockChecksumOption(true))
	wrongBlock[20]++
	for want, c := range map[string]struct {
		header *format.Header
		packed []byte
	}{
		"header checksum":  {header(format.LZ4, 1), logtest.Compress(format.LZ4, 0, sample)},
		"linked blocks":    {header(format.LZ4, 0), linked},
		"block's checksum": {header(format.LZ4, 2), wrongBlock},
		"only v2":          {header(format.Zstd, 1), logtest.Compress(format.Zstd, 1, sample)},
		"corrupt":          {header(format.Snappy, 2), []byte("\x80\x80\x80\x04 claims 8 MiB")},
	} {
		if _, err := new(Decoder).Decompress(nil, c.packed, c.header, 1<<30); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestALowLimitDoesNotRefuseALargeWindow(t *testing.T) {
	t.Parallel()
	var packed bytes.Buffer
	w, err := zstd.NewWriter(&packed, zstd.WithWindowSize(32<<20))
	if err != nil {
		t.Fatal(err)
	}
	_, err = w.Write([]byte("small"))
	// Flushing first leaves the size out, and the window in.
	if err = errors.Join(err, w.Flush(), w.Close()); err != nil {
		t.Fatal(err)
	}
	if out, err := new(Decoder).Decompress(nil, packed.Bytes(), header(format.Zstd, 2), 100); string(out) != "small" {
		t.Errorf("got %q and %v", out, err)
	}
}

func FuzzFraming(f *testing.F) {
	for codec := format.Gzip; codec <= format.Zstd; codec++ {
		f.Add(logtest.Compress(codec, 0, sample[:300]), uint8(codec), true)
		f.Add(logtest.Compress(codec, 2, make([]byte, 70_000)), uint8(codec), false)
	}
	f.Add(snappy.Encode(nil, sample[:300]), uint8(format.Snappy), false)
	var d Decoder
	f.Fuzz(func(t *testing.T, packed []byte, codec uint8, old bool) {
		const limit = 100_000
		h := header(format.Codec(codec%8), map[bool]int8{true: 0, false: 2}[old])
		// The answer may not depend on the buffer that happens to be there.
		tight, tightErr := d.Decompress(make([]byte, 1), packed, h, limit)
		roomy, roomyErr := d.Decompress(make([]byte, limit), packed, h, limit)
		if len(tight) > limit || !bytes.Equal(tight, roomy) || (tightErr == nil) != (roomyErr == nil) {
			t.Errorf("%d bytes and %v, or %d bytes and %v", len(tight), tightErr, len(roomy), roomyErr)
		}
	})
}
