//go:build linux || darwin || freebsd

package apply

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

func attributesOf(info fs.FileInfo) Attributes {
	stat := info.Sys().(*syscall.Stat_t)
	return Attributes{info.Mode(), int(stat.Uid), int(stat.Gid), info.ModTime()}
}

// allocatedBytes is the room that a file takes, which for a sparse one is far below its size.
func allocatedBytes(info fs.FileInfo) int64 { return info.Sys().(*syscall.Stat_t).Blocks * 512 }

// Space implements Disk.
//
//nolint:unconvert // The types differ from system to system.
func (LocalDisk) Space(dir string) (Space, error) {
	var stat unix.Stat_t
	var disk unix.Statfs_t
	if err := errors.Join(unix.Stat(dir, &stat), unix.Statfs(dir, &disk)); err != nil {
		return Space{}, err
	}
	blocks := int64(disk.Bavail)
	switch {
	case disk.Blocks == 0:
		// Some network file systems do not report their size.
		blocks = 1 << 40
	case os.Geteuid() == 0:
		blocks = int64(disk.Bfree)
	}
	return Space{uint64(stat.Dev), blocks * int64(disk.Bsize)}, nil
}

func checkWritable(dir string) error {
	if err := unix.Access(dir, unix.W_OK|unix.X_OK); err != nil {
		return fmt.Errorf("%s: cannot be changed: %w; run this as root or as its owner, on a disk that is mounted for writing", dir, err)
	}
	return nil
}

// lockFile takes a lock that Java's FileLock conflicts with. It is a read lock, which needs no write access, so
// lockFile then checks whether another kseg holds one too.
func lockFile(file *os.File) error {
	err := unix.FcntlFlock(file.Fd(), unix.F_SETLK, &unix.Flock_t{Type: unix.F_RDLCK})
	other := unix.Flock_t{Type: unix.F_WRLCK}
	if err == nil {
		err = unix.FcntlFlock(file.Fd(), unix.F_GETLK, &other)
	}
	if errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EACCES) || err == nil && other.Type != unix.F_UNLCK {
		return errLocked
	}
	return err
}
