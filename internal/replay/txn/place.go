package txn

import (
	"cmp"
	"slices"
)

// offsetTaker hands out each offset once.
type offsetTaker map[int64]int64

// free is the first offset from the given one on that is not taken.
func (t offsetTaker) free(offset int64) int64 {
	found := offset
	for next, taken := t[found]; taken; next, taken = t[found] {
		found = next
	}
	for offset != found {
		next := t[offset]
		t[offset], offset = found, next
	}
	return found
}

// freeFor is the first offset that a marker could have had and that is not taken, or -1.
func (t offsetTaker) freeFor(lost *LostMarker) int64 {
	for _, h := range lost.holes {
		if offset := t.free(max(h.first, lost.From)); offset <= min(h.last, lost.until) {
			return offset
		}
	}
	return -1
}

// Place gives each lost marker whose offset is not known one that it could have had. Those
// that must have been there come first. lost is in order of first offset; call it again
// after changing a State.
func Place(lost []*Transaction) {
	taken, otherwise := offsetTaker{}, withoutMarkers(lost)
	var certain, possible []*Transaction
	for _, t := range lost {
		if t.Lost.Exact {
			taken[t.Lost.Offset] = t.Lost.Offset + 1
			continue
		}
		switch t.Lost.Offset, t.Lost.Needless = -1, false; {
		case t.State == Open:
		case t.Lost.ended || t.State != Unknown && t.State != otherwise[t]:
			certain = append(certain, t)
		default:
			possible = append(possible, t)
		}
	}
	slices.SortStableFunc(certain, func(a, b *Transaction) int { return cmp.Compare(a.Lost.until, b.Lost.until) })
	for _, t := range slices.Concat(certain, possible) {
		// An undecided one that may not have ended takes nothing from another such.
		undecided := t.State == Unknown && !t.Lost.ended
		if offset := taken.freeFor(t.Lost); offset < 0 {
			t.Lost.Needless = undecided && otherwise[t] != Open || t.State != Unknown && t.State == otherwise[t]
		} else if !undecided {
			t.Lost.Offset, taken[offset] = offset, offset+1
		}
	}
}

// withoutMarkers gives the outcome that each would take from what its producer wrote next.
func withoutMarkers(lost []*Transaction) map[*Transaction]State {
	outcomes, later := make(map[*Transaction]State, len(lost)), map[int64]*Transaction{}
	for _, t := range slices.Backward(lost) {
		outcomes[t] = cmp.Or(t.Lost.next, Open)
		if next := later[t.ProducerID]; next != nil && (t.Lost.next == "" || next.FirstOffset < t.Lost.nextAt) {
			outcomes[t] = next.State
		}
		later[t.ProducerID] = t
	}
	return outcomes
}
