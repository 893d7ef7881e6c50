package verify

import (
	"slices"
	"strings"

	"kseg/internal/broker/load"
	"kseg/internal/finding"
	"kseg/internal/logdir"
	"kseg/internal/walk"
)

// segmentTotals is what the forecast and Result.Recheck need from the check of one segment.
type segmentTotals struct {
	load.SegmentCheck
	// totalsBefore and findingsBefore are the partition's totals and number of findings when the segment's check began.
	totalsBefore   Totals
	findingsBefore int
	// epochRun is the log's batches as one run, unless hasTxnOrEpochChange.
	epochRun EpochRun
	// hasTxnOrEpochChange says that the log has a transaction, or more than one epoch.
	hasTxnOrEpochChange bool
	hasProducerIDs      bool
}

func (t *segmentTotals) begin(c *partitionCheck, log *logdir.Reader) {
	t.Path, t.Size, t.ValidEndOffset = log.Segment.Path, log.Size, log.Base
	t.totalsBefore, t.findingsBefore = c.Totals, len(c.Findings)
}

// countBatch adds a batch to the segment's totals, if it is valid.
func (s *segmentCheck) countBatch(b *walk.Batch) {
	if !b.Sound() {
		return
	}
	t := &s.totals
	run := &t.AfterDamage
	if b.Position == t.ValidBytes {
		run, t.ValidBytes, t.ValidEndOffset = &t.BeforeDamage, b.End(), b.LastOffset+1
		t.MaxTimestamp = max(t.MaxTimestamp, b.MaxTimestamp)
	}
	if b.Err == nil || b.Usable() {
		run.Add(load.RecordRun{Records: int64(b.Count), First: b.BaseOffset, Next: b.LastOffset + 1})
	}
	if b.Position == 0 {
		t.epochRun = EpochRun{Epoch: b.LeaderEpoch, Length: b.Size, FirstOffset: b.BaseOffset}
	} else if b.LeaderEpoch != t.epochRun.Epoch {
		t.hasTxnOrEpochChange = true
	}
	t.epochRun.LastBaseOffset, t.hasProducerIDs = b.BaseOffset, t.hasProducerIDs || b.ProducerID >= 0
}

// noteTransactional records that the partition has transactions, and the offset of each producer's last marker.
func (c *partitionCheck) noteTransactional(b *walk.Batch) {
	if c.segment.totals.hasTxnOrEpochChange, c.HasTransactions = true, true; !b.ControlType.Marker() {
		return
	}
	if c.forecastInput.LastMarker == nil {
		c.forecastInput.LastMarker = map[int64]int64{}
	}
	c.forecastInput.LastMarker[b.ProducerID] = b.BaseOffset
}

func (c *partitionCheck) fillForecastInput(offsets *walk.Offsets) {
	forecastInput := c.forecastInput
	c.Report.End = offsets.End
	forecastInput.End, forecastInput.Incomplete = max(0, offsets.End), len(c.Failures) > 0
	forecastInput.Valid = !c.SkippedFlushed && !slices.ContainsFunc(c.Findings, func(f finding.Finding) bool { return f.Severity > finding.Note })
	slices.SortFunc(forecastInput.SegmentChecks, func(a, b load.SegmentCheck) int { return strings.Compare(a.Path, b.Path) })
	for _, open := range c.ongoingTxns.Open() {
		if forecastInput.OpenTxnStarts == nil {
			forecastInput.OpenTxnStarts = map[int64]int64{}
		}
		forecastInput.OpenTxnStarts[open.ProducerID] = open.FirstOffset
	}
	// Only a snapshot's open transactions are compared with the markers.
	if !forecastInput.SnapshotHasOpenTxn {
		forecastInput.LastMarker = nil
	}
}

// reusableSegment is a closed segment that is valid, has no gap and no transaction,
// and so affects the rest of its partition only through these few facts.
type reusableSegment struct {
	log            load.SegmentCheck
	totals         Totals
	epochRun       EpochRun
	hasProducerIDs bool
}

// storeSegmentResult stores the result for the segment that has just been checked.
func (c *partitionCheck) storeSegmentResult(size int64) {
	t, segment := &c.segment.totals, c.segment.log.Segment
	c.forecastInput.SegmentChecks, c.HasProducerIDs = append(c.forecastInput.SegmentChecks, t.SegmentCheck), c.HasProducerIDs || t.hasProducerIDs
	gapless := segment.Closed() && t.ValidEndOffset == segment.Next && t.BeforeDamage.Records == segment.Next-segment.Offset
	if t.hasTxnOrEpochChange || !gapless || t.ValidBytes != t.Size || len(c.Findings) != t.findingsBefore {
		return
	}
	totals := Totals{Segments: 1, Indexes: c.Indexes - t.totalsBefore.Indexes, Batches: c.Batches - t.totalsBefore.Batches, Records: c.Records - t.totalsBefore.Records, Bytes: size}
	t.epochRun.LastOffset, t.epochRun.Batches = t.ValidEndOffset-1, totals.Batches
	c.storeReusable(reusableSegment{t.SegmentCheck, totals, t.epochRun, t.hasProducerIDs})
}

func (c *partitionCheck) storeReusable(stored reusableSegment) {
	if c.reusable == nil {
		c.reusable = map[string]reusableSegment{}
	}
	c.reusable[stored.log.Path] = stored
}

// isReusable is false for every segment of a partition with missing logs, which the walk finds between the other
// segments.
func (r *run) isReusable(s *logdir.Segment) bool {
	stored, known := r.unchangedSegments[s.Path]
	p := s.Partition
	return known && stored.log.ValidEndOffset == s.Next && len(p.OrphanedIndexes)+len(p.MisnamedLogs) == 0 && s.Index != "" && s.TimeIndex != ""
}

// reuseSegmentsBefore adds the stored results of the segments that lie between the last one read and next.
func (c *partitionCheck) reuseSegmentsBefore(next *logdir.Segment) {
	if len(c.unchangedSegments) == 0 {
		return
	}
	segments := c.Partition.Segments
	for ; c.segmentsDone < len(segments) && segments[c.segmentsDone] != next; c.segmentsDone++ {
		s := segments[c.segmentsDone]
		if !c.isReusable(s) {
			continue
		}
		stored := c.unchangedSegments[s.Path]
		if s.Offset != c.nextOffset {
			c.noGapSinceZero, c.afterLastGap, c.afterLastDamage = false, s.Offset, s.Offset
		}
		c.nextOffset, stored.epochRun.Segment = s.Next, s
		c.Add(stored.totals)
		c.epochs.addRun(stored.epochRun)
		c.forecastInput.SegmentChecks, c.HasProducerIDs = append(c.forecastInput.SegmentChecks, stored.log), c.HasProducerIDs || stored.hasProducerIDs
		c.storeReusable(stored)
	}
	c.segmentsDone++
}
