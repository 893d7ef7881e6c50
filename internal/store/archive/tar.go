package archive

import (
	"archive/tar"
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"strconv"
	"strings"
)

const blockSize, endMarkerSize = 512, 2 * 512

// isTar checks the first header's magic or, since the V7 format has none, its checksum.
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
	return strings.HasPrefix(magic, "ustar\x00") || strings.HasPrefix(magic, "ustar  \x00") || parseTarNumber(head[sumAt:sumEnd]) == sum
}

// parseTarNumber parses octal or GNU's base 256, and returns -1 for anything else.
func parseTarNumber(field []byte) (n int64) {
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

// padding is how many bytes fill the last block after size bytes.
func padding(size int64) int64 { return -size & (blockSize - 1) }

// tarReader adds a tar's members to the archive. archive/tar parses the headers, but is not given the data,
// because that must be read later by position.
type tarReader struct {
	*loader
	// stream is the tar. Either it is also inPlace, or its members are copied to tempFile.
	stream   io.Reader
	inPlace  *io.SectionReader
	tempFile *tempFile
	// sizeKnown says that the archive is a file, and not a pipe.
	sizeKnown bool

	// headers holds the raw headers of the latest member.
	headers bytes.Buffer
	// size counts the bytes read of this tar. Several tars may be concatenated.
	size int64
	// lastName is the name of the latest member. If that is a file, lastData is its data, and
	// lastIncomplete says that it has not been read to its end.
	lastName       string
	lastData       *memberData
	lastIncomplete bool
	// pendingLinks are hard links that came before their targets.
	pendingLinks []*tar.Header
}

func (t *tarReader) read() error {
	if err := t.readMembers(); err != nil {
		incomplete := asIncomplete(err)
		if incomplete == nil {
			return err
		}
		if incomplete.Member, incomplete.InsideMember = t.lastName, t.lastIncomplete; t.lastIncomplete {
			t.lastData.lostErr = incomplete.memberError()
		}
		t.incomplete = cmp.Or(t.incomplete, incomplete)
	}
	for _, header := range t.pendingLinks {
		if err := t.addHardLink(header); err != nil {
			return err
		}
	}
	return nil
}

// readMembers reads on after an end marker, to reach a second tar or a compressed stream's checksum.
func (t *tarReader) readMembers() error {
	block := make([]byte, blockSize)
	for concatenated := false; ; {
		zeros, err := t.nextHeader(block)
		ended := errors.Is(err, io.EOF)
		t.size += zeros
		switch {
		case err != nil && asIncomplete(err) == nil, ended && zeros < endMarkerSize, zeros == 0 && err != nil:
			return err
		case zeros == 0:
		case isTarEnd(t.size, zeros, concatenated || !ended):
			t.size, concatenated = 0, true
		case err == nil || ended:
			if err := t.markZeroed(ended); err != nil {
				return err
			}
		}
		if ended {
			return nil
		}
		if err != nil {
			return err
		}
		if err := t.readMember(block); err != nil {
			return err
		}
	}
}

// nextHeader reads the next block that is not all zeros, and counts the zeros before it.
// It returns io.EOF if only zeros are left.
func (t *tarReader) nextHeader(block []byte) (zeros int64, err error) {
	var zeroBlock [blockSize]byte
	for source := t.stream; ; {
		n, err := io.ReadFull(source, block)
		if err := t.countBytes(int64(n)); err != nil {
			return zeros, err
		}
		if !bytes.Equal(block[:n], zeroBlock[:n]) {
			if buffered, is := source.(*bufio.Reader); is && t.inPlace != nil {
				_, _ = t.inPlace.Seek(-int64(buffered.Buffered()), io.SeekCurrent) // It cannot fail.
			}
			return zeros, err
		}
		if zeros += int64(n); errors.Is(err, io.ErrUnexpectedEOF) {
			return zeros, io.EOF
		} else if err != nil {
			return zeros, err
		}
		// Gigabytes of zeros may follow, and each read of the file is a system call.
		if zeros == endMarkerSize && t.inPlace != nil {
			source = bufio.NewReaderSize(t.inPlace, 64<<10)
		}
	}
}

// markZeroed marks the archive incomplete for zeros that stand where members were. They may begin inside the latest
// file.
func (t *tarReader) markZeroed(atEnd bool) error {
	incomplete := &incompleteError{Zeroed: atEnd, Member: t.lastName}
	if !atEnd {
		incomplete.Damage = "it has zeros in place of members"
	}
	if data := t.lastData; data != nil {
		start, err := trailingZerosStart(data, data.DataEnd())
		if err != nil {
			return err
		}
		if data.intactBytes-start > maxDataZeros {
			data.intactBytes, data.lostErr, incomplete.InsideMember = start, incomplete.memberError(), true
		}
	}
	t.incomplete = cmp.Or(t.incomplete, incomplete)
	return nil
}

func (t *tarReader) readMember(first []byte) error {
	// archive/tar limits the size of each extended header, but not their number.
	const maxHeaders = 8 << 20
	t.headers.Reset()
	source := io.TeeReader(io.MultiReader(bytes.NewReader(first), io.LimitReader(t.stream, maxHeaders)), &t.headers)
	header, err := tar.NewReader(source).Next()
	if errors.Is(err, tar.ErrHeader) || errors.Is(err, tar.ErrFieldTooLong) {
		return damageError("a member's header is not valid")
	}
	if header == nil {
		return err
	}
	headersSize := int64(t.headers.Len())
	if err := t.countBytes(headersSize - blockSize); err != nil {
		return err
	}
	if err := t.skipPadding(headersSize); err != nil {
		return err
	}
	t.lastData = nil
	m := &member{mode: fileMode(header.FileInfo().Mode()), modified: header.ModTime}
	switch header.Typeflag {
	case tar.TypeXGlobalHeader:
		return nil
	case tar.TypeLink:
		if _, err := t.find(header.Linkname); err == nil {
			return t.addHardLink(header)
		}
		t.pendingLinks = append(t.pendingLinks, &tar.Header{Name: header.Name, Linkname: header.Linkname})
		t.nameBytes += len(header.Linkname)
	case tar.TypeSymlink, tar.TypeChar, tar.TypeBlock, tar.TypeDir, tar.TypeFifo:
	case 'D': // A directory in an incremental dump. Its data is its listing.
		m.mode = newDir(header.ModTime).mode
		fallthrough
	default:
		return t.readFile(header, m)
	}
	t.lastName = header.Name
	return t.add(header.Name, m)
}

func (t *tarReader) addHardLink(header *tar.Header) error {
	target, err := t.find(header.Linkname)
	if err != nil || target.mode.IsDir() || target.mode.IsRegular() && target.open == nil {
		target = &member{mode: 0o644, open: func() (io.ReaderAt, error) { return nil, errNoLinkTarget }}
	}
	t.lastName = header.Name
	return t.addCounted(header.Name, target)
}

func (t *tarReader) readFile(header *tar.Header, m *member) error {
	fragments, stored := fragmentsOf(header, t.headers.Bytes()), int64(0)
	for _, part := range fragments {
		stored += part.size
	}
	// A member counts towards the size limit at once, so that a decompression bomb is refused quickly. In an
	// uncompressed tar or a pipe, its stored bytes count only as they are read.
	exempt := t.limiter.exemptBytes(header.Name, header.Size)
	upFront, onRead := header.Size-exempt, func(int64) error { return context.Cause(t.ctx) }
	if t.inPlace != nil || !t.sizeKnown && exempt == 0 {
		upFront = max(0, upFront-stored)
		onRead = t.countBytes
	}
	if err := t.countBytes(upFront); err != nil {
		return err
	}
	if t.tempFile != nil {
		if err := t.tempFile.checkSpace(stored - exempt); err != nil {
			return err
		}
	}
	data := &memberData{}
	m.size, m.open, t.lastName, t.lastData, t.lastIncomplete = header.Size, data.open, header.Name, data, true
	if err := t.add(header.Name, m); err != nil {
		return err
	}
	for _, part := range fragments {
		kept, err := t.storeFragment(data, part, onRead)
		if data.intactBytes = part.position + kept; err != nil {
			return err
		}
	}
	t.lastIncomplete = false
	return t.skipPadding(stored)
}

// storeFragment adds the tar's next bytes to data as part, and returns how many of them were there.
func (t *tarReader) storeFragment(data *memberData, part fragment, onRead func(int64) error) (kept int64, err error) {
	if t.tempFile != nil {
		return t.tempFile.store(t.stream, data, part.position, part.size, onRead)
	}
	at, _ := t.inPlace.Seek(0, io.SeekCurrent) // It cannot fail.
	kept = min(part.size, t.inPlace.Size()-at)
	data.data = t.inPlace
	data.add(part.position, at, kept)
	if _, _ = t.inPlace.Seek(kept, io.SeekCurrent); kept < part.size {
		return kept, io.ErrUnexpectedEOF
	}
	return kept, onRead(kept)
}

// skipPadding moves to the next block, after size bytes of headers or data.
func (t *tarReader) skipPadding(size int64) error {
	t.size += size + padding(size)
	_, err := io.CopyN(io.Discard, t.stream, padding(size))
	return err
}
