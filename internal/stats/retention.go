package stats

import (
	"context"
	"sort"

	"kseg/internal/broker/policy"
	"kseg/internal/broker/settings"
	"kseg/internal/replay/remote"
)

// Retention is the limits that a partition's segments were judged by.
type Retention struct {
	Now           int64
	Millis, Bytes settings.Setting[int64]
	// WholeMillis and WholeBytes are set if some segments were read from remote storage, and judge those.
	WholeMillis, WholeBytes settings.Setting[int64]
	// Exempt says that cleanup.policy turns both off.
	Exempt bool
	// Overridden are the topic's own limits, where flags gave others.
	Overridden []settings.Setting[int64]
	// Uploaded is the offset after the last in remote storage, or -1 if nothing is
	// uploaded there. UploadedKnown is false if that is a guess.
	Uploaded      int64
	UploadedKnown bool
}

func (j *Judge) retain(ctx context.Context, b *book, p *Partition) error {
	r, s := &Retention{Now: j.Now, Uploaded: -1}, p.Settings
	r.Exempt = !s.Cleanup.Value.Delete && !s.Uploads()
	// Segments that are only in remote storage come first, and go by the limits on the whole log.
	local := p.Segments[sort.Search(len(p.Segments), func(i int) bool { return !p.Segments[i].Remote }):]
	millis, bytes := s.Limits()
	if len(local) < len(p.Segments) {
		r.WholeMillis, r.WholeBytes = j.limit(s.RetentionMs, j.Millis, millisFlag), j.limit(s.RetentionBytes, j.Bytes, bytesFlag)
		p.give(p.Segments, policy.Retention{Millis: r.WholeMillis.Value, Bytes: r.WholeBytes.Value, Now: j.Now, Exempt: !s.Cleanup.Value.Delete})
	}
	if len(local) == 0 {
		millis, bytes = s.RetentionMs, s.RetentionBytes
	} else if s.Uploads() {
		if err := j.findUploaded(ctx, b, p, r); err != nil {
			return err
		}
	}
	r.Millis, r.Bytes = j.limit(millis, j.Millis, millisFlag), j.limit(bytes, j.Bytes, bytesFlag)
	for _, pair := range [][2]settings.Setting[int64]{{millis, r.Millis}, {bytes, r.Bytes}} {
		if own, used := pair[0], pair[1]; p.Doubt == "" && max(-1, own.Value) != max(-1, used.Value) {
			r.Overridden = append(r.Overridden, own)
		}
	}
	p.give(local, policy.Retention{Millis: r.Millis.Value, Bytes: r.Bytes.Value, Now: j.Now, Exempt: r.Exempt, Uploads: s.Uploads(), Uploaded: r.Uploaded})
	p.Retention = r
	return nil
}

// give sets the verdicts of the partition's last segments.
func (p *Partition) give(segments []*Segment, retention policy.Retention) {
	for i, verdict := range p.asLog(segments).Retain(retention) {
		segments[i].Verdict = verdict
	}
}

func (j *Judge) findUploaded(ctx context.Context, b *book, p *Partition, r *Retention) (err error) {
	if b.uploads == nil {
		if b.uploads, err = remote.Read(ctx, j.options, b.cluster); err != nil {
			return err
		}
	}
	// A partition.metadata that cannot be read leaves the uploads unknown.
	id, _ := p.Partition.TopicID()
	highest, known := b.uploads.HighestCopied(id, p.Partition.Number)
	if r.Uploaded, r.UploadedKnown = highest+1, known; !known {
		r.Uploaded = p.Segments[len(p.Segments)-1].BaseOffset
	}
	return nil
}

const millisFlag, bytesFlag = "--retention-ms", "--retention-bytes"

func (j *Judge) limit(own settings.Setting[int64], given *int64, flag string) settings.Setting[int64] {
	switch {
	case given != nil:
		return settings.Override(own, *given, flag)
	case j.OwnLimits:
		return own
	}
	return settings.Override(own, -1, flag)
}

// FirstKept returns the oldest segment that stays, or nil, and those behind it
// that would go if it did. Where there are local segments, it looks at those alone.
func (p *Partition) FirstKept() (first *Segment, heldBack []*Segment) {
	for _, s := range p.Segments {
		switch {
		case s.Remote && !p.Segments[len(p.Segments)-1].Remote:
		case s.Verdict == policy.BehindKeptSegment:
			heldBack = append(heldBack, s)
		case first == nil && !s.Verdict.Deletable():
			first = s
		}
	}
	return first, heldBack
}
