package rebuild

import (
	"errors"
	"io/fs"

	"kseg/decode"
	"kseg/internal/store"
)

// IsCorrupt reports whether a file that could not be read counts as damaged. It does not if
// the user can fix the cause, such as a permission. Files.Failure reports the errors of a store.
func IsCorrupt(err error) bool {
	return !errors.Is(err, fs.ErrPermission) && !errors.Is(err, errors.ErrUnsupported) && !errors.Is(err, decode.ErrNotLog) &&
		!errors.Is(err, store.ErrDanglingLink)
}

// IsUnrecoverable reports whether a log that could not be read is known to have no more readable data.
func IsUnrecoverable(err error) bool {
	return errors.Is(err, decode.ErrText) || decode.IsMediaError(err)
}
