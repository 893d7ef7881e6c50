package query

import (
	"bytes"
	"context"
	"iter"
	"math"
	"slices"

	"kseg/internal/display"
	"kseg/internal/finding"
	"kseg/internal/logdir"
)

// tail keeps the last rows. It is filled one stretch at a time, from the end of
// the input backwards, until it has enough.
type tail struct {
	*Dump
	// missing is how many rows the stretches so far have left to find.
	missing   int64
	stretches [][]kept
	current   []kept
	// held counts the rows of current, and dropped those that have left it.
	held, dropped int64
}

// kept is some rows, a large record, or a finding.
type kept struct {
	rows    rows
	large   *display.Record
	count   int64
	finding *finding.Finding
	// until is the row, in this stretch, before which a finding's own rows end.
	until int64
}

func (d *Dump) runTail(ctx context.Context, groups iter.Seq[[]*logdir.Partition]) (gaveAny bool, err error) {
	t, partitions := &tail{Dump: d, missing: d.Tail}, slices.Concat(slices.Collect(groups)...)
	for i := len(partitions) - 1; i >= 0 && t.missing > 0; i-- {
		own, err := d.passFor(ctx, partitions[i], t)
		t.endStretch()
		if own != nil && err == nil {
			err = t.readBackwards(ctx, own, partitions[i])
		}
		if err != nil {
			return false, err
		}
	}
	for _, stretch := range slices.Backward(t.stretches) {
		for _, k := range stretch {
			if err := t.give(k); err != nil {
				return true, err
			}
		}
	}
	return t.missing < d.Tail, nil
}

func (t *tail) give(k kept) error {
	switch {
	case k.finding != nil:
		return t.Reporter.Finding(*k.finding)
	case k.large == nil:
		return t.Sink.Rows(k.rows.source, k.rows.bytes())
	}
	if err := t.NewDecoder().Decode(k.large); err != nil {
		return err
	}
	return t.Sink.Large(k.large)
}

func (t *tail) readBackwards(ctx context.Context, p *pass, partition *logdir.Partition) error {
	// With fewer batches than bear out the first one's offset, the scanner would read the indexes whole.
	// This is nine of a producer's usual size.
	const firstStep = 9 * 16 << 10
	for _, segment := range slices.Backward(p.offsets.Overlapping(partition.Segments)) {
		p.segments = func(*logdir.Partition) []*logdir.Segment { return []*logdir.Segment{segment} }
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
			if err := p.run(ctx, partition); err != nil {
				return err
			}
			t.endStretch()
		}
	}
	return nil
}

func (t *tail) rows(r rows) error {
	ends := slices.Clone(r.ends)
	for i := range ends {
		ends[i] -= r.start
	}
	t.keep(kept{rows: rows{r.source, bytes.Clone(r.bytes()), 0, ends}, count: int64(len(ends))})
	return nil
}

func (t *tail) large(record *display.Record) error {
	t.keep(kept{large: record.Clone(), count: 1})
	return nil
}

func (t *tail) Finding(f finding.Finding) error {
	t.current = append(t.current, kept{finding: &f, until: t.dropped + t.held})
	return nil
}

func (t *tail) cover(n int) { t.current[len(t.current)-1].until += int64(n) }

func (t *tail) Failure(err error) { t.Reporter.Failure(err) }

// keep adds rows, and drops the surplus with the findings that only it needed.
func (t *tail) keep(k kept) {
	t.current, t.held = append(t.current, k), t.held+k.count
	var findings []kept
	for t.held > t.missing {
		first := &t.current[0]
		drop := min(first.count, t.held-t.missing)
		t.held, t.dropped = t.held-drop, t.dropped+drop
		if first.finding != nil {
			findings = append(findings, *first)
		}
		if first.count -= drop; first.count > 0 {
			first.rows = first.rows.skip(int(drop))
		} else {
			*first, t.current = kept{}, t.current[1:]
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
