package archive

import (
	"errors"
	"io"
	"sort"
)

// fragment is a stored part of a member. It starts at position in the member, and at storedAt in the file that holds it.
type fragment struct{ position, storedAt, size int64 }

func (f fragment) end() int64 { return f.position + f.size }

// memberData reads a member from its fragments. The bytes between fragments are zeros.
type memberData struct {
	data      io.ReaderAt
	fragments []fragment
	// If lostErr is not nil, it is the error for any read past the first intactBytes.
	intactBytes int64
	lostErr     error
}

func (d *memberData) add(position, storedAt, size int64) {
	if last := len(d.fragments) - 1; last >= 0 && d.fragments[last].end() == position && d.fragments[last].storedAt+d.fragments[last].size == storedAt {
		d.fragments[last].size += size
	} else if size > 0 {
		d.fragments = append(d.fragments, fragment{position, storedAt, size})
	}
}

func (d *memberData) open() (io.ReaderAt, error) { return d, nil }

// ReadAt relies on its caller not to read past the member's end.
func (d *memberData) ReadAt(p []byte, position int64) (n int, err error) {
	if d.lostErr != nil && position+int64(len(p)) > d.intactBytes {
		p, err = p[:max(0, d.intactBytes-position)], d.lostErr
	}
	next := d.fragments[sort.Search(len(d.fragments), func(i int) bool { return d.fragments[i].end() > position }):]
	for ; len(next) > 0 && next[0].position < position+int64(len(p)); next = next[1:] {
		from, to := max(next[0].position-position, 0), min(next[0].end()-position, int64(len(p)))
		clear(p[n:from])
		got, readErr := d.data.ReadAt(p[from:to], next[0].storedAt+position+from-next[0].position)
		if n = int(from) + got; n < int(to) {
			if errors.Is(readErr, io.EOF) {
				readErr = errCutMember
			}
			return n, readErr
		}
	}
	clear(p[n:])
	return len(p), err
}

// DataEnd returns where the hole at the member's end begins.
func (d *memberData) DataEnd() int64 {
	if d.lostErr != nil {
		// One byte more, so that the reader meets the error.
		return d.intactBytes + 1
	}
	if len(d.fragments) == 0 {
		return 0
	}
	return d.fragments[len(d.fragments)-1].end()
}
