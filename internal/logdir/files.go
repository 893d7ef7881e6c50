package logdir

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"sync"

	"kseg/decode"
	"kseg/internal/store"
)

// Files opens the inputs of one command. It has the stores, and the context that ends their reads.
type Files struct {
	ctx  context.Context
	Tree *store.Tree
	// Options are the command's limits, for the scans that Segment.Pieces makes.
	Options decode.Options

	mutex sync.Mutex
	// compressedPaths has the files that were compressed when they were last opened.
	compressedPaths map[string]bool
}

// NewFiles reads through tree for as long as ctx lasts.
func NewFiles(ctx context.Context, tree *store.Tree) *Files {
	return &Files{ctx: ctx, Tree: tree, compressedPaths: map[string]bool{}}
}

// WithTree reads another tree, with the same context and limits.
func (f *Files) WithTree(tree *store.Tree) *Files {
	files := NewFiles(f.ctx, tree)
	files.Options = f.Options
	return files
}

// Context ends when the command does.
func (f *Files) Context() context.Context { return f.ctx }

// LocalFiles reads the local disk alone.
func LocalFiles(ctx context.Context) *Files { return NewFiles(ctx, store.NewTree(store.Local{})) }

// CompressedPaths lists the files read so far that are compressed.
func (f *Files) CompressedPaths() []string {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	return slices.Sorted(maps.Keys(f.compressedPaths))
}

func (f *Files) setCompressed(path string, isCompressed bool) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if delete(f.compressedPaths, path); isCompressed {
		f.compressedPaths[path] = true
	}
}

// MountPath makes a path that the user typed reachable, in an archive or a bucket too.
func (f *Files) MountPath(path string) error { return f.Tree.MountPath(f.ctx, path) }

// Stat describes a file or directory.
func (f *Files) Stat(path string) (fs.FileInfo, error) { return f.Tree.Stat(f.ctx, path) }

// Failure is the first time that a disk or a bucket failed to answer, or nil. An
// answer made after it may lack a file that is there.
func (f *Files) Failure() error {
	if failure := f.Tree.Meter.FirstFailure(); failure != nil {
		return InputError(failure.Path, failure.Err)
	}
	return nil
}

// Exists reports whether something is at path, even if it may not be read. Failure has any other error.
func (f *Files) Exists(path string) bool {
	_, err := f.Stat(path)
	return err == nil || errors.Is(err, fs.ErrPermission)
}
