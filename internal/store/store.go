// Package store reads inputs. It has a small interface, its implementation for the
// local disk, and a tree that sends each path to the store that holds it.
//
// A path is the string that the user sees, in whichever store it lies. A store
// only reads.
package store

import (
	"context"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"
)

// Store lists and reads files. Its methods may be called from several goroutines.
// An error for a path that is not there wraps fs.ErrNotExist.
type Store interface {
	// List gives a directory's entries, in any order.
	List(ctx context.Context, dir string) ([]Entry, error)
	// Stat describes a file or a directory.
	Stat(ctx context.Context, path string) (fs.FileInfo, error)
	// Open opens a file. Its reads end when ctx does.
	Open(ctx context.Context, path string) (File, error)
}

// Entry is a name in a directory.
type Entry struct {
	Name string
	// Dir is true of a symbolic link to a directory too.
	Dir, Link bool
	// Info is nil where the listing does not give it, as on the local disk.
	Info fs.FileInfo
}

// PrefixLister is a Store that can list part of a directory more cheaply than all of it.
type PrefixLister interface {
	// ListPrefix gives the entries of dir whose names begin with prefix.
	ListPrefix(ctx context.Context, dir, prefix string) ([]Entry, error)
}

// ListPrefix gives the entries of dir whose names begin with prefix.
func ListPrefix(ctx context.Context, s Store, dir, prefix string) ([]Entry, error) {
	if lister, narrows := s.(PrefixLister); narrows && prefix != "" {
		return lister.ListPrefix(ctx, dir, prefix)
	}
	entries, err := s.List(ctx, dir)
	return slices.DeleteFunc(entries, func(e Entry) bool { return !strings.HasPrefix(e.Name, prefix) }), err
}

// File is an open file, which may be read from several goroutines.
type File interface {
	io.ReaderAt
	io.Closer
	// Info is the file as it was when opened.
	Info() fs.FileInfo
}

// Sparse is a File that can tell where the hole at its end begins.
type Sparse interface {
	// DataEnd is the position from which the file holds only zeros that are not stored.
	DataEnd() int64
}

// DataEnd is where the hole at the end of a sparse file begins, or else its size.
func DataEnd(file File) int64 {
	if sparse, tells := file.(Sparse); tells {
		return sparse.DataEnd()
	}
	return file.Info().Size()
}

// Unchanged reports whether two calls of Stat saw the same file, with no write in between.
func Unchanged(before, after fs.FileInfo) bool {
	// Only the local disk's files have an identity.
	replaced := os.SameFile(before, before) && !os.SameFile(before, after)
	return !replaced && before.Size() == after.Size() && before.ModTime().Equal(after.ModTime())
}

// NewInfo describes a file of a store other than the local disk.
func NewInfo(name string, size int64, mode fs.FileMode, modified time.Time) fs.FileInfo {
	return &info{name, size, mode, modified}
}

type info struct {
	name     string
	size     int64
	mode     fs.FileMode
	modified time.Time
}

func (i *info) Name() string       { return i.name }
func (i *info) Size() int64        { return i.size }
func (i *info) Mode() fs.FileMode  { return i.mode }
func (i *info) ModTime() time.Time { return i.modified }
func (i *info) IsDir() bool        { return i.mode.IsDir() }
func (i *info) Sys() any           { return nil }
