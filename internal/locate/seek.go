// Package locate finds an offset or a time in a partition: by the segments'
// names, then the sparse indexes, then a short scan.
//
// An index is only a hint here. Every position that it gives is confirmed in the
// log, and one that is wrong costs time. The package serves find and dump.
package locate

import (
	"iter"
	"math"

	"kseg/decode"
	"kseg/index"
	"kseg/internal/display"
	"kseg/internal/logdir"
	"kseg/internal/walk"
)

// Start is where a scan may begin, and how that was found.
type Start struct {
	Position int64
	// Entry and TimeEntry are nil if that index was of no use.
	Entry     *index.OffsetEntry
	TimeEntry *index.TimeEntry
	// Entries is the number of entries in the offset index.
	Entries int
	// IndexMismatch says that an index entry disagreed with the log.
	IndexMismatch bool
}

// Seeker seeks in open logs.
type Seeker struct {
	decode.Options
	// NoIndex makes every seek give the log's start.
	NoIndex bool
	// Decoding is for the record that Find gives.
	display.Decoding
}

// ByOffset gives a position before which every offset is below offset.
func (s Seeker) ByOffset(log *logdir.Reader, offset int64) Start {
	return s.byEntry(log, func(e index.OffsetEntry) bool { return e.Offset <= offset })
}

// BatchStartBefore gives the start of a batch at, or not far before, position.
func (s Seeker) BatchStartBefore(log *logdir.Reader, position int64) int64 {
	// decode.Align needs this much valid log after a batch, unless the log ends sooner.
	const alignWindow = 4 << 20
	start := s.byEntry(log, func(e index.OffsetEntry) bool { return e.Position <= position }).Position
	for back := int64(alignWindow); !s.NoIndex && position-back > start; back *= 4 {
		if aligned, ok := decode.Align(&log.Log, position-back); ok && aligned <= position {
			return aligned
		}
	}
	return start
}

// byEntry starts at the last offset index entry that satisfies before, or at an earlier one if the log contradicts it.
func (s Seeker) byEntry(log *logdir.Reader, before func(index.OffsetEntry) bool) Start {
	if s.NoIndex || log.Stream != nil || !log.Named {
		return Start{}
	}
	data, size, closeIndex := log.Segment.Partition.Files.OpenForSearch(log.Segment.Index)
	defer closeIndex()
	offsets := index.NewOffsets(data, size, log.Base)
	start := Start{Entries: offsets.Len()}
	for i, back := offsets.Last(before), 1; i >= 0; i, back = i-back, back*8 {
		if entry := offsets.At(i); before(entry) && s.confirms(log, entry) {
			start.Position, start.Entry = entry.Position, &entry
			break
		}
		start.IndexMismatch = true
	}
	return start
}

// confirms reports whether the entry leads to a valid batch that does not start
// beyond its offset. The next batch must be valid too, or this could be a record's value.
func (s Seeker) confirms(log *logdir.Reader, entry index.OffsetEntry) bool {
	if entry.Position <= 0 || entry.Position >= log.Size {
		return false
	}
	firstValid := false
	for piece, err := range s.scanFrom(log, entry.Position) {
		switch {
		case firstValid:
			return err != nil || piece.Sound() || piece.Kind == decode.Padding
		case err != nil || !piece.Sound() || piece.BaseOffset > entry.Offset:
			return false
		}
		firstValid = true
	}
	return firstValid
}

func (s Seeker) scanFrom(log *logdir.Reader, position int64) iter.Seq2[*decode.Piece, error] {
	part := log.Log
	part.From, part.To = position, 0
	return part.Pieces(log.Segment.Partition.Files.Context(), s.Options)
}

// BatchesFrom gives a partition's valid batches that end at or after an offset. It reports no damage, and ends with
// the error of a file that cannot be read.
func (s Seeker) BatchesFrom(p *logdir.Partition, offset int64) iter.Seq2[*decode.Piece, error] {
	return func(yield func(*decode.Piece, error) bool) {
		read := func(segment *logdir.Segment) (more bool, err error) {
			log, err := segment.Open()
			if err != nil {
				return false, err
			}
			defer log.Close()
			for piece, err := range s.scanFrom(log, s.ByOffset(log, offset).Position) {
				if err != nil || piece.Sound() && piece.LastOffset >= offset && !yield(piece, nil) {
					return false, err
				}
			}
			return true, nil
		}
		for _, segment := range (walk.Bounds{From: offset, To: math.MaxInt64}).OverlappingSegments(p.Segments) {
			if more, err := read(segment); !more {
				if err != nil {
					yield(nil, logdir.InputError(segment.Path, err))
				}
				return
			}
		}
	}
}

// ByTime gives a position before which every timestamp is below timestamp.
func (s Seeker) ByTime(log *logdir.Reader, timestamp int64) Start {
	if s.NoIndex || log.Stream != nil || !log.Named {
		return Start{}
	}
	data, size, closeIndex := log.Segment.Partition.Files.OpenForSearch(log.Segment.TimeIndex)
	defer closeIndex()
	times := index.NewTimes(data, size, log.Base)
	i := times.Last(func(e index.TimeEntry) bool { return e.Timestamp < timestamp })
	if i < 0 {
		return Start{}
	}
	entry, isLast := times.At(i), i == times.Len()-1
	if i > 0 && !ascending(times.At(i-1), entry) || !isLast && !ascending(entry, times.At(i+1)) {
		return Start{IndexMismatch: true}
	}
	start := s.ByOffset(log, entry.Offset)
	if s.largestTimestampUpTo(log, start.Position, entry.Offset) != entry.Timestamp {
		return Start{IndexMismatch: true}
	}
	// Even a closed segment is scanned from its last entry: its time index may have been truncated.
	start.TimeEntry = &entry
	return start
}

func ascending(a, b index.TimeEntry) bool { return a.Timestamp < b.Timestamp && a.Offset < b.Offset }

// largestTimestampUpTo returns the largest timestamp from position through offset's batch.
// It returns less than any timestamp if that range is damaged, or lacks offset.
func (s Seeker) largestTimestampUpTo(log *logdir.Reader, position, offset int64) int64 {
	largest := int64(math.MinInt64)
	for piece, err := range s.scanFrom(log, position) {
		if err != nil || !piece.Sound() || piece.BaseOffset > offset {
			return math.MinInt64
		}
		if largest = max(largest, piece.MaxTimestamp); piece.LastOffset >= offset {
			return largest
		}
	}
	return math.MinInt64
}
