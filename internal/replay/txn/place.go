package txn

import (
	"cmp"
	"maps"
	"slices"
)

// takenOffsets gives out each offset once. It maps a taken offset to a higher one that may be free.
type takenOffsets map[int64]int64

// free is the first offset from the given one on that is not taken.
func (t takenOffsets) free(offset int64) int64 {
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

// take takes the first free offset that a marker could have had, or gives -1.
func (t takenOffsets) take(lost *LostMarker) int64 {
	for _, h := range lost.gaps {
		if offset := t.free(max(h.first, lost.From)); offset <= min(h.last, lost.until) {
			t[offset] = offset + 1
			return offset
		}
	}
	return -1
}

// Place gives each lost marker whose offset is not known one that it could have had. Those
// that must have been there come first. lost is in order of first offset; call it again
// after changing a State.
func Place(lost []*Transaction) {
	for _, t := range lost {
		t.Lost.NotNeeded = false
	}
	// A transaction that cannot have ended in its gap takes its producer's next outcome. That can change the
	// transaction before it, so place runs again.
	if place(lost); slices.ContainsFunc(lost, continuesAfterGap) {
		place(lost)
	}
}

func continuesAfterGap(t *Transaction) bool { return t.State == Unknown && t.Lost.NotNeeded }

func place(lost []*Transaction) {
	exact, otherwise := takenOffsets{}, withoutMarkers(lost)
	var certain, possible, undecided []*Transaction
	for _, t := range lost {
		if t.Lost.Exact {
			exact[t.Lost.Offset] = t.Lost.Offset + 1
			continue
		}
		switch t.Lost.Offset, t.Lost.NotNeeded = -1, false; {
		case t.State == Open:
		case t.Lost.ended || t.State != Unknown && otherwise[t] != Unknown && t.State != otherwise[t]:
			certain = append(certain, t)
		case t.State == Unknown:
			undecided = append(undecided, t)
		default:
			possible = append(possible, t)
		}
	}
	taken := maps.Clone(exact)
	for _, t := range slices.Concat(byLastOffset(certain), possible) {
		t.Lost.Offset = taken.take(t.Lost)
		t.Lost.NotNeeded = t.Lost.Offset < 0 && t.State != Unknown && t.State == otherwise[t]
	}
	// With more lost markers than this, the search is too slow, and they stay undecided.
	const maxSearched = 200
	for _, t := range undecided {
		t.Lost.NotNeeded = len(lost) <= maxSearched && otherwise[t] != Open && exact.fit(append(slices.Clip(certain), t)) == exact.fit(certain)
	}
}

// byLastOffset is the order in which, each taking its first free offset, the most markers find one.
func byLastOffset(lost []*Transaction) []*Transaction {
	return slices.SortedStableFunc(slices.Values(lost), func(a, b *Transaction) int { return cmp.Compare(a.Lost.until, b.Lost.until) })
}

// fit counts the markers that could have an offset at once, and takes none.
func (t takenOffsets) fit(lost []*Transaction) (placed int) {
	trial := maps.Clone(t)
	for _, x := range byLastOffset(lost) {
		if trial.take(x.Lost) >= 0 {
			placed++
		}
	}
	return placed
}

// withoutMarkers gives the outcome that each would take from what its producer wrote next.
func withoutMarkers(lost []*Transaction) map[*Transaction]State {
	outcomes, later := make(map[*Transaction]State, len(lost)), map[int64]*Transaction{}
	for _, t := range slices.Backward(lost) {
		outcomes[t] = cmp.Or(t.Lost.next, Open)
		if next := later[t.ProducerID]; next != nil && (t.Lost.next == "" || next.FirstOffset < t.Lost.nextAt) {
			if outcomes[t] = next.State; continuesAfterGap(next) {
				outcomes[t] = outcomes[next]
			}
		}
		later[t.ProducerID] = t
	}
	return outcomes
}
