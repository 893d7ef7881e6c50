// Package archive reads a tar or a zip as a folder.
//
// A plain tar and a zip are read in place. Any other is unpacked once, into one
// temporary file that has no name. A member's name is only ever a key in memory.
package archive

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"kseg/format"
	"kseg/internal/store"
)

const (
	maxMembers = 1_000_000
	// maxNameBytes bounds the names of all members together.
	maxNameBytes = 200 << 20
	maxDepth     = 64
)

var (
	errNoMember = fmt.Errorf("the archive has no such member: %w", fs.ErrNotExist)
	errLink     = errors.New("is a symbolic link in the archive, and is not followed; pack what it leads to, as with tar -h")
	errNoTarget = errors.New("is a hard link to a file that the archive does not hold")
	errDepth    = errors.New("has a member more than 64 folders deep")
	errMembers  = errors.New("has over 1,000,000 members, or over 200 MiB of their names, far more than a broker's disk")
)

// member is a file or a folder in an archive.
type member struct {
	mode     fs.FileMode
	size     int64
	modified time.Time
	children map[string]*member
	// open gives a regular file's bytes.
	open func() (io.ReaderAt, error)
}

// archive is the tree of an archive's members.
type archive struct {
	root           *member
	members, names int
	// flaw says why the archive may hold less than was packed, or is nil.
	flaw    *Flaw
	closers []io.Closer
}

func newArchive(modified time.Time) *archive { return &archive{root: newFolder(modified)} }

func newFolder(modified time.Time) *member {
	return &member{mode: fs.ModeDir | 0o755, modified: modified, children: map[string]*member{}}
}

// parts takes a name apart. Neither ".." nor a leading "/" leads out of the archive.
func parts(name string) []string {
	return strings.FieldsFunc(path.Clean("/"+name), func(r rune) bool { return r == '/' })
}

// add puts a member in its place. As in unpacking, a later one replaces an earlier
// one of its name, but nothing replaces a folder.
func (a *archive) add(name string, m *member) error {
	a.members, a.names = a.members+1, a.names+len(name)
	folder, names := a.root, parts(name)
	if len(names) > maxDepth+1 {
		return errDepth
	}
	for i, part := range names {
		// macOS adds these when it packs. They were never on the broker's disk.
		if strings.HasPrefix(part, "._") || part == "__MACOSX" {
			break
		}
		child, last := folder.children[part], i == len(names)-1
		switch {
		case child != nil && child.mode.IsDir():
		case last && !m.mode.IsDir():
			child = m
		default:
			child = newFolder(a.root.modified)
			if !last {
				a.members++
			}
		}
		if last && m.mode.IsDir() {
			child.mode, child.modified = m.mode|0o700, m.modified
		}
		folder.children[part], folder = child, child
	}
	if a.members > maxMembers || a.names > maxNameBytes {
		return errMembers
	}
	return nil
}

func (a *archive) find(name string) (*member, error) {
	m := a.root
	for _, part := range parts(name) {
		if m.mode&fs.ModeSymlink != 0 {
			return nil, errLink
		}
		if m = m.children[part]; m == nil {
			return nil, errNoMember
		}
	}
	return m, nil
}

func (a *archive) Close() (err error) {
	for _, closer := range a.closers {
		err = errors.Join(err, closer.Close())
	}
	a.closers = nil
	return err
}

// view is the Store: an archive under one spelling of its path.
type view struct {
	*archive
	at string
}

func (v view) member(name string) (*member, error) {
	return v.find(filepath.ToSlash(strings.TrimPrefix(name, v.at)))
}

func (v view) List(_ context.Context, dir string) ([]store.Entry, error) {
	folder, err := v.member(dir)
	switch {
	case err != nil:
		return nil, err
	case folder.mode&fs.ModeSymlink != 0:
		return nil, errLink
	case !folder.mode.IsDir():
		return nil, syscall.ENOTDIR
	}
	entries := make([]store.Entry, 0, len(folder.children))
	for name, m := range folder.children {
		entry := store.Entry{Name: name, Dir: m.mode.IsDir(), Info: m.info(name)}
		// A partition that is only a link is then reported, not passed over.
		if m.mode&fs.ModeSymlink != 0 {
			_, entry.Dir = format.ParseDirName(name)
		}
		entries = append(entries, entry)
	}
	return entries, nil
}

func (v view) Stat(_ context.Context, name string) (fs.FileInfo, error) {
	m, err := v.member(name)
	if err != nil {
		return nil, err
	}
	return m.info(filepath.Base(name)), nil
}

func (v view) Open(ctx context.Context, name string) (store.File, error) {
	m, err := v.member(name)
	if err != nil {
		return nil, err
	}
	if m.mode&fs.ModeSymlink != 0 {
		return nil, errLink
	}
	f := &file{ctx, strings.NewReader(""), m.info(filepath.Base(name))}
	if m.open != nil {
		if f.data, err = m.open(); err != nil {
			return nil, err
		}
	}
	return f, nil
}

// Incomplete reports whether members may be missing.
func (v view) Incomplete() bool { return v.flaw != nil }

func (m *member) info(name string) fs.FileInfo {
	return store.NewInfo(name, m.size, m.mode, m.modified)
}

// fileMode keeps a pipe or a device in an archive from being taken for one that can be opened.
func fileMode(packed fs.FileMode) fs.FileMode {
	mode := packed.Perm() | 0o400 | packed&(fs.ModeDir|fs.ModeSymlink)
	if mode.IsRegular() && !packed.IsRegular() {
		mode |= fs.ModeIrregular
	}
	return mode
}

type file struct {
	ctx  context.Context
	data io.ReaderAt
	info fs.FileInfo
}

func (f *file) ReadAt(p []byte, position int64) (n int, err error) {
	if err := context.Cause(f.ctx); err != nil {
		return 0, err
	}
	if left := f.info.Size() - position; left > 0 {
		n, err = f.data.ReadAt(p[:min(int64(len(p)), left)], position)
	}
	if err == nil && n < len(p) {
		err = io.EOF
	}
	return n, err
}

func (f *file) DataEnd() int64 {
	if sparse, tells := f.data.(store.Sparse); tells {
		return sparse.DataEnd()
	}
	return f.info.Size()
}

func (f *file) Info() fs.FileInfo { return f.info }

func (f *file) Close() error { return nil }
