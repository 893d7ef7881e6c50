package resync

import (
	"cmp"
	"math"
	"math/bits"
	"slices"

	"kseg/format"
	"kseg/index"
)

// Evidence is the contents of a segment's indexes and snapshots. It mirrors decode.Evidence.
type Evidence struct {
	Index, TimeIndex []byte
	Producers        []index.Producer
	Ends             []int64
	Compacted        bool
}

// Hints looks up offsets in the Evidence, any of which may be wrong. The zero value has no
// hints. It is safe for concurrent use.
type Hints struct {
	// positions and times pair a position, or a timestamp, with an offset.
	positions, times []indexEntry
	// interval is the distance in bytes after which the broker always wrote an index entry, or 0.
	interval int64
	// producers has the last offset of each producer's last batch.
	producers map[lastBatch]int64
	ends      []int64
	compacted bool
	// LastIndexed, if set, reports whether an index ends with an offset.
	LastIndexed func(offset int64) bool
}

// indexEntry is an entry of either index. Its key is a position or a timestamp.
type indexEntry struct{ key, offset int64 }

// lastBatch identifies a producer's last batch in a snapshot, by fields that the CRC covers.
type lastBatch struct {
	producer, timestamp int64
	sequence            int32
}

// NewHints parses the evidence about the segment with the given base offset.
func NewHints(e *Evidence, base int64) *Hints {
	hints := &Hints{ends: e.Ends, compacted: e.Compacted, producers: make(map[lastBatch]int64, len(e.Producers))}
	hints.positions = risingEntries(e.Index, index.OffsetEntrySize, func(b []byte) indexEntry {
		parsed := index.ParseOffsetEntry(b, base)
		return indexEntry{parsed.Position, parsed.Offset}
	})
	hints.times = risingEntries(e.TimeIndex, index.TimeEntrySize, func(b []byte) indexEntry {
		parsed := index.ParseTimeEntry(b, base)
		return indexEntry{parsed.Timestamp, parsed.Offset}
	})
	if len(hints.positions) > 0 && len(hints.positions) == len(e.Index)/index.OffsetEntrySize {
		hints.interval = min(hints.positions[0].key, index.DefaultIntervalBytes+1)
		for i, next := range hints.positions[1:] {
			hints.interval = min(hints.interval, next.key-hints.positions[i].key)
		}
	}
	for _, p := range e.Producers {
		// The group coordinator's batches all start at sequence 0.
		if p.LastSequence > p.OffsetDelta {
			hints.producers[lastBatch{p.ID, p.Timestamp, p.LastSequence}] = p.LastOffset
		}
	}
	return hints
}

// risingEntries parses an index, without the entries that are out of order.
func risingEntries(data []byte, size int, parse func([]byte) indexEntry) []indexEntry {
	below := func(a, b indexEntry) bool { return a.key < b.key && a.offset < b.offset }
	kept, last := make([]indexEntry, 0, len(data)/size), indexEntry{0, -1}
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

// Cursor makes look-ups at rising positions cheap. Each goroutine needs its own.
type Cursor struct{ byPosition, byTime int }

// seek returns the number of the first index entry at or after pos.
func (hints *Hints) seek(c *Cursor, pos int64) int {
	return seekFrom(&c.byPosition, hints.positions, pos)
}

// seekFrom tries the entry at slot and the next before it searches, and leaves slot at the answer.
func seekFrom(slot *int, entries []indexEntry, key int64) int {
	for _, i := range [...]int{*slot, *slot + 1} {
		if i <= len(entries) && (i == 0 || entries[i-1].key < key) && (i == len(entries) || key <= entries[i].key) {
			*slot = i
			return i
		}
	}
	*slot, _ = slices.BinarySearchFunc(entries, key, byKey)
	return *slot
}

func byKey(e indexEntry, key int64) int { return cmp.Compare(e.key, key) }

// none stands for an offset that no file gives.
const none = -1

// byIndex is the offset that the .index has for the batch at pos, or none.
func (hints *Hints) byIndex(c *Cursor, pos int64) int64 {
	if i := hints.seek(c, pos); i < len(hints.positions) && hints.positions[i].key == pos {
		return hints.positions[i].offset
	}
	return none
}

// byTimeIndex is the offset that the .timeindex has for exactly this timestamp, or none.
func (hints *Hints) byTimeIndex(c *Cursor, timestamp int64) int64 {
	if i := seekFrom(&c.byTime, hints.times, timestamp); i < len(hints.times) && hints.times[i].key == timestamp {
		return hints.times[i].offset
	}
	return none
}

// bySnapshot is the last offset that the producer snapshot has for the batch h, or none.
func (hints *Hints) bySnapshot(h *format.Header) int64 {
	if len(hints.producers) > 0 && h.BaseSequence > 0 {
		if offset, found := hints.producers[lastBatch{h.ProducerID, h.MaxTimestamp, h.LastSequence()}]; found {
			return offset
		}
	}
	return none
}

// neighbourOffsets returns the offsets of the index entries before and after pos. lacksEntry says that a
// batch at pos should have had an entry of its own.
func (hints *Hints) neighbourOffsets(c *Cursor, pos int64) (above, below int64, lacksEntry bool) {
	i := hints.seek(c, pos)
	before, after := indexEntry{0, none}, i
	if i > 0 {
		before = hints.positions[i-1]
	}
	if i < len(hints.positions) && hints.positions[i].key == pos {
		after++
	}
	if below = math.MaxInt64; after < len(hints.positions) {
		below = hints.positions[after].offset
	}
	return before.offset, below, after == i && hints.interval > 0 && pos-before.key >= hints.interval
}

// isKnownEnd reports whether another file says that the log has ended at this offset.
func (hints *Hints) isKnownEnd(offset int64) bool {
	return slices.Contains(hints.ends, offset) || hints.LastIndexed != nil && hints.LastIndexed(offset-1)
}

// Contradicts reports whether a hint gives the batch at pos other offsets, which fit after last
// and before next.
func (hints *Hints) Contradicts(c *Cursor, pos int64, h *format.Header, last, next int64) bool {
	return hints.otherLastOffset(c, pos, h, last, next) != none
}

// otherLastOffset is the last offset that a contradicting hint gives, or none.
func (hints *Hints) otherLastOffset(c *Cursor, pos int64, h *format.Header, last, next int64) int64 {
	byTimeIndex := hints.byTimeIndex(c, h.MaxTimestamp)
	for _, offset := range [...]int64{hints.byIndex(c, pos), hints.bySnapshot(h)} {
		// Both indexes give an earlier offset only if the records after it were cleaned.
		if couldEndAt(h, offset, last, next) && (!mayIndex(h, offset) || byTimeIndex == offset) {
			return offset
		}
	}
	// The time index may give any record of the batch.
	if (byTimeIndex < h.BaseOffset && !h.Wrapper() || byTimeIndex > h.LastOffset) && couldEndAt(h, byTimeIndex, last, next) {
		return byTimeIndex
	}
	return none
}

// confirms reports whether a hint agrees with the offsets of the batch at pos.
func (hints *Hints) confirms(c *Cursor, pos int64, h *format.Header) bool {
	byTimeIndex := hints.byTimeIndex(c, h.MaxTimestamp)
	return mayIndex(h, hints.byIndex(c, pos)) || h.BaseOffset <= byTimeIndex && byTimeIndex <= h.LastOffset || hints.isKnownEnd(h.LastOffset+1)
}

// couldEndAt reports whether the batch could move to that last offset, after last and before next.
func couldEndAt(h *format.Header, offset, last, next int64) bool {
	shift := offset - h.LastOffset
	return offset != none && shift != 0 && h.BaseOffset+shift > last && offset < next
}

// OutOfSequence reports whether one producer's sequence numbers, which the CRC covers,
// rise by more from a to b than the offsets do.
func OutOfSequence(a, b *format.Header) bool {
	return sameProducer(a, b) && offsetMinusSequence(b) < offsetMinusSequence(a)
}

func sameProducer(a, b *format.Header) bool {
	return a.ProducerID == b.ProducerID && a.ProducerID >= 0 && a.ProducerEpoch == b.ProducerEpoch && a.BaseSequence >= 0 && b.BaseSequence >= 0
}

// offsetMinusSequence counts the offsets before a batch that its producer did not write.
func offsetMinusSequence(h *format.Header) int64 { return h.BaseOffset - int64(h.BaseSequence) }

// mayIndex reports whether some broker would index the batch under offset.
func mayIndex(h *format.Header, offset int64) bool {
	return offset == h.LastOffset || offset == h.BaseOffset || h.Magic >= 2 && isCompacted(h) && h.BaseOffset < offset && offset < h.LastOffset
}

// isCompacted reports whether the log cleaner has removed records from the batch.
func isCompacted(h *format.Header) bool {
	return h.Count >= 0 && int64(h.Count) <= h.LastOffset-h.BaseOffset
}

// changedBits counts the bits of the offset field that change if the batch moves by shift.
func changedBits(h *format.Header, shift int64) int {
	return bits.OnesCount64(uint64(storedOffset(h) ^ (storedOffset(h) + shift)))
}

// changesOneByte reports whether only one byte of the offset field changes if the batch moves by shift.
func changesOneByte(h *format.Header, shift int64) bool {
	changed := uint64(storedOffset(h) ^ (storedOffset(h) + shift))
	return changed>>(bits.TrailingZeros64(changed)&^7) <= math.MaxUint8
}

// storedOffset is the batch's offset field: its first offset in v2, and otherwise its last.
func storedOffset(h *format.Header) int64 {
	if h.Magic < 2 {
		return h.LastOffset
	}
	return h.BaseOffset
}
