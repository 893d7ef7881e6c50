// Package faulty is a store for tests, which fails one operation of another.
package faulty

import (
	"context"
	"errors"
	"io/fs"
	"sync/atomic"

	"kseg/internal/store"
)

// ErrInjected is the error of the operation that fails. It is not a media error.
var ErrInjected = errors.New("injected fault")

// Fault fails the Nth operation, counted from 1.
type Fault struct {
	N    int64
	seen atomic.Int64
}

// Next counts an operation, and returns its error.
func (f *Fault) Next() error {
	if f.seen.Add(1) == f.N {
		return ErrInjected
	}
	return nil
}

// Struck reports whether there have been N operations.
func (f *Fault) Struck() bool { return f.seen.Load() >= f.N }

// Store counts each list, stat, open and read.
type Store struct {
	store.Store
	*Fault
}

// List may fail.
func (s Store) List(ctx context.Context, dir string) ([]store.Entry, error) {
	if err := s.Next(); err != nil {
		return nil, err
	}
	return s.Store.List(ctx, dir)
}

// Stat may fail.
func (s Store) Stat(ctx context.Context, path string) (fs.FileInfo, error) {
	if err := s.Next(); err != nil {
		return nil, err
	}
	return s.Store.Stat(ctx, path)
}

// Open may fail, and so may each read of the file.
func (s Store) Open(ctx context.Context, path string) (store.File, error) {
	if err := s.Next(); err != nil {
		return nil, err
	}
	opened, err := s.Store.Open(ctx, path)
	if err != nil {
		return nil, err
	}
	return file{opened, s.Fault}, nil
}

type file struct {
	store.File
	fault *Fault
}

func (f file) ReadAt(p []byte, position int64) (int, error) {
	if err := f.fault.Next(); err != nil {
		return 0, err
	}
	return f.File.ReadAt(p, position)
}
