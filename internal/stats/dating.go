package stats

import (
	"fmt"

	"kseg/internal/finding"
	"kseg/internal/sidefile"
)

// Dating is what the broker takes a segment's time from.
type Dating string

// The datings.
const (
	ByRecords Dating = "records"
	// ByIndex is for a .timeindex that disagrees with the records.
	ByIndex Dating = "timeindex"
	ByFile  Dating = "file"
)

// Size is what the segment counts towards retention.bytes.
func (s *Segment) Size() int64 { return s.Bytes - s.Padding }

// date gives each segment the time that a broker would after its start, and warns
// of those whose index misleads it.
func (p *Partition) date() (doubts []finding.Finding) {
	for _, s := range p.Segments {
		s.Time, s.DatedBy = s.MaxTimestamp, ByRecords
		indexed, known := s.BrokersTime()
		misleads := known && !s.Remote && s.Sealed() && indexed != s.MaxTimestamp && s.MaxTimestamp >= 0 && s.Formats[0] == 0 && !p.Doubtful
		if misleads {
			message := fmt.Sprintf("The broker dates the segment by this index, at %d, and not by its records, at %d.", indexed, s.MaxTimestamp)
			if s.recovered() {
				message = fmt.Sprintf("This index dates the segment at %d, and its records at %d. The broker goes by them once it has recovered it.", indexed, s.MaxTimestamp)
			}
			doubts = append(doubts, p.Partition.Finding(finding.TimeIndexMismatch, s.TimeIndex, message).Given(finding.DoneWithout))
		}
		switch {
		case s.recovered(), s.Remote:
		case !known:
			s.Time = -1
		case misleads:
			s.Time, s.DatedBy = indexed, ByIndex
		case p.Doubtful:
			// The batch with the largest timestamp may be among the damaged.
			s.Time = max(s.Time, indexed)
		}
		if s.Time < 0 {
			s.Time, s.DatedBy = s.Modified, ByFile
		}
	}
	return doubts
}

// recovered reports whether the broker would rebuild the segment's indexes at its start.
func (s *Segment) recovered() bool {
	p := s.Partition
	return s.Index == "" || !s.Sealed() || p.Running() && s.Next > p.Checkpointed(sidefile.RecoveryPoints)
}
