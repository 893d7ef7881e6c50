// Package policy works out what the broker's retention and log cleaner would do
// to a log, from a description of its segments. It reads no file.
package policy

import "sort"

// Segment is what the broker knows of a segment.
type Segment struct {
	// Base is its base offset, and Bytes its size.
	Base, Bytes int64
	// Time is its largest timestamp, from which its age is counted. FirstTime is its first batch's largest, or -1.
	Time, FirstTime int64
}

// Log is what the broker knows of a partition. Its last segment is the active one.
type Log struct {
	Segments []Segment
	// Start and End are the log start offset and the log end offset.
	Start, End int64
	// HighWatermark is End if it is not known.
	HighWatermark int64
}

// endOf is the offset after segment i.
func (l *Log) endOf(i int) int64 {
	if i+1 < len(l.Segments) {
		return l.Segments[i+1].Base
	}
	return l.End
}

// segmentsBetween gives the segments that hold offsets in the range [from, until).
func (l *Log) segmentsBetween(from, until int64) []Segment {
	if from >= until {
		return nil
	}
	above := sort.Search(len(l.Segments), func(i int) bool { return l.Segments[i].Base > from })
	end := sort.Search(len(l.Segments), func(i int) bool { return l.Segments[i].Base >= until })
	return l.Segments[max(0, above-1):end]
}

func sizeOf(segments []Segment) (bytes int64) {
	for _, s := range segments {
		bytes += s.Bytes
	}
	return bytes
}
