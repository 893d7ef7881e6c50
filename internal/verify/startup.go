package verify

import (
	"slices"

	"kseg/internal/broker/load"
	"kseg/internal/logdir"
	"kseg/internal/walk"
)

// flushedNotChecked is for Result.NotChecked.
const flushedNotChecked = "the flushed segments, which a start does not read (--startup-only). Consumers may still meet damage in them."

// segmentsToRead leaves out the segments that are known, and with StartupOnly the flushed ones.
func (r *run) segmentsToRead(p *logdir.Partition) []*logdir.Segment {
	segments := p.Segments
	if r.options.StartupOnly {
		segments = load.SegmentsRead(p)
		r.flushed[p] = len(p.Segments) - len(segments)
	}
	if len(r.known) == 0 {
		return segments
	}
	return slices.DeleteFunc(slices.Clone(segments), r.isKnown)
}

// noteFlushed records which segments were not read. If that is all of them, the walk has not found the log's end.
func (c *partitionCheck) noteFlushed(offsets *walk.Offsets) {
	p, count := c.Partition, c.flushed[c.Partition]
	switch count {
	case 0:
		return
	case len(p.Segments):
		offsets.End, _ = p.Segments[count-1].ValidEnd()
		c.forecastInput.UnreadBelow = offsets.End
	default:
		c.forecastInput.UnreadBelow = p.Segments[count].Offset
	}
	c.Partial, c.Producers = true, true
}

// Empty reports whether the partition is known to have no record.
func (r *Report) Empty() bool { return r.Records == 0 && !r.Partial }
