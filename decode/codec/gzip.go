package codec

import (
	"bytes"
	"errors"
	"io"

	"github.com/klauspost/compress/gzip"
)

var gzipMagic = []byte{0x1f, 0x8b}

// gzipMembers reads one member after another. Like Java, and unlike the
// library's own multistream mode, it ignores bytes that follow the last.
type gzipMembers struct {
	*Decoder
	src []byte
}

func (d *Decoder) openGzip(src []byte) (gzipMembers, error) {
	if d.gzip == nil {
		d.gzip = new(gzip.Reader)
	}
	d.source.Reset(src)
	members := gzipMembers{d, src}
	return members, members.nextMember()
}

func (m gzipMembers) nextMember() error {
	err := m.gzip.Reset(&m.source)
	m.gzip.Multistream(false)
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

func (m gzipMembers) Read(p []byte) (int, error) {
	n, err := m.gzip.Read(p)
	if errors.Is(err, io.EOF) && bytes.HasPrefix(m.src[len(m.src)-m.source.Len():], gzipMagic) {
		err = m.nextMember()
	}
	return n, err
}

func (d *Decoder) fillGzip(dst, src []byte) (int, error) {
	members, err := d.openGzip(src)
	filled := 0
	// The trailer is checked only at the end, so read on even when dst is full.
	for err == nil {
		room := dst[filled:]
		if len(room) == 0 {
			room = d.oneByte[:]
		}
		var n int
		n, err = members.Read(room)
		if filled += n; filled > len(dst) {
			return 0, errNoRoom
		}
	}
	if errors.Is(err, io.EOF) {
		return filled, nil
	}
	return 0, err
}

func (d *Decoder) measureGzip(src []byte, limit int) (int, error) {
	members, err := d.openGzip(src)
	if err != nil {
		return 0, err
	}
	return countUpTo(members, limit)
}
