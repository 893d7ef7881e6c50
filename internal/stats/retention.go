package stats

import (
	"context"

	"kseg/internal/broker/policy"
	"kseg/internal/broker/settings"
	"kseg/internal/logdir"
)

// Retention is the limits that a partition's segments were judged by.
type Retention struct {
	Now           int64
	Millis, Bytes settings.Setting[int64]
	// Exempt says that cleanup.policy turns both off.
	Exempt bool
	// Overridden are the topic's own limits, where flags gave others.
	Overridden []settings.Setting[int64]
	// Uploaded is the offset after the last in remote storage, or -1 if nothing is
	// uploaded there. UploadedKnown is false if that is a guess.
	Uploaded      int64
	UploadedKnown bool
}

func (j *Judge) retain(ctx context.Context, cluster *logdir.Cluster, p *Partition) error {
	r := &Retention{Now: j.Now, Uploaded: -1}
	millis, bytes := p.Settings.Limits()
	r.Millis, r.Bytes = j.limit(p, r, millis, j.Millis, "--retention-ms"), j.limit(p, r, bytes, j.Bytes, "--retention-bytes")
	cleanup, uploads := p.Settings.Cleanup.Value, p.Settings.Uploads()
	if r.Exempt = !cleanup.Delete && !uploads; uploads {
		if err := j.findUploaded(ctx, cluster, p, r); err != nil {
			return err
		}
	}
	verdicts := p.asLog(p.Segments).Retain(policy.Retention{
		Millis: r.Millis.Value, Bytes: r.Bytes.Value, Now: j.Now,
		Exempt: r.Exempt, Uploads: uploads, Uploaded: r.Uploaded,
	})
	for i, s := range p.Segments {
		s.Verdict = verdicts[i]
	}
	p.Retention = r
	return nil
}

func (j *Judge) findUploaded(_ context.Context, _ *logdir.Cluster, p *Partition, r *Retention) error {
	r.Uploaded = p.Segments[len(p.Segments)-1].BaseOffset
	return nil
}

func (j *Judge) limit(p *Partition, r *Retention, own settings.Setting[int64], given *int64, flag string) settings.Setting[int64] {
	value := int64(-1)
	if given != nil {
		value = *given
	} else if j.OwnLimits {
		return own
	}
	if known := p.Doubt == ""; known && max(-1, own.Value) != value {
		r.Overridden = append(r.Overridden, own)
	}
	return settings.Override(own, value, flag)
}

// FirstKept returns the oldest segment that stays, or nil, and those behind it
// that would go if it did.
func (p *Partition) FirstKept() (first *Segment, heldBack []*Segment) {
	for _, s := range p.Segments {
		switch {
		case s.Verdict == policy.BehindKeptSegment:
			heldBack = append(heldBack, s)
		case first == nil && !s.Verdict.Deletable():
			first = s
		}
	}
	return first, heldBack
}
