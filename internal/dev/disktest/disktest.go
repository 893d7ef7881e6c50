//go:build unix

// Package disktest is a store for tests and the benchmark, in which local directories pass for separate disks.
package disktest

import (
	"context"
	"io/fs"
	"slices"
	"strings"
	"syscall"

	"kseg/internal/store"
)

// Store gives each of Dirs its own device.
type Store struct {
	store.Local
	Dirs []string
	// BeforeRead is called before each read of a file in Dirs[disk], which fails if it does.
	BeforeRead func(ctx context.Context, disk int, path string, bytes int) error
}

func (s Store) diskOf(path string) int {
	return slices.IndexFunc(s.Dirs, func(dir string) bool { return strings.HasPrefix(path+"/", dir+"/") })
}

// Stat changes the device of each of Dirs.
func (s Store) Stat(ctx context.Context, path string) (fs.FileInfo, error) {
	info, err := s.Local.Stat(ctx, path)
	if err != nil {
		return nil, err
	}
	if stat, local := info.Sys().(*syscall.Stat_t); local {
		for range slices.Index(s.Dirs, path) + 1 {
			stat.Dev++
		}
	}
	return info, nil
}

// Open gives a file that calls BeforeRead.
func (s Store) Open(ctx context.Context, path string) (store.File, error) {
	opened, err := s.Local.Open(ctx, path)
	disk := s.diskOf(path)
	if err != nil || disk < 0 {
		return opened, err
	}
	return file{opened, func(bytes int) error { return s.BeforeRead(ctx, disk, path, bytes) }}, nil
}

type file struct {
	store.File
	beforeRead func(bytes int) error
}

func (f file) ReadAt(p []byte, position int64) (int, error) {
	if err := f.beforeRead(len(p)); err != nil {
		return 0, err
	}
	return f.File.ReadAt(p, position)
}
