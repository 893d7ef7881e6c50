//go:build !linux

package store

import (
	"os"
	"syscall"
)

// openReadOnly does not wait on a pipe that has a segment's name.
func openReadOnly(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
}
