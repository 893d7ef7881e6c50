//go:build linux || darwin || freebsd

package rebuild

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"syscall"
)

// keepOwner does what is permitted: only root may change a file's owner, but its owner may still choose the group.
func keepOwner(path string, model fs.FileInfo) {
	if stat, ok := model.Sys().(*syscall.Stat_t); ok && os.Chown(path, int(stat.Uid), int(stat.Gid)) != nil {
		_ = os.Chown(path, -1, int(stat.Gid))
	}
}

// SyncDir makes a directory's entries durable.
func (LocalDisk) SyncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	// Some network file systems cannot sync a directory.
	if err = dir.Sync(); errors.Is(err, syscall.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		err = nil
	}
	return cmp.Or(err, dir.Close())
}

// FreeBytes counts what an ordinary user may take.
func (LocalDisk) FreeBytes(path string) (int64, bool) {
	var stat syscall.Statfs_t
	if syscall.Statfs(path, &stat) != nil || stat.Blocks == 0 {
		return 0, false
	}
	return int64(stat.Bavail) * int64(stat.Bsize), true //nolint:unconvert // The types differ from system to system.
}
