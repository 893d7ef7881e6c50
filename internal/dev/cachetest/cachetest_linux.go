package cachetest

import (
	"io/fs"
	"os"
	"path/filepath"
	"unsafe"

	"golang.org/x/sys/unix"
)

// eachFile opens path, or each file below it.
func eachFile(root string, visit func(file *os.File, size int64) error) error {
	return filepath.Walk(root, func(path string, info fs.FileInfo, err error) error {
		if err != nil || !info.Mode().IsRegular() || info.Size() == 0 {
			return err
		}
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		return visit(file, info.Size())
	})
}

// Drop removes a file, or all below a directory, from the cache. On tmpfs it has no effect.
func Drop(path string) error {
	return eachFile(path, func(file *os.File, _ int64) error {
		if err := unix.SyncFileRange(int(file.Fd()), 0, 0, unix.SYNC_FILE_RANGE_WRITE_AND_WAIT); err != nil {
			return err
		}
		return unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED)
	})
}

// Load brings a range of a file into the cache, and nothing around it.
func Load(path string, position, length int64) error {
	return eachFile(path, func(file *os.File, _ int64) error {
		if err := unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_RANDOM); err != nil {
			return err
		}
		_, err := file.ReadAt(make([]byte, length), position)
		return err
	})
}

// Cached has a 1 for each page that is cached, and else a 0, of a file or of all below a directory.
func Cached(path string) (pages []byte, err error) {
	err = eachFile(path, func(file *os.File, size int64) error {
		mapped, err := unix.Mmap(int(file.Fd()), 0, int(size), unix.PROT_NONE, unix.MAP_SHARED)
		if err != nil {
			return err
		}
		defer func() { _ = unix.Munmap(mapped) }()
		own := make([]byte, (len(mapped)-1)/os.Getpagesize()+1)
		if _, _, errno := unix.Syscall(unix.SYS_MINCORE, uintptr(unsafe.Pointer(&mapped[0])), uintptr(size), uintptr(unsafe.Pointer(&own[0]))); errno != 0 {
			return errno
		}
		pages = append(pages, own...)
		return nil
	})
	return pages, err
}
