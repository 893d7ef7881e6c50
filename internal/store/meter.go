package store

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"math"
	"slices"
	"sync/atomic"
	"syscall"

	"golang.org/x/time/rate"

	"kseg/decode"
)

// Meter wraps the stores that read from a disk or a network. It limits their total rate, and keeps the first
// failure, which a caller may have treated as a missing file. A compressed file counts by its compressed size.
type Meter struct {
	limiter                   *rate.Limiter
	firstFailure, firstDenied atomic.Pointer[fs.PathError]
}

// SetRateLimit sets how many bytes may be read a second. Call it before any read.
func (m *Meter) SetRateLimit(bytesPerSecond int64) {
	// A twentieth of a second's worth at a time keeps the load even.
	m.limiter = rate.NewLimiter(rate.Limit(bytesPerSecond), int(max(1, min(bytesPerSecond/20, math.MaxInt32))))
}

// FirstFailure is the first error of the disk or the network itself, as opposed to a missing or forbidden file, or nil.
func (m *Meter) FirstFailure() *fs.PathError { return m.firstFailure.Load() }

// FirstDenied is the first error that denies permission, or nil.
func (m *Meter) FirstDenied() *fs.PathError { return m.firstDenied.Load() }

// Wrap returns s with its reads limited and its failures recorded.
func (m *Meter) Wrap(s Store) Store { return &meteredStore{s, m} }

func (m *Meter) recordError(op, path string, err error) error {
	if errors.Is(err, fs.ErrPermission) {
		m.firstDenied.CompareAndSwap(nil, &fs.PathError{Op: op, Path: path, Err: err})
	}
	aboutTheFile := []error{
		io.EOF, fs.ErrNotExist, fs.ErrPermission, ErrDanglingLink, context.Canceled,
		syscall.ENOTDIR, syscall.EISDIR, syscall.ELOOP, syscall.ENAMETOOLONG, syscall.ENXIO, syscall.ESPIPE,
	}
	if err != nil && !slices.ContainsFunc(aboutTheFile, func(kind error) bool { return errors.Is(err, kind) }) {
		m.firstFailure.CompareAndSwap(nil, &fs.PathError{Op: op, Path: path, Err: err})
	}
	return err
}

// wait blocks until n more bytes are within the rate.
func (m *Meter) wait(ctx context.Context, n int) error {
	for m.limiter != nil && n > 0 {
		part := min(n, m.limiter.Burst())
		if err := m.limiter.WaitN(ctx, part); err != nil {
			return err
		}
		n -= part
	}
	return nil
}

type meteredStore struct {
	store Store
	meter *Meter
}

func (s *meteredStore) List(ctx context.Context, dir string) ([]Entry, error) {
	return s.ListPrefix(ctx, dir, "")
}

func (s *meteredStore) ListPrefix(ctx context.Context, dir, prefix string) ([]Entry, error) {
	entries, err := ListPrefix(ctx, s.store, dir, prefix)
	return entries, s.meter.recordError("list", dir, err)
}

func (s *meteredStore) Stat(ctx context.Context, path string) (fs.FileInfo, error) {
	info, err := s.store.Stat(ctx, path)
	return info, s.meter.recordError("stat", path, err)
}

func (s *meteredStore) Open(ctx context.Context, path string) (File, error) {
	file, err := s.store.Open(ctx, path)
	if err != nil {
		return nil, s.meter.recordError("open", path, err)
	}
	return &meteredFile{file, ctx, path, s.meter}, nil
}

func (s *meteredStore) Close() error { return closeStore(s.store) }

type meteredFile struct {
	File
	ctx   context.Context
	path  string
	meter *Meter
}

func (f *meteredFile) ReadAt(p []byte, position int64) (int, error) {
	// Room in p beyond the file's end is not read, so it does not count towards the rate.
	if err := f.meter.wait(f.ctx, int(min(int64(len(p)), f.Info().Size()-position))); err != nil {
		return 0, err
	}
	n, err := f.File.ReadAt(p, position)
	// A bad sector is damage, and has a finding of its own.
	if err == nil || decode.IsMediaError(err) {
		return n, err
	}
	return n, f.meter.recordError("read", f.path, err)
}

func (f *meteredFile) DataEnd() int64 { return DataEnd(f.File) }

type meteredStream struct {
	ctx    context.Context
	stream io.Reader
	meter  *Meter
}

func (s *meteredStream) Read(p []byte) (int, error) {
	n, err := s.stream.Read(p)
	if waitErr := s.meter.wait(s.ctx, n); waitErr != nil {
		return n, waitErr
	}
	return n, err
}
