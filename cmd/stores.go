package cmd

import (
	"context"

	"kseg/internal/logdir"
	"kseg/internal/store"
)

// inputs is the way to this run's inputs.
func (a *app) inputs(ctx context.Context) *logdir.Files {
	if a.files == nil {
		root := a.Disk
		if root == nil {
			root = store.Local{}
		}
		a.files = logdir.NewFiles(ctx, store.NewTree(root, a.mounters()...))
	}
	return a.files
}

// mounters lists the kinds of store besides the local disk, outermost first.
func (a *app) mounters() []store.Mounter { return nil }

func (a *app) closeInputs() {
	if a.files != nil {
		_ = a.files.Tree.Close() // Nothing was written, so nothing can be lost.
	}
}
