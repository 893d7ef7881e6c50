package logdir

import (
	"context"
	"io/fs"

	"kseg/internal/store"
)

// Files is the way to every input of one command: its stores, and the context
// that ends their reads.
type Files struct {
	ctx  context.Context
	Tree *store.Tree
}

// NewFiles reads through tree for as long as ctx lasts.
func NewFiles(ctx context.Context, tree *store.Tree) *Files { return &Files{ctx, tree} }

// LocalFiles reads the local disk alone.
func LocalFiles(ctx context.Context) *Files { return NewFiles(ctx, store.NewTree(store.Local{})) }

// Stat describes a file or directory.
func (f *Files) Stat(path string) (fs.FileInfo, error) { return f.Tree.Stat(f.ctx, path) }

func (f *Files) exists(path string) bool {
	_, err := f.Stat(path)
	return err == nil
}
