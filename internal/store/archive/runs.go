package archive

import (
	"errors"
	"io"
	"sort"
)

// run is a stretch of a member that is stored, from position in the member and at in the data.
type run struct{ position, at, size int64 }

func (r run) end() int64 { return r.position + r.size }

// runs are a member's bytes. What lies between them is zeros.
type runs struct {
	data io.ReaderAt
	list []run
	// A read from intact on fails with lost, unless that is nil.
	intact int64
	lost   error
}

func (r *runs) add(position, at, size int64) {
	if last := len(r.list) - 1; last >= 0 && r.list[last].end() == position && r.list[last].at+r.list[last].size == at {
		r.list[last].size += size
	} else if size > 0 {
		r.list = append(r.list, run{position, at, size})
	}
}

func (r *runs) open() (io.ReaderAt, error) { return r, nil }

// ReadAt is never asked for more than the member has.
func (r *runs) ReadAt(p []byte, position int64) (n int, err error) {
	if r.lost != nil && position+int64(len(p)) > r.intact {
		p, err = p[:max(0, r.intact-position)], r.lost
	}
	next := r.list[sort.Search(len(r.list), func(i int) bool { return r.list[i].end() > position }):]
	for ; len(next) > 0 && next[0].position < position+int64(len(p)); next = next[1:] {
		from, to := max(next[0].position-position, 0), min(next[0].end()-position, int64(len(p)))
		clear(p[n:from])
		got, readErr := r.data.ReadAt(p[from:to], next[0].at+position+from-next[0].position)
		if n = int(from) + got; n < int(to) {
			if errors.Is(readErr, io.EOF) {
				readErr = ErrCutMember
			}
			return n, readErr
		}
	}
	clear(p[n:])
	return len(p), err
}

// DataEnd is where the hole at the member's end begins.
func (r *runs) DataEnd() int64 {
	if r.lost != nil {
		// One byte more, so that the reader meets the error.
		return r.intact + 1
	}
	if len(r.list) == 0 {
		return 0
	}
	return r.list[len(r.list)-1].end()
}
