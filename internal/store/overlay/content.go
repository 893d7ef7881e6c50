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

// Content is a file made of byte ranges of others, and of new bytes.
type Content struct {
	// Source is the file that AppendRange takes from.
	Source   Source
	Modified time.Time
	// Model, if set, gives the file its mode and owner.
	Model fs.FileInfo

	pieces []piece
	size   int64
}

// piece is data, or else bytes of a source from a position on.
type piece struct {
	data     []byte
	source   *Source
	position int64
	// start and end are its place in the Content.
	start, end int64
}

// Append adds new bytes, which it keeps.
func (c *Content) Append(data []byte) {
	if len(data) > 0 {
		c.pieces = append(c.pieces, piece{start: c.size, end: c.size + int64(len(data)), data: data})
		c.size += int64(len(data))
	}
}

// AppendRange adds a byte range of Source.
func (c *Content) AppendRange(position, size int64) { c.AppendRangeOf(&c.Source, position, size) }

// AppendRangeOf adds a byte range of any file.
func (c *Content) AppendRangeOf(source *Source, position, size int64) {
	c.size += size
	if n := len(c.pieces); n > 0 {
		if last := &c.pieces[n-1]; last.source == source && last.position+last.end-last.start == position {
			last.end = c.size
			return
		}
	}
	c.pieces = append(c.pieces, piece{start: c.size - size, end: c.size, source: source, position: position})
}

// Size is the size of the file.
func (c *Content) Size() int64 { return c.size }

// Info describes the file, as if it lay at path.
func (c *Content) Info(path string) fs.FileInfo {
	if c.Model == nil {
		return store.NewInfo(filepath.Base(path), c.size, 0o644, c.Modified)
	}
	return ownedInfo{store.NewInfo(filepath.Base(path), c.size, c.Model.Mode(), c.Modified), c.Model}
}

// ownedInfo is a FileInfo with the owner that model has.
type ownedInfo struct {
	fs.FileInfo
	model fs.FileInfo
}

func (i ownedInfo) Sys() any { return i.model.Sys() }

// Open opens the file, as if it lay at path.
func (c *Content) Open(ctx context.Context, path string) (store.File, error) {
	f := &file{Content: c, info: c.Info(path), sources: map[*Source]store.File{}}
	for _, p := range c.pieces {
		if p.source != nil && f.sources[p.source] == nil {
			source, err := (*p.source)(ctx)
			if err != nil {
				return nil, errors.Join(err, f.Close())
			}
			f.sources[p.source] = source
		}
	}
	return f, nil
}

// file is an open Content.
type file struct {
	*Content
	info    fs.FileInfo
	sources map[*Source]store.File
}

func (f *file) Info() fs.FileInfo { return f.info }

func (f *file) Close() (err error) {
	for _, source := range f.sources {
		err = errors.Join(err, source.Close())
	}
	return err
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
		} else if n, err := f.sources[piece.source].ReadAt(part, piece.position+at-piece.start); n < len(part) {
			if errors.Is(err, io.EOF) {
				// The source has become shorter. This is not the end of this file.
				err = io.ErrUnexpectedEOF
			}
			return read + n, err
		}
		read, at = read+len(part), at+int64(len(part))
	}
	return read, nil
}
