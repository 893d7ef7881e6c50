package load

import (
	"math"
	"slices"

	"kseg/decode/schema"
	"kseg/format"
	"kseg/index"
	"kseg/internal/logdir"
	"kseg/internal/sidefile"
)

// SegmentsReadAtStart gives a partition's segments, from the first one that a start reads through or that has an open
// transaction. The earlier segments are flushed, and the broker trusts them. If it reads no segment, end is the offset
// after the last batch.
func SegmentsReadAtStart(p *logdir.Partition) (read []*logdir.Segment, end int64) {
	// The controller and the coordinators replay their whole logs.
	if len(p.Segments) == 0 || p.LogDir == nil || p.RequestedFile != nil || schema.Topic(p.Topic).Internal() || len(p.OrphanedIndexes)+len(p.MisnamedLogs) > 0 {
		return p.Segments, 0
	}
	last := p.Segments[len(p.Segments)-1]
	end, valid := last.ValidEnd()
	from := int64(math.MaxInt64)
	if !valid {
		from, end = last.Offset, math.MaxInt64
	}
	if !p.CleanShutdown() {
		from = min(from, p.Checkpointed(sidefile.RecoveryPoints))
	}
	for _, s := range p.Segments {
		if s.Index == "" || s.TimeIndex == "" || s.State == format.Swap {
			from = min(from, s.Offset)
		}
	}
	// The broker replays the log after the latest producer snapshot. After a clean shutdown it needs no snapshot.
	offset, firstOpen := snapshotUpTo(p, end)
	if offset < end && (len(p.Snapshots) > 0 || !p.CleanShutdown()) {
		from = min(from, offset)
	}
	if from < math.MaxInt64 {
		_, earlier := snapshotUpTo(p, p.Segments[segmentIndex(p, from)].Offset)
		from = min(from, earlier)
	}
	if from = min(from, firstOpen); from == math.MaxInt64 {
		return nil, end
	}
	return p.Segments[segmentIndex(p, from):], 0
}

// segmentIndex is the place in p.Segments of the segment that holds offset, or 0.
func segmentIndex(p *logdir.Partition, offset int64) int {
	return max(0, slices.Index(p.Segments, p.SegmentOf(offset)))
}

// snapshotUpTo gives the offset of the latest valid producer snapshot up to a limit, and where its first open
// transaction starts.
func snapshotUpTo(p *logdir.Partition, limit int64) (offset, firstOpen int64) {
	// The caller's check reports a file that cannot be read.
	offset, producers, _ := p.LatestSnapshot(func(offset int64, _ []index.Producer) bool { return offset <= limit })
	firstOpen = math.MaxInt64
	for _, producer := range producers {
		if producer.OpenTransactionStart >= 0 {
			firstOpen = min(firstOpen, producer.OpenTransactionStart)
		}
	}
	return offset, firstOpen
}

// OfNode leaves out the settings of the other nodes.
func (s Startup) OfNode(id int32) Startup {
	s.Properties = slices.DeleteFunc(slices.Clone(s.Properties), func(p Properties) bool { return p.nodeID() >= 0 && p.nodeID() != id })
	return s
}

// Setting is a static setting of the one node that s is for, or empty.
func (s Startup) Setting(name string) string {
	for _, p := range s.Properties {
		if text, set := p.get(name); set {
			return text
		}
	}
	return ""
}

// WithoutNode leaves out the settings of one node.
func (s Startup) WithoutNode(id int32) Startup {
	s.Properties = slices.DeleteFunc(slices.Clone(s.Properties), func(p Properties) bool { return p.nodeID() == id })
	return s
}
