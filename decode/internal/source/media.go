package source

import (
	"errors"
	"slices"
	"syscall"
)

// IsMediaError reports whether a read failed because the device or the file system
// cannot give those bytes.
func IsMediaError(err error) bool {
	errno, ok := errors.AsType[syscall.Errno](err)
	return ok && (errno == syscall.EIO || slices.Contains(mediaErrors[:], errno))
}
