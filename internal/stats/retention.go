package stats

import (
	"context"
	"sort"

	"kseg/internal/broker/policy"
	"kseg/internal/broker/settings"
	"kseg/internal/replay/remote"
)

// Retention is the limits that were applied to a partition's segments.
type Retention struct {
	Now int64
	// Millis and Bytes are the limits on the age and size of the local segments, or of all if none is local.
	Millis, Bytes settings.Setting[int64]
	// WholeLogMillis and WholeLogBytes are set if some segments were read from remote storage, and apply to those.
	WholeLogMillis, WholeLogBytes settings.Setting[int64]
	// LimitsOff says that cleanup.policy turns both limits off.
	LimitsOff bool
	// Overridden are the topic's own limits, where flags gave others.
	Overridden []settings.Setting[int64]
	// RemoteEnd is the offset after the last in remote storage, or -1 if the broker
	// copies nothing there. RemoteEndKnown is false if that is a guess.
	RemoteEnd      int64
	RemoteEndKnown bool
}

func (pr *Predictor) predictRetention(ctx context.Context, b *settingsSource, p *Partition) error {
	r, s := &Retention{Now: pr.Now, RemoteEnd: -1}, p.Settings
	r.LimitsOff = !s.Cleanup.Value.Delete && !s.CopiesToRemote()
	// Segments that are only in remote storage come first, and follow the limits on the whole log.
	local := p.Segments[sort.Search(len(p.Segments), func(i int) bool { return !p.Segments[i].Remote }):]
	millis, bytes := s.LocalLimits()
	if len(local) < len(p.Segments) {
		r.WholeLogMillis, r.WholeLogBytes = pr.effectiveLimit(p, s.RetentionMs, pr.RetentionMs, millisFlag), pr.effectiveLimit(p, s.RetentionBytes, pr.RetentionBytes, bytesFlag)
		p.setRetentionDecisions(p.Segments, policy.Retention{MaxAgeMs: r.WholeLogMillis.Value, MaxBytes: r.WholeLogBytes.Value, Now: pr.Now, LimitsOff: !s.Cleanup.Value.Delete})
	}
	if len(local) == 0 {
		millis, bytes = s.RetentionMs, s.RetentionBytes
	} else if s.CopiesToRemote() {
		if err := pr.setRemoteEnd(ctx, b, p, r); err != nil {
			return err
		}
	}
	r.Millis, r.Bytes = pr.effectiveLimit(p, millis, pr.RetentionMs, millisFlag), pr.effectiveLimit(p, bytes, pr.RetentionBytes, bytesFlag)
	for _, pair := range [][2]settings.Setting[int64]{{millis, r.Millis}, {bytes, r.Bytes}} {
		if own, used := pair[0], pair[1]; p.WhySettingsUnknown == "" && max(-1, own.Value) != max(-1, used.Value) {
			r.Overridden = append(r.Overridden, own)
		}
	}
	p.setRetentionDecisions(local, policy.Retention{MaxAgeMs: r.Millis.Value, MaxBytes: r.Bytes.Value, Now: pr.Now, LimitsOff: r.LimitsOff, Tiered: s.CopiesToRemote(), RemoteEnd: r.RemoteEnd})
	p.Retention = r
	return nil
}

// setRetentionDecisions sets what retention would do with the partition's last segments.
func (p *Partition) setRetentionDecisions(segments []*Segment, retention policy.Retention) {
	for i, verdict := range p.asLog(segments).PredictRetention(retention) {
		segments[i].RetentionDecision = verdict
	}
}

func (pr *Predictor) setRemoteEnd(ctx context.Context, b *settingsSource, p *Partition, r *Retention) (err error) {
	if b.remoteLog == nil {
		if b.remoteLog, err = remote.Read(ctx, pr.options, b.cluster); err != nil {
			return err
		}
	}
	highest, known := b.remoteLog.HighestCopied(pr.sideFiles.TopicID(p.Partition), p.Partition.Number)
	if r.RemoteEnd, r.RemoteEndKnown = highest+1, known; !known {
		r.RemoteEnd = p.Segments[len(p.Segments)-1].BaseOffset
	}
	return nil
}

const millisFlag, bytesFlag = "--retention-ms", "--retention-bytes"

// effectiveLimit is the limit that a flag gives, or else the topic's own. It is off if the topic's is not known and no
// default was asked for.
func (pr *Predictor) effectiveLimit(p *Partition, own settings.Setting[int64], given *int64, flag string) settings.Setting[int64] {
	switch {
	case given != nil:
		return settings.Override(own, *given, flag)
	case pr.UseTopicLimits, p.WhySettingsUnknown == "":
		return own
	}
	return settings.Override(own, -1, flag)
}

// RetentionOutcome sums up what retention would do with a partition's segments.
type RetentionOutcome struct {
	// Deleted counts the segments that would be deleted, and Blocked those that would be if FirstKept were.
	Deleted, DeletedBytes, Blocked, BlockedBytes int64
	// FirstKept is the oldest segment that stays, or nil. If there are local segments, it is one of those.
	FirstKept *Segment
	// ByFileTime counts the segments whose age, taken from the file's time, decided whether they are deleted.
	ByFileTime int64
}

// RetentionOutcome sums up what retention would do.
func (p *Partition) RetentionOutcome() (o RetentionOutcome) {
	for _, s := range p.Segments {
		switch {
		case s.RetentionDecision.Deletable():
			o.Deleted, o.DeletedBytes = o.Deleted+1, o.DeletedBytes+s.Size()
		case s.Remote && !p.Segments[len(p.Segments)-1].Remote:
		case s.RetentionDecision == policy.BehindKeptSegment:
			o.Blocked, o.BlockedBytes = o.Blocked+1, o.BlockedBytes+s.Size()
		case o.FirstKept == nil:
			o.FirstKept = s
		}
		if r := p.Retention; s.TimeSource == ByFile && s.Size() > 0 && r != nil && !r.LimitsOff && r.Millis.Value >= 0 {
			o.ByFileTime++
		}
	}
	return o
}
