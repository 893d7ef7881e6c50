package store

import (
	"context"
	"io"
	"math"

	"golang.org/x/time/rate"
)

// Rate is a limit on the bytes read a second, shared by all that it wraps. A nil
// Rate limits nothing.
type Rate struct{ limiter *rate.Limiter }

// NewRate lets a twentieth of a second's bytes through at a time, so that the load is even.
func NewRate(bytesPerSecond int64) *Rate {
	burst := max(1, min(bytesPerSecond/20, math.MaxInt32))
	return &Rate{rate.NewLimiter(rate.Limit(bytesPerSecond), int(burst))}
}

// Store slows the reads of s.
func (r *Rate) Store(s Store) Store {
	if r == nil {
		return s
	}
	return &pacedStore{s, r}
}

// Reader slows a stream.
func (r *Rate) Reader(ctx context.Context, stream io.Reader) io.Reader {
	if r == nil || stream == nil {
		return stream
	}
	return &pacedReader{ctx, stream, r}
}

// pay waits until n more bytes are within the limit.
func (r *Rate) pay(ctx context.Context, n int) error {
	for n > 0 {
		part := min(n, r.limiter.Burst())
		if err := r.limiter.WaitN(ctx, part); err != nil {
			return err
		}
		n -= part
	}
	return nil
}

type pacedStore struct {
	Store
	rate *Rate
}

func (s *pacedStore) ListPrefix(ctx context.Context, dir, prefix string) ([]Entry, error) {
	return ListPrefix(ctx, s.Store, dir, prefix)
}

func (s *pacedStore) Open(ctx context.Context, path string) (File, error) {
	file, err := s.Store.Open(ctx, path)
	if err != nil {
		return nil, err
	}
	return &pacedFile{file, ctx, s.rate}, nil
}

func (s *pacedStore) Close() error { return closeStore(s.Store) }

type pacedFile struct {
	File
	ctx  context.Context
	rate *Rate
}

func (f *pacedFile) ReadAt(p []byte, position int64) (int, error) {
	// Room in p beyond the file's end is not read, and so not paid for.
	if err := f.rate.pay(f.ctx, int(min(int64(len(p)), f.Info().Size()-position))); err != nil {
		return 0, err
	}
	return f.File.ReadAt(p, position)
}

func (f *pacedFile) DataEnd() int64 { return DataEnd(f.File) }

type pacedReader struct {
	ctx    context.Context
	stream io.Reader
	rate   *Rate
}

func (r *pacedReader) Read(p []byte) (int, error) {
	n, err := r.stream.Read(p)
	if waitErr := r.rate.pay(r.ctx, n); waitErr != nil {
		return n, waitErr
	}
	return n, err
}
