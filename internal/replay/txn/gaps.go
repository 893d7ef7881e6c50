package txn

import (
	"math"
	"sort"

	"kseg/decode"
	"kseg/internal/walk"
)

// noEnd is the last offset of a gap that the log ends in.
const noEnd = math.MaxInt64 - 1

// gaps has the ranges of offsets that a log lacks, and that may have held a marker, since the start of the oldest open
// transaction.
type gaps struct {
	list []offsetRange
	// lastDamaged is the last offset lost to damage, and lastUnindexed the last
	// that was lost along with its segment's indexes.
	lastDamaged, lastUnindexed int64

	// inDamage says that there was damage since the last usable batch. The damaged bytes are known to have held no
	// marker below the offset noMarkerBelow.
	inDamage      bool
	noMarkerBelow int64
}

// addDamage records a piece that is not usable. next is the offset that was expected.
func (g *gaps) addDamage(b *walk.Batch, next int64) {
	if b.Kind == decode.Padding && b.Fault == nil {
		return
	}
	if !g.inDamage {
		g.inDamage, g.noMarkerBelow = true, next
	}
	// The cleaner's delete horizon can add to a marker's size.
	const largestMarker = markerSize + 9
	framed := b.Kind == decode.Batch && (b.Fault == nil || b.Fault.Cause == decode.WrongCRC)
	if framed && !b.Control() && b.BaseOffset == g.noMarkerBelow && (b.Size < markerSize || b.Size > largestMarker) {
		g.noMarkerBelow = b.LastOffset + 1
	}
}

// add records the offsets that are missing before a batch. segmentMissing says that a whole segment is missing, with its
// indexes.
func (g *gaps) add(missing offsetRange, segmentMissing bool) {
	if g.inDamage && g.noMarkerBelow == missing.last+1 {
		return
	}
	g.list = append(g.list, missing)
	if g.inDamage || segmentMissing {
		g.lastDamaged = missing.last
	}
	if segmentMissing {
		g.lastUnindexed = missing.last
	}
}

// endingAtOrAfter lists the gaps that reach offset or lie beyond it.
func (g *gaps) endingAtOrAfter(offset int64) []offsetRange {
	return g.list[sort.Search(len(g.list), func(i int) bool { return g.list[i].last >= offset }):]
}
