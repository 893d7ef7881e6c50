// Package archive reads a tar or a zip as a directory.
//
// An uncompressed tar and a zip are read in place. Any other archive is extracted once, into one temporary
// file that has no name. A member's name is only a key in memory, and never a path on disk.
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
	errNoMember       = fmt.Errorf("the archive has no such member: %w", fs.ErrNotExist)
	errSymlink        = errors.New("is a symbolic link in the archive, and is not followed; make the archive with tar -h, which follows links")
	errNoLinkTarget   = errors.New("is a hard link to a file that the archive does not hold")
	errTooDeep        = errors.New("has a member more than 64 directories deep")
	errTooManyMembers = errors.New("has over 1,000,000 members, or over 200 MiB of their names, far more than a broker's disk")
)

// member is a file or a directory in an archive.
type member struct {
	mode     fs.FileMode
	size     int64
	modified time.Time
	children map[string]*member
	// open returns the data of a regular file.
	open func() (io.ReaderAt, error)
}

// archive is the tree of an archive's members.
type archive struct {
	root *member
	// memberCount and nameBytes are limited to maxMembers and maxNameBytes.
	memberCount, nameBytes int
	// incomplete says why members may be missing, or is nil.
	incomplete *incompleteError
	closers    []io.Closer
}

func newArchive(modified time.Time) *archive { return &archive{root: newDir(modified)} }

func newDir(modified time.Time) *member {
	return &member{mode: fs.ModeDir | 0o755, modified: modified, children: map[string]*member{}}
}

// splitName returns the elements of a member's name. Neither ".." nor a leading "/" leads out of the archive.
func splitName(name string) []string {
	return strings.FieldsFunc(path.Clean("/"+name), func(r rune) bool { return r == '/' })
}

// add puts a member in the tree. As in tar -x, a later member replaces an earlier one of the same name, but
// nothing replaces a directory.
func (a *archive) add(name string, m *member) error {
	a.memberCount, a.nameBytes = a.memberCount+1, a.nameBytes+len(name)
	dir, names := a.root, splitName(name)
	if len(names) > maxDepth+1 {
		return errTooDeep
	}
	for i, part := range names {
		// macOS adds these members to an archive. They were never on the broker's disk.
		if strings.HasPrefix(part, "._") || part == "__MACOSX" {
			break
		}
		child, last := dir.children[part], i == len(names)-1
		switch {
		case child != nil && child.mode.IsDir():
		case last && !m.mode.IsDir():
			child = m
		default:
			child = newDir(a.root.modified)
			if !last {
				a.memberCount++
			}
		}
		if last && m.mode.IsDir() {
			child.mode, child.modified = m.mode|0o700, m.modified
		}
		dir.children[part], dir = child, child
	}
	if a.memberCount > maxMembers || a.nameBytes > maxNameBytes {
		return errTooManyMembers
	}
	return nil
}

func (a *archive) find(name string) (*member, error) {
	m := a.root
	for _, part := range splitName(name) {
		if m.mode&fs.ModeSymlink != 0 {
			return nil, errSymlink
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

// mount is the store.Store for an archive, under one spelling of its path.
type mount struct {
	*archive
	// at is the archive's own path, with which its members' paths begin.
	at string
}

func (v mount) member(name string) (*member, error) {
	return v.find(filepath.ToSlash(strings.TrimPrefix(name, v.at)))
}

func (v mount) List(_ context.Context, name string) ([]store.Entry, error) {
	dir, err := v.member(name)
	switch {
	case err != nil:
		return nil, err
	case dir.mode&fs.ModeSymlink != 0:
		return nil, errSymlink
	case !dir.mode.IsDir():
		return nil, syscall.ENOTDIR
	}
	entries := make([]store.Entry, 0, len(dir.children))
	for name, m := range dir.children {
		entry := store.Entry{Name: name, Dir: m.mode.IsDir(), Info: m.info(name)}
		// A link with a partition's name counts as a directory, so that it is reported as not read.
		if m.mode&fs.ModeSymlink != 0 {
			_, entry.Dir = format.ParseDirName(name)
		}
		entries = append(entries, entry)
	}
	return entries, nil
}

func (v mount) Stat(_ context.Context, name string) (fs.FileInfo, error) {
	m, err := v.member(name)
	if err != nil {
		return nil, err
	}
	return m.info(filepath.Base(name)), nil
}

func (v mount) Open(ctx context.Context, name string) (store.File, error) {
	m, err := v.member(name)
	if err != nil {
		return nil, err
	}
	if m.mode&fs.ModeSymlink != 0 {
		return nil, errSymlink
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
func (v mount) Incomplete() bool { return v.incomplete != nil }

func (m *member) info(name string) fs.FileInfo {
	return store.NewInfo(name, m.size, m.mode, m.modified)
}

// fileMode marks a pipe or a device as irregular, so that nothing tries to open it.
func fileMode(archived fs.FileMode) fs.FileMode {
	mode := archived.Perm() | 0o400 | archived&(fs.ModeDir|fs.ModeSymlink)
	if mode.IsRegular() && !archived.IsRegular() {
		mode |= fs.ModeIrregular
	}
	return mode
}

// file is an open member.
type file struct {
	ctx  context.Context
	data io.ReaderAt
	info fs.FileInfo
}

func (f *file) ReadAt(p []byte, position int64) (int, error) {
	if err := context.Cause(f.ctx); err != nil {
		return 0, err
	}
	return io.NewSectionReader(f.data, 0, f.info.Size()).ReadAt(p, position)
}

// DataEnd is where the hole at the end of a sparse member begins, or else the member's size.
func (f *file) DataEnd() int64 {
	if sparse, tells := f.data.(store.Sparse); tells {
		return sparse.DataEnd()
	}
	return f.info.Size()
}

func (f *file) Info() fs.FileInfo { return f.info }

func (f *file) Close() error { return nil }
