//go:build unix

package salvage

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"syscall"
)

// keepOwner does what is permitted: only root may give a file away, but its
// owner may still choose the group.
func keepOwner(path string, model fs.FileInfo) {
	if stat, ok := model.Sys().(*syscall.Stat_t); ok && os.Chown(path, int(stat.Uid), int(stat.Gid)) != nil {
		_ = os.Chown(path, -1, int(stat.Gid))
	}
}

func syncDir(path string) error {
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
