package tiered

import (
	"errors"
	"fmt"
	"io"
	"sort"
	"sync"

	"kseg/internal/store"
	"kseg/internal/store/foreign"
)

// blockBytes is the least that is fetched and decompressed at once, however small the chunks.
const blockBytes = 256 << 10

// BadChunk is a chunk that does not decrypt or decompress to its part of the segment.
type BadChunk struct {
	// Part is Log, or the encrypted index that the chunk is.
	Part Part
	// Number counts from 1. Position and Length say where the chunk is in the object, and Original where it
	// starts in the segment.
	Number                     int
	Position, Length, Original int64
	Err                        error
}

// chunkedLog reads a log object of compressed or encrypted chunks as the original segment.
type chunkedLog struct {
	object  store.File
	segment *RemoteSegment
	cache   *Cache
	*chunkIndex
	// completeChunks counts the chunks that the object holds completely. A block is chunksPerBlock chunks, which are
	// read together.
	completeChunks, chunksPerBlock int
	readingAhead                   sync.WaitGroup
}

func newChunkedLog(object store.File, rs *RemoteSegment, cache *Cache) (*chunkedLog, error) {
	c := rs.chunks
	if min(c.chunkSize, c.segmentSize) > maxChunkBytes {
		return nil, foreign.UnsupportedError(fmt.Sprintf("has chunks of %d bytes, and the limit is 256 MiB", c.chunkSize))
	}
	whole := sort.Search(c.chunkCount(), func(i int) bool { return c.storedStart(i+1) > object.Info().Size() })
	return &chunkedLog{object: object, segment: rs, cache: cache, chunkIndex: c, completeChunks: whole, chunksPerBlock: int(max(1, blockBytes/c.chunkSize))}, nil
}

func (l *chunkedLog) ReadAt(p []byte, position int64) (n int, err error) {
	for n < len(p) {
		at := position + int64(n)
		if at < 0 || at >= l.originalStart(l.completeChunks) {
			return n, io.EOF
		}
		block := int(at/l.chunkSize) / l.chunksPerBlock
		l.readAhead(block)
		if err := l.readBlock(block, func(data []byte) { n += copy(p[n:], data[at-l.originalStart(block*l.chunksPerBlock):]) }); err != nil {
			return n, err
		}
	}
	return n, nil
}

// readAhead decompresses the next block on another core, if the reads are sequential.
func (l *chunkedLog) readAhead(block int) {
	cached := func(block int) bool { return l.cache.blocks.Has(cacheKey{l.segment.Path(Log), block}) }
	if block >= 2 && (block+1)*l.chunksPerBlock < l.completeChunks && !cached(block+1) && cached(block-1) {
		// A failed block is not cached, so the read that needs it gets the error itself.
		l.readingAhead.Go(func() { _ = l.readBlock(block+1, func([]byte) {}) })
	}
}

// readBlock calls read with a block's original bytes, which it takes from the cache or else fetches and decodes.
func (l *chunkedLog) readBlock(block int, read func([]byte)) error {
	first := block * l.chunksPerBlock
	until := min(first+l.chunksPerBlock, l.completeChunks)
	size := l.originalStart(until) - l.originalStart(first)
	return l.cache.readBlock(cacheKey{l.segment.Path(Log), block}, size, func() ([]byte, error) {
		// The size is rounded up, so that the buffer fits the next block too.
		storedSize := l.storedStart(until) - l.storedStart(first)
		stored := l.cache.blocks.Buffer(storedSize + -storedSize&(blockBytes-1))[:storedSize]
		defer l.cache.blocks.Recycle(stored)
		if err := readFull(l.object, stored, l.storedStart(first)); err != nil {
			return nil, err
		}
		data := l.cache.blocks.Buffer(size + zstdSlack)[:0]
		for i := first; i < until; i++ {
			data = l.appendChunk(data, i, stored[l.storedStart(i)-l.storedStart(first):l.storedStart(i+1)-l.storedStart(first)])
		}
		return data, nil
	}, read)
}

// appendChunk fills a bad chunk with 0xff, so that the scanner finds damage there and reads on after it.
// Zeros would look like a preallocated log.
func (l *chunkedLog) appendChunk(data []byte, i int, stored []byte) []byte {
	want := int(l.originalStart(i+1) - l.originalStart(i))
	out, err := l.decodeChunk(stored, data[len(data):len(data):len(data)+want+zstdSlack])
	if err == nil && len(out) != want {
		err = fmt.Errorf("holds %d bytes, not %d", len(out), want)
	}
	place := data[len(data) : len(data)+want]
	switch {
	case err != nil:
		l.segment.addBadChunk(BadChunk{Log, i + 1, l.storedStart(i), int64(len(stored)), l.originalStart(i), err})
		fillAsBad(place)
	case &out[0] != &place[0]:
		copy(place, out)
	}
	return data[:len(data)+want]
}

// decodeChunk undoes the plug-in's steps, which are compression and then encryption. It may overwrite stored, and use dst.
func (l *chunkedLog) decodeChunk(stored, dst []byte) (_ []byte, err error) {
	if cipher := l.segment.cipher; cipher != nil {
		if stored, err = cipher.decrypt(stored); err != nil || l.uncompressed {
			return stored, err
		}
	}
	if dst, err = unzstd(stored, dst); err != nil {
		return nil, fmt.Errorf("cannot be decompressed: %w", err)
	}
	return dst, nil
}

func fillAsBad(data []byte) {
	for i := range data {
		data[i] = 0xff
	}
}

func (l *chunkedLog) Close() error {
	l.readingAhead.Wait()
	return l.object.Close()
}

var errShrunk = errors.New("became shorter while it was being read")

func readFull(data io.ReaderAt, p []byte, position int64) error {
	switch n, err := data.ReadAt(p, position); {
	case n == len(p):
		return nil
	case errors.Is(err, io.EOF):
		return errShrunk
	default:
		return err
	}
}

func readRange(data io.ReaderAt, position, size int64) ([]byte, error) {
	p := make([]byte, size)
	if err := readFull(data, p, position); err != nil {
		return nil, err
	}
	return p, nil
}
