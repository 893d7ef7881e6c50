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
	chunks       [][]tailItem
	currentChunk []tailItem
	// rowsHeld counts the rows of currentChunk, and rowsDropped those that have left it.
	rowsHeld, rowsDropped int64
}

// tailItem is some rows, a large record, or a finding.
type tailItem struct {
	rows        rows
	largeRecord *display.Record
	rowCount    int64
	finding     *finding.Finding
	// endRow is the number, in this chunk, of the row after the last one that the finding describes.
	endRow int64
}

func (d *Dump) runTail(ctx context.Context, groups iter.Seq[[]*logdir.Partition]) (printedAny bool, err error) {
	t, partitions := &tail{Dump: d, rowsNeeded: d.Tail}, slices.Concat(slices.Collect(groups)...)
	for i := len(partitions) - 1; i >= 0 && t.rowsNeeded > 0; i-- {
		logPass, err := d.newPassOrDumpEntries(ctx, partitions[i], t)
		t.endChunk()
		if logPass != nil && err == nil {
			d.endTailAtCursor(logPass, partitions[i])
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
	case k.largeRecord == nil:
		return t.Sink.Rows(k.rows.source, k.rows.bytes())
	}
	if err := t.NewDecoder().Decode(k.largeRecord); err != nil {
		return err
	}
	return t.Sink.Large(k.largeRecord)
}

func (t *tail) readBackwards(ctx context.Context, p *dumpPass, partition *logdir.Partition) error {
	// The scanner confirms a first offset by the batches after it, and with too few it reads the
	// indexes whole. This is nine batches of the default batch.size.
	const firstStep = 9 * 16 << 10
	for _, segment := range slices.Backward(p.offsets.OverlappingSegments(partition.Segments)) {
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
	t.addItem(tailItem{rows: r.clone(), rowCount: int64(len(r.rowEnds))})
	return nil
}

func (t *tail) large(record *display.Record) error {
	t.addItem(tailItem{largeRecord: record.Clone(), rowCount: 1})
	return nil
}

func (t *tail) Finding(f finding.Finding) error {
	t.currentChunk = append(t.currentChunk, tailItem{finding: &f, endRow: t.rowsDropped + t.rowsHeld})
	return nil
}

func (t *tail) attachRows(n int) { t.currentChunk[len(t.currentChunk)-1].endRow += int64(n) }

func (t *tail) Failure(err error) { t.Reporter.Failure(err) }

// addItem adds rows, and drops the oldest surplus rows with the findings that describe only those.
func (t *tail) addItem(k tailItem) {
	t.currentChunk, t.rowsHeld = append(t.currentChunk, k), t.rowsHeld+k.rowCount
	var findings []tailItem
	for t.rowsHeld > t.rowsNeeded {
		first := &t.currentChunk[0]
		drop := min(first.rowCount, t.rowsHeld-t.rowsNeeded)
		t.rowsHeld, t.rowsDropped = t.rowsHeld-drop, t.rowsDropped+drop
		if first.finding != nil {
			findings = append(findings, *first)
		}
		if first.rowCount -= drop; first.rowCount > 0 {
			first.rows = first.rows.skip(int(drop))
		} else {
			*first, t.currentChunk = tailItem{}, t.currentChunk[1:]
		}
	}
	if findings = slices.DeleteFunc(findings, func(k tailItem) bool { return k.endRow <= t.rowsDropped }); len(findings) > 0 {
		t.currentChunk = append(findings, t.currentChunk...)
	}
}

func (t *tail) endChunk() {
	t.chunks, t.rowsNeeded = append(t.chunks, t.currentChunk), t.rowsNeeded-t.rowsHeld
	t.currentChunk, t.rowsHeld, t.rowsDropped = nil, 0, 0
}
