package archive

import (
	"archive/tar"
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"strconv"
	"strings"
)

const blockSize = 512

// isTar goes by the first header's magic or, for the oldest kind, its checksum.
func isTar(head []byte) bool {
	const magicAt, sumAt, sumEnd = 257, 148, 156
	if len(head) < magicAt || head[0] == 0 {
		return false
	}
	sum := int64(0)
	for i, b := range head[:min(len(head), blockSize)] {
		if sumAt <= i && i < sumEnd {
			b = ' '
		}
		sum += int64(b)
	}
	magic := string(head[magicAt:])
	return strings.HasPrefix(magic, "ustar\x00") || strings.HasPrefix(magic, "ustar  \x00") || tarNumber(head[sumAt:sumEnd]) == sum
}

// tarNumber reads octal or GNU's base 256, and gives -1 for anything else.
func tarNumber(field []byte) (n int64) {
	if field[0] == 0x80 {
		for _, b := range field[1:] {
			n = n<<8 | int64(b)
		}
		return n
	}
	n, err := strconv.ParseInt(cmp.Or(strings.Trim(string(field), " \x00"), "0"), 8, 64)
	if err != nil {
		return -1
	}
	return n
}

func padding(size int64) int64 { return -size & (blockSize - 1) }

// tarReader takes in a tar's members. archive/tar reads each one's headers, but is
// not given the data, which must be found again by position.
type tarReader struct {
	*archive
	ctx    context.Context
	budget *budget
	// stream is inPlace, or else a stream whose members go into spool.
	stream  io.Reader
	inPlace *io.SectionReader
	spool   *spool
	// measured says that the archive's whole size is known.
	measured bool

	headers bytes.Buffer
	last    string
	inside  *runs
	// links are hard links that came before their targets.
	links []*tar.Header
}

func (t *tarReader) read() error {
	err := t.readMembers()
	if err != nil {
		if t.flaw = flawOf(err); t.flaw == nil {
			return err
		}
		if t.flaw.Member, t.flaw.Inside = t.last, t.inside != nil; t.inside != nil {
			t.inside.lost = t.flaw.memberError()
		}
	}
	for _, header := range t.links {
		if err := t.link(header); err != nil {
			return err
		}
	}
	return nil
}

// readMembers goes on past the zeros at the end, to a second tar or a packed stream's checksum.
func (t *tarReader) readMembers() error {
	var block, zeros [blockSize]byte
	for ended := false; ; {
		n, err := io.ReadFull(t.stream, block[:])
		empty := bytes.Equal(block[:n], zeros[:n])
		if ended && empty && (errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)) {
			return nil
		}
		if err := cmp.Or(err, context.Cause(t.ctx), t.budget.claim(blockSize)); err != nil {
			return err
		}
		if ended = empty; !ended {
			if err := t.readMember(block[:]); err != nil {
				return err
			}
		}
	}
}

func (t *tarReader) readMember(first []byte) error {
	// Each extended header has a limit of its own, but their number has none.
	const maxHeaders = 8 << 20
	t.headers.Reset()
	source := io.TeeReader(io.MultiReader(bytes.NewReader(first), io.LimitReader(t.stream, maxHeaders)), &t.headers)
	header, err := tar.NewReader(source).Next()
	if errors.Is(err, tar.ErrHeader) || errors.Is(err, tar.ErrFieldTooLong) {
		return damageError("a member's header cannot be made out")
	}
	if header == nil {
		return err
	}
	headersSize := int64(t.headers.Len())
	if err := cmp.Or(t.budget.claim(headersSize-blockSize), t.skip(padding(headersSize))); err != nil {
		return err
	}
	m := &member{mode: fileMode(header.FileInfo().Mode()), modified: header.ModTime}
	switch header.Typeflag {
	case tar.TypeXGlobalHeader:
		return nil
	case tar.TypeLink:
		if _, err := t.find(header.Linkname); err == nil {
			return t.link(header)
		}
		t.links = append(t.links, &tar.Header{Name: header.Name, Linkname: header.Linkname})
		t.names += len(header.Linkname)
	case tar.TypeSymlink, tar.TypeChar, tar.TypeBlock, tar.TypeDir, tar.TypeFifo:
	case 'D': // A folder in an incremental dump, with its listing for data.
		m.mode = newFolder(header.ModTime).mode
		fallthrough
	default:
		return t.readFile(header, m)
	}
	t.last = header.Name
	return t.add(header.Name, m)
}

func (t *tarReader) link(header *tar.Header) error {
	target, err := t.find(header.Linkname)
	if err != nil || target.mode.IsDir() || target.mode.IsRegular() && target.open == nil {
		target = &member{mode: 0o644, open: func() (io.ReaderAt, error) { return nil, errNoTarget }}
	}
	t.last = header.Name
	return cmp.Or(t.budget.claim(target.size-t.budget.excused(header.Name, target.size)), t.add(header.Name, target))
}

func (t *tarReader) readFile(header *tar.Header, m *member) error {
	fragments, stored := fragmentsOf(header, t.headers.Bytes()), int64(0)
	for _, fragment := range fragments {
		stored += fragment.size
	}
	// A plain tar's bytes are all there or the archive is cut. In a stream of
	// unknown length, they are paid for as they come.
	excused := t.budget.excused(header.Name, header.Size)
	claimed, paid := header.Size-excused, func(int64) error { return context.Cause(t.ctx) }
	if t.inPlace != nil || !t.measured && excused == 0 {
		claimed = max(0, claimed-stored)
		paid = func(size int64) error { return cmp.Or(context.Cause(t.ctx), t.budget.claim(size)) }
	}
	if err := t.budget.claim(claimed); err != nil {
		return err
	}
	if t.spool != nil {
		if err := t.spool.reserve(stored - excused); err != nil {
			return err
		}
	}
	data := &runs{}
	m.size, m.open, t.last, t.inside = header.Size, data.open, header.Name, data
	if err := t.add(header.Name, m); err != nil {
		return err
	}
	for _, fragment := range fragments {
		kept, err := t.keep(data, fragment, paid)
		if data.intact = fragment.position + kept; err != nil {
			return err
		}
	}
	t.inside = nil
	return t.skip(padding(stored))
}

func (t *tarReader) keep(data *runs, fragment run, paid func(int64) error) (kept int64, err error) {
	if t.spool != nil {
		return t.spool.keep(t.stream, data, fragment.position, fragment.size, paid)
	}
	at, _ := t.inPlace.Seek(0, io.SeekCurrent) // It cannot fail.
	kept = min(fragment.size, t.inPlace.Size()-at)
	data.data = t.inPlace
	data.add(fragment.position, at, kept)
	if _, err = t.inPlace.Seek(kept, io.SeekCurrent); kept < fragment.size {
		err = io.ErrUnexpectedEOF
	}
	return kept, cmp.Or(err, paid(kept))
}

func (t *tarReader) skip(size int64) error {
	_, err := io.CopyN(io.Discard, t.stream, size)
	return err
}
