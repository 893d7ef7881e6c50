package query

import (
	"bytes"
	"errors"
	"slices"

	"kseg/internal/display"
	"kseg/internal/finding"
)

// errLimitReached stops the dump when --limit is reached.
var errLimitReached = errors.New("the limit is reached")

// rows is a run of rendered rows, which lie one after another in buffer.
type rows struct {
	// source is the file that the rows come from.
	source *display.Source
	buffer []byte
	// start is the position in buffer at which the first row begins, and rowEnds has the position after each row.
	start   int
	rowEnds []int
	// times has each row's timestamp, with --sort time.
	times []int64
}

func (r rows) skip(n int) rows {
	if n > 0 {
		r.start, r.rowEnds = r.rowEnds[n-1], r.rowEnds[n:]
		r.times = r.times[min(n, len(r.times)):]
	}
	return r
}

func (r rows) first(n int) rows {
	r.rowEnds = r.rowEnds[:n]
	return r
}

func (r rows) bytes() []byte { return r.buffer[r.start:r.rowEnds[len(r.rowEnds)-1]] }

// clone copies the rows out of a worker's buffer.
func (r rows) clone() rows {
	ends := slices.Clone(r.rowEnds)
	for i := range ends {
		ends[i] -= r.start
	}
	return rows{r.source, bytes.Clone(r.bytes()), 0, ends, slices.Clone(r.times[:min(len(ends), len(r.times))])}
}

// emitter takes a dump's rows and findings in order, to print them or to keep them.
type emitter interface {
	finding.Reporter
	// rows takes one or more rendered rows. Their buffer is reused after the call.
	rows(rows) error
	// large takes one record that is too large to render in memory, in place of its row.
	large(*display.Record) error
	// attachRows says that the next n rows come from the bytes that the last finding describes, so that --tail keeps
	// the finding as long as it keeps one of those rows.
	attachRows(n int)
}

// limiter is the emitter that prints to a Sink until --limit is reached.
type limiter struct {
	finding.Reporter
	sink Sink
	// rowsLeft is how many more rows may be printed, or negative for no limit.
	rowsLeft   int64
	printedAny bool
}

func (l *limiter) rows(r rows) error {
	if l.rowsLeft == 0 {
		return errLimitReached
	}
	if l.rowsLeft > 0 {
		r = r.first(int(min(int64(len(r.rowEnds)), l.rowsLeft)))
	}
	return l.countPrinted(len(r.rowEnds), l.sink.Rows(r.source, r.bytes()))
}

func (l *limiter) large(record *display.Record) error {
	if l.rowsLeft == 0 {
		return errLimitReached
	}
	return l.countPrinted(1, l.sink.Large(record))
}

// countPrinted counts n rows, whose printing returned err. It returns err, or errLimitReached if no more may be
// printed.
func (l *limiter) countPrinted(n int, err error) error {
	if l.printedAny = true; err == nil && l.rowsLeft > 0 {
		if l.rowsLeft -= int64(n); l.rowsLeft == 0 {
			return errLimitReached
		}
	}
	return err
}

func (l *limiter) attachRows(int) {}
