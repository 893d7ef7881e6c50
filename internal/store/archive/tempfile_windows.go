package archive

import (
	"crypto/rand"
	"math"
	"os"
	"path/filepath"

	"golang.org/x/sys/windows"
)

// createNameless creates a file that disappears when the process ends, even if it is killed.
func createNameless() (*os.File, error) {
	const flags = os.O_RDWR | os.O_CREATE | os.O_EXCL | windows.O_FILE_FLAG_DELETE_ON_CLOSE
	return os.OpenFile(filepath.Join(os.TempDir(), "kseg-"+rand.Text()), flags, 0o600)
}

func freeSpace(file *os.File) int64 {
	var free uint64
	dir, err := windows.UTF16PtrFromString(filepath.Dir(file.Name()))
	if err != nil || windows.GetDiskFreeSpaceEx(dir, &free, nil, nil) != nil {
		return math.MaxInt64
	}
	return int64(min(free, 1<<62))
}
