//go:build linux || darwin || freebsd

package load

import (
	"io/fs"
	"math"
	"syscall"
)

// ownerOf reports false for a file that is not on the local disk.
func ownerOf(info fs.FileInfo) (owner, bool) {
	stat, local := info.Sys().(*syscall.Stat_t)
	if !local {
		return owner{}, false
	}
	return owner{stat.Uid, stat.Gid}, true
}

// diskStateOf assumes free space on a file system that does not report its size, such as some network file systems.
//
//nolint:unconvert // The types differ from system to system.
func diskStateOf(dir string) diskState {
	// This is ST_RDONLY on Linux, and MNT_RDONLY elsewhere.
	const readOnly = 1
	var stat syscall.Statfs_t
	if err := syscall.Statfs(dir, &stat); err != nil || stat.Blocks == 0 {
		return diskState{freeBytes: math.MaxInt64, readOnly: stat.Flags&readOnly != 0}
	}
	return diskState{int64(stat.Bavail) * int64(stat.Bsize), stat.Flags&readOnly != 0, stat.Files > 0 && stat.Ffree == 0}
}
