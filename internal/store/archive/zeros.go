package archive

import (
	"bytes"
	"io"
	"slices"
)

// A download that stops often leaves a file of the full size, with zeros in place of the rest.

// maxDataZeros is how many zeros at the end of a member still count as its own data.
// Most record batches end in a zero, which is the header count of their last record.
const maxDataZeros = 64

// isTarEnd reports whether the zeros after a tar's members are what a tar program writes: two
// blocks, and padding to a whole record. Other zeros stand where members were. size includes the zeros.
func isTarEnd(size, zeros int64, concatenated bool) bool {
	// Go, Java and BusyBox use 1. GNU tar, bsdtar and Python use 20, and pax 10. The rest are usual with tar -b.
	blockingFactors := []int64{1, 20, 10, 126, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 2048, 4096, 8192}
	if concatenated {
		// Each further factor would let more zeroed members pass for the end of a tar.
		blockingFactors = blockingFactors[:2]
	}
	return zeros >= endMarkerSize && slices.ContainsFunc(blockingFactors, func(factor int64) bool {
		return size%(factor*blockSize) == 0 && zeros-endMarkerSize < factor*blockSize
	})
}

// trimGzip leaves out the zeros at the end of a gzip file, unless they may be its trailer or bsdtar's
// padding. Zeros are valid deflate data, and would decompress to bytes that look like damage to a log.
func trimGzip(data *io.SectionReader) (*io.SectionReader, error) {
	const record = 20 * blockSize
	start, err := trailingZerosStart(data, data.Size())
	zeros := data.Size() - start
	if err != nil || zeros <= maxDataZeros || data.Size()%record == 0 && zeros < record+maxDataZeros {
		return data, err
	}
	return io.NewSectionReader(data, 0, start), nil
}

// trailingZerosStart returns where the zeros at the end of the first size bytes begin.
func trailingZerosStart(data io.ReaderAt, size int64) (int64, error) {
	for step := int64(blockSize); size > 0; step = min(16*step, 2<<20) {
		block := make([]byte, min(size, step))
		size -= int64(len(block))
		if n, err := data.ReadAt(block, size); n < len(block) {
			return 0, err
		}
		if used := bytes.TrimRight(block, "\x00"); len(used) > 0 {
			return size + int64(len(used)), nil
		}
	}
	return 0, nil
}
