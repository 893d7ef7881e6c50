//go:build linux || darwin || freebsd

package inventory

import (
	"os"

	"golang.org/x/sys/unix"
)

// isLocked reports whether a broker holds its lock on the file. It takes no lock, so it stops no start.
// A node whose lock cannot be seen is judged as stopped, which is the stricter case.
func isLocked(path string) bool {
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return false
	}
	defer file.Close()
	lock := unix.Flock_t{Type: unix.F_RDLCK}
	return unix.FcntlFlock(file.Fd(), unix.F_GETLK, &lock) == nil && lock.Type != unix.F_UNLCK
}
