// Package overlay is a store that shows another as some changes would leave it.
// The changes are held in memory, and nothing is written.
package overlay

import (
	"context"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"kseg/internal/store"
)

// Change is what a name stands for now. The zero value means that the name was removed.
type Change struct {
	// Origin is the path, in the store below, of a file or directory that was renamed.
	Origin string
	// Content is set for a file that was written, and NewDir for a new directory.
	Content *Content
	NewDir  bool
}

// Store is the overlay. It must not be changed while it is being read.
type Store struct {
	base       store.Store
	workingDir string
	// changes are by directory, as it is called now, and then by name.
	changes map[string]map[string]Change
}

// New starts an overlay with no changes.
func New(below store.Store) *Store {
	// Without a working directory, no relative path can be read either.
	workingDir, _ := os.Getwd()
	return &Store{below, workingDir, map[string]map[string]Change{}}
}

// key is the path made absolute and clean, as changes has it.
func (s *Store) key(path string) string {
	if filepath.IsAbs(path) || store.IsURL(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(s.workingDir, path)
}

func (s *Store) set(path string, change Change) {
	key := s.key(path)
	dir := filepath.Dir(key)
	if s.changes[dir] == nil {
		s.changes[dir] = map[string]Change{}
	}
	s.changes[dir][filepath.Base(key)] = change
	delete(s.changes, key)
}

// find says what path stands for, and whether that differs from the store below.
// Only a file's own name and its directory's are looked at.
func (s *Store) find(path string) (Change, bool) {
	key := s.key(path)
	dir, name := filepath.Dir(key), filepath.Base(key)
	if change, changed := s.changes[dir][name]; changed {
		return change, true
	}
	parent, changed := s.changes[filepath.Dir(dir)][filepath.Base(dir)]
	switch {
	case !changed:
		return Change{Origin: path}, false
	case parent.Origin != "":
		return Change{Origin: store.Join(parent.Origin, name)}, true
	}
	return Change{}, true
}

// Write makes or replaces a file.
func (s *Store) Write(path string, content *Content) { s.set(path, Change{Content: content}) }

// Remove takes away a file, or a directory with all that is in it.
func (s *Store) Remove(path string) { s.set(path, Change{}) }

// Mkdir makes an empty directory, in the place of whatever has the name.
func (s *Store) Mkdir(path string) { s.set(path, Change{NewDir: true}) }

// Rename moves a file or a directory, over whatever has the new name.
func (s *Store) Rename(from, to string) {
	change, _ := s.find(from)
	inside := s.changes[s.key(from)]
	s.Remove(from)
	if s.set(to, change); inside != nil {
		s.changes[s.key(to)] = inside
	}
}

// Changed reports whether the path, or the directory that it is in, was written, removed or renamed.
func (s *Store) Changed(path string) bool {
	_, changed := s.find(path)
	return changed
}

// Changes gives the changes in a directory, by name.
func (s *Store) Changes(dir string) map[string]Change { return maps.Clone(s.changes[s.key(dir)]) }

func notExistError(path string) error {
	return &fs.PathError{Op: "open", Path: path, Err: fs.ErrNotExist}
}

// List merges the changes into the directory's own entries.
func (s *Store) List(ctx context.Context, dir string) (entries []store.Entry, err error) {
	switch change, _ := s.find(dir); {
	case change.Origin != "":
		if entries, err = s.base.List(ctx, change.Origin); err != nil {
			return nil, err
		}
	case !change.NewDir:
		return nil, notExistError(dir)
	}
	changes := s.changes[s.key(dir)]
	entries = slices.DeleteFunc(slices.Clone(entries), func(entry store.Entry) bool {
		_, changed := changes[entry.Name]
		return changed
	})
	for name, change := range changes {
		if change == (Change{}) {
			continue
		}
		info, err := s.Stat(ctx, store.Join(dir, name))
		if err != nil {
			return nil, err
		}
		entries = append(entries, store.Entry{Name: name, Dir: info.IsDir()})
	}
	return entries, nil
}

// Stat describes what the path stands for.
func (s *Store) Stat(ctx context.Context, path string) (fs.FileInfo, error) {
	switch change, _ := s.find(path); {
	case change.Origin != "":
		return s.base.Stat(ctx, change.Origin)
	case change.Content != nil:
		return change.Content.Info(path), nil
	case change.NewDir:
		return store.NewInfo(filepath.Base(path), 0, fs.ModeDir|0o755, time.Time{}), nil
	}
	return nil, notExistError(path)
}

// Open opens what the path stands for.
func (s *Store) Open(ctx context.Context, path string) (store.File, error) {
	return s.Source(path)(ctx)
}

// Source opens what the path stands for now, whatever becomes of the path later.
func (s *Store) Source(path string) Source {
	change, _ := s.find(path)
	return func(ctx context.Context) (store.File, error) {
		switch {
		case change.Origin != "":
			return s.base.Open(ctx, change.Origin)
		case change.Content != nil:
			return change.Content.Open(ctx, path)
		}
		return nil, notExistError(path)
	}
}
