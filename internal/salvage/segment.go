package salvage

import (
	"cmp"
	"math"

	"kseg/format"
	"kseg/index"
	"kseg/internal/logdir"
	"kseg/internal/walk"
)

// copyStep is how much is copied at once: enough for few system calls, and little
// enough that the bytes are still in the page cache.
const copyStep = 4 << 20

// segmentWriter writes one new segment with its indexes.
type segmentWriter struct {
	stage   *stage
	source  *logdir.Reader
	ranges  *logdir.Ranges
	log     *stagedFile
	base    int64
	size    int64
	indexes *index.Builder
	aborts  []byte
	// from and to are the source's bytes that are accepted but not yet copied.
	from, to int64
}

// fits reports whether an index could still address the batch.
func (w *segmentWriter) fits(b *walk.Batch) bool {
	return w.size+b.Size <= math.MaxInt32 && b.LastOffset-w.base <= math.MaxInt32
}

func (w *segmentWriter) add(b *walk.Batch) error {
	if b.Position != w.to || w.to-w.from >= copyStep {
		if err := w.copyAccepted(); err != nil {
			return err
		}
		w.from = b.Position
	}
	w.indexes.Add(&b.Header, w.size)
	w.to, w.size = b.End(), w.size+b.Size
	return nil
}

func (w *segmentWriter) copyAccepted() error {
	if w.from == w.to || w.stage.dir == "" {
		return nil
	}
	return w.ranges.CopyTo(w.log, w.from, w.to-w.from)
}

func (w *segmentWriter) finish() error {
	if err := w.copyAccepted(); err != nil {
		return err
	}
	w.indexes.Seal()
	segment, info := w.source.Segment, w.source.Info
	err := cmp.Or(
		w.log.finish(info),
		w.stage.write(format.SegmentFileName(w.base, format.IndexFile), w.indexes.Offsets, segment.Index, info),
		w.stage.write(format.SegmentFileName(w.base, format.TimeIndexFile), w.indexes.Times, segment.TimeIndex, info))
	if err != nil || len(w.aborts) == 0 {
		return err
	}
	return w.stage.write(format.SegmentFileName(w.base, format.TxnIndexFile), w.aborts, segment.TxnIndex, info)
}
