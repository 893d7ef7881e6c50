package store

import (
	"context"
	"errors"
	"io/fs"
	"os"

	"kseg/internal/sparse"
	"kseg/internal/store/pagecache"
)

// ErrDanglingLink is not fs.ErrNotExist, which would look like a file that a broker has just removed.
var ErrDanglingLink = errors.New("is a link that leads to no such file or directory")

// Local is the local disk.
type Local struct {
	// Deferred, if set, keeps the pages of small reads in the page cache until Close.
	Deferred *pagecache.Deferred
}

// Close drops the pages that were kept.
func (l Local) Close() error {
	l.Deferred.Drop()
	return nil
}

// List follows symbolic links far enough to recognise directories.
func (Local) List(_ context.Context, dir string) ([]Entry, error) {
	file, err := openLocal(dir)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	found, err := file.ReadDir(-1)
	entries := make([]Entry, len(found))
	for i, entry := range found {
		entries[i] = Entry{Name: entry.Name(), Dir: entry.IsDir(), Link: entry.Type()&fs.ModeSymlink != 0}
		if entries[i].Link {
			info, err := os.Stat(Join(dir, entry.Name()))
			entries[i].Dir = err == nil && info.IsDir()
		}
	}
	return entries, err
}

// Stat follows symbolic links.
func (Local) Stat(_ context.Context, path string) (fs.FileInfo, error) { return os.Stat(path) }

// Open opens a file read-only. Reading it leaves the page cache as it was.
func (l Local) Open(_ context.Context, path string) (File, error) {
	file, err := openLocal(path)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err != nil {
		file.Close()
		return nil, err
	}
	return &localFile{pagecache.NewReader(file, info.Size(), l.Deferred), file, info}, nil
}

func openLocal(path string) (*os.File, error) {
	file, err := openReadOnly(path)
	if errors.Is(err, fs.ErrNotExist) {
		if info, linkErr := os.Lstat(path); linkErr == nil && info.Mode()&fs.ModeSymlink != 0 {
			err = &fs.PathError{Op: "open", Path: path, Err: ErrDanglingLink}
		}
	}
	return file, err
}

type localFile struct {
	*pagecache.Reader
	file *os.File
	info fs.FileInfo
}

func (f *localFile) Info() fs.FileInfo { return f.info }

func (f *localFile) DataEnd() int64 { return sparse.DataEnd(f.file, f.info.Size()) }
