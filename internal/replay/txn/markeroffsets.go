package txn

import (
	"cmp"
	"maps"
	"slices"
)

// takenOffsets gives out each offset once. It maps a taken offset to a higher one that may be free.
type takenOffsets map[int64]int64

// firstFree is the first offset from the given one on that is not taken.
func (t takenOffsets) firstFree(offset int64) int64 {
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

// assign takes the first free offset that a marker could have had, or gives -1.
func (t takenOffsets) assign(lost *LostMarker) int64 {
	for _, g := range lost.gaps {
		if offset := t.firstFree(max(g.first, lost.From)); offset <= min(g.last, lost.lastPossible) {
			t[offset] = offset + 1
			return offset
		}
	}
	return -1
}

// AssignMarkerOffsets gives each lost marker whose offset is not known an offset that it could have had. Markers that
// must have been in the gap come first. lost is in order of first offset. Call it again after changing a State.
func AssignMarkerOffsets(lost []*Transaction) {
	for _, t := range lost {
		t.LostMarker.NotNeeded = false
	}
	// A transaction that cannot have ended in its gap takes its producer's next outcome. That can change the
	// transaction before it, so assignOffsets runs again.
	if assignOffsets(lost); slices.ContainsFunc(lost, continuesAfterGap) {
		assignOffsets(lost)
	}
}

// continuesAfterGap reports whether an undecided transaction cannot have ended in its gap.
func continuesAfterGap(t *Transaction) bool { return t.State == Unknown && t.LostMarker.NotNeeded }

func assignOffsets(lost []*Transaction) {
	exact, withoutMarker := takenOffsets{}, outcomesWithoutMarkers(lost)
	// A marker is required if its transaction ended in the gap, or would have another outcome without it.
	var required, optional, undecided []*Transaction
	for _, t := range lost {
		if t.LostMarker.Exact {
			exact[t.LostMarker.Offset] = t.LostMarker.Offset + 1
			continue
		}
		switch t.LostMarker.Offset, t.LostMarker.NotNeeded = -1, false; {
		case t.State == Open:
		case t.LostMarker.ended || t.State != Unknown && withoutMarker[t] != Unknown && t.State != withoutMarker[t]:
			required = append(required, t)
		case t.State == Unknown:
			undecided = append(undecided, t)
		default:
			optional = append(optional, t)
		}
	}
	taken := maps.Clone(exact)
	for _, t := range slices.Concat(byLastPossibleOffset(required), optional) {
		t.LostMarker.Offset = taken.assign(t.LostMarker)
		t.LostMarker.NotNeeded = t.LostMarker.Offset < 0 && t.State != Unknown && t.State == withoutMarker[t]
	}
	// With more lost markers than this, the search is too slow, and they stay undecided.
	const maxSearched = 200
	for _, t := range undecided {
		t.LostMarker.NotNeeded = len(lost) <= maxSearched && withoutMarker[t] != Open &&
			exact.countAssignable(append(slices.Clip(required), t)) == exact.countAssignable(required)
	}
}

// byLastPossibleOffset sorts the markers so that as many as possible get an offset, if each takes its first free
// offset.
func byLastPossibleOffset(lost []*Transaction) []*Transaction {
	return slices.SortedStableFunc(slices.Values(lost), func(a, b *Transaction) int { return cmp.Compare(a.LostMarker.lastPossible, b.LostMarker.lastPossible) })
}

// countAssignable counts the markers that could have an offset at once, and takes none.
func (t takenOffsets) countAssignable(lost []*Transaction) (placed int) {
	trial := maps.Clone(t)
	for _, transaction := range byLastPossibleOffset(lost) {
		if trial.assign(transaction.LostMarker) >= 0 {
			placed++
		}
	}
	return placed
}

// outcomesWithoutMarkers gives the outcome that each transaction would have without its lost marker:
// that of its producer's next marker, or Open.
func outcomesWithoutMarkers(lost []*Transaction) map[*Transaction]State {
	outcomes, later := make(map[*Transaction]State, len(lost)), map[int64]*Transaction{}
	for _, t := range slices.Backward(lost) {
		outcomes[t] = cmp.Or(t.LostMarker.nextOutcome, Open)
		if next := later[t.ProducerID]; next != nil && (t.LostMarker.nextOutcome == "" || next.FirstOffset < t.LostMarker.nextMarkerOffset) {
			if outcomes[t] = next.State; continuesAfterGap(next) {
				outcomes[t] = outcomes[next]
			}
		}
		later[t.ProducerID] = t
	}
	return outcomes
}
