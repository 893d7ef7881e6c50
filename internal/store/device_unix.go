//go:build unix

package store

import (
	"io/fs"
	"syscall"
)

func deviceOf(info fs.FileInfo) uint64 {
	if stat, local := info.Sys().(*syscall.Stat_t); local {
		return uint64(stat.Dev) //nolint:unconvert // It is narrower on some systems.
	}
	return 0
}
