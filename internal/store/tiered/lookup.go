package tiered

import (
	"context"
	"sort"
)

// Target is an offset or a time that a look-up wants.
type Target struct {
	Value  int64
	ByTime bool
	// LogStart is the log start offset, below which a time is not looked for.
	LogStart int64
	// ReadAll asks that every manifest be read.
	ReadAll bool
}

// SetSearchFrom sets where a search by time may start, from the manifests that have been read.
func (plan *Plan) SetSearchFrom(target Target) {
	for i, rs := range plan.Chosen {
		reached := lacksMetadata(rs) || rs.Metadata().MaxTimestamp >= target.Value && rs.End >= target.LogStart
		// The time may lie in offsets that are missing, so the search must meet the gap.
		if !reached || i == 0 || plan.Chosen[i-1].End+1 >= rs.Base {
			plan.SearchFrom = rs.Base
		}
		if reached {
			return
		}
	}
}

// lookupPlan is a plan from the names of the remote segments, and the few manifests that one look-up needs.
type lookupPlan struct {
	*Planner
	offset int64
	// chain has one finished remote segment for each base offset.
	chain []*RemoteSegment
}

// PlanLookup makes a Plan that is right only near an offset, and costs a few requests however many remote segments
// there are. It returns nil if those requests do not decide. A time has no such plan, since timestamps need not rise.
func (p *Planner) PlanLookup(ctx context.Context, offset int64) (*Plan, error) {
	s := &lookupPlan{Planner: p, offset: offset}
	for _, rs := range p.Segments {
		switch n := len(s.chain); {
		case !rs.Finished() || !rs.Has(Log):
		case n == 0 || s.chain[n-1].Base < rs.Base:
			s.chain = append(s.chain, rs)
		case rs.copiedAfter(s.chain[n-1]):
			s.chain[n-1] = rs
		}
	}
	if len(s.chain) == 0 || p.Segments[0].Base < s.chain[0].Base {
		return nil, nil
	}
	if sure, err := s.isConfirmed(ctx, s.indexHolding(offset)); !sure || err != nil {
		return nil, err
	}
	for i, rs := range s.chain[:len(s.chain)-1] {
		rs.cutBefore(s.chain[i+1].Base)
	}
	return &Plan{Chosen: s.chain}, nil
}

// indexHolding is the place in chain of the segment that should hold an offset.
func (s *lookupPlan) indexHolding(offset int64) int {
	return max(0, sort.Search(len(s.chain), func(i int) bool { return s.chain[i].Base > offset })-1)
}

func (rs *RemoteSegment) copiedAfter(other *RemoteSegment) bool {
	a, b := rs.Object(Log).Info, other.Object(Log).Info
	return a == nil || b == nil || !a.ModTime().Before(b.ModTime())
}

// isConfirmed reports whether chain[at] reaches the next remote segment, and is the latest leader's log.
func (s *lookupPlan) isConfirmed(ctx context.Context, at int) (bool, error) {
	rs := s.chain[at]
	if !rs.Has(Manifest) {
		return s.confirmWithoutManifest(ctx, at)
	}
	if err := s.readManifest(ctx, rs); err != nil || lacksMetadata(rs) || !s.reachesNext(at) {
		return false, err
	}
	history := s.LocalEpochs
	if rs.Epochs.Last() > history.Last() {
		// Only a remote segment that came later can have replaced this one's records.
		newest := lastWritten(s.chain)
		if err := s.readManifest(ctx, newest); err != nil || lacksMetadata(newest) {
			return false, err
		}
		if newest.Epochs.Last() <= rs.Epochs.Last() {
			return newest.Base > rs.Base || newest.End <= rs.End, nil
		}
		if history = newest.Epochs; newest.Base > rs.Base && history[0].Epoch != rs.Epochs.Last() {
			history = s.leaderHistory(ctx, newest)
		}
	}
	_, diverges := rs.divergingOffset(history)
	return !diverges, nil
}

// lastWritten is the segment whose log object was written last.
func lastWritten(segments []*RemoteSegment) *RemoteSegment {
	last := segments[0]
	for _, rs := range segments {
		if rs.copiedAfter(last) {
			last = rs
		}
	}
	return last
}

// confirmWithoutManifest is isConfirmed for a segment with no manifest, which costs two requests. A later leader's
// first remote segment begins at or below the records that it replaces.
func (s *lookupPlan) confirmWithoutManifest(ctx context.Context, at int) (bool, error) {
	rs, newest := s.chain[at], lastWritten(s.chain[:at+1])
	for _, segment := range []*RemoteSegment{rs, newest} {
		if err := s.Inspect(ctx, segment); err != nil {
			return false, err
		}
	}
	_, diverges := rs.divergingOffset(s.LocalEpochs)
	return !diverges && s.reachesNext(at) && !epochFalls(newest, rs) && newest.End <= rs.End, nil
}

// reachesNext reports whether chain[at] leaves no gap before the next segment or, if it is the last, whether no other
// can have the offset.
func (s *lookupPlan) reachesNext(at int) bool {
	rs := s.chain[at]
	if at+1 < len(s.chain) {
		return rs.End+1 >= s.chain[at+1].Base
	}
	// Beyond the last finished remote segment, an unfinished or a longer one may have the target.
	return s.offset <= rs.End || s.Segments[len(s.Segments)-1] == rs && (at == 0 || rs.copiedAfter(s.chain[at-1]))
}
