package archive

import (
	"archive/zip"
	"bufio"
	"bytes"
	"errors"
	"hash/crc32"
	"io"
	"runtime"
	"slices"
	"sort"
	"sync"

	"github.com/klauspost/compress/flate"

	"kseg/internal/store/packed"
)

const pageSize = 128 << 10

func formatOfMethod(method uint16) (packed.Format, bool) {
	format, known := map[uint16]packed.Format{12: packed.Bzip2, 93: packed.Zstd, 95: packed.XZ}[method]
	return format, known
}

// unzipped reads a packed member of a zip at any position. It keeps the latest
// pages for readers that lag a little, and checkpoints for those that jump back.
type unzipped struct {
	data      *io.SectionReader
	method    uint16
	size      int64
	wantedCRC uint32
	cut       bool

	mutex sync.Mutex
	// stream has got as far as position.
	stream      io.Reader
	position    int64
	pages       []page
	checkpoints []flate.InflateCheckpoint
	// crc is that of the bytes up to checked.
	crc     uint32
	checked int64
}

// page is shorter than it should be if err is set.
type page struct {
	start int64
	data  []byte
	err   error
}

// ReadAt is never asked for more than the member has.
func (u *unzipped) ReadAt(p []byte, position int64) (n int, err error) {
	u.mutex.Lock()
	defer u.mutex.Unlock()
	for n < len(p) {
		within := (position + int64(n)) % pageSize
		page := u.page(position + int64(n) - within)
		if within >= int64(len(page.data)) {
			return n, page.err
		}
		n += copy(p[n:], page.data[within:])
	}
	return n, nil
}

func (u *unzipped) page(start int64) page {
	if i := slices.IndexFunc(u.pages, func(p page) bool { return p.start == start }); i >= 0 {
		return u.pages[i]
	}
	if err := u.rewind(start); err != nil {
		return page{err: err}
	}
	for {
		next := u.nextPage()
		if next.start == start {
			return next
		}
		if next.err != nil {
			return page{err: next.err}
		}
	}
}

func (u *unzipped) nextPage() page {
	// Each core reads a span of up to 2 MiB.
	kept := (runtime.GOMAXPROCS(0) + 1) * (2 << 20) / pageSize
	next := page{start: u.position}
	if len(u.pages) >= kept {
		next.data, u.pages = u.pages[0].data, slices.Delete(u.pages, 0, 1)
	}
	size := int(min(pageSize, u.size-u.position))
	next.data = slices.Grow(next.data[:0], size)[:size]
	n, err := io.ReadFull(u.stream, next.data)
	next.data, u.position = next.data[:n], u.position+int64(n)
	if next.start == u.checked && err == nil {
		if crc := crc32.Update(u.crc, crc32.IEEETable, next.data); u.position < u.size || crc == u.wantedCRC {
			u.crc, u.checked = crc, u.position
		} else {
			// A reader that gets all its bytes does not look at the error.
			next.data, err = next.data[:n-1], damageError("wrong CRC")
		}
	}
	if err != nil {
		u.stream, next.err = nil, u.explain(err)
	}
	u.pages = append(u.pages, next)
	return next
}

func (u *unzipped) explain(err error) error {
	_, corrupt := errors.AsType[flate.CorruptInputError](err)
	switch {
	case flawOf(err) == nil && !corrupt:
		return err
	case u.cut:
		return ErrCutMember
	}
	return errBrokenMember
}

// rewind brings the stream to the start of a page at or before start, unless it is well placed.
func (u *unzipped) rewind(start int64) error {
	var from flate.InflateCheckpoint
	reach := min(start, u.checked)
	if i := sort.Search(len(u.checkpoints), func(i int) bool { return u.checkpoints[i].UncompressedOffset > reach }); i > 0 {
		from = u.checkpoints[i-1]
	}
	if u.stream != nil && from.UncompressedOffset <= u.position && u.position <= start {
		return nil
	}
	rest := io.NewSectionReader(u.data, from.CompressedOffset, u.data.Size()-from.CompressedOffset)
	if format, _ := formatOfMethod(u.method); u.method == zip.Deflate {
		buffered := bufio.NewReaderSize(rest, int(min(rest.Size(), 64<<10)))
		u.stream = flate.NewReaderOpts(buffered, flate.WithResumeFrom(from), flate.WithEobCallback(u.mark))
	} else {
		u.stream = packed.NewReader(format, rest)
	}
	skip := -from.UncompressedOffset & (pageSize - 1)
	u.position = from.UncompressedOffset + skip
	if _, err := io.CopyN(io.Discard, u.stream, skip); err != nil {
		u.stream = nil
		return u.explain(err)
	}
	return nil
}

// mark keeps up to 128 checkpoints, of 32 KiB each.
func (u *unzipped) mark(checkpoint flate.InflateCheckpoint) {
	last := int64(0)
	if len(u.checkpoints) > 0 {
		last = u.checkpoints[len(u.checkpoints)-1].UncompressedOffset
	}
	if checkpoint.UncompressedOffset-last >= max(1<<20, u.size/128) && !checkpoint.Final {
		checkpoint.Window = bytes.Clone(checkpoint.Window)
		u.checkpoints = append(u.checkpoints, checkpoint)
	}
}
