package codec

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"

	"github.com/klauspost/compress/flate"
)

// The gzip members are parsed here because the library's reader, unlike Java's, limits a name's
// length and refuses bytes after the last member.
const (
	gzipHeaderSize, gzipTrailerSize = 10, 8

	gzipFlagHeaderCRC = 1 << 1
	gzipFlagExtra     = 1 << 2
	gzipFlagName      = 1 << 3
	gzipFlagComment   = 1 << 4
)

var (
	errGzipHeader  = errors.New("not a gzip header")
	errGzipTrailer = errors.New("the checksum or size in its trailer is wrong")
)

// inflater is flate's reader, which can be used again.
type inflater interface {
	io.Reader
	flate.Resetter
}

// gzipBody returns what follows the header of the member that src starts with.
func gzipBody(src []byte) (body []byte, ok bool) {
	if len(src) < gzipHeaderSize || string(src[:3]) != "\x1f\x8b\x08" {
		return nil, false
	}
	flags, body := src[3], src[gzipHeaderSize:]
	if flags&gzipFlagExtra != 0 {
		if len(body) < 2 || len(body) < 2+int(binary.LittleEndian.Uint16(body)) {
			return nil, false
		}
		body = body[2+int(binary.LittleEndian.Uint16(body)):]
	}
	for _, text := range [...]byte{gzipFlagName, gzipFlagComment} {
		if flags&text != 0 {
			if _, body, ok = bytes.Cut(body, []byte{0}); !ok {
				return nil, false
			}
		}
	}
	if flags&gzipFlagHeaderCRC != 0 {
		if len(body) < 2 || binary.LittleEndian.Uint16(body) != uint16(crc32.ChecksumIEEE(src[:len(src)-len(body)])) {
			return nil, false
		}
		body = body[2:]
	}
	return body, true
}

// eachGzipMember calls read for each member. read takes the member's bytes from the inflater,
// and returns their CRC and size. As in Java, bytes after a member are ignored unless they are
// another header.
func (d *Decoder) eachGzipMember(src []byte, read func() (crc uint32, size int, err error)) error {
	body, more := gzipBody(src)
	if !more {
		return errGzipHeader
	}
	if d.inflater == nil {
		d.inflater, _ = flate.NewReader(&d.inflaterInput).(inflater)
	}
	for more {
		d.inflaterInput.Reset(body)
		if err := d.inflater.Reset(&d.inflaterInput, nil); err != nil {
			return err
		}
		crc, size, err := read()
		if err != nil {
			return err
		}
		rest := body[len(body)-d.inflaterInput.Len():]
		if len(rest) < gzipTrailerSize {
			return io.ErrUnexpectedEOF
		}
		if binary.LittleEndian.Uint32(rest) != crc || binary.LittleEndian.Uint32(rest[4:]) != uint32(size) {
			return errGzipTrailer
		}
		rest = rest[gzipTrailerSize:]
		body, more = gzipBody(rest)
		more = more && len(rest) > gzipHeaderSize+gzipTrailerSize
	}
	return nil
}

func (d *Decoder) decompressGzip(dst, src []byte) (int, error) {
	filled := 0
	err := d.eachGzipMember(src, func() (uint32, int, error) {
		for start := filled; ; {
			// Only a further read shows the end, even when dst is full.
			room := dst[filled:]
			if len(room) == 0 {
				room = d.oneByte[:]
			}
			n, err := d.inflater.Read(room)
			switch filled += n; {
			case filled > len(dst):
				return 0, 0, errNoRoom
			case errors.Is(err, io.EOF):
				return crc32.ChecksumIEEE(dst[start:filled]), filled - start, nil
			case err != nil:
				return 0, 0, err
			}
		}
	})
	return filled, err
}

// measureGzip returns the decompressed size, or any size above limit.
func (d *Decoder) measureGzip(src []byte, limit int) (int, error) {
	total := 0
	err := d.eachGzipMember(src, func() (uint32, int, error) {
		crc := crc32.NewIEEE()
		n, err := countUpTo(io.TeeReader(d.inflater, crc), limit-total)
		if total += n; total > limit {
			err = ErrTooLarge
		}
		return crc.Sum32(), n, err
	})
	if errors.Is(err, ErrTooLarge) {
		return total, nil
	}
	return total, err
}
