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
	"kseg/internal/store/compressed"
)

// pageSize is how much of a member is decompressed and cached at a time.
const pageSize = 128 << 10

func formatOfMethod(method uint16) (compressed.Format, bool) {
	format, known := map[uint16]compressed.Format{12: compressed.Bzip2, 93: compressed.Zstd, 95: compressed.XZ}[method]
	return format, known
}

// compressedMember reads a compressed member of a zip at any position. It caches the latest pages for
// readers that are a little behind, and keeps checkpoints for readers that jump back.
type compressedMember struct {
	ctx       context.Context
	data      *io.SectionReader
	method    uint16
	size      int64
	wantedCRC uint32
	// truncated says that the zip is cut off inside the member.
	truncated bool

	mutex sync.Mutex
	// stream is the decompressor, whose next byte is the member's at position.
	stream   io.Reader
	position int64
	// pages are keyed by their start. One that is too short has an error.
	pages blockcache.Cache[int64]
	// checkpoints are the places at which a deflate stream can be resumed.
	checkpoints []flate.InflateCheckpoint
	// crc covers the member's first checkedBytes.
	crc          uint32
	checkedBytes int64
}

// ReadAt relies on its caller not to read past the member's end.
func (m *compressedMember) ReadAt(p []byte, position int64) (n int, err error) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	for n < len(p) {
		within := (position + int64(n)) % pageSize
		start := position + int64(n) - within
		if err := m.loadPage(start); err != nil {
			return n, err
		}
		page, _ := m.pages.Acquire(start, pageSize)
		data, err := page.Wait(m.ctx)
		n += copy(p[n:], data[min(within, int64(len(data))):])
		m.pages.Release(page)
		if err != nil && n < len(p) {
			return n, err
		}
	}
	return n, nil
}

// loadPage decompresses as far as the page at start, unless that is in the cache.
func (m *compressedMember) loadPage(start int64) error {
	if m.pages.Has(start) {
		return nil
	}
	if err := m.rewind(start); err != nil {
		return err
	}
	for m.position < start {
		if err := m.decompressNextPage(); err != nil {
			return err
		}
	}
	_ = m.decompressNextPage() // The page keeps its error.
	return nil
}

func (m *compressedMember) decompressNextPage() error {
	start := m.position
	m.pages.Remove(start)
	page, _ := m.pages.Acquire(start, pageSize)
	defer m.pages.Release(page)
	data := m.pages.Buffer(min(pageSize, m.size-start))
	n, err := io.ReadFull(m.stream, data)
	data, m.position = data[:n], start+int64(n)
	if start == m.checkedBytes && err == nil {
		if crc := crc32.Update(m.crc, crc32.IEEETable, data); m.position < m.size || crc == m.wantedCRC {
			m.crc, m.checkedBytes = crc, m.position
		} else {
			// The last byte is left out, because a reader that gets all its bytes ignores the error.
			data, err = data[:n-1], damageError("wrong CRC")
		}
	}
	if err != nil {
		m.stream, err = nil, m.memberError(err)
	}
	page.Fill(data, err)
	return err
}

// memberError turns a decompressor's error into errCutMember or errDamagedMember, unless a read failed.
func (m *compressedMember) memberError(err error) error {
	_, corrupt := errors.AsType[flate.CorruptInputError](err)
	switch {
	case asIncomplete(err) == nil && !corrupt:
		return err
	case m.truncated:
		return errCutMember
	}
	return errDamagedMember
}

// rewind restarts the stream at a page at or before start, unless going on from where it is costs less.
func (m *compressedMember) rewind(start int64) error {
	var from flate.InflateCheckpoint
	reach := min(start, m.checkedBytes)
	if i := sort.Search(len(m.checkpoints), func(i int) bool { return m.checkpoints[i].UncompressedOffset > reach }); i > 0 {
		from = m.checkpoints[i-1]
	}
	if m.stream != nil && from.UncompressedOffset <= m.position && m.position <= start {
		return nil
	}
	rest := io.NewSectionReader(m.data, from.CompressedOffset, m.data.Size()-from.CompressedOffset)
	if format, _ := formatOfMethod(m.method); m.method == zip.Deflate {
		buffered := bufio.NewReaderSize(rest, int(min(rest.Size(), 64<<10)))
		m.stream = flate.NewReaderOpts(buffered, flate.WithResumeFrom(from), flate.WithEobCallback(m.addCheckpoint))
	} else {
		m.stream = compressed.NewReader(format, rest)
	}
	skip := -from.UncompressedOffset & (pageSize - 1)
	m.position = from.UncompressedOffset + skip
	if _, err := io.CopyN(io.Discard, m.stream, skip); err != nil {
		m.stream = nil
		return m.memberError(err)
	}
	return nil
}

// addCheckpoint keeps up to 128 checkpoints, of 32 KiB each.
func (m *compressedMember) addCheckpoint(checkpoint flate.InflateCheckpoint) {
	last := int64(0)
	if len(m.checkpoints) > 0 {
		last = m.checkpoints[len(m.checkpoints)-1].UncompressedOffset
	}
	if checkpoint.UncompressedOffset-last >= max(1<<20, m.size/128) && !checkpoint.Final {
		checkpoint.Window = bytes.Clone(checkpoint.Window)
		m.checkpoints = append(m.checkpoints, checkpoint)
	}
}
