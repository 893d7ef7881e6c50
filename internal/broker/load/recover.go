package load

import (
	"errors"
	"math"

	"kseg/format"
	"kseg/index"
	"kseg/internal/finding"
	"kseg/internal/logdir"
	"kseg/internal/sidefile"
)

// invalidOffsetError is Kafka's InvalidOffsetException: an index entry that would not rise.
type invalidOffsetError struct{ corruptRecordError }

const reasonOffsetsBackwards = "finds offsets that go backwards"

func (e *invalidOffsetError) Unwrap() error { return &e.corruptRecordError }

// recoverLog follows LogLoader.recoverLog, and sets the log's start and end.
func (l *loader) recoverLog() error {
	if !l.deleting {
		if err := l.recoverUnflushed(); err != nil {
			return err
		}
		if err := l.findEnd(); err != nil {
			return err
		}
	}
	if len(l.segments) == 0 {
		l.segments = []*segment{{base: l.end}}
	}
	if l.start = l.logStart; !l.tiered {
		l.start = max(l.logStart, l.segments[0].base)
	}
	return nil
}

// recoverUnflushed recovers the segments from the recovery point on, unless the shutdown was clean.
func (l *loader) recoverUnflushed() error {
	for i := max(0, l.floorSegment(l.recoveryPoint)); i < len(l.segments) && !l.cleanShutdown; i++ {
		s := l.segments[i]
		cut, err := l.recoverSegment(s)
		if cause, is := errors.AsType[*invalidOffsetError](err); is {
			s.size, s.next, s.recovered, cut, err = 0, s.base, true, true, nil
			l.setLossCause(s, cause.position, "Recovery at start finds the offsets out of order, and empties the segment")
		}
		if err != nil {
			return err
		}
		if cut {
			for _, later := range l.segments[i+1:] {
				l.lossCauses[later.path] = l.lossCauses[s.path]
				delete(l.snapshots, later.base)
			}
			l.segments = l.segments[:i+1]
		}
	}
	return nil
}

// findEnd sets the log end offset. If that is below the log start offset, it drops every segment, as the broker does.
func (l *loader) findEnd() (err error) {
	if l.end = l.logStart; len(l.segments) == 0 {
		return nil
	}
	last := l.segments[len(l.segments)-1]
	if l.end, err = l.nextOffset(last); err != nil {
		return err
	}
	if l.end = max(l.end, l.splitEnd); l.end >= l.logStart {
		return l.checkIndexSize(last)
	}
	// If damage has lowered the end, then that is the cause.
	cause := l.lossCauses[last.path]
	if l.check == nil || l.check.End < l.logStart || cause == nil {
		path := l.partition.LogDir.Checkpoint(sidefile.LogStartOffsets).Path
		cause = newLossCause(l.partition.Finding(finding.LogStartBeyondEnd, path,
			"It gives the partition a start beyond the end of its log, so the broker deletes every segment"))
	}
	for _, s := range l.segments {
		l.lossCauses[s.path] = cause
	}
	l.segments, l.end = nil, l.logStart
	clear(l.snapshots)
	return nil
}

// checkIndexSize follows the resizing of the last segment's index, which fails if that would cut entries off.
func (l *loader) checkIndexSize(s *segment) error {
	if l.maxIndexBytes <= 0 || s.recovered || s.indexPath == "" {
		return nil
	}
	info, err := l.files.Stat(s.indexPath)
	if err != nil {
		return logdir.InputError(s.indexPath, err)
	}
	if info.Size()/index.OffsetEntrySize > l.maxIndexBytes/index.OffsetEntrySize {
		message := "The index is larger than the topic's segment.index.bytes, and the broker fails to resize it."
		return &fatalError{l.partition.Finding(finding.IndexMismatch, s.indexPath, message), []string{s.indexPath}}
	}
	return nil
}

// recoverSegment follows LogLoader.recoverSegment. It reports whether it cut the log.
func (l *loader) recoverSegment(s *segment) (cut bool, err error) {
	state, err := l.rebuildProducers(l.logStart, s.base)
	if err != nil || s.recovered {
		l.takeSnapshot(s, state)
		return false, err
	}
	valid, next, err := l.scanValidBatches(s)
	if err != nil {
		return false, err
	}
	cut, s.size, s.next, s.recovered = valid < s.size, valid, next, true
	l.takeSnapshot(s, state)
	if cut {
		l.setLossCause(s, valid, "Recovery at start cuts the log here")
		l.addCondition(s.path, valid, finding.CutAtStart)
	}
	for _, kind := range logdir.IndexKinds {
		l.addCondition(l.partition.SegmentPath(s.base, kind), 0, finding.RebuiltAtStart)
	}
	return cut, nil
}

// scanValidBatches is the loop of LogSegment.recover. It gives the position and the offset at which that stops.
func (l *loader) scanValidBatches(s *segment) (position, next int64, err error) {
	s.index = &offsetIndex{base: s.base}
	// Unless a valid batch follows those that the caller's check accepted, the indexes that recovery builds do not
	// change the result.
	if s.check != nil {
		if more, err := l.validAt(s, s.check.ValidBytes); !more {
			return s.check.ValidBytes, s.check.ValidEndOffset, err
		}
	}
	indexes, split := rebuiltIndexes{offsets: s.index, lastAbortOffset: math.MinInt64, lastTimeEntryOffset: math.MinInt64, maxTimestamp: format.NoTimestamp}, false
	for next = s.base; ; {
		if valid, err := l.validAt(s, position); err != nil || !valid && (split || indexes.offsetOfMaxTimestamp >= indexes.lastTimeEntryOffset) {
			return position, next, err
		} else if !valid {
			// The last entry of the time index is appended when the loop has ended.
			return 0, 0, &invalidOffsetError{corruptRecordError{s, position, reasonOffsetsBackwards}}
		}
		f, err := l.frameAt(s, position, s.size)
		if err != nil {
			return 0, 0, err
		}
		h := f.header()
		if relative := h.LastOffset - s.base; (relative < 0 || relative > math.MaxInt32) && !split {
			if err := l.splitOverflowed(s, position); err != nil {
				return 0, 0, err
			}
			split = true
		}
		if !split && !indexes.add(&h, position, l.indexInterval) {
			return 0, 0, &invalidOffsetError{corruptRecordError{s, position, reasonOffsetsBackwards}}
		}
		// A marker that cannot be read has a right CRC here, and the caller's checks report it.
		if kind, _ := l.readMarker(s, f); kind == format.Abort {
			if h.BaseOffset <= indexes.lastAbortOffset {
				return 0, 0, &corruptRecordError{s, position, "finds aborts whose offsets go backwards"}
			}
			indexes.lastAbortOffset = h.BaseOffset
		}
		position, next = f.end(), h.LastOffset+1
	}
}

// splitOverflowed follows LocalLog.splitOverflowedSegment, which works only if the segment's last offset is too high.
func (l *loader) splitOverflowed(s *segment, position int64) error {
	next, err := l.nextOffset(&segment{base: s.base, path: s.path, size: s.size})
	if err != nil {
		return err
	}
	if next <= s.base || next-1-s.base <= math.MaxInt32 {
		return &corruptRecordError{s, position, "finds an offset that the segment cannot hold"}
	}
	l.splitEnd = max(l.splitEnd, next)
	return nil
}

// rebuiltIndexes follows the entries that recovery appends to a segment's indexes, to find one that would be out of order.
type rebuiltIndexes struct {
	offsets                                     *offsetIndex
	maxTimestamp, offsetOfMaxTimestamp          int64
	lastTimeEntryOffset, lastTimeEntryTimestamp int64
	lastAbortOffset                             int64
}

// add appends the index entries for a batch, if any are due. rises is false if Kafka would refuse them as out of order.
func (o *rebuiltIndexes) add(h *format.Header, position, interval int64) (rises bool) {
	if h.MaxTimestamp > o.maxTimestamp {
		o.maxTimestamp, o.offsetOfMaxTimestamp = h.MaxTimestamp, h.LastOffset
	}
	x := o.offsets
	last := x.entryAt(x.count - 1)
	if position-last.Position <= interval {
		return true
	}
	rises = (x.count == 0 || h.LastOffset > last.Offset) && o.offsetOfMaxTimestamp >= o.lastTimeEntryOffset
	x.entries, x.count = append(x.entries, index.OffsetEntry{Offset: h.LastOffset, Position: position}), x.count+1
	if o.maxTimestamp > o.lastTimeEntryTimestamp {
		o.lastTimeEntryTimestamp, o.lastTimeEntryOffset = o.maxTimestamp, o.offsetOfMaxTimestamp
	}
	return rises
}
