package walk

import (
	"cmp"
	"context"
	"slices"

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
	Depth Depth
	// NewExtractor, if set, makes a core's Extractor. That may call flush in the middle
	// of a large batch, and must then return flush's error.
	NewExtractor func(flush func() error) Extractor
	// Wanted, if set, leaves out the segments and the findings of other offsets, and
	// ends a log's reading above them.
	Wanted *Bounds
	// Segments, if set, narrows a partition further, and Seek a log that was just opened.
	Segments func(partition *logdir.Partition) []*logdir.Segment
	Seek     func(log *logdir.Reader)
	// NewVisitor makes the visitor of a partition, when the walk reaches it.
	NewVisitor func(partition *logdir.Partition) Visitor
	// Prepare, if set, is called for each open log before BeginSegment, on any core.
	Prepare func(log *logdir.Reader)
	// VisitorChecksEnd says that the visitor checks by itself whether a log ends too soon, so the walk does not.
	VisitorChecksEnd bool

	wanted Bounds
	logs   Logs
	// owners has the partition of each of logs.Segments.
	owners []*logdir.Partition
	// visitor and offsets are the current partition's.
	visitor Visitor
	offsets *Offsets
}

// Run walks the partitions in the order given.
func (w *Partitions) Run(ctx context.Context, options Options, partitions []*logdir.Partition) error {
	w.logs = Logs{NewWorker: w.newWorker, Prepare: w.prepare, Begin: w.begin, Done: w.done}
	if w.Seek != nil {
		w.logs.Seek = func(_ int, log *logdir.Reader) { w.Seek(log) }
	}
	w.wanted, w.owners, w.visitor = *cmp.Or(w.Wanted, &Unbounded), nil, nil
	for _, p := range partitions {
		segments := w.wanted.OverlappingSegments(p.Segments)
		if w.Segments != nil {
			segments = w.Segments(p)
		}
		if len(segments) == 0 {
			segments = []*logdir.Segment{nil}
		}
		for _, segment := range segments {
			w.logs.Segments, w.owners = append(w.logs.Segments, segment), append(w.owners, p)
		}
	}
	return w.logs.Run(ctx, options)
}

func (w *Partitions) newWorker(flush func() error) decode.Worker {
	s := &summariser{walk: w}
	if w.NewExtractor != nil {
		s.extractor = w.NewExtractor(flush)
	}
	return s
}

func (w *Partitions) prepare(i int) {
	if log := w.logs.Reader(i); log != nil && w.Prepare != nil {
		w.Prepare(log)
	}
}

// begin runs before the pieces of segment i, and starts a partition's visit at its first segment.
func (w *Partitions) begin(i int) error {
	log := w.logs.Reader(i)
	if w.visitor == nil {
		p, first := w.owners[i], w.logs.Segments[i]
		w.visitor, w.offsets = w.NewVisitor(p), newOffsets(p)
		if first == nil || first == p.Segments[0] && (log == nil || log.From == 0) {
			if err := w.report(w.offsets.findingsBefore(log)...); err != nil {
				return err
			}
		}
	}
	if log == nil {
		return nil
	}
	w.offsets.beginSegment(log)
	return w.visitor.BeginSegment(log)
}

// visit takes summaries in order. deliver hands on the items up to a count, before a finding.
func (w *Partitions) visit(log *logdir.Reader, batches []Batch, deliver func(items int) error) error {
	items := 0
	for k := range batches {
		b := &batches[k]
		if b.Kind != decode.Batch || b.Fault != nil || b.Disputed || b.Err != nil || b.role != logPiece {
			if err := w.visitUnusual(log, b, items, deliver); err != nil {
				return err
			}
		} else {
			w.offsets.add(b)
			if err := w.visitor.Batch(b); err != nil {
				return err
			}
		}
		items += b.Items
	}
	return nil
}

// visitUnusual takes a piece that is damaged, in doubt, or past the wanted offsets.
func (w *Partitions) visitUnusual(log *logdir.Reader, b *Batch, items int, deliver func(items int) error) error {
	if b.role == pastRange {
		w.offsets.stopAt(b)
		return nil
	}
	if b.Err != nil {
		return w.visitFaultyRecords(log, b, items+b.Items, deliver)
	}
	if f, found := Describe(log, &b.Extent); found {
		if b.Kind == decode.Padding && log.Next > w.offsets.End {
			f = f.Offsets(w.offsets.End, log.Next-1)
		}
		w.offsets.gapReported = w.offsets.gapReported || f.Severity == finding.Error && !b.Sound()
		if err := w.reportAt(b, f, items, deliver); err != nil {
			return err
		}
	}
	w.offsets.add(b)
	return w.visitor.Batch(b)
}

// visitFaultyRecords reports a fault in a batch's records, after the items that come from the records before it.
func (w *Partitions) visitFaultyRecords(log *logdir.Reader, b *Batch, items int, deliver func(items int) error) error {
	f := DescribeRecords(log, &b.Extent, b.Err)
	if b.role == extractorFault {
		return w.reportAt(b, f, items, deliver)
	}
	w.offsets.add(b)
	// A visitor gets a batch after its findings, and an extractor delivers only what was visited.
	if b.Items == 0 {
		if err := w.reportAt(b, f, items, deliver); err != nil {
			return err
		}
		return w.visitor.Batch(b)
	}
	if err := w.visitor.Batch(b); err != nil {
		return err
	}
	return w.reportAt(b, f, items, deliver)
}

// reportAt passes on a piece's finding, after the items before it.
func (w *Partitions) reportAt(b *Batch, f finding.Finding, items int, deliver func(items int) error) error {
	if !w.wanted.overlapsFinding(f) && (b.Kind != decode.Batch || !w.wanted.Overlaps(b.BaseOffset, b.LastOffset)) {
		return nil
	}
	if err := deliver(items); err != nil {
		return err
	}
	return w.visitor.Finding(f)
}

// report passes on the findings that concern the wanted offsets.
func (w *Partitions) report(findings ...finding.Finding) error {
	for _, f := range findings {
		if w.wanted.overlapsFinding(f) {
			if err := w.visitor.Finding(f); err != nil {
				return err
			}
		}
	}
	return nil
}

// done runs after the pieces of segment i, and ends a partition's visit at its last segment.
func (w *Partitions) done(i int, end int64, unread error) (err error) {
	o, segment, log := w.offsets, w.logs.Segments[i], w.logs.Reader(i)
	if unread != nil {
		o.gapReported = true
		err = ReportUnread(w.visitor, segment, unread)
	}
	if log != nil && err == nil {
		if err = w.report(o.endSegment(log, end, unread == nil, !w.VisitorChecksEnd)...); err == nil {
			err = w.visitor.EndSegment(log, end)
		}
	}
	if segment != nil && err == nil {
		err = w.report(o.findingsAfter(segment)...)
	}
	if err != nil || i+1 < len(w.owners) && w.owners[i+1] == w.owners[i] {
		return err
	}
	if err := w.report(o.TakeGapFindings()...); err != nil {
		return err
	}
	visitor := w.visitor
	w.visitor = nil
	o.EndsInDamage = o.EndsInDamage || o.gapReported
	return visitor.End(o)
}

// TakeGapFindings gives the findings that the end of the current partition would give, for a visitor that stops the walk before
// that.
func (w *Partitions) TakeGapFindings() []finding.Finding {
	if w.visitor == nil {
		return nil
	}
	return slices.DeleteFunc(w.offsets.TakeGapFindings(), func(f finding.Finding) bool { return !w.wanted.overlapsFinding(f) })
}

// NopVisitor is a Visitor that does nothing with segments and batches, for others to embed.
type NopVisitor struct{}

// BeginSegment does nothing.
func (NopVisitor) BeginSegment(*logdir.Reader) error { return nil }

// Batch does nothing.
func (NopVisitor) Batch(*Batch) error { return nil }

// EndSegment does nothing.
func (NopVisitor) EndSegment(*logdir.Reader, int64) error { return nil }

// End does nothing.
func (NopVisitor) End(*Offsets) error { return nil }
