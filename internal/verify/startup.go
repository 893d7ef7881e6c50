package verify

import (
	"cmp"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"kseg/internal/broker/load"
	"kseg/internal/logdir"
	"kseg/internal/walk"
)

// flushedNotChecked is the sentence in Result.NotChecked when StartupOnly has left segments unread.
const flushedNotChecked = "the flushed segments, which a start does not read (--startup-only). Consumers may still meet damage in them."

// flushedSegments is the first segments of a partition, which StartupOnly leaves out. end is the offset after them.
type flushedSegments struct {
	count int
	end   int64
}

// findFlushed finds the segments that a start would not read. It opens a few small files of each partition, so it does
// many at once.
func (r *run) findFlushed(partitions []*logdir.Partition) {
	r.flushed = make(map[*logdir.Partition]flushedSegments, len(partitions))
	var group errgroup.Group
	group.SetLimit(cmp.Or(r.options.Jobs, runtime.GOMAXPROCS(0)))
	for _, p := range partitions {
		if r.ctx.Err() != nil {
			break
		}
		group.Go(func() error {
			read, end := load.SegmentsReadAtStart(p)
			if len(read) > 0 {
				end = read[0].Offset
			}
			r.mutex.Lock()
			defer r.mutex.Unlock()
			r.flushed[p] = flushedSegments{len(p.Segments) - len(read), end}
			return nil
		})
	}
	_ = group.Wait() // None fails.
}

// segmentsToRead leaves out the segments whose results can be reused, and with StartupOnly the flushed ones.
func (r *run) segmentsToRead(p *logdir.Partition) []*logdir.Segment {
	segments := p.Segments[r.flushed[p].count:]
	if len(r.unchangedSegments) == 0 {
		return segments
	}
	return slices.DeleteFunc(slices.Clone(segments), r.isReusable)
}

// noteFlushed records which segments were not read. If that is all of them, the walk has not found the log's end.
func (c *partitionCheck) noteFlushed(offsets *walk.Offsets) {
	unread := c.flushed[c.Partition]
	if unread.count == 0 {
		return
	}
	if unread.count == len(c.Partition.Segments) {
		offsets.End = unread.end
	}
	c.SkippedFlushed, c.HasProducerIDs, c.forecastInput.UnreadBelow = true, true, unread.end
}

// Empty reports whether the partition is known to have no record.
func (r *Report) Empty() bool { return r.Records == 0 && !r.SkippedFlushed }
