package txn

import (
	"math"
	"sort"

	"kseg/decode"
	"kseg/internal/walk"
)

// endless is the last offset of a hole that the log ends in.
const endless = math.MaxInt64 - 1

// hole is a run of offsets that the log lacks, and that may have held a marker.
type hole struct {
	offsetRange
	// damaged is false for what compaction explains.
	damaged bool
}

// holes follows what a log lacks, as far back as the oldest open transaction.
type holes struct {
	list []hole
	// lastDamaged is the last offset lost to damage, and lastUnindexed the last
	// that was lost along with its segment's indexes.
	lastDamaged, lastUnindexed int64

	// losing says that there was damage since the last usable batch. It is known to
	// have held only data up to the offset dataUntil.
	losing    bool
	dataUntil int64
}

func newHoles() holes { return holes{lastDamaged: -1, lastUnindexed: -1} }

// damage takes in a piece that is not usable. next is the offset that was due.
func (h *holes) damage(b *walk.Batch, next int64) {
	if b.Kind == decode.Padding && b.Fault == nil {
		return
	}
	if !h.losing {
		h.losing, h.dataUntil = true, next
	}
	// The cleaner's delete horizon can add to a marker's size.
	const largestMarker = markerSize + 9
	framed := b.Kind == decode.Batch && (b.Fault == nil || b.Fault.Cause == decode.WrongCRC)
	if framed && !b.Control() && b.BaseOffset == h.dataUntil && (b.Size < markerSize || b.Size > largestMarker) {
		h.dataUntil = b.LastOffset + 1
	}
}

// add records the offsets that are missing before a batch. vanished says that
// they went with a whole segment and its indexes.
func (h *holes) add(missing offsetRange, vanished bool) {
	if h.losing && h.dataUntil == missing.last+1 {
		return
	}
	damaged := h.losing || vanished
	h.list = append(h.list, hole{missing, damaged})
	if damaged {
		h.lastDamaged = missing.last
	}
	if vanished {
		h.lastUnindexed = missing.last
	}
}

// from lists the holes that reach offset or lie beyond it.
func (h *holes) from(offset int64) []hole {
	return h.list[sort.Search(len(h.list), func(i int) bool { return h.list[i].last >= offset }):]
}
