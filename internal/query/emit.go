package query

import (
	"bytes"
	"errors"

	"kseg/internal/finding"
)

// errEnough stops the dump when --limit is reached.
var errEnough = errors.New("the limit is reached")

// emitter takes rows and findings in order.
type emitter interface {
	rows(source *Source, rows []byte, count int64) error
	// finding is followed by at most covers rows from the bytes that it is about.
	finding(f finding.Finding, covers int64) error
	failure(err error)
}

type reporter struct{ emitter }

func (r reporter) Finding(f finding.Finding) error { return r.finding(f, 0) }
func (r reporter) Failure(err error)               { r.failure(err) }

// upFront reports findings that bear on every row, so that --tail does not drop them.
type upFront struct {
	reporter
	sink Sink
}

func (u upFront) Finding(f finding.Finding) error { return u.sink.Finding(f) }

// limiter passes on the first rows, or all if left is negative.
type limiter struct {
	sink              Sink
	left              int64
	gaveAny, troubled bool
}

func (l *limiter) rows(source *Source, rows []byte, count int64) error {
	if l.left >= 0 && count > l.left {
		rows, count = rows[:lineEnd(rows, l.left)], l.left
	}
	if count > 0 {
		l.gaveAny = true
		if err := l.sink.Rows(source, rows); err != nil {
			return err
		}
	}
	if l.left >= 0 {
		if l.left -= count; l.left == 0 {
			return errEnough
		}
	}
	return nil
}

func (l *limiter) finding(f finding.Finding, _ int64) error {
	l.troubled = true
	return l.sink.Finding(f)
}

func (l *limiter) failure(err error) {
	l.troubled = true
	l.sink.Failure(err)
}

// lineEnd is the length of the first n lines.
func lineEnd(rows []byte, n int64) int {
	end := 0
	for range n {
		end += bytes.IndexByte(rows[end:], '\n') + 1
	}
	return end
}
