package groups

import (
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
	// slot is nil if the table did not have the key.
	slot *slot
	// written is the record's time, or -1.
	written int64
	// producer is -1 outside a transaction.
	producer int64
	// The key, unless slot is set, lies in the extractor's bytes from start to
	// split. The metadata, or another record's value, goes on from there to end.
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
		x.items, x.bytes = x.items[:items], x.bytes[:bytes]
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
		if it.kind != otherItem {
			it.slot = x.table.find(key[2:])
		}
	}
	if it.null = r.Value == nil; it.slot != nil && len(tail) == 0 {
		return
	}
	it.start = uint32(len(x.bytes))
	if it.slot == nil {
		x.bytes = append(x.bytes, key...)
	}
	it.split = uint32(len(x.bytes))
	x.bytes = append(x.bytes, tail...)
	it.end = uint32(len(x.bytes))
}

func (x *extractor) Len() int { return len(x.items) }

func (x *extractor) Held() int { return len(x.items)*int(unsafe.Sizeof(item{})) + len(x.bytes) }

func (x *extractor) Deliver(log *logdir.Reader, from, to int) error {
	for i := from; i < to; i++ {
		it := &x.items[i]
		x.replay.apply(log.Segment, it, x.bytes[it.start:it.split], x.bytes[it.split:it.end])
	}
	return nil
}

func (x *extractor) Reset() { x.items, x.bytes = x.items[:0], x.bytes[:0] }
