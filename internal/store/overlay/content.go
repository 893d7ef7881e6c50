package overlay

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"path/filepath"
	"sort"
	"time"

	"kseg/internal/store"
)

// Source opens the file that a Content takes bytes from.
type Source func(context.Context) (store.File, error)

// Content is a file made of stretches of another, and of new bytes.
type Content struct {
	// Source may be nil if no stretch is taken from it.
	Source   Source
	Modified time.Time

	pieces []piece
	size   int64
}

// piece is the bytes up to end: data, or else those of the source from position on.
type piece struct {
	start, end, position int64
	data                 []byte
}

// Append adds new bytes, which it keeps.
func (c *Content) Append(data []byte) {
	if len(data) > 0 {
		c.pieces = append(c.pieces, piece{start: c.size, end: c.size + int64(len(data)), data: data})
		c.size += int64(len(data))
	}
}

// Take adds a stretch of the source.
func (c *Content) Take(position, size int64) {
	c.size += size
	if n := len(c.pieces); n > 0 {
		if last := &c.pieces[n-1]; last.data == nil && last.position+last.end-last.start == position {
			last.end = c.size
			return
		}
	}
	c.pieces = append(c.pieces, piece{start: c.size - size, end: c.size, position: position})
}

// Size is the file's.
func (c *Content) Size() int64 { return c.size }

// Info describes the file, as if it lay at path.
func (c *Content) Info(path string) fs.FileInfo {
	return store.NewInfo(filepath.Base(path), c.size, 0o644, c.Modified)
}

// Open opens the file, as if it lay at path.
func (c *Content) Open(ctx context.Context, path string) (_ store.File, err error) {
	f := &file{Content: c, info: c.Info(path)}
	if c.Source != nil {
		if f.source, err = c.Source(ctx); err != nil {
			return nil, err
		}
	}
	return f, nil
}

type file struct {
	*Content
	info   fs.FileInfo
	source store.File
}

func (f *file) Info() fs.FileInfo { return f.info }

func (f *file) Close() error {
	if f.source == nil {
		return nil
	}
	return f.source.Close()
}

func (f *file) ReadAt(p []byte, at int64) (int, error) {
	read := 0
	for i := sort.Search(len(f.pieces), func(i int) bool { return f.pieces[i].end > at }); read < len(p); i++ {
		if i == len(f.pieces) {
			return read, io.EOF
		}
		piece := f.pieces[i]
		part := p[read:][:min(int64(len(p)-read), piece.end-at)]
		if piece.data != nil {
			copy(part, piece.data[at-piece.start:])
		} else if n, err := f.source.ReadAt(part, piece.position+at-piece.start); n < len(part) {
			if errors.Is(err, io.EOF) {
				// It is the source that has shrunk, not this file that ends.
				err = io.ErrUnexpectedEOF
			}
			return read + n, err
		}
		read, at = read+len(part), at+int64(len(part))
	}
	return read, nil
}
