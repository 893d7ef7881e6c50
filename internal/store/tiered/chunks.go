package tiered

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"sync"

	"github.com/klauspost/compress/zstd"

	"kseg/format"
)

// The authors of Aiven's plug-in advise chunks of 4 MiB, which is 256 for a segment of 1 GiB.
const (
	maxChunkBytes = 256 << 20
	maxChunks     = 1 << 21
)

// chunkIndex says where each chunk of a segment is in the log object.
type chunkIndex struct {
	// chunkSize is the original size of each chunk but the last, and segmentSize that of all together.
	chunkSize, segmentSize int64
	// ends has where each chunk ends in the object. If it is nil, the last chunk is stored in finalStored bytes
	// and every other in fixedStored.
	ends                     []int64
	fixedStored, finalStored int64
	// uncompressed says that the chunks are only encrypted.
	uncompressed bool
}

func (c *chunkIndex) chunkCount() int { return int((c.segmentSize + c.chunkSize - 1) / c.chunkSize) }

// storedStart returns where chunk i starts in the object. For i = chunkCount(), that is the object's size.
func (c *chunkIndex) storedStart(i int) int64 {
	switch {
	case i == 0:
		return 0
	case c.ends != nil:
		return c.ends[i-1]
	case i == c.chunkCount():
		return int64(i-1)*c.fixedStored + c.finalStored
	}
	return int64(i) * c.fixedStored
}

// originalStart is where chunk i starts in the segment.
func (c *chunkIndex) originalStart(i int) int64 { return min(int64(i)*c.chunkSize, c.segmentSize) }

// maxStoredChunkSize is more than any chunk takes after compression or encryption. It limits the memory for reading one.
func (c *chunkIndex) maxStoredChunkSize() int64 { return c.chunkSize + c.chunkSize/8 + 1024 }

type chunkIndexJSON struct {
	Type                                            string
	OriginalChunkSize, OriginalFileSize             int64
	TransformedChunkSize, FinalTransformedChunkSize int64
	TransformedChunks                               []byte
}

func (j *chunkIndexJSON) parse() (*chunkIndex, error) {
	c := &chunkIndex{chunkSize: j.OriginalChunkSize, segmentSize: j.OriginalFileSize, fixedStored: j.TransformedChunkSize, finalStored: j.FinalTransformedChunkSize}
	if c.chunkSize <= 0 || min(c.segmentSize, c.fixedStored, c.finalStored) < 0 || max(c.chunkSize, c.segmentSize, c.fixedStored, c.finalStored) > math.MaxInt32 {
		return nil, errors.New("its chunk index has a size that no segment can have")
	}
	var err error
	if j.Type == "variable" {
		c.ends, err = parseChunkEnds(j.TransformedChunks, c.chunkCount())
	} else if j.Type != "fixed" {
		err = fmt.Errorf("its chunk index has the unknown type %.20q", j.Type)
	}
	largest := max(c.fixedStored, c.finalStored)
	for i, end := range c.ends {
		largest = max(largest, end-c.storedStart(i))
	}
	if largest > c.maxStoredChunkSize() {
		err = fmt.Errorf("it has a chunk of %d bytes stored in %d", c.chunkSize, largest)
	}
	return c, err
}

// parseChunkEnds reads a manifest's transformedChunks. That is a zstd frame with the number of chunks, a
// base, a width, each size but the last as width bytes to add to the base, and the last size.
func parseChunkEnds(frame []byte, chunks int) ([]int64, error) {
	if chunks > maxChunks {
		return nil, fmt.Errorf("it has %d chunks, and the limit is %d", chunks, maxChunks)
	}
	const fields = 4 + 4 + 1 + 4
	sizes, err := unzstd(frame, make([]byte, 0, fields+4*chunks+zstdSlack))
	if err != nil {
		return nil, fmt.Errorf("its chunk sizes cannot be decompressed (%w)", err)
	}
	c := format.NewCursor(sizes)
	if count := c.Int(4); count != int64(chunks) {
		return nil, fmt.Errorf("it lists %d chunks for a segment of %d", count, chunks)
	}
	var base, width, end int64
	if chunks > 1 {
		if base, width = c.Int(4), c.Int(1); base < 0 || width < 1 || width > 4 {
			return nil, fmt.Errorf("its chunk sizes have the base %d and the width %d", base, width)
		}
	}
	ends := make([]int64, chunks)
	for i := range ends {
		if i == chunks-1 {
			base, width = 0, 4
		}
		size := int64(0)
		for range width {
			size = size<<8 | c.Int(1)&0xff
		}
		end += base + size
		ends[i] = end
	}
	if c.Err() != nil || c.Pos() != len(sizes) {
		return nil, fmt.Errorf("its %d chunk sizes take %d bytes", chunks, len(sizes))
	}
	return ends, nil
}

// zstdSlack lets the decoder use its fast path, which writes past the end.
const zstdSlack = 64

var zstdDecoder = sync.OnceValues(func() (*zstd.Decoder, error) {
	return zstd.NewReader(nil, zstd.WithDecodeAllCapLimit(true), zstd.WithDecoderConcurrency(0))
})

// unzstd appends to dst, within its capacity.
func unzstd(frame, dst []byte) ([]byte, error) {
	decoder, err := zstdDecoder()
	if err != nil {
		return nil, err
	}
	return decoder.DecodeAll(frame, dst)
}

var (
	zstdMagic    = []byte{0x28, 0xb5, 0x2f, 0xfd}
	errNotAChunk = errors.New("no chunk of the plug-in's starts here")
)

// findChunks builds the index of a compressed log that has no manifest, from its zstd frames. With an
// error, it returns the chunks found so far.
func findChunks(object io.ReaderAt, size int64) (*chunkIndex, error) {
	c := &chunkIndex{chunkSize: 1, ends: []int64{}}
	frames := bufio.NewReaderSize(io.NewSectionReader(object, 0, size), blockBytes)
	for end := int64(0); end < size && c.segmentSize%c.chunkSize == 0 && len(c.ends) < maxChunks && c.segmentSize <= math.MaxInt32; {
		stored, original, err := skipFrame(frames)
		if err == nil && len(c.ends) == 0 {
			c.chunkSize = original
		}
		switch {
		case errors.Is(err, io.EOF):
			return c, nil
		case err != nil || original > c.chunkSize || stored > c.maxStoredChunkSize():
			// The rest of the object becomes one last chunk, which is reported as bad when it is read.
			if c.ends, c.segmentSize = append(c.ends, min(size, end+c.maxStoredChunkSize())), c.segmentSize+c.chunkSize; errors.Is(err, errNotAChunk) {
				err = nil
			}
			return c, err
		}
		end += stored
		c.ends, c.segmentSize = append(c.ends, end), c.segmentSize+original
	}
	return c, nil
}

// skipFrame reads past one zstd frame, and returns its size as stored and as decompressed.
func skipFrame(r *bufio.Reader) (stored, original int64, err error) {
	var header zstd.Header
	head, err := r.Peek(zstd.HeaderMaxSize)
	if header.Decode(head) != nil || !header.HasFCS || header.FrameContentSize == 0 || header.FrameContentSize > maxChunkBytes {
		if err == nil {
			err = errNotAChunk
		}
		return 0, 0, err
	}
	const blockHeader, repeatedByte, checksum = 3, 1, 4
	for skip, last := header.HeaderSize, false; ; {
		if _, err := r.Discard(skip); err != nil {
			return 0, 0, err
		}
		if stored += int64(skip); last {
			return stored, int64(header.FrameContentSize), nil
		}
		if head, err = r.Peek(blockHeader); err != nil {
			return 0, 0, err
		}
		block := int(binary.LittleEndian.Uint16(head)) | int(head[2])<<16
		if last, skip = block&1 == 1, blockHeader+block>>3; block>>1&3 == repeatedByte {
			skip = blockHeader + 1
		}
		if last && header.HasCheckSum {
			skip += checksum
		}
	}
}
