package policy

// Decision says why a segment is deleted or kept.
type Decision string

// The reasons to delete a segment.
const (
	ByLogStart Decision = "log-start"
	BySize     Decision = "size"
	ByTime     Decision = "time"
)

// The reasons to keep a segment.
const (
	WithinRetention Decision = "within-retention"
	// BehindKeptSegment means that the segment is past a limit, but an older one must stay.
	BehindKeptSegment Decision = "behind-kept-segment"
	// HighWatermark means that the segment has offsets at or above the high watermark.
	HighWatermark Decision = "high-watermark"
	// EmptyActive means that it is the active segment, and is empty.
	EmptyActive Decision = "empty-active"
	// CleanupPolicy means that cleanup.policy lacks delete.
	CleanupPolicy Decision = "cleanup-policy"
	NotUploaded   Decision = "not-uploaded"
	// MetadataLog is never given by PredictRetention: KRaft deletes that log's segments after a snapshot.
	MetadataLog Decision = "metadata-log"
)

// Deletable reports whether the broker would delete the segment.
func (v Decision) Deletable() bool { return v == ByLogStart || v == BySize || v == ByTime }

// Retention is a topic's retention.ms and retention.bytes at the time Now, in Unix milliseconds. A negative limit is
// off.
type Retention struct {
	MaxAgeMs, MaxBytes, Now int64
	// LimitsOff says that cleanup.policy lacks delete, so neither limit applies.
	LimitsOff bool
	// Tiered says that a segment is deleted only once it is in remote storage, which
	// holds the offsets below RemoteEnd.
	Tiered    bool
	RemoteEnd int64
}

// PredictRetention decides for each segment whether it is deleted, as UnifiedLog.deleteOldSegments does: each limit in turn
// deletes from the oldest segment on, and stops at the first that must stay.
func (l *Log) PredictRetention(r Retention) []Decision {
	verdicts, size, kept := make([]Decision, len(l.Segments)), sizeOf(l.Segments), 0
	rules := []struct {
		verdict  Decision
		breached func(i int) bool
	}{
		{ByLogStart, l.belowLogStart},
		{BySize, func(i int) bool { return !r.LimitsOff && r.MaxBytes >= 0 && size-l.Segments[i].Bytes >= r.MaxBytes }},
		{ByTime, func(i int) bool { return !r.LimitsOff && r.MaxAgeMs >= 0 && r.Now-l.Segments[i].Time > r.MaxAgeMs }},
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
		case r.LimitsOff:
			verdicts[i] = CleanupPolicy
		default:
			verdicts[i] = WithinRetention
		}
	}
	return verdicts
}

func (l *Log) belowLogStart(i int) bool { return i+1 < len(l.Segments) && l.endOf(i) <= l.Start }

// whyNotDeletable is the reason, if any, for which no rule can delete a segment.
func (l *Log) whyNotDeletable(i int, r Retention) Decision {
	switch {
	case i == len(l.Segments)-1 && l.Segments[i].Bytes == 0:
		return EmptyActive
	case max(l.HighWatermark, l.Start) < l.endOf(i):
		return HighWatermark
	case r.Tiered && r.RemoteEnd < l.endOf(i) && !l.belowLogStart(i):
		return NotUploaded
	}
	return ""
}
