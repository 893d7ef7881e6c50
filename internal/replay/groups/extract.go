package groups

import (
	"slices"
	"unsafe"

	"kseg/decode"
	"kseg/format"
	"kseg/internal/logdir"
	"kseg/internal/walk"
)

type itemKind uint8

const (
	// commitItem is an offset commit, and tombstoneItem the removal of one.
	commitItem itemKind = iota
	tombstoneItem
	// commitMarker and abortMarker end a transaction.
	commitMarker
	abortMarker
	// rawItem is any other record, kept as it is for schema to decode.
	rawItem
)

// item is one record, ready to apply.
type item struct {
	commitValue
	// slot is the table's slot for a commit's key, or nil if it has not been found yet.
	slot *slot
	// recordTime is the record's time, or -1.
	recordTime int64
	// producerID is -1 outside a transaction.
	producerID int64
	// The key lies in the extractor's bytes from start to keyEnd. The metadata, or another record's value, continues
	// from there to end.
	start, keyEnd, end uint32
	kind               itemKind
	// isTombstone says that the value is null, and hasNewestVersion that a commit has newestCommitVersion.
	isTombstone, hasNewestVersion bool
}

// extractor parses records for a replay. Each core has one.
type extractor struct {
	replay *replay
	flush  func() error
	reader decode.Records
	items  []item
	bytes  []byte
	// lookedUpItems counts the items whose slots were looked for.
	lookedUpItems int
	// prefetched only keeps the compiler from dropping the reads in Deliver.
	prefetched int64
	// These are copies of the replay's fields, away from the cache lines that other cores write.
	table *table
	// onlyGroup, unless nil, is the one group whose commits are wanted.
	onlyGroup *string
	logStart  int64
}

func (x *extractor) Extract(_ *logdir.Reader, piece *decode.Piece) (fault, err error) {
	if piece.Kind != decode.Batch || !piece.Sound() || piece.LastOffset < x.logStart {
		return nil, nil
	}
	producer, control := int64(-1), piece.Control()
	if piece.Transactional() {
		producer = piece.ProducerID
	}
	items, bytes := len(x.items), len(x.bytes)
	checked := false
	for x.reader.Reset(piece); x.reader.Next(); {
		if control {
			x.addMarker(&x.reader.Record, producer)
		} else {
			x.add(&x.reader.Record, producer)
		}
		if x.Held() <= walk.FlushSize {
			continue
		}
		// No record of a batch is applied unless all of them can be.
		if !checked {
			ahead := x.reader
			for ahead.Next() {
				continue
			}
			if checked = walk.Readable(ahead.Err()); !checked {
				x.reader = ahead
				break
			}
		}
		if err := x.flush(); err != nil {
			return nil, err
		}
	}
	if fault = x.reader.Err(); !walk.Readable(fault) {
		x.items, x.bytes, x.lookedUpItems = x.items[:items], x.bytes[:bytes], min(x.lookedUpItems, items)
	}
	return fault, nil
}

func (x *extractor) addMarker(r *format.Record, producer int64) {
	kind, _ := format.ParseControlType(r.Key)
	if !kind.Marker() {
		return
	}
	marker := item{commitValue: commitValue{recordOffset: r.Offset}, recordTime: r.Timestamp, producerID: producer, kind: abortMarker}
	if kind == format.Commit {
		marker.kind = commitMarker
	}
	x.items = append(x.items, marker)
}

func (x *extractor) add(r *format.Record, producer int64) {
	// Only other groups' commits are dropped. Any other record may stop the coordinator from loading the log.
	if x.onlyGroup != nil && isCommitKey(r.Key) && !isKeyOfGroup(r.Key, *x.onlyGroup) {
		return
	}
	x.items = append(x.items, item{})
	it := &x.items[len(x.items)-1]
	it.recordOffset, it.recordTime, it.producerID, it.kind = r.Offset, r.Timestamp, producer, rawItem
	key, tail := r.Key, r.Value
	if isCommitKey(key) {
		if r.Value == nil {
			it.kind = tombstoneItem
		} else if text, ok := parseCommit(r.Value, &it.commitValue); ok {
			it.kind, it.hasNewestVersion, tail = commitItem, r.Value[1] == newestCommitVersion, text
			// A message of v0 has no time of its own.
			if it.recordTime < 0 {
				it.recordTime = it.timestamp
			}
		}
	}
	it.isTombstone, it.start = r.Value == nil, uint32(len(x.bytes))
	it.keyEnd = it.start + uint32(len(key))
	x.bytes = append(append(x.bytes, key...), tail...)
	if it.end = uint32(len(x.bytes)); len(x.items) >= x.lookedUpItems+keysPerLookup {
		x.lookUpSlots((*[keysPerLookup]item)(x.items[x.lookedUpItems:]))
		x.lookedUpItems += keysPerLookup
	}
}

// lookUpSlots finds the slots of some items. Deliver finds those that it misses.
func (x *extractor) lookUpSlots(items *[keysPerLookup]item) {
	var keys [keysPerLookup][]byte
	for i := range items {
		if it := &items[i]; it.kind <= tombstoneItem {
			keys[i] = x.bytes[it.start+2 : it.keyEnd]
		}
	}
	for i, s := range x.table.findEach(&keys) {
		items[i].slot = s
	}
}

func (x *extractor) Len() int { return len(x.items) }

// Held is the number of bytes buffered.
func (x *extractor) Held() int { return len(x.items)*int(unsafe.Sizeof(item{})) + len(x.bytes) }

func (x *extractor) Deliver(log *logdir.Reader, from, to int) error {
	for items := range slices.Chunk(x.items[from:to], keysPerLookup) {
		// This loop loads the slots into the processor's cache, so that the misses overlap.
		for i := range items {
			if s := items[i].slot; s != nil {
				x.prefetched += s.recordOffset + int64(len(s.metadata))
			}
		}
		for i := range items {
			it := &items[i]
			x.replay.apply(log.Segment, it, x.bytes[it.start:it.keyEnd], x.bytes[it.keyEnd:it.end])
		}
	}
	return nil
}

func (x *extractor) Reset() { x.items, x.bytes, x.lookedUpItems = x.items[:0], x.bytes[:0], 0 }
