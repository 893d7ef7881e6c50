package walk

import (
	"context"

	"kseg/decode"
	"kseg/internal/finding"
	"kseg/internal/logdir"
)

// Visitor is told of one partition, in log order, one call at a time. An error
// from any method ends the walk.
type Visitor interface {
	// Finding gets what is wrong with the logs themselves.
	finding.Reporter
	// BeginSegment and EndSegment surround the pieces of each log that could be
	// opened. end is the number of bytes read.
	BeginSegment(log *logdir.Reader) error
	// Batch gets every piece, damaged or not, after its findings.
	Batch(batch *Batch) error
	EndSegment(log *logdir.Reader, end int64) error
	// End gets what the walk has learnt of the offsets.
	End(offsets *Offsets) error
}

// Partitions is a walk that sums up each batch on any core, and visits them in order.
type Partitions struct {
	Depth       Depth
	Fingerprint Fingerprint
	// Visit makes the visitor of a partition, when its turn comes.
	Visit func(partition *logdir.Partition) Visitor
	// Prepare, if set, is called for each open log before BeginSegment, on any core.
	Prepare func(log *logdir.Reader)
	// ReadsIndexes says that the visitor tells for itself whether a log is cut short.
	ReadsIndexes bool

	logs    Logs
	owners  []*logdir.Partition
	visitor Visitor
	offsets *Offsets
}

// Run walks the partitions in the order given.
func (w *Partitions) Run(ctx context.Context, options Options, partitions []*logdir.Partition) error {
	w.logs = Logs{
		NewWorker: func(func() error) decode.Worker { return &summariser{walk: w} },
		Prepare:   w.prepare, Begin: w.begin, Done: w.done,
	}
	w.owners = nil
	for _, p := range partitions {
		segments := p.Segments
		if len(segments) == 0 {
			segments = []*logdir.Segment{nil}
		}
		for _, segment := range segments {
			w.logs.Segments, w.owners = append(w.logs.Segments, segment), append(w.owners, p)
		}
	}
	return w.logs.Run(ctx, options)
}

func (w *Partitions) prepare(i int) {
	if log := w.logs.Reader(i); log != nil && w.Prepare != nil {
		w.Prepare(log)
	}
}

func (w *Partitions) begin(i int) error {
	if w.visitor == nil {
		w.visitor, w.offsets = w.Visit(w.owners[i]), newOffsets(w.owners[i])
	}
	if log := w.logs.Reader(i); log != nil {
		w.offsets.beginSegment(log.Segment)
		return w.visitor.BeginSegment(log)
	}
	return nil
}

func (w *Partitions) visit(i int, batches []Batch) error {
	log := w.logs.Reader(i)
	for k := range batches {
		b := &batches[k]
		if b.Kind != decode.Batch || b.Fault != nil || b.Err != nil {
			if err := w.report(log, b); err != nil {
				return err
			}
		}
		w.offsets.add(b)
		if err := w.visitor.Batch(b); err != nil {
			return err
		}
	}
	return nil
}

func (w *Partitions) report(log *logdir.Reader, b *Batch) error {
	if b.Err != nil {
		return w.visitor.Finding(DescribeRecords(log, &b.Extent, b.Err))
	}
	f, found := Describe(log, &b.Extent)
	if !found {
		return nil
	}
	if b.Kind == decode.Padding && log.Next > w.offsets.End {
		f = f.Offsets(w.offsets.End, log.Next-1)
	}
	w.offsets.explained = w.offsets.explained || f.Severity == finding.Error && !b.Sound()
	return w.visitor.Finding(f)
}

func (w *Partitions) done(i int, end int64, unread error) (err error) {
	if unread != nil {
		w.offsets.explained = true
		err = ReportUnread(w.visitor, w.logs.Segments[i], unread)
	}
	if log := w.logs.Reader(i); log != nil && err == nil {
		err = w.endSegment(log, end)
	}
	if err != nil || i+1 < len(w.owners) && w.owners[i+1] == w.owners[i] {
		return err
	}
	visitor := w.visitor
	w.visitor = nil
	for _, f := range w.offsets.findings() {
		if err := visitor.Finding(f); err != nil {
			return err
		}
	}
	return visitor.End(w.offsets)
}

func (w *Partitions) endSegment(log *logdir.Reader, end int64) error {
	if o := w.offsets; !w.ReadsIndexes && !o.explained {
		if f, cut := DescribeEnd(log, o.dataEnd, o.End); cut {
			o.explained = true
			if err := w.visitor.Finding(f); err != nil {
				return err
			}
		}
	}
	return w.visitor.EndSegment(log, end)
}

// Passive is a Visitor that does nothing with segments, for others to embed.
type Passive struct{}

// BeginSegment does nothing.
func (Passive) BeginSegment(*logdir.Reader) error { return nil }

// EndSegment does nothing.
func (Passive) EndSegment(*logdir.Reader, int64) error { return nil }
