package archive

import (
	"archive/zip"
	"bufio"
	"bytes"
	"context"
	"errors"
	"hash/crc32"
	"io"
	"sort"
	"sync"

	"github.com/klauspost/compress/flate"

	"kseg/internal/store/blockcache"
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
	ctx       context.Context
	data      *io.SectionReader
	method    uint16
	size      int64
	wantedCRC uint32
	cut       bool

	mutex sync.Mutex
	// stream has got as far as position.
	stream   io.Reader
	position int64
	// pages are keyed by their start. One that is too short has an error.
	pages       blockcache.Cache[int64]
	checkpoints []flate.InflateCheckpoint
	// crc is that of the bytes up to checked.
	crc     uint32
	checked int64
}

// ReadAt is never asked for more than the member has.
func (u *unzipped) ReadAt(p []byte, position int64) (n int, err error) {
	u.mutex.Lock()
	defer u.mutex.Unlock()
	for n < len(p) {
		within := (position + int64(n)) % pageSize
		start := position + int64(n) - within
		if err := u.loadPage(start); err != nil {
			return n, err
		}
		page, _ := u.pages.Acquire(start, pageSize)
		data, err := page.Wait(u.ctx)
		n += copy(p[n:], data[min(within, int64(len(data))):])
		u.pages.Release(page)
		if err != nil && n < len(p) {
			return n, err
		}
	}
	return n, nil
}

// loadPage decompresses as far as the page at start, unless that is in the cache.
func (u *unzipped) loadPage(start int64) error {
	if u.pages.Has(start) {
		return nil
	}
	if err := u.rewind(start); err != nil {
		return err
	}
	for u.position < start {
		if err := u.nextPage(); err != nil {
			return err
		}
	}
	_ = u.nextPage() // The page keeps its error.
	return nil
}

func (u *unzipped) nextPage() error {
	start := u.position
	u.pages.Remove(start)
	page, _ := u.pages.Acquire(start, pageSize)
	defer u.pages.Release(page)
	data := u.pages.Buffer(min(pageSize, u.size-start))
	n, err := io.ReadFull(u.stream, data)
	data, u.position = data[:n], start+int64(n)
	if start == u.checked && err == nil {
		if crc := crc32.Update(u.crc, crc32.IEEETable, data); u.position < u.size || crc == u.wantedCRC {
			u.crc, u.checked = crc, u.position
		} else {
			// The last byte is left out, because a reader that gets all its bytes ignores the error.
			data, err = data[:n-1], damageError("wrong CRC")
		}
	}
	if err != nil {
		u.stream, err = nil, u.explain(err)
	}
	page.Fill(data, err)
	return err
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
