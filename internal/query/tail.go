package query

import (
	"bytes"
	"context"
	"math"
	"slices"

	"kseg/internal/finding"
	"kseg/internal/logdir"
)

// tail keeps the last rows. It is filled one stretch at a time, from the end of
// the input backwards, until it has enough.
type tail struct {
	sink Sink
	// missing is how many rows the stretches so far have left to find.
	missing   int64
	stretches [][]kept
	current   []kept
	// held counts the rows of current, and dropped those that have left it.
	held, dropped int64
	failed        bool
}

// kept is some rows, or else a finding.
type kept struct {
	source  *Source
	rows    []byte
	count   int64
	finding *finding.Finding
	// until is the row, in this stretch, before which a finding's own rows end.
	until int64
}

func (d *Dump) runTail(ctx context.Context, partitions []*logdir.Partition) error {
	t := &tail{sink: d.Sink, missing: d.Tail}
	for i := len(partitions) - 1; i >= 0 && t.missing > 0; i-- {
		own, err := d.passFor(ctx, partitions[i], t)
		t.endStretch()
		if own != nil && err == nil {
			own.add(partitions[i].Segments)
			err = t.readBackwards(ctx, own)
		}
		if err != nil {
			return err
		}
	}
	if t.missing == d.Tail && d.Tail > 0 && !t.failed {
		d.Sink.Notice(nothingToShow)
	}
	for _, stretch := range slices.Backward(t.stretches) {
		for _, k := range stretch {
			var err error
			if k.finding != nil {
				err = d.Sink.Finding(*k.finding)
			} else {
				err = d.Sink.Rows(k.source, k.rows)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func (t *tail) readBackwards(ctx context.Context, p *pass) error {
	const firstStep = 64 << 10
	for _, segment := range slices.Backward(p.logs.Segments) {
		p.logs.Segments = []*logdir.Segment{segment}
		until, step := int64(0), int64(firstStep)
		for more := true; more && t.missing > 0; step *= 4 {
			more = false
			p.narrow = func(log *logdir.Reader) {
				end := until
				if until == 0 {
					end = log.Size
				}
				if until == 0 && p.offsets.To < math.MaxInt64 {
					end = p.seeker.ByOffset(log, p.offsets.To).Position
				}
				from := p.seeker.Before(log, end-step)
				more = from > log.From
				log.From, log.To = max(from, log.From), until
				until = log.From
			}
			if err := p.run(ctx); err != nil {
				return err
			}
			t.endStretch()
		}
	}
	return nil
}

func (t *tail) rows(source *Source, rows []byte, count int64) error {
	if count > 0 {
		t.current = append(t.current, kept{source: source, rows: bytes.Clone(rows), count: count})
		t.held += count
		t.trim()
	}
	return nil
}

func (t *tail) finding(f finding.Finding, covers int64) error {
	t.current = append(t.current, kept{finding: &f, until: t.dropped + t.held + covers})
	return nil
}

func (t *tail) failure(err error) {
	t.failed = true
	t.sink.Failure(err)
}

// trim drops the surplus rows, and the findings that only they needed.
func (t *tail) trim() {
	var findings []kept
	for t.held > t.missing {
		first := &t.current[0]
		drop := min(first.count, t.held-t.missing)
		first.rows, first.count = first.rows[lineEnd(first.rows, drop):], first.count-drop
		t.held, t.dropped = t.held-drop, t.dropped+drop
		if first.finding != nil {
			findings = append(findings, *first)
		}
		if first.count == 0 {
			t.current = t.current[1:]
		}
	}
	if findings = slices.DeleteFunc(findings, func(k kept) bool { return k.until <= t.dropped }); len(findings) > 0 {
		t.current = append(findings, t.current...)
	}
}

func (t *tail) endStretch() {
	t.stretches, t.missing = append(t.stretches, t.current), t.missing-t.held
	t.current, t.held, t.dropped = nil, 0, 0
}
