package tiered

import (
	"context"
	"slices"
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
		reached := undescribed(u) || u.Description().MaxTimestamp >= target.Value && u.End >= target.Floor
		// The time may lie in offsets that are missing, so the search must meet the gap.
		if !reached || i == 0 || plan.Chosen[i-1].End+1 >= u.Base {
			plan.SearchFrom = u.Base
		}
		if reached {
			return
		}
	}
}

// sketch is a plan from the names of the uploads, and the few manifests that one look-up needs.
type sketch struct {
	*Planner
	Target
	// chain has one finished upload for each base offset.
	chain  []*Upload
	looked int
}

// Sketch is a Plan that holds only near the target, and costs a few requests
// however many uploads there are. It returns nil where those leave a doubt.
func (p *Planner) Sketch(ctx context.Context, target Target) (*Plan, error) {
	s := &sketch{Planner: p, Target: target}
	for _, u := range p.Uploads {
		switch n := len(s.chain); {
		case !u.Finished() || !u.Has(Log):
		case n == 0 || s.chain[n-1].Base < u.Base:
			s.chain = append(s.chain, u)
		case u.uploadedAfter(s.chain[n-1]):
			s.chain[n-1] = u
		}
	}
	if len(s.chain) == 0 || p.Uploads[0].Base < s.chain[0].Base {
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
	plan := &Plan{Chosen: s.chain, SearchFrom: -1}
	for i, u := range s.chain[:len(s.chain)-1] {
		if u.cutOff(s.chain[i+1].Base); target.ByTime && i < at && !u.looked && u.until > target.Floor {
			plan.Presumed++
		}
	}
	if target.ByTime {
		plan.SearchFrom = s.chain[at].Base
	}
	return plan, nil
}

func (s *sketch) holder(offset int64) int {
	return max(0, sort.Search(len(s.chain), func(i int) bool { return s.chain[i].Base > offset })-1)
}

func (u *Upload) uploadedAfter(other *Upload) bool {
	a, b := u.Object(Log).Info, other.Object(Log).Info
	return a == nil || b == nil || !a.ModTime().Before(b.ModTime())
}

// confirm reports whether chain[at] reaches the next upload, and is the latest leader's log.
func (s *sketch) confirm(ctx context.Context, at int) (bool, error) {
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
		witness := s.chain[0]
		for _, later := range s.chain {
			if later.uploadedAfter(witness) {
				witness = later
			}
		}
		if err := s.look(ctx, witness); err != nil || undescribed(witness) {
			return false, err
		}
		if witness.Epochs.Last() <= u.Epochs.Last() {
			return true, nil
		}
		if lineage = witness.Epochs; witness.Base > u.Base && lineage[0].Epoch != u.Epochs.Last() {
			lineage = s.checkpoint(witness)
		}
	}
	_, parts := lineage.parting(u)
	return !parts, nil
}

// confirmBare has no manifest to go by. Only an upload with a lower base, made
// later, can have replaced this one's records.
func (s *sketch) confirmBare(ctx context.Context, at int) (bool, error) {
	u := s.chain[at]
	if slices.ContainsFunc(s.chain[:at], func(earlier *Upload) bool { return !u.uploadedAfter(earlier) }) {
		return false, nil
	}
	err := s.Describe(ctx, u)
	_, parts := s.Known.parting(u)
	return !parts && s.reachesNext(at), err
}

func (s *sketch) reachesNext(at int) bool {
	u := s.chain[at]
	if at+1 < len(s.chain) {
		return u.End+1 >= s.chain[at+1].Base
	}
	// Beyond the last finished upload, an unfinished one may have the target.
	beyond := s.Value > u.End
	if s.ByTime {
		beyond = undescribed(u) || s.Value > u.Description().MaxTimestamp
	}
	return !beyond || s.Uploads[len(s.Uploads)-1] == u && (at == 0 || !s.chain[at-1].uploadedStrictlyAfter(u))
}

func (u *Upload) uploadedStrictlyAfter(other *Upload) bool { return !other.uploadedAfter(u) }

// manifestBudget leaves a look-up by time room for a witness, the indexes and the log.
const manifestBudget = 4

// largest is the largest timestamp in chain[i], if a manifest gives it.
func (s *sketch) largest(ctx context.Context, i int) (timestamp int64, known bool, err error) {
	u := s.chain[i]
	if !u.looked {
		s.looked++
	}
	if err := s.look(ctx, u); err != nil || undescribed(u) {
		return 0, false, err
	}
	return u.Description().MaxTimestamp, true, nil
}

// searchTime finds the first upload that reaches the time, or else the last. It
// interpolates, unless the uploads are few or show that their times do not rise.
func (s *sketch) searchTime(ctx context.Context) (at int, found bool, err error) {
	const few = 6
	first := s.holder(s.Floor)
	if len(s.chain)-first > few {
		if at, found, err = s.interpolate(ctx, first); !found || err != nil || s.timesRise() {
			return at, found, err
		}
	}
	for at = first; ; at++ {
		if at-first > few && !s.chain[at].looked {
			// All at once is quicker than one after another.
			return 0, false, nil
		}
		largest, known, err := s.largest(ctx, at)
		if !known || largest >= s.Value || at == len(s.chain)-1 {
			return at, known, err
		}
	}
}

func (s *sketch) interpolate(ctx context.Context, first int) (at int, found bool, err error) {
	low, high := first, len(s.chain)-1
	early, known, err := s.largest(ctx, low)
	if !known || early >= s.Value {
		return low, known, err
	}
	late, known, err := s.largest(ctx, high)
	if late < s.Value {
		low = high - 1
	}
	for step := 0; known && high-low > 1 && s.timesRise(); step++ {
		probe := (low + high) / 2
		// Halving now and then bounds the search when guesses are poor.
		if step < 3 || step%2 == 0 {
			probe = s.guess(low, high, (float64(s.Value)-float64(early))/(float64(late)-float64(early)))
		}
		var largest int64
		if largest, known, err = s.largest(ctx, probe); largest >= s.Value {
			high, late = probe, largest
		} else {
			low, early = probe, largest
		}
	}
	// What is left of the budget tests the presumption.
	for i := high - 1; known && i > first && s.looked < manifestBudget; i-- {
		_, known, err = s.largest(ctx, i)
	}
	return high, known, err
}

// guess gives the upload between two others that lies at this share of their
// times. A segment is uploaded soon after its last record, so the objects' own times
// are the best guide, if they span about as much; otherwise the offsets are.
func (s *sketch) guess(low, high int, share float64) int {
	uploaded := func(i int) float64 {
		if info := s.chain[i].Object(Log).Info; info != nil {
			return float64(info.ModTime().UnixMilli())
		}
		return 0
	}
	place := func(i int) float64 {
		if i+1 < len(s.chain) {
			return float64(s.chain[i+1].Base)
		}
		return float64(s.chain[i].End + 1)
	}
	recorded := float64(s.chain[high].Description().MaxTimestamp) - float64(s.chain[low].Description().MaxTimestamp)
	if ratio := (uploaded(high) - uploaded(low)) / recorded; ratio > 0.8 && ratio < 1.25 {
		place = uploaded
	}
	wanted := place(low) + share*(place(high)-place(low))
	return low + 1 + sort.Search(high-low-2, func(i int) bool { return place(low+1+i) >= wanted })
}

func (s *sketch) timesRise() bool {
	latest := int64(-1)
	for _, u := range s.chain {
		if d := u.Description(); d != nil {
			if d.MaxTimestamp < latest {
				return false
			}
			latest = d.MaxTimestamp
		}
	}
	return true
}
