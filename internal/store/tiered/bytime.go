package tiered

import (
	"bytes"
	"context"
	"maps"
	"slices"
	"sort"

	"kseg/index"
)

// timeBudget is how many segments' times a look-up reads. It leaves requests for the latest segment's manifest,
// the indexes and the log.
const timeBudget = 4

func (s *lookupPlan) hasTime(i int) bool {
	_, known := s.times[i]
	return known
}

// largest is the largest timestamp in chain[i], for one request: from its manifest, or else its time index.
func (s *lookupPlan) largest(ctx context.Context, i int) (timestamp int64, known bool, err error) {
	switch rs := s.chain[i]; {
	case s.hasTime(i):
	case rs.Has(Manifest):
		if err := s.readManifest(ctx, rs); err != nil || lacksMetadata(rs) {
			return 0, false, err
		}
		s.times[i] = rs.Metadata().MaxTimestamp
	default:
		// An index that cannot be read leaves the search to the whole plan.
		data, _, _ := s.readPart(ctx, rs, TimeIndex)
		times := index.NewTimes(bytes.NewReader(data), int64(len(data)), rs.Base)
		if times.Len() == 0 {
			return 0, false, nil
		}
		s.times[i] = times.At(times.Len() - 1).Timestamp
	}
	return s.times[i], true, nil
}

// searchTime finds the first remote segment that reaches the time, or else the last. It
// interpolates, unless the remote segments are few or show that their times do not rise.
func (s *lookupPlan) searchTime(ctx context.Context) (at int, found bool, err error) {
	const few = 6
	first := s.holder(s.Floor)
	if len(s.chain)-first > few {
		if at, found, err = s.interpolate(ctx, first); !found || err != nil || s.timesRise() {
			return at, found, err
		}
	}
	for at = first; ; at++ {
		if at-first > few && !s.hasTime(at) {
			// Planner.Plan reads the manifests in parallel, which is quicker.
			return 0, false, nil
		}
		largest, known, err := s.largest(ctx, at)
		if !known || largest >= s.Value || at == len(s.chain)-1 {
			return at, known, err
		}
	}
}

func (s *lookupPlan) interpolate(ctx context.Context, first int) (at int, found bool, err error) {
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
	// The rest of the budget tests the assumption that the times rise.
	for i := high - 1; known && i > first && len(s.times) < timeBudget; i-- {
		_, known, err = s.largest(ctx, i)
	}
	return high, known, err
}

// guess gives the remote segment between two others that lies at this share of their
// times. A segment is copied soon after its last record, so the objects' own times
// are the best guide, if they span about as much; otherwise the offsets are.
func (s *lookupPlan) guess(low, high int, share float64) int {
	copiedAt := func(i int) float64 {
		if info := s.chain[i].Object(Log).Info; info != nil {
			return float64(info.ModTime().UnixMilli())
		}
		return 0
	}
	place := func(i int) float64 {
		if i+1 < len(s.chain) {
			return float64(s.chain[i+1].Base)
		}
		// The last is taken to be as long as the one before.
		return 2*float64(s.chain[i].Base) - float64(s.chain[i-1].Base)
	}
	recorded := float64(s.times[high]) - float64(s.times[low])
	if ratio := (copiedAt(high) - copiedAt(low)) / recorded; ratio > 0.8 && ratio < 1.25 {
		place = copiedAt
	}
	wanted := place(low) + share*(place(high)-place(low))
	return low + 1 + sort.Search(high-low-2, func(i int) bool { return place(low+1+i) >= wanted })
}

func (s *lookupPlan) timesRise() bool {
	var times []int64
	for _, i := range slices.Sorted(maps.Keys(s.times)) {
		times = append(times, s.times[i])
	}
	return slices.IsSorted(times)
}
