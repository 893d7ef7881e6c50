package logdir

import (
	"fmt"
	"math"

	"kseg/decode/schema"
	"kseg/format"
	"kseg/index"
	"kseg/internal/sidefile"
)

// LastEntries reads the last entry of the segment's .index and .timeindex. Where
// there is none, its offset is -1.
func (s *Segment) LastEntries() (index.OffsetEntry, index.TimeEntry) {
	byTime := index.TimeEntry{Offset: -1}
	data, size, closeTimes := s.Partition.Files.OpenForSearch(s.TimeIndex)
	defer closeTimes()
	if times := index.NewTimes(data, size, s.Offset); times.Len() > 0 {
		byTime = times.At(times.Len() - 1)
	}
	return s.lastOffsetEntry(), byTime
}

func (s *Segment) lastOffsetEntry() index.OffsetEntry {
	data, size, closeOffsets := s.Partition.Files.OpenForSearch(s.Index)
	defer closeOffsets()
	if offsets := index.NewOffsets(data, size, s.Offset); offsets.Len() > 0 {
		return offsets.At(offsets.Len() - 1)
	}
	return index.OffsetEntry{Offset: -1}
}

// LargestIndexedTime is the largest timestamp as the broker has it for a closed segment:
// the very last entry of .timeindex, even if that is padding.
func (s *Segment) LargestIndexedTime() (timestamp int64, known bool) {
	data, size, closeTimes := s.Partition.Files.OpenForSearch(s.TimeIndex)
	defer closeTimes()
	if size < index.TimeEntrySize || size > math.MaxInt32 {
		return 0, false
	}
	return index.NewTimes(data, size, s.Offset).At(int(size/index.TimeEntrySize) - 1).Timestamp, true
}

// FormerStart is the offset at which leader-epoch-checkpoint says that the log begins, if that is below the first
// segment and nothing explains that. The broker raises that entry before it deletes a segment.
func (p *Partition) FormerStart() (int64, bool) {
	if p.RequestedFile != nil || p.LogDir == nil || !p.LogDir.HasBrokerFiles || p.Remote != nil || p.EpochsFile == "" ||
		len(p.Segments) == 0 || p.Segments[0].Offset == 0 || schema.Topic(p.Topic) == schema.Metadata {
		return 0, false
	}
	// A tiered log keeps the epochs of its remote segments, and has an entry in log-start-offset-checkpoint.
	if p.Checkpointed(sidefile.LogStartOffsets) >= 0 || len(p.CheckpointWarnings(sidefile.LogStartOffsets)) > 0 {
		return 0, false
	}
	// verify reports a file that cannot be read.
	epochs, err := p.Epochs()
	if err != nil || len(epochs) == 0 || epochs[0].Start < 0 || epochs[0].Start >= p.Segments[0].Offset {
		return 0, false
	}
	mayBeTiered := p.LogDir.UsesTiering() || !p.Files.Exists(p.LogDir.Checkpoint(sidefile.LogStartOffsets).Path)
	return epochs[0].Start, !mayBeTiered
}

// RaisedEpochStart is the first offset in leader-epoch-checkpoint, if that lies above the first segment's base offset.
// Kafka raises it to the log start offset. That is no proof of one: it is just as high if the file was once removed.
func (p *Partition) RaisedEpochStart() (int64, bool) {
	whole := p.Whole()
	epochs, _ := whole.EpochsLenient()
	if len(epochs) == 0 || len(whole.Segments) == 0 {
		return 0, false
	}
	return epochs[0].Start, epochs[0].Start > whole.Segments[0].Offset
}

// LikelyLogStart is RaisedEpochStart, if valid batches lie below it and no log-start-offset-checkpoint can be read,
// as in a partition that was copied alone.
func (p *Partition) LikelyLogStart() (int64, bool) {
	whole := p.Whole()
	// A bucket's epochs would cost each look-up a request.
	if whole.EpochsFile == "" || len(whole.Segments) == 0 || whole.Segments[0].Remote || schema.Topic(p.Topic) == schema.Metadata ||
		p.LogDir != nil && p.LogDir.Checkpoint(sidefile.LogStartOffsets).Offsets != nil {
		return 0, false
	}
	start, raised := p.RaisedEpochStart()
	for _, segment := range whole.Segments {
		if !raised || segment.Offset >= start || !segment.Rereadable() {
			break
		}
		// The cleaner leaves a segment's name as it was, and batches from before Kafka 0.11 have no epoch.
		if first, found := segment.FirstBatch(func(*format.Header) bool { return true }); found {
			return start, first.BaseOffset < start && first.LeaderEpoch >= 0
		}
	}
	return 0, false
}

// LikelyDeletedMessage puts the result of LikelyLogStart into words.
func LikelyDeletedMessage(start int64) string {
	return fmt.Sprintf("the records below offset %d seem to have been deleted, but there is no readable %s to confirm it", start, sidefile.LogStartOffsets.Name())
}
