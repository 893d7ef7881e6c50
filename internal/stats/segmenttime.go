package stats

import (
	"fmt"

	"kseg/internal/finding"
	"kseg/internal/sidefile"
	"kseg/internal/walk"
)

// TimeSource is what the broker takes a segment's time from.
type TimeSource string

// The sources of a time.
const (
	ByRecords TimeSource = "records"
	// ByIndex is for a .timeindex that disagrees with the records.
	ByIndex TimeSource = "timeindex"
	// ByFile is the log file's modification time.
	ByFile TimeSource = "file"
)

// Size is what the segment counts towards retention.bytes.
func (s *Segment) Size() int64 { return s.Bytes - s.Padding }

// setSegmentTimes follows LogSegment.largestTimestamp, after the broker's start. It
// warns of each time index that disagrees with the records.
func (p *Partition) setSegmentTimes(sideFiles *walk.SideFiles) (warnings []finding.Finding) {
	for _, s := range p.Segments {
		s.Time, s.TimeSource = s.MaxTimestamp, ByRecords
		indexed, known := s.LargestIndexedTime()
		if !known && s.TimeIndex != "" {
			_, err := p.Partition.Files.ReadFile(s.TimeIndex)
			sideFiles.ReportReadError(s.TimeIndex, err)
		}
		indexDiffers := known && !s.Remote && s.Trimmed() && indexed != s.MaxTimestamp && s.MaxTimestamp >= 0 && s.BatchesByMagic[0] == 0 && !p.Incomplete
		if indexDiffers {
			message := fmt.Sprintf("Retention uses this index's largest timestamp, %d, and not that of the records, %d.", indexed, s.MaxTimestamp)
			if s.recoveredAtStart() {
				message = fmt.Sprintf("This index's largest timestamp is %d, but that of the records is %d. The broker rebuilds the index as it starts.", indexed, s.MaxTimestamp)
			}
			warnings = append(warnings, p.Partition.Finding(finding.TimeIndexMismatch, s.TimeIndex, message).With(finding.FileIgnored))
		}
		switch {
		case s.recoveredAtStart(), s.Remote:
		case !known:
			s.Time = -1
		case indexDiffers:
			s.Time, s.TimeSource = indexed, ByIndex
		case p.Incomplete:
			// The batch with the largest timestamp may be damaged.
			s.Time = max(s.Time, indexed)
		}
		if s.Time < 0 {
			s.Time, s.TimeSource = s.Modified, ByFile
		}
	}
	return warnings
}

// recoveredAtStart reports whether the broker would rebuild the segment's indexes at its start.
func (s *Segment) recoveredAtStart() bool {
	p := s.Partition
	return s.Index == "" || !s.Trimmed() || p.RunningOrCrashed() && s.Next > p.Checkpointed(sidefile.RecoveryPoints)
}
