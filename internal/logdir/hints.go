package logdir

import (
	"math"

	"kseg/index"
)

// LastEntries reads the last entry of the segment's .index and .timeindex. Where
// there is none, its offset is -1.
func (s *Segment) LastEntries() (index.OffsetEntry, index.TimeEntry) {
	byOffset, byTime := index.OffsetEntry{Offset: -1}, index.TimeEntry{Offset: -1}
	data, size, closeOffsets := s.Partition.Files.OpenForSearch(s.Index)
	defer closeOffsets()
	if offsets := index.NewOffsets(data, size, s.Offset); offsets.Len() > 0 {
		byOffset = offsets.At(offsets.Len() - 1)
	}
	data, size, closeTimes := s.Partition.Files.OpenForSearch(s.TimeIndex)
	defer closeTimes()
	if times := index.NewTimes(data, size, s.Offset); times.Len() > 0 {
		byTime = times.At(times.Len() - 1)
	}
	return byOffset, byTime
}

// BrokersTime is the largest timestamp as the broker has it for a closed segment:
// the very last entry of .timeindex, even if that is padding.
func (s *Segment) BrokersTime() (timestamp int64, known bool) {
	data, size, closeTimes := s.Partition.Files.OpenForSearch(s.TimeIndex)
	defer closeTimes()
	if size < index.TimeEntrySize || size > math.MaxInt32 {
		return 0, false
	}
	return index.NewTimes(data, size, s.Offset).At(int(size/index.TimeEntrySize) - 1).Timestamp, true
}
