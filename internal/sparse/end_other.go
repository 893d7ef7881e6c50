//go:build !linux

package sparse

import "os"

// DataEnd is the size, since only Linux is asked for holes.
func DataEnd(_ *os.File, size int64) int64 { return size }
