package stats

import (
	"fmt"

	"kseg/internal/finding"
)

// Verdict says why a segment goes or stays.
type Verdict string

// The reasons for which a segment goes.
const (
	ByLogStart Verdict = "log-start"
	BySize     Verdict = "size"
	ByTime     Verdict = "time"
)

// The reasons for which it stays.
const (
	WithinRetention   Verdict = "within-retention"
	BehindKeptSegment Verdict = "behind-kept-segment"
	HighWatermark     Verdict = "high-watermark"
	EmptyActive       Verdict = "empty-active"
)

// Deletable reports whether the broker would delete the segment.
func (v Verdict) Deletable() bool { return v == ByLogStart || v == BySize || v == ByTime }

// Policy is a topic's retention settings, at a moment. -1 turns a limit off.
type Policy struct {
	Millis, Bytes int64
	Now           int64
}

// RetentionTime is the time that the broker counts a segment's age from.
func (s *Segment) RetentionTime() int64 {
	if s.MaxTimestamp >= 0 {
		return s.MaxTimestamp
	}
	return s.Modified
}

// Apply gives each segment its verdict, by the broker's rule: each limit in turn
// deletes from the oldest segment on, and stops at the first that must stay.
func (p *Partition) Apply(policy Policy) {
	size, kept := p.Bytes, 0
	rules := []struct {
		verdict  Verdict
		breached func(s *Segment) bool
	}{
		{ByLogStart, func(s *Segment) bool { return s.Next > 0 && s.Next <= p.LogStartOffset }},
		{BySize, func(s *Segment) bool { return policy.Bytes >= 0 && size-s.Bytes >= policy.Bytes }},
		{ByTime, func(s *Segment) bool { return policy.Millis >= 0 && policy.Now-s.RetentionTime() > policy.Millis }},
	}
	// The broker runs the rules again every few minutes, until none deletes more.
	for before := -1; before != kept; {
		before = kept
		for _, rule := range rules {
			for ; kept < len(p.Segments) && rule.breached(p.Segments[kept]) && p.protection(p.Segments[kept]) == ""; kept++ {
				p.Segments[kept].Verdict = rule.verdict
				size -= p.Segments[kept].Bytes
			}
		}
	}
	for i, s := range p.Segments[kept:] {
		breached := false
		for _, rule := range rules {
			breached = breached || rule.breached(s)
		}
		size -= s.Bytes
		switch protection := p.protection(s); {
		case protection == EmptyActive, breached && i == 0:
			s.Verdict = protection
		case breached:
			s.Verdict = BehindKeptSegment
		default:
			s.Verdict = WithinRetention
		}
	}
}

// Doubts warns of the segments that the broker dates otherwise than their records do.
func (p *Partition) Doubts() (doubts []finding.Finding) {
	for _, s := range p.Segments {
		if !s.Sealed() || s.MaxTimestamp < 0 || s.Formats[0] > 0 || p.Doubtful {
			continue
		}
		if indexed, known := s.BrokersTime(); known && indexed != s.MaxTimestamp {
			message := fmt.Sprintf("The broker dates the segment by this index, at %d, and not by its records, at %d. It will not do as shown here.", indexed, s.MaxTimestamp)
			f := p.Partition.Finding(finding.TimeIndexMismatch, s.TimeIndex, message)
			doubts = append(doubts, f.As(finding.Warning, finding.VerifyLogFirst))
		}
	}
	return doubts
}

// protection is the reason, if any, for which no rule can delete a segment.
func (p *Partition) protection(s *Segment) Verdict {
	end := s.Next
	if end == 0 {
		end = p.LogEndOffset
	}
	switch {
	case s.Next == 0 && s.Bytes == 0:
		return EmptyActive
	case p.HighWatermark >= 0 && p.HighWatermark < end:
		return HighWatermark
	}
	return ""
}

// FirstKept returns the oldest segment that stays, or nil, and those behind it
// that would go if it did.
func (p *Partition) FirstKept() (first *Segment, heldBack []*Segment) {
	for _, s := range p.Segments {
		switch {
		case s.Verdict == BehindKeptSegment:
			heldBack = append(heldBack, s)
		case first == nil && !s.Verdict.Deletable():
			first = s
		}
	}
	return first, heldBack
}
