package query

import (
	"container/heap"
	"context"
	"errors"
	"iter"
	"slices"

	"kseg/internal/display"
	"kseg/internal/finding"
	"kseg/internal/logdir"
)

// mergeBufferSize is how many bytes of rows a partition reads ahead, and how many are printed at once.
// A partition with fewer is read to its end at once, and keeps no file open.
const mergeBufferSize = 64 << 10

var errMergeEnded = errors.New("the merge needs no more rows")

// runMerged is Run with ByTime.
func (d *Dump) runMerged(ctx context.Context, groups iter.Seq[[]*logdir.Partition]) (printedAny bool, err error) {
	partitions := slices.Concat(slices.Collect(groups)...)
	if d.Tail < 0 {
		out := &limiter{Reporter: d.Reporter, sink: d.Sink, rowsLeft: d.Limit}
		if err = d.merge(ctx, partitions, out); errors.Is(err, errLimitReached) {
			err = nil
		}
		return out.printedAny, err
	}
	t := &tail{Dump: d, rowsNeeded: d.Tail}
	if err := d.merge(ctx, partitions, t); err != nil {
		return false, err
	}
	t.endChunk()
	return t.print()
}

// merge always takes the earliest of the partitions' next rows, so each partition keeps its own order.
func (d *Dump) merge(ctx context.Context, partitions []*logdir.Partition, out emitter) error {
	// The partitions are read in turn, each on one core.
	d.Options.Jobs = 1
	var queues mergeHeap
	m := merger{out: out, decoder: d.NewDecoder(), byFile: len(partitions) == 1}
	for i, p := range partitions {
		q := &queue{Reporter: d.Reporter, partitionIndex: i}
		next, stop := iter.Pull(func(yield func(struct{}) bool) {
			q.pause = yield
			q.err = d.dumpPartitions(ctx, []*logdir.Partition{p}, q)
		})
		defer stop()
		q.resume = next
		if more, err := m.advance(q); err != nil {
			return err
		} else if more {
			queues = append(queues, q)
		}
	}
	for heap.Init(&queues); len(queues) > 0; {
		if err := m.moveNextRow(queues[0]); err != nil {
			return err
		}
		switch more, err := m.advance(queues[0]); {
		case err != nil:
			return err
		case more:
			heap.Fix(&queues, 0)
		default:
			heap.Pop(&queues)
		}
	}
	return m.flush()
}

// merger collects the merged rows for out.
type merger struct {
	out     emitter
	decoder *display.Decoder
	pending rows
	// byFile keeps each file's rows apart: a table of one partition has them under the file's name.
	byFile bool
}

// advance brings a queue to its next row, and reports whether it has one.
func (m *merger) advance(q *queue) (bool, error) {
	for {
		if len(q.items) == 0 {
			if q.heldBytes = 0; !q.ended {
				_, paused := q.resume()
				q.ended = !paused
				continue
			}
			return false, q.err
		}
		switch first := &q.items[0]; {
		case first.largeRecord != nil:
			q.nextTime = first.largeRecord.Timestamp
			return true, nil
		case first.finding == nil:
			q.nextTime = first.rows.times[0]
			return true, nil
		}
		if err := m.flush(); err != nil {
			return false, err
		}
		if err := m.out.Finding(*q.items[0].finding); err != nil {
			return false, err
		}
		q.dropFirst()
	}
}

// moveNextRow moves a queue's next row to the output.
func (m *merger) moveNextRow(q *queue) error {
	first := &q.items[0]
	if record := first.largeRecord; record != nil {
		q.dropFirst()
		if err := m.flush(); err != nil {
			return err
		}
		if err := m.decoder.Decode(record); err != nil {
			return err
		}
		return m.out.large(record)
	}
	if m.byFile && m.pending.source != first.rows.source {
		if err := m.flush(); err != nil {
			return err
		}
	}
	m.pending.source, m.pending.buffer = first.rows.source, append(m.pending.buffer, first.rows.first(1).bytes()...)
	m.pending.rowEnds = append(m.pending.rowEnds, len(m.pending.buffer))
	if first.rows = first.rows.skip(1); len(first.rows.rowEnds) == 0 {
		q.dropFirst()
	}
	if len(m.pending.buffer) < mergeBufferSize {
		return nil
	}
	return m.flush()
}

func (m *merger) flush() error {
	if len(m.pending.rowEnds) == 0 {
		return nil
	}
	err := m.out.rows(m.pending)
	m.pending.buffer, m.pending.rowEnds = m.pending.buffer[:0], m.pending.rowEnds[:0]
	return err
}

// queue is the emitter of one partition in a merge. It pauses the partition's pass while it holds enough.
type queue struct {
	finding.Reporter
	// partitionIndex is the partition's place among those given, and not its number.
	partitionIndex int
	items          []tailItem
	heldBytes      int
	// nextTime is the timestamp of the next row.
	nextTime int64

	// pause suspends the partition's pass, and reports false if the merge has ended. resume continues the pass, and
	// reports false if that has ended.
	pause  func(struct{}) bool
	resume func() (struct{}, bool)
	// ended says that the pass has returned, and err is what it returned.
	ended bool
	err   error
}

func (q *queue) add(item tailItem, size int) error {
	if q.items, q.heldBytes = append(q.items, item), q.heldBytes+size; q.heldBytes >= mergeBufferSize && !q.pause(struct{}{}) {
		return errMergeEnded
	}
	return nil
}

func (q *queue) dropFirst() { q.items[0], q.items = tailItem{}, q.items[1:] }

func (q *queue) rows(r rows) error { return q.add(tailItem{rows: r.clone()}, len(r.bytes())) }
func (q *queue) large(r *display.Record) error {
	return q.add(tailItem{largeRecord: r.Clone()}, mergeBufferSize)
}
func (q *queue) Finding(f finding.Finding) error { return q.add(tailItem{finding: &f}, len(f.Message)) }
func (q *queue) attachRows(int)                  {}

// mergeHeap has the earliest queue first. Of two with the same time, the one that was given first wins.
type mergeHeap []*queue

func (h mergeHeap) Len() int { return len(h) }
func (h mergeHeap) Less(i, j int) bool {
	return h[i].nextTime < h[j].nextTime || h[i].nextTime == h[j].nextTime && h[i].partitionIndex < h[j].partitionIndex
}
func (h mergeHeap) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h *mergeHeap) Push(q any)   { *h = append(*h, q.(*queue)) }
func (h *mergeHeap) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
