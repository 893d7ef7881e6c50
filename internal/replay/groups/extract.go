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
	commitItem itemKind = iota
	tombstoneItem
	commitMarker
	abortMarker
	// otherItem is any other record, kept as it is for schema to decode.
	otherItem
)

// item is one record, ready to apply.
type item struct {
	position
	// slot is nil if it has not been found.
	slot *slot
	// written is the record's time, or -1.
	written int64
	// producer is -1 outside a transaction.
	producer int64
	// The key lies in the extractor's bytes from start to split. The
	// metadata, or another record's value, goes on from there to end.
	start, split, end uint32
	kind              itemKind
	// null says that another record is a tombstone, and modern that a commit is of the newest version.
	null, modern bool
}

// extractor is one core's part of a replay.
type extractor struct {
	replay *replay
	flush  func() error
	reader decode.Records
	items  []item
	bytes  []byte
	// looked counts the items whose slots were looked for.
	looked  int
	touched int64
	// These are the replay's, kept here where no other core writes.
	table *table
	group *string
	from  int64
}

func (x *extractor) Extract(_ *logdir.Reader, piece *decode.Piece) (fault, err error) {
	if piece.Kind != decode.Batch || !piece.Sound() || piece.LastOffset < x.from {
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
		// Nothing of a batch is applied unless all of it can be.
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
		x.items, x.bytes, x.looked = x.items[:items], x.bytes[:bytes], min(x.looked, items)
	}
	return fault, nil
}

func (x *extractor) addMarker(r *format.Record, producer int64) {
	kind, _ := format.ParseControlType(r.Key)
	if !kind.Marker() {
		return
	}
	marker := item{position: position{record: r.Offset}, written: r.Timestamp, producer: producer, kind: abortMarker}
	if kind == format.Commit {
		marker.kind = commitMarker
	}
	x.items = append(x.items, marker)
}

func (x *extractor) add(r *format.Record, producer int64) {
	if x.group != nil && !namesGroup(r.Key, *x.group) {
		return
	}
	x.items = append(x.items, item{})
	it := &x.items[len(x.items)-1]
	it.record, it.written, it.producer, it.kind = r.Offset, r.Timestamp, producer, otherItem
	key, tail := r.Key, r.Value
	if isCommitKey(key) {
		if r.Value == nil {
			it.kind = tombstoneItem
		} else if text, ok := parseCommit(r.Value, &it.position); ok {
			it.kind, it.modern, tail = commitItem, r.Value[1] == newestCommit, text
			// A message of v0 has no time of its own.
			if it.written < 0 {
				it.written = it.timestamp
			}
		}
	}
	it.null, it.start = r.Value == nil, uint32(len(x.bytes))
	it.split = it.start + uint32(len(key))
	x.bytes = append(append(x.bytes, key...), tail...)
	if it.end = uint32(len(x.bytes)); len(x.items) >= x.looked+stride {
		x.lookUp((*[stride]item)(x.items[x.looked:]))
		x.looked += stride
	}
}

// lookUp finds the slots of some items. What it misses, Deliver finds.
func (x *extractor) lookUp(items *[stride]item) {
	var keys [stride][]byte
	for i := range items {
		if it := &items[i]; it.kind <= tombstoneItem {
			keys[i] = x.bytes[it.start+2 : it.split]
		}
	}
	for i, s := range x.table.findEach(&keys) {
		items[i].slot = s
	}
}

func (x *extractor) Len() int { return len(x.items) }

func (x *extractor) Held() int { return len(x.items)*int(unsafe.Sizeof(item{})) + len(x.bytes) }

func (x *extractor) Deliver(log *logdir.Reader, from, to int) error {
	for items := range slices.Chunk(x.items[from:to], stride) {
		// This loop has the slots fetched from memory all at once.
		for i := range items {
			if s := items[i].slot; s != nil {
				x.touched += s.record + int64(len(s.metadata))
			}
		}
		for i := range items {
			it := &items[i]
			x.replay.apply(log.Segment, it, x.bytes[it.start:it.split], x.bytes[it.split:it.end])
		}
	}
	return nil
}

func (x *extractor) Reset() { x.items, x.bytes, x.looked = x.items[:0], x.bytes[:0], 0 }
