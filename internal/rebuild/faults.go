package rebuild

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"slices"
	"sync/atomic"
	"syscall"

	"kseg/decode"
	"kseg/internal/logdir"
	"kseg/internal/store"
)

// Spoilt reports whether a file that could not be read is to be given up, as
// opposed to one whose cause someone can still put right. A Watch sees to the
// faults of the local disk.
func Spoilt(path string, err error) bool {
	return errors.Is(err, decode.ErrText) || !errors.Is(err, fs.ErrPermission) && !store.IsURL(path)
}

// Ruined reports whether a log that could not be read is known to have no more to give.
func Ruined(err error) bool { return errors.Is(err, decode.ErrText) || decode.IsMediaError(err) }

// Watch is a store that remembers the first fault of another. Much of the reading
// does without a file that it cannot have, but what is written must not rest on that.
type Watch struct {
	store.Store
	fault atomic.Pointer[error]
}

// Fault is the first error that said nothing about the files, such as too many being open.
func (w *Watch) Fault() error {
	if fault := w.fault.Load(); fault != nil {
		return *fault
	}
	return nil
}

func (w *Watch) note(path string, err error) {
	answers := [...]error{io.EOF, fs.ErrNotExist, fs.ErrPermission, syscall.ENOTDIR, syscall.EISDIR, syscall.ENAMETOOLONG}
	if err != nil && !decode.IsMediaError(err) && !slices.ContainsFunc(answers[:], func(answer error) bool { return errors.Is(err, answer) }) {
		w.fault.CompareAndSwap(nil, new(logdir.InputError(path, err)))
	}
}

// List is watched.
func (w *Watch) List(ctx context.Context, dir string) ([]store.Entry, error) {
	entries, err := w.Store.List(ctx, dir)
	w.note(dir, err)
	return entries, err
}

// Stat is watched.
func (w *Watch) Stat(ctx context.Context, path string) (fs.FileInfo, error) {
	info, err := w.Store.Stat(ctx, path)
	w.note(path, err)
	return info, err
}

// Open is watched, and so is each read of the file.
func (w *Watch) Open(ctx context.Context, path string) (store.File, error) {
	file, err := w.Store.Open(ctx, path)
	if w.note(path, err); err != nil {
		return nil, err
	}
	return watchedFile{file, w, path}, nil
}

type watchedFile struct {
	store.File
	watch *Watch
	path  string
}

func (f watchedFile) ReadAt(p []byte, position int64) (int, error) {
	n, err := f.File.ReadAt(p, position)
	f.watch.note(f.path, err)
	return n, err
}

func (f watchedFile) DataEnd() int64 {
	if sparse, tells := f.File.(store.Sparse); tells {
		return sparse.DataEnd()
	}
	return f.Info().Size()
}
