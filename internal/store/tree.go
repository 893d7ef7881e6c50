package store

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync"
)

// Mounter looks at a path that the user typed. If the path is of its kind, or leads into such a path, it mounts a store
// in the tree.
type Mounter func(ctx context.Context, tree *Tree, path string) error

// Tree is a Store made of others. A path belongs to the store that was mounted
// last at or above it, and otherwise to the root.
type Tree struct {
	// Meter wraps the root, and each mounted store that reads for itself.
	Meter    *Meter
	root     Store
	mounters []Mounter
	// mounting lets one MountPath run at a time.
	mounting sync.Mutex

	mutex  sync.RWMutex
	mounts []mount
	pipes  map[string]*Pipe
}

// mount is a store that has the paths at and below at.
type mount struct {
	at    string
	store Store
}

// NewTree makes a tree. The mounters are asked in order, so a later one sees
// what an earlier one has mounted.
func NewTree(root Store, mounters ...Mounter) *Tree {
	meter := new(Meter)
	return &Tree{Meter: meter, root: meter.Wrap(root), mounters: mounters, pipes: map[string]*Pipe{}}
}

// MountPath makes a path that the user typed reachable.
func (t *Tree) MountPath(ctx context.Context, path string) error {
	t.mounting.Lock()
	defer t.mounting.Unlock()
	for _, mounter := range t.mounters {
		if err := mounter(ctx, t, path); err != nil {
			return err
		}
	}
	return nil
}

// Mount gives a store the paths at and below at. The store gets each path whole, with at as its prefix.
func (t *Tree) Mount(at string, s Store) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.mounts = append(t.mounts, mount{at, s})
}

// Mounted reports whether a store has been mounted at exactly this path.
func (t *Tree) Mounted(at string) bool {
	t.mutex.RLock()
	defer t.mutex.RUnlock()
	return slices.ContainsFunc(t.mounts, func(m mount) bool { return m.at == at })
}

// storeOf is the store that path belongs to.
func (t *Tree) storeOf(path string) Store {
	t.mutex.RLock()
	defer t.mutex.RUnlock()
	for _, m := range slices.Backward(t.mounts) {
		rest, below := strings.CutPrefix(path, m.at)
		if below && (rest == "" || os.IsPathSeparator(rest[0]) || os.IsPathSeparator(m.at[len(m.at)-1])) {
			return m.store
		}
	}
	return t.root
}

// Incomplete reports whether path lies in a store that may have lost files.
func (t *Tree) Incomplete(path string) bool {
	holder, tells := t.storeOf(path).(interface{ Incomplete() bool })
	return tells && holder.Incomplete()
}

// Device identifies a local file system. It is 0 for a path in any other store, or if the system does not say.
func (t *Tree) Device(ctx context.Context, path string) uint64 {
	if t.storeOf(path) != t.root {
		return 0
	}
	info, err := t.root.Stat(ctx, path)
	if err != nil {
		return 0
	}
	return deviceOf(info)
}

// List asks the store that holds the directory.
func (t *Tree) List(ctx context.Context, dir string) ([]Entry, error) {
	return t.storeOf(dir).List(ctx, dir)
}

// ListPrefix asks the store that holds the directory.
func (t *Tree) ListPrefix(ctx context.Context, dir, prefix string) ([]Entry, error) {
	return ListPrefix(ctx, t.storeOf(dir), dir, prefix)
}

// Stat asks the store that holds the path.
func (t *Tree) Stat(ctx context.Context, path string) (fs.FileInfo, error) {
	return t.storeOf(path).Stat(ctx, path)
}

// Open asks the store that holds the path.
func (t *Tree) Open(ctx context.Context, path string) (File, error) {
	return t.storeOf(path).Open(ctx, path)
}

// Close closes the stores that hold something open.
func (t *Tree) Close() (err error) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	for _, m := range slices.Backward(t.mounts) {
		err = errors.Join(err, closeStore(m.store))
	}
	for _, pipe := range t.pipes {
		_ = pipe.Close() // Its reader may have closed it already.
	}
	t.mounts = nil
	return errors.Join(err, closeStore(t.root))
}

func closeStore(s Store) error {
	if closer, holds := s.(io.Closer); holds {
		return closer.Close()
	}
	return nil
}
