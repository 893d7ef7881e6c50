// Package epoch has a log's history of leader epochs, as in Kafka's LeaderEpochFileCache.
package epoch

import (
	"cmp"
	"slices"
	"sort"
)

// None is the epoch of an offset that a history does not cover.
const None = -1

// MaxLag is more elections than a leader-epoch-checkpoint can lag behind its log.
// A batch whose epoch is this far ahead has a damaged epoch field.
const MaxLag = 1 << 10

// Entry says at which offset a leader epoch began.
type Entry struct {
	Epoch int32 `json:"epoch"`
	Start int64 `json:"start"`
}

// Follows reports whether e may be the entry after previous.
func (e Entry) Follows(previous Entry) bool {
	return e.Epoch > previous.Epoch && e.Start >= previous.Start
}

// History is a log's leader epochs in order. The last has no end.
type History []Entry

// FirstOutOfOrder is the index of the first entry that does not follow the one before it, or -1.
func (h History) FirstOutOfOrder() int {
	for i := 1; i < len(h); i++ {
		if !h[i].Follows(h[i-1]) {
			return i
		}
	}
	return -1
}

// Append adds the entries that keep the history in order.
func (h History) Append(entries ...Entry) History {
	for _, e := range entries {
		if len(h) == 0 && e.Follows(Entry{Epoch: None}) || len(h) > 0 && e.Follows(h[len(h)-1]) {
			h = append(h, e)
		}
	}
	return h
}

// Last is the latest epoch, or None.
func (h History) Last() int32 {
	if len(h) == 0 {
		return None
	}
	return h[len(h)-1].Epoch
}

// UpTo gives the epochs that began at or before an offset.
func (h History) UpTo(offset int64) History {
	return h[:sort.Search(len(h), func(i int) bool { return h[i].Start > offset })]
}

// At is the epoch of an offset, or None below the first entry.
func (h History) At(offset int64) int32 { return h.UpTo(offset).Last() }

// DivergingOffset is the first offset, from first to last, that both histories cover and give different epochs.
func (h History) DivergingOffset(other History, first, last int64) (offset int64, diverges bool) {
	if len(h) == 0 || len(other) == 0 {
		return 0, false
	}
	first = max(first, h[0].Start, other[0].Start)
	changes := []int64{first}
	for _, history := range []History{h, other} {
		for _, e := range history.UpTo(max(first, last))[len(history.UpTo(first)):] {
			changes = append(changes, e.Start)
		}
	}
	slices.Sort(changes)
	for _, offset := range changes {
		if offset <= last && h.At(offset) != other.At(offset) {
			return offset, true
		}
	}
	return 0, false
}

// OffsetAndEpoch is a log's end offset, and the epoch of its last batch. Each is -1 if it is not known.
type OffsetAndEpoch struct {
	Offset int64 `json:"offset"`
	Epoch  int32 `json:"epoch"`
}

// Compare orders logs as a KRaft election does: by epoch, then by offset.
func (o OffsetAndEpoch) Compare(other OffsetAndEpoch) int {
	return cmp.Or(cmp.Compare(o.Epoch, other.Epoch), cmp.Compare(o.Offset, other.Offset))
}
