package verify

import (
	"fmt"
	"math"
	"strings"

	"kseg/format"
	"kseg/internal/finding"
	"kseg/internal/walk"
)

// checkIndexes turns what the checks of .index, .timeindex and .txnindex have gathered into findings.
func (s *segmentCheck) checkIndexes() {
	c, files := s.partition, s.files
	// What a broker has appended since the log was opened is not missing from it.
	grown := s.offsets.hasEntry() || s.times.hasEntry() || s.aborts.hasEntry()
	grown = s.endsInDamage || grown && s.log.Changed()
	// A log that ends where the next begins, or where the broker was shut down, lacks nothing.
	missingFrom := s.nextOffset
	if s.nextOffset == s.log.Next || s.nextOffset == s.log.ExpectedEnd && s.log.Segment.Trimmed() {
		missingFrom = math.MaxInt64
	}
	cutAt := s.offsets.end(s.dataEnd, missingFrom, grown)
	cutAtByTime := s.times.end(missingFrom, grown, cutAt >= 0)
	s.aborts.end(s.nextOffset, grown || max(cutAt, cutAtByTime) >= 0)

	padded := files.offsets.Padding()+files.times.Padding()+files.aborts.Padding() > 0
	c.beingWritten = c.beingWritten || padded && !s.log.Segment.Closed()
	s.checkCutShort(cutAt, cutAtByTime)
	for _, file := range []*indexFile{&files.offsets, &files.times, &files.aborts} {
		if file.err != nil {
			c.addReadFailure(file.path, file.err)
		} else if file.usable() {
			c.Indexes++
		}
		if f, ragged := c.Partition.PartialEntryFinding(file.path, &file.Contents); ragged {
			s.addIndexFinding(f)
		}
		if file.Padding() > 0 {
			s.checkPadding(file)
		}
	}

	if s.offsets.wrong.count > 0 {
		s.addIndexFinding(s.offsets.wrong.finding(c.Partition, finding.IndexMismatch, &files.offsets))
	}
	if s.times.wrong.count > 0 {
		s.addIndexFinding(s.times.wrong.finding(c.Partition, finding.TimeIndexMismatch, &files.times))
	} else if s.log.Segment.Trimmed() && files.times.usable() && files.times.Padding()+files.times.Ragged() == 0 && cutAtByTime < 0 && !s.damaged {
		s.checkLargestTime()
	}
	s.checkAborts()
	s.checkMissingIndexes()
}

// addIndexFinding adds a finding about an index, with whether its log is damaged or was not read.
func (s *segmentCheck) addIndexFinding(f finding.Finding) {
	s.partition.add(f.WithIf(s.damaged, finding.LogDamaged).WithIf(s.unread, finding.LogUnread))
}

func (s *segmentCheck) checkPadding(file *indexFile) {
	segment, padding := s.log.Segment, file.Padding()
	f := s.partition.Partition.Finding(finding.ZeroPadding, file.path, fmt.Sprintf("The index ends in %d zero bytes", padding)).
		Bytes(file.Size-file.Ragged()-padding, padding, file.Size)
	switch {
	case file == &s.files.aborts:
		f = f.With(finding.PaddedIndex)
		f.Message += ", which a .txnindex never does."
	case !segment.Trimmed():
		f.Message += ", as it does until its segment is closed."
	case file == &s.files.times:
		f = f.With(finding.PaddedIndex)
		f.Message += ", though the broker has closed it. The broker reads the segment's largest timestamp as 0, and deletes it early."
	case segment.Partition.CleanShutdown():
		f = f.With(finding.PaddedIndex)
		f.Message += ", though the broker shut down cleanly."
	default:
		f = f.With(finding.Harmless)
		f.Message += ", though the segment is closed. Look-ups in it are slow."
	}
	s.addIndexFinding(f)
}

// checkCutShort reports valid index entries that lie beyond the log's end.
func (s *segmentCheck) checkCutShort(byOffsets, byTimes int64) {
	last := max(byOffsets, byTimes)
	if last < 0 {
		return
	}
	c := s.partition
	f := walk.DescribeCutShort(s.log, s.dataEnd, s.nextOffset, last)
	// A copy takes .index, then .log, then .timeindex.
	if c.beingWritten && !s.log.Segment.Trimmed() && byOffsets < 0 {
		f = f.With(finding.BrokerRunning)
	} else {
		s.damaged = true
	}
	c.cutShortFindings = append(c.cutShortFindings, f)
	c.add(f)
}

// checkLargestTime reports a closed .timeindex that lacks the segment's largest timestamp.
func (s *segmentCheck) checkLargestTime() {
	times := &s.times
	if times.maxTimestamp < 0 || times.lastValidTimestamp >= times.maxTimestamp {
		return
	}
	message := fmt.Sprintf("The index ends before the segment's largest timestamp, %d, so the broker may delete the segment early.", times.maxTimestamp)
	f := s.partition.Partition.Finding(finding.TimeIndexShort, times.file.path, message).
		Bytes(times.file.Size, 0, times.file.Size).Offsets(times.offsetOfMaxTimestamp, times.offsetOfMaxTimestamp)
	if times.file.Size == 0 && s.newestMagic < 2 {
		// An upgrade from 0.10.0 leaves an empty time index.
		f = f.With(finding.Harmless)
		f.Message = "The index is empty, so retention uses the file's modification time."
	}
	s.addIndexFinding(f)
}

func (s *segmentCheck) checkAborts() {
	p, aborts, segment := s.partition.Partition, &s.aborts, s.log.Segment
	if aborts.wrong.count > 0 {
		s.addIndexFinding(aborts.wrong.finding(p, finding.TxnIndexMismatch, aborts.file).WithIf(!aborts.harmful, finding.Harmless))
	}
	// Without .index, the broker rebuilds .txnindex too, but not for a swap.
	rebuilt := segment.Index == "" && segment.TxnIndex == "" && segment.State != format.Swap
	if aborts.unindexedCount == 0 || aborts.file.err != nil || aborts.wrong.count > 0 || aborts.file.Ragged() > 0 || rebuilt {
		return
	}
	first, path := aborts.firstUnindexed, segment.TxnIndex
	message := fmt.Sprintf("The abort of producer %d at offset %d is not in the index, so read_committed consumers get its records.", first.ProducerID, first.LastOffset)
	if path == "" {
		path = s.indexPath(format.TxnIndexFile)
		message = fmt.Sprintf("The file is missing, though producer %d aborts at offset %d, so read_committed consumers get aborted records.", first.ProducerID, first.LastOffset)
	}
	if aborts.unindexedCount > 1 {
		message += fmt.Sprintf(" In all, %d aborts are missing.", aborts.unindexedCount)
	}
	s.addIndexFinding(p.Finding(finding.AbortNotIndexed, path, message).Offsets(first.FirstOffset, aborts.lastUnindexedOffset))
}

// indexPath is the path that one of the segment's indexes would have.
func (s *segmentCheck) indexPath(kind format.FileKind) string {
	segment := s.log.Segment
	return segment.Path[:strings.LastIndex(segment.Path, segment.Stem)] + segment.Stem + kind.Extension()
}

func (s *segmentCheck) checkMissingIndexes() {
	c, segment := s.partition, s.log.Segment
	switch {
	case segment.Offset < 0 || s.log.Size == 0:
	case segment.Index == "" && s.damaged && !c.Partition.Standalone:
		message := "The index is missing beside a damaged log. At its next start the broker will cut the log at the first bad batch."
		c.add(c.Partition.Finding(finding.IndexMissing, s.indexPath(format.IndexFile), message).With(finding.LogDamaged))
	case s.damaged:
	case segment.Index == "":
		c.add(c.Partition.Finding(finding.IndexMissing, s.indexPath(format.IndexFile), "The log has no offset index."))
	case segment.TimeIndex == "" && s.newestMagic > 0:
		message := "The log has no time index, and the broker does not rebuild one. Look-ups by time go wrong, and retention uses the file's modification time."
		s.addIndexFinding(c.Partition.Finding(finding.IndexMissing, s.indexPath(format.TimeIndexFile), message).WithIf(!c.Partition.Standalone, finding.TimeIndexOnly))
	}
}
