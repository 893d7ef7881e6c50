//go:build unix

package archive

import (
	"math"
	"os"

	"golang.org/x/sys/unix"
)

// createNameless creates a private file that disappears when the process ends, even if it is killed.
func createNameless() (*os.File, error) {
	file, err := os.CreateTemp("", "kseg-")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(file.Name()); err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

func freeSpace(file *os.File) int64 {
	var disk unix.Statfs_t
	// Some file systems do not report their free space. A write then fails when they are full.
	if unix.Fstatfs(int(file.Fd()), &disk) != nil || disk.Blocks == 0 {
		return math.MaxInt64
	}
	return int64(min(float64(disk.Bavail)*float64(disk.Bsize), 1<<62))
}
