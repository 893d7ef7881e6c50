package store

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// openReadOnly leaves even the access time alone where that is permitted, and
// does not wait on a pipe that has a segment's name.
func openReadOnly(path string) (*os.File, error) {
	const flags = os.O_RDONLY | unix.O_NONBLOCK
	file, err := os.OpenFile(path, flags|unix.O_NOATIME, 0)
	if errors.Is(err, unix.EPERM) {
		return os.OpenFile(path, flags, 0)
	}
	return file, err
}

// dataEnd is where the hole at the end of a sparse file begins, or else its size.
func dataEnd(file *os.File, size int64) int64 {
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
