// Package compressed decompresses a file in gzip, bzip2, xz, zstd or lz4, which it recognises by the first
// bytes. A stream that is cut off always ends in an error.
package compressed

import (
	"bufio"
	"bytes"
	"compress/bzip2"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/ulikunitz/xz"
	"github.com/ulikunitz/xz/lzma"
)

// Format is a compression format. It is empty for a file that is not compressed.
type Format string

// The formats.
const (
	Gzip  Format = "gzip"
	Bzip2 Format = "bzip2"
	XZ    Format = "xz"
	Zstd  Format = "zstd"
	LZ4   Format = "lz4"
)

// Detect returns the format of a file that begins with head.
func Detect(head []byte) Format {
	begins := func(magic string) bool { return bytes.HasPrefix(head, []byte(magic)) }
	switch {
	case begins("\x1f\x8b\x08"):
		return Gzip
	case begins("BZh") && len(head) > 4 && '1' <= head[3] && head[3] <= '9' && (head[4] == 0x31 || head[4] == 0x17):
		return Bzip2
	case begins("\xfd7zXZ\x00"):
		return XZ
	// pzstd begins with a skippable frame.
	case begins("\x28\xb5\x2f\xfd"), begins("\x50\x2a\x4d\x18"):
		return Zstd
	case begins("\x04\x22\x4d\x18"), begins("\x02\x21\x4c\x18"):
		return LZ4
	}
	return ""
}

// MaxDecompressedSize is the most that size bytes may decompress to. More counts as a decompression bomb. The first
// GiB is always allowed, because a preallocated log is that many zeros.
func MaxDecompressedSize(size int64) int64 { return 1<<30 + 200*min(size, 1<<50) }

// maxWindow is the most that xz -9 or zstd --long asks for.
const maxWindow = 128 << 20

// ErrWindowTooLarge is for a stream whose header asks for more memory than maxWindow.
var ErrWindowTooLarge = errors.New("needs a window of over 128 MiB to be decompressed; decompress it first")

// ErrUnsupportedFilter is for a valid xz stream that was written with an option such as --x86 or --delta.
var ErrUnsupportedFilter = errors.New("uses an xz filter that kseg cannot read; decompress it first, with xz -d")

// StreamError means that the compressed stream is cut off or damaged, whatever the state of the original
// file. It wraps no error, so that it is never mistaken for io.EOF.
type StreamError struct {
	Format    Format
	Truncated bool
	Detail    string
}

func (e *StreamError) Error() string {
	if e.Truncated {
		return fmt.Sprintf("the %s stream is cut off; copy it again", e.Format)
	}
	return fmt.Sprintf("the %s stream is damaged (%s); copy it again", e.Format, e.Detail)
}

// Reader returns the decompressed bytes. Its error is the source's, ErrWindowTooLarge, ErrUnsupportedFilter or a StreamError.
type Reader struct {
	format       Format
	source       sourceReader
	buffered     *bufio.Reader
	decompressor io.Reader
	err          error
}

// NewReader decompresses r. The result does not need to be closed.
func NewReader(format Format, r io.Reader) *Reader {
	reader := &Reader{format: format, source: sourceReader{Reader: r}}
	reader.buffered = bufio.NewReaderSize(&reader.source, 64<<10)
	return reader
}

// Consumed returns how many compressed bytes have been read.
func (r *Reader) Consumed() int64 { return r.source.bytesRead }

func (r *Reader) Read(p []byte) (n int, err error) {
	if r.err != nil {
		return 0, r.err
	}
	if r.decompressor == nil {
		r.decompressor, err = r.newDecompressor()
	}
	if err == nil {
		n, err = r.decompressor.Read(p)
	}
	if err != nil {
		r.err = r.classify(err)
	}
	return n, r.err
}

func (r *Reader) newDecompressor() (io.Reader, error) {
	switch r.format {
	case Gzip:
		return gzip.NewReader(r.buffered)
	case Bzip2:
		return bzip2.NewReader(r.buffered), nil
	case XZ:
		if head, _ := r.buffered.Peek(64); xzWindow(head) > maxWindow {
			return nil, ErrWindowTooLarge
		}
		return xz.ReaderConfig{DictCap: lzma.MinDictCap}.NewReader(r.buffered)
	case Zstd:
		return zstd.NewReader(r.buffered, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow))
	}
	return lz4.NewReader(r.buffered), nil
}

// xzWindow returns the dictionary size of the first block, which the library would allocate without a limit.
func xzWindow(head []byte) int64 {
	const flagsAt, hasCompressedSize, hasUncompressedSize, lzma2 = 13, 0x40, 0x80, "\x21\x01"
	if len(head) <= flagsAt {
		return 0
	}
	filter := head[flagsAt+1:]
	for _, field := range []byte{hasCompressedSize, hasUncompressedSize} {
		if _, n := binary.Uvarint(filter); head[flagsAt]&field != 0 && n > 0 {
			filter = filter[n:]
		}
	}
	if len(filter) <= len(lzma2) || !bytes.HasPrefix(filter, []byte(lzma2)) {
		return 0
	}
	size, _ := lzma.DecodeDictCap(filter[len(lzma2)])
	return size
}

// classify turns the decompressor's error into one of Reader's.
func (r *Reader) classify(err error) error {
	padded := isBadStreamHeader(err) && r.onlyZerosLeft()
	ended := errors.Is(err, io.EOF)
	switch {
	case r.source.err != nil:
		return r.source.err
	case errors.Is(err, ErrWindowTooLarge), errors.Is(err, zstd.ErrWindowSizeExceeded), errors.Is(err, zstd.ErrDecoderSizeExceeded):
		return ErrWindowTooLarge
	// The xz library has no values for these errors. It checks a block header's CRC before its filters.
	case err.Error() == "xz: unsupported filter count", err.Error() == "xz: invalid filter id":
		return ErrUnsupportedFilter
	// The xz library returns io.EOF for a cut between two blocks too. A complete stream ends in "YZ".
	case ended && (r.format != XZ || string(r.source.last[:]) == "YZ"), padded:
		return io.EOF
	}
	truncated := ended || errors.Is(err, io.ErrUnexpectedEOF)
	return &StreamError{r.format, truncated, err.Error()}
}

func isBadStreamHeader(err error) bool {
	return errors.Is(err, gzip.ErrHeader) || errors.Is(err, zstd.ErrMagicMismatch) || errors.Is(err, lz4.ErrInvalidFrame) ||
		errors.Is(err, bzip2.StructuralError("bad magic value in continuation file"))
}

// onlyZerosLeft allows for bsdtar, which pads what it writes to a pipe to a whole tar record.
func (r *Reader) onlyZerosLeft() bool {
	const tarRecordSize = 20 * 512
	rest, err := r.buffered.Peek(tarRecordSize)
	return err != nil && r.source.bytesRead%tarRecordSize == 0 && len(bytes.TrimLeft(rest, "\x00")) == 0
}

// sourceReader keeps the error of a failed read, which a decompressor may report as damage.
type sourceReader struct {
	io.Reader
	bytesRead int64
	err       error
	// last is the last two bytes that are not zeros.
	last [2]byte
}

func (s *sourceReader) Read(p []byte) (int, error) {
	n, err := s.Reader.Read(p)
	if s.bytesRead += int64(n); err != nil && !errors.Is(err, io.EOF) {
		s.err = err
	}
	used := bytes.TrimRight(p[:n], "\x00")
	for _, b := range used[max(0, len(used)-2):] {
		s.last = [2]byte{s.last[1], b}
	}
	return n, err
}
