package tiered

import (
	"slices"
	"sort"
)

// Epoch says at which offset a leader epoch began.
type Epoch struct {
	Epoch int32
	Start int64
}

// Lineage is the leader epochs of one history of a log, in order. The last has no end.
type Lineage []Epoch

func (l Lineage) rises() bool {
	for i := 1; i < len(l); i++ {
		if l[i].Epoch <= l[i-1].Epoch || l[i].Start < l[i-1].Start {
			return false
		}
	}
	return true
}

// Last is the latest epoch, or -1.
func (l Lineage) Last() int32 {
	if len(l) == 0 {
		return -1
	}
	return l[len(l)-1].Epoch
}

// upTo counts the epochs that began at or before offset.
func (l Lineage) upTo(offset int64) int {
	return sort.Search(len(l), func(i int) bool { return l[i].Start > offset })
}

// at is the epoch of an offset, or -1.
func (l Lineage) at(offset int64) int32 { return l[:l.upTo(offset)].Last() }

// parting is the first offset to which the upload and the lineage give different epochs.
func (l Lineage) parting(u *Upload) (offset int64, parts bool) {
	if len(l) == 0 || len(u.Epochs) == 0 {
		return 0, false
	}
	from := max(u.Base, u.Epochs[0].Start, l[0].Start)
	changes := []int64{from}
	for _, epochs := range []Lineage{u.Epochs, l} {
		for _, e := range epochs[epochs.upTo(from):max(epochs.upTo(from), epochs.upTo(u.End))] {
			changes = append(changes, e.Start)
		}
	}
	slices.Sort(changes)
	for _, offset := range changes {
		if offset <= u.End && u.Epochs.at(offset) != l.at(offset) {
			return offset, true
		}
	}
	return 0, false
}

// extendedBy reaches further back with an upload that agrees with the lineage.
func (l Lineage) extendedBy(u *Upload) Lineage {
	if len(l) == 0 {
		return u.Epochs
	}
	earlier := u.Epochs[:u.Epochs.upTo(l[0].Start-1)]
	if _, parts := l.parting(u); parts || len(earlier) == 0 || earlier.Last() > l[0].Epoch {
		return l
	}
	if earlier.Last() == l[0].Epoch {
		l = l[1:]
	}
	return slices.Concat(earlier, l)
}
