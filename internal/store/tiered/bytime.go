package tiered

import (
	"bytes"
	"context"
	"maps"
	"slices"
	"sort"

	"kseg/index"
)

// timeBudget leaves a look-up by time room for a witness, the indexes and the log.
const timeBudget = 4

func (s *lookupPlan) timed(i int) bool {
	_, known := s.times[i]
	return known
}

// largest is the largest timestamp in chain[i], for one request: from its manifest, or else its time index.
func (s *lookupPlan) largest(ctx context.Context, i int) (timestamp int64, known bool, err error) {
	switch u := s.chain[i]; {
	case s.timed(i):
	case u.Has(Manifest):
		if err := s.look(ctx, u); err != nil || undescribed(u) {
			return 0, false, err
		}
		s.times[i] = u.Metadata().MaxTimestamp
	default:
		// An index that cannot be read leaves the search to the whole plan.
		data, _, _ := s.readPart(ctx, u, TimeIndex)
		times := index.NewTimes(bytes.NewReader(data), int64(len(data)), u.Base)
		if times.Len() == 0 {
			return 0, false, nil
		}
		s.times[i] = times.At(times.Len() - 1).Timestamp
	}
	return s.times[i], true, nil
}

// searchTime finds the first upload that reaches the time, or else the last. It
// interpolates, unless the uploads are few or show that their times do not rise.
func (s *lookupPlan) searchTime(ctx context.Context) (at int, found bool, err error) {
	const few = 6
	first := s.holder(s.Floor)
	if len(s.chain)-first > few {
		if at, found, err = s.interpolate(ctx, first); !found || err != nil || s.timesRise() {
			return at, found, err
		}
	}
	for at = first; ; at++ {
		if at-first > few && !s.timed(at) {
			// All at once is quicker than one after another.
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
	// What is left of the budget tests the presumption.
	for i := high - 1; known && i > first && len(s.times) < timeBudget; i-- {
		_, known, err = s.largest(ctx, i)
	}
	return high, known, err
}

// guess gives the upload between two others that lies at this share of their
// times. A segment is uploaded soon after its last record, so the objects' own times
// are the best guide, if they span about as much; otherwise the offsets are.
func (s *lookupPlan) guess(low, high int, share float64) int {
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
		// The last is taken to be as long as the one before.
		return 2*float64(s.chain[i].Base) - float64(s.chain[i-1].Base)
	}
	recorded := float64(s.times[high]) - float64(s.times[low])
	if ratio := (uploaded(high) - uploaded(low)) / recorded; ratio > 0.8 && ratio < 1.25 {
		place = uploaded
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
