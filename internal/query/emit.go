package query

import (
	"errors"

	"kseg/internal/display"
	"kseg/internal/finding"
)

// errEnough stops the dump when --limit is reached.
var errEnough = errors.New("the limit is reached")

// rows are rendered rows: those of buffer from start on, which end at ends.
type rows struct {
	source *display.Source
	buffer []byte
	start  int
	ends   []int
}

func (r rows) skip(n int) rows {
	if n > 0 {
		r.start, r.ends = r.ends[n-1], r.ends[n:]
	}
	return r
}

func (r rows) first(n int) rows {
	r.ends = r.ends[:n]
	return r
}

func (r rows) bytes() []byte { return r.buffer[r.start:r.ends[len(r.ends)-1]] }

// emitter takes rows and findings in order. Its rows are never empty.
type emitter interface {
	finding.Reporter
	rows(rows) error
	large(*display.Record) error
	// cover says that n rows come from the bytes that the last finding is about.
	cover(n int)
}

// limiter passes on the first rows, or all if left is negative.
type limiter struct {
	finding.Reporter
	sink    Sink
	left    int64
	gaveAny bool
}

func (l *limiter) rows(r rows) error {
	if l.left == 0 {
		return errEnough
	}
	if l.left > 0 {
		r = r.first(int(min(int64(len(r.ends)), l.left)))
	}
	return l.gave(len(r.ends), l.sink.Rows(r.source, r.bytes()))
}

func (l *limiter) large(record *display.Record) error {
	if l.left == 0 {
		return errEnough
	}
	return l.gave(1, l.sink.Large(record))
}

func (l *limiter) gave(n int, err error) error {
	if l.gaveAny = true; err == nil && l.left > 0 {
		if l.left -= int64(n); l.left == 0 {
			return errEnough
		}
	}
	return err
}

func (l *limiter) cover(int) {}

// watchful remembers whether there was anything to report.
type watchful struct {
	finding.Reporter
	troubled bool
}

func (w *watchful) Finding(f finding.Finding) error {
	w.troubled = true
	return w.Reporter.Finding(f)
}

func (w *watchful) Failure(err error) {
	w.troubled = true
	w.Reporter.Failure(err)
}
