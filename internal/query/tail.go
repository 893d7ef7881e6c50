package query

import (
	"context"
	"iter"
	"math"
	"slices"

	"kseg/internal/display"
	"kseg/internal/finding"
	"kseg/internal/logdir"
)

// tail keeps the last rows. It is filled one chunk at a time, from the end of
// the input backwards, until it has enough.
type tail struct {
	*Dump
	// rowsNeeded is how many more rows are needed, after the finished chunks.
	rowsNeeded int64
	// chunks are the finished chunks in the order of reading, so the input's last comes first.
	chunks  [][]tailItem
	current []tailItem
	// rowsHeld counts the rows of currentChunk, and rowsDropped those that have left it.
	rowsHeld, rowsDropped int64
}

// tailItem is some rows, a large record, or a finding.
type tailItem struct {
	rows    rows
	large   *display.Record
	count   int64
	finding *finding.Finding
	// endRow is the number, in this chunk, of the row after the last one that the finding describes.
	endRow int64
}

func (d *Dump) runTail(ctx context.Context, groups iter.Seq[[]*logdir.Partition]) (printedAny bool, err error) {
	t, partitions := &tail{Dump: d, rowsNeeded: d.Tail}, slices.Concat(slices.Collect(groups)...)
	for i := len(partitions) - 1; i >= 0 && t.rowsNeeded > 0; i-- {
		logPass, err := d.passFor(ctx, partitions[i], t)
		t.endChunk()
		if logPass != nil && err == nil {
			d.stopAtCursor(logPass, partitions[i])
			err = t.readBackwards(ctx, logPass, partitions[i])
		}
		if err != nil {
			return false, err
		}
	}
	return t.print()
}

func (t *tail) print() (printedAny bool, err error) {
	for _, chunk := range slices.Backward(t.chunks) {
		for _, k := range chunk {
			if err := t.printItem(k); err != nil {
				return true, err
			}
		}
	}
	return t.rowsNeeded < t.Tail, nil
}

func (t *tail) printItem(k tailItem) error {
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
	// The scanner confirms a first offset by the batches after it, and with too few it reads the
	// indexes whole. This is nine batches of the default batch.size.
	const firstStep = 9 * 16 << 10
	for _, segment := range slices.Backward(p.offsets.Overlapping(partition.Segments)) {
		p.segments = func(*logdir.Partition) []*logdir.Segment { return []*logdir.Segment{segment} }
		until, step := int64(0), int64(firstStep)
		for more := true; more && t.rowsNeeded > 0; step *= 4 {
			more = false
			p.seekLog = func(log *logdir.Reader) {
				end := until
				if until == 0 {
					end = log.Size
				}
				if until == 0 && p.offsets.To < math.MaxInt64 {
					end = p.seeker.ByOffset(log, p.offsets.To).Position
				}
				from := p.seeker.BatchStartBefore(log, end-step)
				more = from > log.From
				log.From, log.To = max(from, log.From), until
				until = log.From
			}
			if err := p.run(ctx, partition); err != nil {
				return err
			}
			t.endChunk()
		}
	}
	return nil
}

func (t *tail) rows(r rows) error {
	t.addItem(tailItem{rows: r.clone(), count: int64(len(r.ends))})
	return nil
}

func (t *tail) large(record *display.Record) error {
	t.addItem(tailItem{large: record.Clone(), count: 1})
	return nil
}

func (t *tail) Finding(f finding.Finding) error {
	t.current = append(t.current, tailItem{finding: &f, endRow: t.rowsDropped + t.rowsHeld})
	return nil
}

func (t *tail) attachRows(n int) { t.current[len(t.current)-1].endRow += int64(n) }

func (t *tail) Failure(err error) { t.Reporter.Failure(err) }

// addItem adds rows, and drops the oldest surplus rows with the findings that describe only those.
func (t *tail) addItem(k tailItem) {
	t.current, t.rowsHeld = append(t.current, k), t.rowsHeld+k.count
	var findings []tailItem
	for t.rowsHeld > t.rowsNeeded {
		first := &t.current[0]
		drop := min(first.count, t.rowsHeld-t.rowsNeeded)
		t.rowsHeld, t.rowsDropped = t.rowsHeld-drop, t.rowsDropped+drop
		if first.finding != nil {
			findings = append(findings, *first)
		}
		if first.count -= drop; first.count > 0 {
			first.rows = first.rows.skip(int(drop))
		} else {
			*first, t.current = tailItem{}, t.current[1:]
		}
	}
	if findings = slices.DeleteFunc(findings, func(k tailItem) bool { return k.endRow <= t.rowsDropped }); len(findings) > 0 {
		t.current = append(findings, t.current...)
	}
}

func (t *tail) endChunk() {
	t.chunks, t.rowsNeeded = append(t.chunks, t.current), t.rowsNeeded-t.rowsHeld
	t.current, t.rowsHeld, t.rowsDropped = nil, 0, 0
}
