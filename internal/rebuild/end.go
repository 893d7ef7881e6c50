package rebuild

import (
	"kseg/internal/finding"
	"kseg/internal/logdir"
	"kseg/internal/sidefile"
)

// FormerEnd is how far a log that now ends at end is known to have gone, by its snapshots, its checkpoints and what was
// found in it. cut says that a finding shows its end to be missing, whether or not it shows how many offsets.
func FormerEnd(p *logdir.Partition, end int64, findings []finding.Finding) (former int64, cut bool) {
	former = end
	if n := len(p.Snapshots); n > 0 {
		former = max(former, p.Snapshots[n-1].Offset)
	}
	if f, lost := p.HighWatermarkBeyond(end); lost {
		former = max(former, f.LastOffset+1)
	}
	// Bytes that held no offsets, or only repeated ones, do not lower the end.
	for _, f := range findings {
		if f.FirstOffset >= end && !inWrongSegment(f) && (f.Severity == finding.Error || f.Code == finding.LogMissing) {
			if cut = true; f.Code != finding.OffsetOrder {
				former = max(former, f.LastOffset+1)
			}
		}
	}
	// The recovery point alone proves no loss, but it shows how far a loss goes.
	if (cut || former > end || len(p.Segments) == 0) && p.RequestedFile == nil {
		former = max(former, p.Checkpointed(sidefile.RecoveryPoints))
	}
	return former, cut
}

// inWrongSegment reports whether a finding's offsets are those of a batch in the wrong segment, which no CRC covers.
func inWrongSegment(f finding.Finding) bool {
	return f.Code == finding.SegmentOverlap && f.Position >= 0
}
