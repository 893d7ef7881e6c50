package locate

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"sync"

	"kseg/decode"
	"kseg/format"
	"kseg/internal/finding"
	"kseg/internal/logdir"
	"kseg/internal/replay/txn"
	"kseg/internal/walk"
)

// Outcomes finds how the transaction of a batch ended. It reads nothing until it is asked, and then reads ahead to the
// producer's next marker, so it needs no .txnindex. It is safe for concurrent use.
type Outcomes struct {
	Seeker Seeker
	// Partition is the whole partition, also when one of its files is dumped.
	Partition *logdir.Partition

	mutex sync.Mutex
	// markers holds, by producer, the markers from offset from up to next.
	markers    markers
	from, next int64
	bytesRead  int64
}

// marker is where a producer's transaction ended, and how.
type marker struct {
	offset  int64
	outcome txn.State
}

// markers has each producer id's markers, in order of offset.
type markers map[int64][]marker

// add appends a marker. Of several in a row with one outcome, only the last is needed.
func (m markers) add(producerID int64, next marker) {
	if list := m[producerID]; len(list) > 0 && list[len(list)-1].outcome == next.outcome {
		list[len(list)-1] = next
	} else {
		m[producerID] = append(list, next)
	}
}

var errDamageAhead = errors.New("the log is damaged before the marker")

// Of returns the outcome of a batch's transaction, or "" for a batch that is in none.
// It is txn.Unknown if the marker is lost, or the log is a pipe.
func (o *Outcomes) Of(ctx context.Context, batch *format.Header) (txn.State, error) {
	if !batch.Transactional() || batch.Control() {
		return "", nil
	}
	o.mutex.Lock()
	defer o.mutex.Unlock()
	offset := batch.BaseOffset
	if o.markers == nil {
		if !o.Partition.Segments[0].Rereadable() {
			return txn.Unknown, nil
		}
		o.markers, o.from, o.next = markers{}, offset, offset
	}
	for {
		list := o.markers[batch.ProducerID]
		i, _ := slices.BinarySearchFunc(list, offset, func(m marker, offset int64) int { return cmp.Compare(m.offset, offset) })
		var err error
		switch {
		case offset < o.from:
			err = o.readBefore(ctx, offset)
		case i < len(list):
			return list[i].outcome, nil
		case o.next == math.MaxInt64:
			return txn.Open, nil
		default:
			err = o.readAhead(ctx, batch)
		}
		if errors.Is(err, errDamageAhead) {
			err = o.readAll(ctx)
		}
		if err != nil {
			return "", err
		}
	}
}

// readBefore adds the markers from offset up to those already read.
func (o *Outcomes) readBefore(ctx context.Context, offset int64) error {
	earlier := markers{}
	err := o.read(ctx, walk.Bounds{From: offset, To: o.from - 1}, earlier, func(*walk.Batch) bool { return false })
	for producerID, list := range earlier {
		o.markers[producerID] = append(list, o.markers[producerID]...)
	}
	o.from = offset
	return err
}

// readAhead reads to the marker of batch. It continues for as many bytes as it had read before, so that a long dump
// seldom opens the log.
func (o *Outcomes) readAhead(ctx context.Context, batch *format.Header) error {
	const maxStep = 256 << 20
	until, found, next := o.bytesRead+min(o.bytesRead, maxStep), false, int64(math.MaxInt64)
	err := o.read(ctx, walk.Bounds{From: o.next, To: math.MaxInt64}, o.markers, func(b *walk.Batch) bool {
		o.bytesRead += b.Size
		found = found || b.ControlType.Marker() && b.ProducerID == batch.ProducerID && b.BaseOffset >= batch.BaseOffset
		if found && o.bytesRead >= until {
			next = b.LastOffset + 1
		}
		return next < math.MaxInt64
	})
	o.next = next
	return err
}

// read adds the markers among the offsets to found, until done returns true.
func (o *Outcomes) read(ctx context.Context, offsets walk.Bounds, found markers, done func(*walk.Batch) bool) error {
	reader := &markerReader{offsets: offsets, found: found, done: done}
	scan := walk.Partitions{Wanted: &offsets, NewVisitor: func(*logdir.Partition) walk.Visitor { return reader }, Seek: func(log *logdir.Reader) {
		if offsets.From > log.Base {
			log.From = o.Seeker.ByOffset(log, offsets.From).Position
		}
	}}
	err := scan.Run(ctx, walk.Options{Options: o.Seeker.Options, Jobs: 1}, []*logdir.Partition{o.Partition})
	if errors.Is(err, errFound) {
		err = ReportGaps(&scan, reader)
	}
	if err == nil && reader.failed {
		return errDamageAhead
	}
	return err
}

// readAll reads the whole partition's outcomes through package txn, which decides lost markers from the partition's
// other files.
func (o *Outcomes) readAll(ctx context.Context) error {
	options, partitions := walk.Options{Options: o.Seeker.Options, Jobs: 1}, []*logdir.Partition{o.Partition}
	o.markers, o.from, o.next = markers{}, math.MinInt64, math.MaxInt64
	return txn.Scan(ctx, options, partitions, &txn.Request{
		// Damage that matters here makes an outcome txn.Unknown.
		Reporter: finding.Discard{}, Coordinator: txn.NewCoordinator(options, logdir.Found{Partitions: partitions}, nil),
		OnEnded: func(_ *logdir.Partition, t *txn.Transaction) error {
			// A damaged batch before the transaction's first valid one may or may not belong to it.
			o.markers.add(t.ProducerID, marker{t.FirstOffset - 1, txn.Unknown})
			o.markers.add(t.ProducerID, marker{t.LastOffset, t.State})
			return nil
		},
		OnSummary: func(summary *txn.Summary) error {
			for _, open := range summary.Open {
				if open.LostMarker != nil {
					o.markers.add(open.ProducerID, marker{math.MaxInt64, txn.Unknown})
				}
			}
			return nil
		},
	})
}

// markerReader is the walk.Visitor that adds the markers among offsets to found, until done returns true.
type markerReader struct {
	walk.NopVisitor
	offsets walk.Bounds
	found   markers
	done    func(*walk.Batch) bool
	failed  bool
}

func (r *markerReader) Failure(error) { r.failed = true }

func (r *markerReader) Finding(f finding.Finding) error {
	if walk.MakesIncomplete(f) {
		return errDamageAhead
	}
	return nil
}

func (r *markerReader) Batch(b *walk.Batch) error {
	if b.Kind != decode.Batch || !b.Usable() || b.BaseOffset < r.offsets.From {
		return nil
	}
	switch b.ControlType {
	case format.Abort:
		r.found.add(b.ProducerID, marker{b.BaseOffset, txn.Aborted})
	case format.Commit:
		r.found.add(b.ProducerID, marker{b.BaseOffset, txn.Committed})
	}
	if r.done(b) {
		return errFound
	}
	return nil
}
