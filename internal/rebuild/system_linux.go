package rebuild

import (
	"os"

	"golang.org/x/sys/unix"
)

// startWriting is only a hint: Sync reports what fails.
func startWriting(file *os.File, position, size int64) {
	_ = unix.SyncFileRange(int(file.Fd()), position, size, unix.SYNC_FILE_RANGE_WRITE)
}
