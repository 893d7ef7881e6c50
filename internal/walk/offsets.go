package walk

import (
	"fmt"
	"slices"

	"kseg/decode/schema"
	"kseg/format"
	"kseg/index"
	"kseg/internal/finding"
	"kseg/internal/logdir"
	"kseg/internal/sidefile"
)

// Offsets follows a partition's offsets from batch to batch, and finds the gaps.
type Offsets struct {
	// Start is the first offset that the files could hold, and End the one after the last. Both are -1 if they are not
	// known.
	Start, End int64
	// EndsInDamage says that the log's true end is not known.
	EndsInDamage bool

	partition *logdir.Partition
	segment   *logdir.Segment
	// dataEnd is the position after the segment's last valid batch.
	dataEnd int64
	// gapReported says that a gap from here on has been reported as damage.
	gapReported bool
	// logPartlyRead says that the current log is not read to its end, and partitionPartlyRead that
	// some part of the partition was not.
	logPartlyRead, partitionPartlyRead bool
	// insideGapsFinding sums up the gaps within segments. gapFindings has one finding for each gap between segments, and in
	// the metadata log for those within them too.
	insideGapsFinding finding.Finding
	insideGapCount    int64
	gapFindings       []finding.Finding
	// missingLogs are the logs not yet passed that are gone, or were not read.
	missingLogs []finding.Finding
}

func newOffsets(p *logdir.Partition) *Offsets {
	return &Offsets{Start: -1, End: -1, partition: p, missingLogs: MissingLogs(p)}
}

func (o *Offsets) beginSegment(log *logdir.Reader) {
	base := log.Segment.Base()
	if o.Start < 0 {
		o.Start, o.partitionPartlyRead = base, log.Segment != o.partition.Segments[0]
	}
	// What lies before the place that a seek has found is not a gap.
	o.segment, o.End, o.dataEnd, o.gapReported = log.Segment, max(o.End, base), log.From, log.From > 0
	o.logPartlyRead, o.partitionPartlyRead = log.To > 0, o.partitionPartlyRead || log.From > 0 || log.To > 0
}

// stopAt takes the first batch that is not wanted.
func (o *Offsets) stopAt(b *Batch) {
	if b.BaseOffset > o.End {
		o.noteGaps(b)
	}
	o.logPartlyRead, o.partitionPartlyRead = true, true
}

func (o *Offsets) add(b *Batch) {
	if !b.Sound() {
		o.gapReported = o.gapReported || b.Fault != nil || b.Misplaced
		return
	}
	if b.BaseOffset != o.End || int64(b.Count) != b.LastOffset-b.BaseOffset+1 {
		o.noteGaps(b)
	}
	o.End, o.dataEnd, o.gapReported = max(b.BaseOffset, b.LastOffset)+1, b.End(), false
}

func (o *Offsets) noteGaps(b *Batch) {
	if o.Start < 0 {
		o.Start, o.End = b.BaseOffset, b.BaseOffset
	}
	// The first offset of a wrapper that was not read is not known.
	if b.Count < 0 || b.Err != nil {
		return
	}
	first, last := b.BaseOffset, b.BaseOffset-1
	if !o.gapReported {
		first = min(first, o.End)
	}
	if int64(b.Count) <= b.LastOffset-b.BaseOffset {
		last = b.LastOffset
	}
	if first > last {
		return
	}
	if o.insideGapCount == 0 {
		o.insideGapsFinding = o.segment.Finding(finding.OffsetGap, "").Offsets(first, last)
	}
	if o.isMetadataLog() && len(o.gapFindings) < maxGaps {
		o.gapFindings = append(o.gapFindings, o.segment.Finding(finding.OffsetGap, "Offsets are missing inside this segment.").Offsets(first, last))
	}
	o.insideGapsFinding.LastOffset = last
	o.insideGapCount++
}

// maxGaps bounds the findings about a metadata log with very many gaps.
const maxGaps = 1000

func (o *Offsets) isMetadataLog() bool { return schema.Topic(o.partition.Topic) == schema.Metadata }

// copiedByKafka reports whether Kafka put the segment in tiered storage, which it does for no compacted topic.
func copiedByKafka(s *logdir.Segment) bool { return s != nil && s.RemoteID != "" }

// lacksLastCleaned reports whether a gap in a coordinator's log ends at the cleaner's checkpoint. No later record that
// the cleaner has seen can replace the record there, and a tombstone or a marker survives its first cleaning.
func (o *Offsets) lacksLastCleaned(gap finding.Finding) bool {
	p, end := o.partition, gap.LastOffset+1
	// A follower copies its leader's gaps, which may continue beyond its own checkpoint.
	if !schema.Topic(p.Topic).Keyed() || end != p.Checkpointed(sidefile.CleanerOffsets) || o.insideGapCount > 0 && o.insideGapsFinding.LastOffset >= end {
		return false
	}
	// The batch may have belonged to a transaction that was then aborted. A snapshot that cannot be read shows none.
	producers, _, _, _ := p.Files.ReadSnapshot(p.SegmentPath(end, format.SnapshotFile))
	return !slices.ContainsFunc(producers, func(producer index.Producer) bool {
		return producer.OpenTransactionStart >= 0 && producer.LastOffset == end-1
	})
}

// TakeGapFindings returns the findings about the gaps so far, and about the partition's remote segments.
// Only the whole partition shows whether the log cleaner made a gap, so they are reported at its end.
func (o *Offsets) TakeGapFindings() []finding.Finding {
	p, found := o.partition, o.gapFindings
	o.gapFindings = nil
	for i, f := range found {
		switch {
		case o.isMetadataLog():
			f.Message += " The metadata log is never compacted."
			found[i] = f.With(finding.InMetadataLog)
		case copiedByKafka(p.SegmentWithBase(f.LastOffset + 1)):
			found[i] = f.With(finding.NeverCompacted)
		case o.lacksLastCleaned(f):
			found[i].Message += " The log cleaner stopped here, and keeps the last batch that it has seen. So a segment is missing, " +
				"unless this replica has just fetched a compacted log."
		case o.insideGapCount > 0 || p.Compacted() || schema.Topic(p.Topic).Keyed() && p.LogDir == nil:
			f.Message += " The partition shows signs of compaction."
			found[i] = f.With(finding.Compacted)
		case p.LogDir != nil && p.LogDir.HasBrokerFiles && !o.partitionPartlyRead && len(p.CheckpointWarnings(sidefile.CleanerOffsets)) == 0:
			f.Message += " The log cleaner has not worked on the partition."
			found[i] = f.With(finding.NeverCompacted)
		}
	}
	if o.insideGapCount > 0 && !o.isMetadataLog() {
		o.insideGapsFinding.Message = fmt.Sprintf("Offsets are missing inside segments, as after compaction; places: %d.", o.insideGapCount)
		found = append(found, o.insideGapsFinding.With(finding.Compacted))
	}
	if p.Remote != nil {
		found = append(found, p.Remote.Findings(p)...)
	}
	return found
}
