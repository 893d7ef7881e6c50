package sparse

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// DataEnd is where the hole at the end of a sparse file begins, or else its size.
func DataEnd(file *os.File, size int64) int64 {
	const minSparseSize = 64 << 10
	if size < minSparseSize {
		return size
	}
	end := int64(0)
	for end < size {
		start, err := file.Seek(end, unix.SEEK_DATA)
		if errors.Is(err, unix.ENXIO) {
			return end
		}
		if err != nil {
			return size
		}
		if end, err = file.Seek(start, unix.SEEK_HOLE); err != nil || end <= start {
			return size
		}
	}
	return size
}
