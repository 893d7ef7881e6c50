package policy

// Verdict says why a segment is deleted or kept.
type Verdict string

// The reasons to delete a segment.
const (
	ByLogStart Verdict = "log-start"
	BySize     Verdict = "size"
	ByTime     Verdict = "time"
)

// The reasons to keep a segment.
const (
	WithinRetention Verdict = "within-retention"
	// BehindKeptSegment means that the segment is past a limit, but an older one must stay.
	BehindKeptSegment Verdict = "behind-kept-segment"
	// HighWatermark means that the segment has offsets at or above the high watermark.
	HighWatermark Verdict = "high-watermark"
	// EmptyActive means that it is the active segment, and is empty.
	EmptyActive Verdict = "empty-active"
	// CleanupPolicy means that cleanup.policy lacks delete.
	CleanupPolicy Verdict = "cleanup-policy"
	NotUploaded   Verdict = "not-uploaded"
	// MetadataLog is never given by PredictRetention: KRaft deletes that log's segments after a snapshot.
	MetadataLog Verdict = "metadata-log"
)

// Deletable reports whether the broker would delete the segment.
func (v Verdict) Deletable() bool { return v == ByLogStart || v == BySize || v == ByTime }

// Retention is a topic's retention.ms and retention.bytes at the time Now, in Unix milliseconds. A negative limit is
// off.
type Retention struct {
	Millis, Bytes, Now int64
	// Exempt says that cleanup.policy lacks delete, so neither limit applies.
	Exempt bool
	// Tiered says that a segment is deleted only once it is in remote storage, which
	// holds the offsets below RemoteEnd.
	Tiered    bool
	RemoteEnd int64
}

// Retain decides for each segment whether it is deleted, as UnifiedLog.deleteOldSegments does: each limit in turn
// deletes from the oldest segment on, and stops at the first that must stay.
func (l *Log) Retain(r Retention) []Verdict {
	verdicts, size, kept := make([]Verdict, len(l.Segments)), sizeOf(l.Segments), 0
	rules := []struct {
		verdict  Verdict
		breached func(i int) bool
	}{
		{ByLogStart, l.belowStart},
		{BySize, func(i int) bool { return !r.Exempt && r.Bytes >= 0 && size-l.Segments[i].Bytes >= r.Bytes }},
		{ByTime, func(i int) bool { return !r.Exempt && r.Millis >= 0 && r.Now-l.Segments[i].Time > r.Millis }},
	}
	// The broker runs the rules again every few minutes, until none deletes more.
	for before := -1; before != kept; {
		before = kept
		for _, rule := range rules {
			for ; kept < len(verdicts) && rule.breached(kept) && l.whyNotDeletable(kept, r) == ""; kept++ {
				verdicts[kept] = rule.verdict
				size -= l.Segments[kept].Bytes
			}
		}
	}
	for i := kept; i < len(verdicts); i++ {
		breached := false
		for _, rule := range rules {
			breached = breached || rule.breached(i)
		}
		size -= l.Segments[i].Bytes
		switch protection := l.whyNotDeletable(i, r); {
		case protection == EmptyActive, breached && i == kept:
			verdicts[i] = protection
		case breached:
			verdicts[i] = BehindKeptSegment
		case r.Exempt:
			verdicts[i] = CleanupPolicy
		default:
			verdicts[i] = WithinRetention
		}
	}
	return verdicts
}

func (l *Log) belowStart(i int) bool { return i+1 < len(l.Segments) && l.endOf(i) <= l.Start }

// whyNotDeletable is the reason, if any, for which no rule can delete a segment.
func (l *Log) whyNotDeletable(i int, r Retention) Verdict {
	switch {
	case i == len(l.Segments)-1 && l.Segments[i].Bytes == 0:
		return EmptyActive
	case max(l.HighWatermark, l.Start) < l.endOf(i):
		return HighWatermark
	case r.Tiered && r.RemoteEnd < l.endOf(i) && !l.belowStart(i):
		return NotUploaded
	}
	return ""
}
