package policy

import "kseg/format"

// Reason says why the cleaner would clean a log, or why not.
type Reason string

// The reasons to clean a log.
const (
	DirtyRatio       Reason = "dirty-ratio"
	MaxCompactionLag Reason = "max-compaction-lag"
)

// The limits on the range that may be cleaned. Each can also be the reason not to clean.
const (
	ActiveSegment   Reason = "active-segment"
	OpenTransaction Reason = "open-transaction"
	// NotReplicated means that the range ends at the high watermark.
	NotReplicated    Reason = "high-watermark"
	MinCompactionLag Reason = "min-compaction-lag"
)

// The other reasons not to clean.
const (
	BelowDirtyRatio Reason = "below-dirty-ratio"
	// CheckpointAhead means that the cleaner's checkpoint lies inside the active segment, so nothing counts as dirty.
	CheckpointAhead Reason = "checkpoint"
	DamagedBatch    Reason = "damaged-batch"
	CleanerOff      Reason = "cleaner-off"
)

// Compaction is a topic's settings for the cleaner at the time Now, in Unix milliseconds, and the other state that the
// cleaner uses. An offset is -1 if there is none.
type Compaction struct {
	MinDirtyRatio           float64
	MinLagMs, MaxLagMs, Now int64
	Disabled                bool
	// Checkpoint is where the last cleaning ended, FirstUnstable where the oldest open
	// transaction began, and FirstDamaged the first offset that is damaged.
	Checkpoint, FirstUnstable, FirstDamaged int64
}

// Cleaning is what the cleaner would do with a log.
type Cleaning struct {
	// Due says that the cleaner would clean the log, and Reason why or why not.
	Due    bool
	Reason Reason
	// The dirty range is from From up to To, and Limit is why it ends there.
	From, To int64
	Limit    Reason
	// UncleanableBytes counts the bytes of the closed segments from To on.
	CleanBytes, DirtyBytes, UncleanableBytes int64
	// CheckpointReset says that the checkpoint lies beyond the log, so that all of it counts as dirty.
	CheckpointReset bool
}

// Ratio is the dirty share of the bytes below To.
func (c *Cleaning) Ratio() float64 {
	if c.DirtyBytes == 0 {
		return 0
	}
	return float64(c.DirtyBytes) / float64(c.CleanBytes+c.DirtyBytes)
}

// PredictCleaning says what the cleaner would do, as Kafka's LogCleanerManager decides it. The log must have a segment.
func (l *Log) PredictCleaning(c Compaction) Cleaning {
	active, from := l.activeBase(), max(c.Checkpoint, l.Start)
	if c.Checkpoint > l.End {
		from = l.Start
	}
	until, limit := l.firstUncleanable(c, from)
	result := l.cleaningOf(c, from, until)
	result.Limit, result.CheckpointReset = limit, c.Checkpoint > l.End
	switch {
	case c.Disabled:
		result.Due, result.Reason = false, CleanerOff
	case result.Due && 0 <= c.FirstDamaged && c.FirstDamaged < result.To:
		// The cleaner rewrites the clean segments too, so damage below From also counts.
		result.Reason = DamagedBatch
	case result.Due:
	case result.UncleanableBytes > 0 && (result.DirtyBytes == 0 || l.cleaningOf(c, from, active).Due):
		result.Reason = limit
	case result.DirtyBytes > 0:
		result.Reason = BelowDirtyRatio
	case from > active && from == c.Checkpoint:
		result.Reason = CheckpointAhead
	default:
		result.Reason = ActiveSegment
	}
	return result
}

func (l *Log) activeBase() int64 { return l.Segments[len(l.Segments)-1].Base }

// firstUncleanable follows LogCleanerManager.cleanableOffsets.
func (l *Log) firstUncleanable(c Compaction, from int64) (offset int64, limit Reason) {
	offset, limit = l.activeBase(), ActiveSegment
	lower := func(to int64, by Reason) {
		if to < offset {
			offset, limit = to, by
		}
	}
	if c.FirstUnstable >= 0 {
		lower(c.FirstUnstable, OpenTransaction)
	}
	lower(l.HighWatermark, NotReplicated)
	for _, s := range l.segmentsBetween(from, l.activeBase()) {
		if c.MinLagMs > 0 && s.Time > c.Now-c.MinLagMs {
			lower(s.Base, MinCompactionLag)
		}
	}
	return offset, limit
}

// cleaningOf follows LogToClean, for the whole segments between two offsets.
func (l *Log) cleaningOf(c Compaction, from, until int64) Cleaning {
	end := l.activeBase()
	held := l.segmentsBetween(max(from, until), end)
	if len(held) > 0 {
		end = held[0].Base
	}
	result := Cleaning{
		From: from, To: max(from, end),
		CleanBytes: sizeOf(l.segmentsBetween(-1, from)), DirtyBytes: sizeOf(l.segmentsBetween(from, end)), UncleanableBytes: sizeOf(held),
	}
	overdue := false
	for _, s := range l.segmentsBetween(from, l.activeBase()) {
		overdue = overdue || s.FirstTime > 0 && s.FirstTime < c.Now-max(0, c.MaxLagMs)
	}
	switch {
	case result.Ratio() > c.MinDirtyRatio:
		result.Due, result.Reason = true, DirtyRatio
	case overdue && result.DirtyBytes > 0:
		result.Due, result.Reason = true, MaxCompactionLag
	}
	return result
}

// CleanerRetains reports whether the cleaner keeps a committed record below the end of the dirty range, as
// Cleaner.shouldRetainRecord does. superseded says that the dirty range has a later record of its key. A tombstone of
// v0 or v1 is assumed to stay.
func CleanerRetains(batch *format.Header, record *format.Record, superseded bool, now int64) bool {
	horizon, hasHorizon := batch.DeleteHorizon()
	return record.Key != nil && !superseded && (record.Value != nil || !hasHorizon || now < horizon)
}
