package verify

import (
	"fmt"
	"math"
	"time"

	"kseg/decode"
	"kseg/format"
	"kseg/internal/finding"
	"kseg/internal/logdir"
	"kseg/internal/walk"
)

// futureMargin is how far ahead of the clock a timestamp may be without a warning.
const futureMargin = 24 * time.Hour

// segmentCheck follows one log, and its indexes along with it.
type segmentCheck struct {
	partition *partitionCheck
	log       *logdir.Reader
	files     *indexFiles
	// offsets, times and aborts check .index, .timeindex and .txnindex.
	offsets offsetIndexCheck
	times   timeIndexCheck
	aborts  abortCheck

	// damaged says that recovery might cut the log, unread that part of it was not checked, and readFailed that reading
	// it gave an error.
	damaged, unread, readFailed bool
	// endsInDamage says that the log's last piece was damaged.
	endsInDamage bool
	// nextOffset is the offset after the last usable batch, and dataEnd the position after it.
	nextOffset, dataEnd int64
	newestMagic         int8

	// futureFrom is the lowest timestamp that counts as in the future.
	futureFrom       int64
	futureFinding    *finding.Finding
	latestFutureTime int64
	// overflowFinding covers the batches too far above the base offset for an index, or is nil.
	overflowFinding *finding.Finding
	// firstControl and lastControl must be the header and the footer in a KRaft snapshot.
	firstControl, lastControl format.ControlType

	totals segmentTotals
}

func (s *segmentCheck) begin(c *partitionCheck, log *logdir.Reader) {
	*s = segmentCheck{
		partition: c, log: log, files: c.takeIndexes(log), nextOffset: log.Base,
		futureFrom: c.options.Now.Add(futureMargin).UnixMilli(), firstControl: -1, lastControl: -1,
	}
	s.totals.begin(c, log)
	s.offsets.begin(&s.files.offsets, log.Base)
	s.times.begin(&s.files.times, log.Base)
	s.aborts.begin(c, &s.files.aborts)
}

// skip takes a piece that is not a usable batch.
func (s *segmentCheck) skip(b *walk.Batch) {
	if b.Kind == decode.Padding && !s.damaged {
		return
	}
	s.endsInDamage, s.times.afterDamage, s.aborts.afterDamage = true, true, true
	s.offsets.skip(b)
}

func (s *segmentCheck) add(b *walk.Batch) {
	s.offsets.add(b)
	s.times.add(b)
	if s.aborts.hasEntry() {
		s.aborts.rejectEntriesBefore(b)
	}
	if b.Position == 0 {
		s.firstControl = b.ControlType
	}
	s.lastControl, s.endsInDamage = b.ControlType, false
	s.nextOffset, s.dataEnd, s.newestMagic = b.LastOffset+1, b.End(), max(s.newestMagic, b.Magic)

	if b.MaxTimestamp >= s.futureFrom {
		s.noteFutureTimestamp(b)
	}
	if b.LastOffset-s.log.Base > math.MaxInt32 && s.log.Named {
		s.overflowFinding = s.extendFinding(s.overflowFinding, finding.OffsetOverflow, b)
	}
	if b.LatestTime != b.MaxTimestamp && b.RecordsRead {
		s.checkMaxTimestamp(b)
	}
}

// extendFinding makes one finding of all the batches that have the same fault.
func (s *segmentCheck) extendFinding(f *finding.Finding, code finding.Code, b *walk.Batch) *finding.Finding {
	if f == nil {
		f = new(s.log.Segment.Finding(code, "").Bytes(b.Position, 0, s.log.Size).Offsets(b.BaseOffset, 0))
	}
	f.Length, f.LastOffset = b.End()-f.Position, b.LastOffset
	return f
}

func (s *segmentCheck) noteFutureTimestamp(b *walk.Batch) {
	s.futureFinding = s.extendFinding(s.futureFinding, finding.FutureTimestamp, b)
	if b.MaxTimestamp > s.latestFutureTime {
		offset := b.LastOffset
		if b.RecordsRead && b.Count > 0 {
			offset = b.FirstOffsetOfLatest
		}
		s.latestFutureTime = b.MaxTimestamp
		s.futureFinding.Message = fmt.Sprintf("Offset %d has a timestamp in the future: %s.", offset,
			time.UnixMilli(b.MaxTimestamp).UTC().Format(time.RFC3339))
	}
}

func (s *segmentCheck) checkMaxTimestamp(b *walk.Batch) {
	if f, wrong := walk.DescribeMaxTimestamp(s.log, b); wrong && !s.partition.hasMaxFindings() {
		s.partition.add(f)
	}
}

func (s *segmentCheck) end(size int64) {
	c, segment := s.partition, s.log.Segment
	if segment.Kind == format.KRaftSnapshotFile {
		s.checkHeaderAndFooter(size)
		return
	}
	s.checkManifest()
	if s.futureFinding != nil {
		c.add(*s.futureFinding)
	}
	if s.overflowFinding != nil {
		s.overflowFinding.Message = "These offsets lie more than 2,147,483,647 above the file's name."
		c.add(*s.overflowFinding)
	}
	if size > math.MaxInt32 {
		message := fmt.Sprintf("The log has %d bytes, more than the 2,147,483,647 that a segment can hold.", size)
		c.add(segment.Finding(finding.SegmentTooLarge, message).Bytes(math.MaxInt32, size-math.MaxInt32, size))
	}
	// No index can be right about such a log, and the log has its own finding.
	if s.overflowFinding == nil && size <= math.MaxInt32 {
		s.checkIndexes()
	}
}

func (s *segmentCheck) checkHeaderAndFooter(size int64) {
	missing := "footer"
	switch {
	case s.damaged:
		return
	case s.firstControl != format.SnapshotHeader:
		missing = "header"
	case s.lastControl == format.SnapshotFooter:
		return
	}
	s.partition.add(s.log.Segment.Finding(finding.KRaftSnapshotIncomplete, "The snapshot lacks its "+missing+".").Bytes(0, size, size))
}
