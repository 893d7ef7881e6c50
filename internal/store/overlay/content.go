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

// Content is a file made of byte ranges of another, and of new bytes.
type Content struct {
	// Source may be nil if no range is taken from it.
	Source Source
	// Origin is the path of the source in the store below, if it lies there.
	Origin   string
	Modified time.Time

	pieces []Piece
	size   int64
}

// Piece is Data, or else bytes of the source from Position on.
type Piece struct {
	Data     []byte
	Position int64
	// start and end are its place in the Content.
	start, end int64
}

// Size counts its bytes.
func (p Piece) Size() int64 { return p.end - p.start }

// Pieces are the file's, in order. They must not be changed.
func (c *Content) Pieces() []Piece { return c.pieces }

// Append adds new bytes, which it keeps.
func (c *Content) Append(data []byte) {
	if len(data) > 0 {
		c.pieces = append(c.pieces, Piece{start: c.size, end: c.size + int64(len(data)), Data: data})
		c.size += int64(len(data))
	}
}

// Take adds a byte range of the source.
func (c *Content) Take(position, size int64) {
	c.size += size
	if n := len(c.pieces); n > 0 {
		if last := &c.pieces[n-1]; last.Data == nil && last.Position+last.Size() == position {
			last.end = c.size
			return
		}
	}
	c.pieces = append(c.pieces, Piece{start: c.size - size, end: c.size, Position: position})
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
		if piece.Data != nil {
			copy(part, piece.Data[at-piece.start:])
		} else if n, err := f.source.ReadAt(part, piece.Position+at-piece.start); n < len(part) {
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
