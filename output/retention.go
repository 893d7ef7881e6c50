package output

import (
	"fmt"
	"path/filepath"

	"kseg/internal/broker/policy"
	"kseg/internal/stats"
	"kseg/output/table"
)

func retentionText(p *stats.Partition) string {
	o := p.RetentionOutcome()
	text := fmt.Sprintf("The broker would delete %s of %d (%s).", table.CountOf(o.Deleted, "segment"), len(p.Segments), table.Size(o.DeletedBytes))
	if o.FirstKept != nil {
		text += fmt.Sprintf(" It stops at %s: %s.", filepath.Base(o.FirstKept.Path), whyKept(p, o.FirstKept))
	}
	if o.Blocked > 0 {
		text += fmt.Sprintf(" That segment holds back %s (%s) that would otherwise be deleted.", table.CountOf(o.Blocked, "later segment"), table.Size(o.BlockedBytes))
	}
	if o.ByFileTime > 0 {
		text += fmt.Sprintf(" It takes the age of %s from the file's modification time, which copying may have changed.", table.CountOf(o.ByFileTime, "segment"))
	}
	return text
}

func whyKept(p *stats.Partition, segment *stats.Segment) string {
	switch segment.RetentionDecision {
	case policy.MetadataLog:
		return "the metadata log is deleted only below a snapshot, by metadata.max.retention.*"
	case policy.EmptyActive:
		return "it is the active segment, and empty"
	case policy.HighWatermark:
		return fmt.Sprintf("it ends after the checkpointed high watermark, %d", p.HighWatermark)
	case policy.CleanupPolicy:
		return "with cleanup.policy=" + p.Settings.Cleanup.Text + ", neither limit applies"
	case policy.NotUploaded:
		return fmt.Sprintf("it must first be copied to remote storage, which ends before offset %d", p.Retention.RemoteEnd)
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
	case segment.TimeSource == stats.ByFile:
		return fmt.Sprintf("its .timeindex is missing or empty, and the file was modified at %s UTC", when)
	case segment.TimeSource == stats.ByIndex:
		return fmt.Sprintf("the last timestamp in its .timeindex is %s UTC", when)
	case age < 0:
		return fmt.Sprintf("offset %d has a timestamp in the future, %s UTC, %s from now", segment.MaxTimestampOffset, when, table.Duration(-age))
	}
	return fmt.Sprintf("its newest record, offset %d, is only %s old", segment.MaxTimestampOffset, table.Duration(age))
}
