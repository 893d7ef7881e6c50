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
