package resync

import (
	"cmp"
	"math"
	"math/bits"
	"slices"

	"kseg/format"
	"kseg/index"
)

// Evidence is what the files beside a log hold.
type Evidence struct {
	Index, TimeIndex []byte
	Producers        []index.Producer
	Ends             []int64
	Compacted        bool
}

// Witnesses answers for the files beside a log. Any of them may be wrong. The zero
// value knows nothing. Several goroutines may ask it at once.
type Witnesses struct {
	// positions and times pair a position, or a timestamp, with an offset.
	positions, times []entry
	// interval is more than the broker lets pass without an index entry, or 0.
	interval  int64
	producers map[lastBatch]int64
	ends      []int64
	compacted bool
	// LastIndexed, if set, reports whether an index ends with an offset.
	LastIndexed func(offset int64) bool
}

type entry struct{ key, offset int64 }

// lastBatch is how a snapshot knows a producer's last batch, by fields that the CRC covers.
type lastBatch struct {
	producer, timestamp int64
	sequence            int32
}

// NewWitnesses takes in the evidence about the segment with the given base offset.
func NewWitnesses(e *Evidence, base int64) *Witnesses {
	w := &Witnesses{ends: e.Ends, compacted: e.Compacted, producers: make(map[lastBatch]int64, len(e.Producers))}
	w.positions = risingEntries(e.Index, index.OffsetEntrySize, func(b []byte) entry {
		parsed := index.ParseOffsetEntry(b, base)
		return entry{parsed.Position, parsed.Offset}
	})
	w.times = risingEntries(e.TimeIndex, index.TimeEntrySize, func(b []byte) entry {
		parsed := index.ParseTimeEntry(b, base)
		return entry{parsed.Timestamp, parsed.Offset}
	})
	if len(w.positions) > 0 && len(w.positions) == len(e.Index)/index.OffsetEntrySize {
		w.interval = min(w.positions[0].key, index.DefaultIntervalBytes+1)
		for i, next := range w.positions[1:] {
			w.interval = min(w.interval, next.key-w.positions[i].key)
		}
	}
	for _, p := range e.Producers {
		// The group coordinator's batches all start at sequence 0.
		if p.LastSequence > p.OffsetDelta {
			w.producers[lastBatch{p.ID, p.Timestamp, p.LastSequence}] = p.LastOffset
		}
	}
	return w
}

// risingEntries leaves out the entries that do not lie between their neighbours.
func risingEntries(data []byte, size int, parse func([]byte) entry) []entry {
	below := func(a, b entry) bool { return a.key < b.key && a.offset < b.offset }
	kept, last := make([]entry, 0, len(data)/size), entry{0, -1}
	for ; len(data) >= size; data = data[size:] {
		e := parse(data)
		if len(data) >= 2*size {
			if next := parse(data[size:]); below(last, next) && !below(e, next) {
				continue
			}
		}
		if below(last, e) {
			kept, last = append(kept, e), e
		}
	}
	return kept
}

// Cursor makes questions about rising positions cheap. Each asker has its own.
type Cursor struct{ byPosition, byTime int }

// seek returns the number of the first index entry at or after pos.
func (w *Witnesses) seek(c *Cursor, pos int64) int { return seekFrom(&c.byPosition, w.positions, pos) }

// seekFrom tries the entry at slot and the next before it searches, and leaves slot at the answer.
func seekFrom(slot *int, entries []entry, key int64) int {
	for _, i := range [...]int{*slot, *slot + 1} {
		if i <= len(entries) && (i == 0 || entries[i-1].key < key) && (i == len(entries) || key <= entries[i].key) {
			*slot = i
			return i
		}
	}
	*slot, _ = slices.BinarySearchFunc(entries, key, byKey)
	return *slot
}

func byKey(e entry, key int64) int { return cmp.Compare(e.key, key) }

// none stands for an offset that no file gives.
const none = -1

func (w *Witnesses) indexed(c *Cursor, pos int64) int64 {
	if i := w.seek(c, pos); i < len(w.positions) && w.positions[i].key == pos {
		return w.positions[i].offset
	}
	return none
}

func (w *Witnesses) timed(c *Cursor, timestamp int64) int64 {
	if i := seekFrom(&c.byTime, w.times, timestamp); i < len(w.times) && w.times[i].key == timestamp {
		return w.times[i].offset
	}
	return none
}

func (w *Witnesses) produced(h *format.Header) int64 {
	if len(w.producers) > 0 && h.BaseSequence > 0 {
		if offset, found := w.producers[lastBatch{h.ProducerID, h.MaxTimestamp, h.LastSequence()}]; found {
			return offset
		}
	}
	return none
}

// bounds gives the offsets between which the entries on either side put a batch at
// pos. overdue says that a batch there would have had an entry of its own.
func (w *Witnesses) bounds(c *Cursor, pos int64) (above, below int64, overdue bool) {
	i := w.seek(c, pos)
	before, after := entry{0, none}, i
	if i > 0 {
		before = w.positions[i-1]
	}
	if i < len(w.positions) && w.positions[i].key == pos {
		after++
	}
	if below = math.MaxInt64; after < len(w.positions) {
		below = w.positions[after].offset
	}
	return before.offset, below, after == i && w.interval > 0 && pos-before.key >= w.interval
}

func (w *Witnesses) endsAt(offset int64) bool {
	return slices.Contains(w.ends, offset) || w.LastIndexed != nil && w.LastIndexed(offset-1)
}

// Dispute reports whether a file gives the batch at pos other offsets, for which there
// is room after last and before next.
func (w *Witnesses) Dispute(c *Cursor, pos int64, h *format.Header, last, next int64) bool {
	return w.rivalEnd(c, pos, h, last, next) != none
}

// rivalEnd is the last of those offsets, or none.
func (w *Witnesses) rivalEnd(c *Cursor, pos int64, h *format.Header, last, next int64) int64 {
	timed := w.timed(c, h.MaxTimestamp)
	for _, offset := range [...]int64{w.indexed(c, pos), w.produced(h)} {
		// Both indexes give an earlier offset only if the records after it were cleaned.
		if couldEndAt(h, offset, last, next) && (!mayIndex(h, offset) || timed == offset) {
			return offset
		}
	}
	// The time index may give any record of the batch.
	if (timed < h.BaseOffset && !h.Wrapper() || timed > h.LastOffset) && couldEndAt(h, timed, last, next) {
		return timed
	}
	return none
}

// bearsOut reports whether a file agrees with the offsets of the batch at pos.
func (w *Witnesses) bearsOut(c *Cursor, pos int64, h *format.Header) bool {
	timed := w.timed(c, h.MaxTimestamp)
	return mayIndex(h, w.indexed(c, pos)) || h.BaseOffset <= timed && timed <= h.LastOffset || w.endsAt(h.LastOffset+1)
}

// couldEndAt reports whether the batch could move to that last offset, after last and before next.
func couldEndAt(h *format.Header, offset, last, next int64) bool {
	shift := offset - h.LastOffset
	return offset != none && shift != 0 && h.BaseOffset+shift > last && offset < next
}

// OutOfSequence reports whether one producer's sequence numbers, which the CRC covers,
// rise by more from a to b than the offsets do.
func OutOfSequence(a, b *format.Header) bool { return sameProducer(a, b) && drift(b) < drift(a) }

func sameProducer(a, b *format.Header) bool {
	return a.ProducerID == b.ProducerID && a.ProducerID >= 0 && a.ProducerEpoch == b.ProducerEpoch && a.BaseSequence >= 0 && b.BaseSequence >= 0
}

// drift counts the offsets before a batch that its producer did not write.
func drift(h *format.Header) int64 { return h.BaseOffset - int64(h.BaseSequence) }

// mayIndex reports whether some broker would index the batch under offset.
func mayIndex(h *format.Header, offset int64) bool {
	return offset == h.LastOffset || offset == h.BaseOffset || h.Magic >= 2 && sparse(h) && h.BaseOffset < offset && offset < h.LastOffset
}

// sparse reports whether compaction has taken records from the batch.
func sparse(h *format.Header) bool {
	return h.Count >= 0 && int64(h.Count) <= h.LastOffset-h.BaseOffset
}

// flips counts the bits of the offset field that change if the batch moves by shift.
func flips(h *format.Header, shift int64) int {
	return bits.OnesCount64(uint64(storedOffset(h) ^ (storedOffset(h) + shift)))
}

// changesOneByte reports whether those bits all lie in one byte.
func changesOneByte(h *format.Header, shift int64) bool {
	changed := uint64(storedOffset(h) ^ (storedOffset(h) + shift))
	return changed>>(bits.TrailingZeros64(changed)&^7) <= math.MaxUint8
}

func storedOffset(h *format.Header) int64 {
	if h.Magic < 2 {
		return h.LastOffset
	}
	return h.BaseOffset
}
