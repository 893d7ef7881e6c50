package output

import (
	"fmt"
	"path/filepath"

	"kseg/internal/broker/policy"
	"kseg/internal/stats"
	"kseg/output/table"
)

// going sums up the segments that retention would delete.
func going(p *stats.Partition) (segments, bytes int64) {
	for _, segment := range p.Segments {
		if segment.Verdict.Deletable() {
			segments, bytes = segments+1, bytes+segment.Size()
		}
	}
	return segments, bytes
}

func retentionText(p *stats.Partition) string {
	segments, bytes := going(p)
	text := fmt.Sprintf("The broker would delete %s of %d (%s).", table.Counted(segments, "segment"), len(p.Segments), table.Size(bytes))
	if first, heldBack := p.FirstKept(); first != nil {
		text += fmt.Sprintf(" It stops at %s: %s.", filepath.Base(first.Path), whyKept(p, first))
		heldBytes := int64(0)
		for _, segment := range heldBack {
			heldBytes += segment.Size()
		}
		if len(heldBack) > 0 {
			text += fmt.Sprintf(" That holds back %s (%s) that would go otherwise.", table.Counted(int64(len(heldBack)), "later segment"), table.Size(heldBytes))
		}
	}
	byFile := int64(0)
	for _, segment := range p.Segments {
		if segment.DatedBy == stats.ByFile && segment.Size() > 0 {
			byFile++
		}
	}
	if r := p.Retention; r != nil && byFile > 0 && !r.Exempt && r.Millis.Value >= 0 {
		text += fmt.Sprintf(" It dates %s by the file's time, which copying may have changed.", table.Counted(byFile, "segment"))
	}
	return text
}

func whyKept(p *stats.Partition, segment *stats.Segment) string {
	switch segment.Verdict {
	case policy.MetadataLog:
		return "the metadata log is trimmed only behind a snapshot, by metadata.max.retention.*"
	case policy.EmptyActive:
		return "it is the active segment, and empty"
	case policy.HighWatermark:
		return fmt.Sprintf("it reaches past the checkpointed high watermark, %d", p.HighWatermark)
	case policy.CleanupPolicy:
		return "with cleanup.policy=" + p.Settings.Cleanup.Text + ", neither limit applies"
	case policy.NotUploaded:
		return fmt.Sprintf("it goes only once it is uploaded, and remote storage ends before offset %d", p.Retention.Uploaded)
	}
	r := p.Retention
	age, when := r.Now-segment.Time, table.Time(segment.Time, table.SecondsWidth)
	switch {
	case r.Millis.Value < 0 && r.Bytes.Value < 0:
		return "neither limit is set"
	case r.Millis.Value < 0:
		return "without it the log would be smaller than " + table.Size(r.Bytes.Value)
	case segment.MaxTimestamp < 0:
		return fmt.Sprintf("its records have no timestamps, and the file was modified at %s UTC", when)
	case segment.DatedBy == stats.ByFile:
		return fmt.Sprintf("its .timeindex is missing or empty, and the file was modified at %s UTC", when)
	case segment.DatedBy == stats.ByIndex:
		return fmt.Sprintf("its .timeindex dates it at %s UTC", when)
	case age < 0:
		return fmt.Sprintf("offset %d has a timestamp in the future, %s UTC, %s from now", segment.MaxTimestampOffset, when, table.Duration(-age))
	}
	return fmt.Sprintf("its newest record, offset %d, is only %s old", segment.MaxTimestampOffset, table.Duration(age))
}
