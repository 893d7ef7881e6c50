package logdir

import (
	"errors"
	"io"
)

var errPipe = errors.New("is a pipe, and this needs a file that can be read twice")

// RangeReader reads parts of a log again, in rising order, independently of the scan that found them.
type RangeReader struct {
	log *Reader
	// reopened is a second Reader of a compressed log, read as far as pos.
	reopened *Reader
	pos      int64
	buffer   []byte
}

// NewRangeReader starts a second reading of the log. Close it when done.
func (r *Reader) NewRangeReader() *RangeReader { return &RangeReader{log: r} }

// CopyTo writes the size bytes at position to w. It fails if they are not all there.
func (r *RangeReader) CopyTo(w io.Writer, position, size int64) error {
	source, err := r.open(position, size)
	if err != nil {
		return err
	}
	if want := min(size, 1<<20); int64(len(r.buffer)) < want {
		r.buffer = make([]byte, want)
	}
	for size > 0 {
		n, readErr := io.ReadFull(source, r.buffer[:min(size, int64(len(r.buffer)))])
		if _, err := w.Write(r.buffer[:n]); err != nil {
			return err
		}
		if readErr != nil {
			return InputError(r.log.Segment.Path, readErr)
		}
		size -= int64(n)
	}
	return nil
}

func (r *RangeReader) open(position, size int64) (source io.Reader, err error) {
	if r.log.Stream == nil {
		return io.NewSectionReader(r.log.Data, position, size), nil
	}
	if !r.log.isRegularFile() {
		err = errPipe
	} else if r.reopened == nil {
		r.reopened, err = r.log.Segment.Open()
	}
	if err == nil && r.reopened.Stream == nil {
		err = errors.New("was replaced while it was being read")
	}
	if err == nil {
		_, err = io.CopyN(io.Discard, r.reopened.Stream, position-r.pos)
	}
	if err != nil {
		return nil, InputError(r.log.Segment.Path, err)
	}
	r.pos = position + size
	return r.reopened.Stream, nil
}

// Close closes the second Reader, if there was one.
func (r *RangeReader) Close() {
	if r.reopened != nil {
		r.reopened.Close()
	}
}
