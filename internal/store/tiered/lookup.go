package tiered

import (
	"context"
	"sort"
)

// Target is an offset or a time that a look-up wants.
type Target struct {
	Value  int64
	ByTime bool
	// Floor is the log start offset, below which a time is not looked for.
	Floor int64
	// Thorough asks that every manifest be read.
	Thorough bool
}

// Aim says where a search by time may start, as far as the manifests that were read tell.
func (plan *Plan) Aim(target Target) {
	for i, u := range plan.Chosen {
		if !target.ByTime {
			return
		}
		reached := undescribed(u) || u.Metadata().MaxTimestamp >= target.Value && u.End >= target.Floor
		// The time may lie in offsets that are missing, so the search must meet the gap.
		if !reached || i == 0 || plan.Chosen[i-1].End+1 >= u.Base {
			plan.SearchFrom = u.Base
		}
		if reached {
			return
		}
	}
}

// lookupPlan is a plan from the names of the uploads, and the few manifests that one look-up needs.
type lookupPlan struct {
	*Planner
	Target
	// chain has one finished upload for each base offset.
	chain []*RemoteSegment
	// times has the largest timestamps that are known, by place in the chain.
	times map[int]int64
}

// PlanLookup is a Plan that holds only near the target, and costs a few requests
// however many uploads there are. It returns nil where those leave a doubt.
func (p *Planner) PlanLookup(ctx context.Context, target Target) (*Plan, error) {
	s := &lookupPlan{Planner: p, Target: target, times: map[int]int64{}}
	for _, u := range p.Segments {
		switch n := len(s.chain); {
		case !u.Finished() || !u.Has(Log):
		case n == 0 || s.chain[n-1].Base < u.Base:
			s.chain = append(s.chain, u)
		case u.uploadedAfter(s.chain[n-1]):
			s.chain[n-1] = u
		}
	}
	if len(s.chain) == 0 || p.Segments[0].Base < s.chain[0].Base {
		return nil, nil
	}
	at, found, err := s.holder(target.Value), true, error(nil)
	if target.ByTime {
		at, found, err = s.searchTime(ctx)
	}
	if !found || err != nil || target.ByTime && at > 0 && s.chain[at-1].looked && !s.reachesNext(at-1) {
		return nil, err
	}
	if sure, err := s.confirm(ctx, at); !sure || err != nil {
		return nil, err
	}
	plan := &Plan{Chosen: s.chain}
	for i, u := range s.chain[:len(s.chain)-1] {
		if u.cutOff(s.chain[i+1].Base); target.ByTime && i < at && !s.timed(i) && u.until > target.Floor {
			plan.Presumed++
		}
	}
	if target.ByTime {
		plan.SearchFrom = s.chain[at].Base
	}
	return plan, nil
}

func (s *lookupPlan) holder(offset int64) int {
	return max(0, sort.Search(len(s.chain), func(i int) bool { return s.chain[i].Base > offset })-1)
}

func (u *RemoteSegment) uploadedAfter(other *RemoteSegment) bool {
	a, b := u.Object(Log).Info, other.Object(Log).Info
	return a == nil || b == nil || !a.ModTime().Before(b.ModTime())
}

// confirm reports whether chain[at] reaches the next upload, and is the latest leader's log.
func (s *lookupPlan) confirm(ctx context.Context, at int) (bool, error) {
	u := s.chain[at]
	if !u.Has(Manifest) {
		return s.confirmBare(ctx, at)
	}
	if err := s.look(ctx, u); err != nil || undescribed(u) || !s.reachesNext(at) {
		return false, err
	}
	lineage := s.Known
	if u.Epochs.Last() > lineage.Last() {
		// Only an upload that came later can have replaced this one's records.
		witness := latest(s.chain)
		if err := s.look(ctx, witness); err != nil || undescribed(witness) {
			return false, err
		}
		if witness.Epochs.Last() <= u.Epochs.Last() {
			return witness.Base > u.Base || witness.End <= u.End, nil
		}
		if lineage = witness.Epochs; witness.Base > u.Base && lineage[0].Epoch != u.Epochs.Last() {
			lineage = s.checkpoint(ctx, witness)
		}
	}
	_, parts := u.divergingOffset(lineage)
	return !parts, nil
}

func latest(uploads []*RemoteSegment) *RemoteSegment {
	last := uploads[0]
	for _, u := range uploads {
		if u.uploadedAfter(last) {
			last = u
		}
	}
	return last
}

// confirmBare has no manifest to go by, so each upload costs two requests. A later
// leader's first upload begins at or below the records that it replaces.
func (s *lookupPlan) confirmBare(ctx context.Context, at int) (bool, error) {
	u, witness := s.chain[at], latest(s.chain[:at+1])
	for _, segment := range []*RemoteSegment{u, witness} {
		if err := s.Describe(ctx, segment); err != nil {
			return false, err
		}
	}
	_, parts := u.divergingOffset(s.Known)
	return !parts && s.reachesNext(at) && !falls(witness, u) && witness.End <= u.End, nil
}

func (s *lookupPlan) reachesNext(at int) bool {
	u := s.chain[at]
	if at+1 < len(s.chain) {
		return u.End+1 >= s.chain[at+1].Base
	}
	// Beyond the last finished upload, an unfinished or a longer one may have the target.
	beyond := s.Value > u.End
	if s.ByTime {
		beyond = s.Value > s.times[at]
	}
	return !beyond || s.Segments[len(s.Segments)-1] == u && (at == 0 || u.uploadedAfter(s.chain[at-1]))
}
