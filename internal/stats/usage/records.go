package usage

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"hash/maphash"
	"iter"
	"slices"
	"strconv"

	"kseg/decode"
	"kseg/format"
	"kseg/internal/display"
	"kseg/internal/query"
	"kseg/internal/walk"
)

// maxNameSize is how much of a key or a header's name is kept.
const maxNameSize = 4 << 10

// Records divides the space by key, producer or header. It is the query.Sink of a dump, so it gets the records
// masked and filtered as dump shows them. Its rows are items.
type Records struct {
	by       By
	decoding display.Decoding
	notice   func(string)
	counter  *counter
	// sources has the first file of each topic, and places the topic's place there.
	sources        []*display.Source
	places         map[string]uint32
	bytes, records int64
	hashes         []uint64
	prefetched     uint64
}

// NewRecords makes a sink. decoding is for the keys of the result.
func NewRecords(by By, decoding display.Decoding, notice func(string)) *Records {
	return &Records{by: by, decoding: decoding, notice: notice, counter: newCounter(maxNames), places: map[string]uint32{}}
}

// Selection is what to dump into the sink. Without a filter it decodes nothing.
func (s *Records) Selection(filters query.Filters) query.Selection {
	selection := query.Selection{
		Records: s.by != ByProducer, Batches: s.by == ByProducer, Offsets: walk.Unbounded, Times: walk.Unbounded, Limit: -1, Tail: -1, Unmarked: true,
	}
	if filters.Filtered() {
		selection.Filters, selection.Decoding, selection.Decoder, selection.Unmarked = filters, s.decoding, display.AutoDecoder, false
	}
	return selection
}

// item is what one record or batch adds to a name.
type item struct {
	hash                    uint64
	bytes, records, batches int64
	size                    int32
	name                    []byte
}

const itemHeaderSize = 8 + 4 + 4 + 2 + 1

var (
	order = binary.LittleEndian
	seed  = maphash.MakeSeed()
)

// appendItem encodes an item. salt tells equal names of two topics apart.
func appendItem(dst []byte, salt uint64, name []byte, size, records int, batches byte) []byte {
	hash, nameSize := maphash.Bytes(seed, name)^salt, min(len(name), maxNameSize+1)
	if name == nil {
		hash, nameSize = salt*salt, -1
	}
	var head [itemHeaderSize]byte
	order.PutUint64(head[:], hash)
	order.PutUint32(head[8:], uint32(size))
	order.PutUint32(head[12:], uint32(records))
	order.PutUint16(head[16:], uint16(nameSize))
	head[18] = batches
	return append(append(dst, head[:]...), name[:min(len(name), maxNameSize)]...)
}

// cut reads the first item of data, and returns the rest.
func (it *item) cut(data []byte) []byte {
	it.hash, it.bytes, it.records = order.Uint64(data), int64(order.Uint32(data[8:])), int64(order.Uint32(data[12:]))
	it.size, it.batches = int32(int16(order.Uint16(data[16:]))), int64(data[18])
	end := itemHeaderSize + min(max(0, it.size), maxNameSize)
	it.name = data[itemHeaderSize:end]
	return data[end:]
}

// itemiser is one worker's query.Renderer.
type itemiser struct {
	by     By
	source *display.Source
	salt   uint64
	id     []byte
	seen   map[string]bool
}

// NewRenderer makes a worker's renderer.
func (s *Records) NewRenderer() query.Renderer { return &itemiser{by: s.by, seen: map[string]bool{}} }

func (m *itemiser) Entry([]byte, *display.Source, *display.Entry) []byte { return nil }

func (m *itemiser) Batch(dst []byte, _ *display.Source, b *decode.Piece) []byte {
	if !b.Sound() {
		return nil
	}
	m.id = strconv.AppendInt(m.id[:0], b.ProducerID, 10)
	if b.Control() {
		return appendItem(dst, 0, m.id, int(b.Size), 0, 0)
	}
	return appendItem(dst, 0, m.id, int(b.Size), int(max(0, b.Count)), 1)
}

func (m *itemiser) Record(dst []byte, r *display.Record) []byte {
	if !r.Batch.Sound() || r.Batch.Control() {
		return nil
	}
	if m.source != r.Source {
		m.source, m.salt = r.Source, maphash.String(seed, r.Source.Partition.Topic+"/")
	}
	if m.by == ByKey {
		return appendItem(dst, m.salt, r.Key, len(r.Key)+len(r.Value), 1, 0)
	}
	if len(r.Headers) == 0 {
		return nil
	}
	// A record counts once for a name that it repeats.
	clear(m.seen)
	for headers := r.Headers; len(headers) > 0; {
		name, value, _ := headers.Next()
		records := 0
		if !m.seen[string(name)] {
			if records = 1; len(headers) > 0 {
				m.seen[string(name)] = true
			}
		}
		dst = appendItem(dst, m.salt, name, len(name)+len(value), records, 0)
	}
	return dst
}

// Rows counts items.
func (s *Records) Rows(source *display.Source, data []byte) error {
	topic, known := s.places[source.Partition.Topic]
	if !known {
		topic = uint32(len(s.sources))
		s.places[source.Partition.Topic], s.sources = topic, append(s.sources, source)
	}
	const groupSize = 256
	var it item
	for len(data) > 0 {
		s.hashes = s.hashes[:0]
		for rest := data; len(rest) > 0 && len(s.hashes) < groupSize; {
			rest = it.cut(rest)
			s.hashes = append(s.hashes, it.hash)
		}
		s.prefetched += s.counter.prefetch(s.hashes)
		for range s.hashes {
			data = it.cut(data)
			s.counter.add(&it, topic)
			s.bytes, s.records = s.bytes+it.bytes, s.records+it.records
		}
	}
	return nil
}

// Large counts a large record.
func (s *Records) Large(r *display.Record) error {
	return s.Rows(r.Source, s.NewRenderer().Record(nil, r))
}

// Notice passes a message on.
func (s *Records) Notice(message string) { s.notice(message) }

// Result gives the rows of what was counted.
func (s *Records) Result() *Result {
	c := s.counter
	result := &Result{
		By: s.by, Bytes: s.bytes, Records: s.records, Distinct: c.distinctNames(), Topics: len(s.sources),
		Approximate: c.distinct != nil, MissedBytes: c.missedBytes, MissedRecords: c.missedRecords,
		Largest: s.sorted(func(n count) int64 { return n.bytes }), Hottest: s.sorted(func(n count) int64 { return n.records }),
	}
	// Null is no key.
	for i := range c.counts {
		if c.counts[i].size < 0 {
			result.Distinct--
		}
	}
	return result
}

func (s *Records) sorted(weight func(count) int64) func(int) iter.Seq2[*Row, error] {
	compare := func(a, b count) int {
		if byWeight := cmp.Compare(weight(b), weight(a)); byWeight != 0 {
			return byWeight
		}
		return cmp.Or(bytes.Compare(s.counter.name(&a), s.counter.name(&b)), cmp.Compare(a.topic, b.topic), cmp.Compare(a.size, b.size))
	}
	return func(n int) iter.Seq2[*Row, error] {
		return func(yield func(*Row, error) bool) {
			decoder, key := s.decoding.NewDecoder(), &display.Record{Record: new(format.Record), Batch: new(decode.Extent), Intact: true}
			sources, row := s.decodingSources(), new(Row)
			for _, count := range s.counter.first(n, compare) {
				*row = Row{Name: s.counter.name(&count), Cut: count.size > maxNameSize, NodeID: -1, Bytes: count.bytes, Records: count.records, Batches: -1, Partitions: -1, Skew: -1}
				var err error
				if s.by == ByProducer {
					row.Batches = count.batches
				} else if row.Topic = sources[count.topic].Partition.Topic; s.by == ByKey {
					key.Source, key.Key, row.Key = sources[count.topic], row.Name, key
					err = decoder.Decode(key)
				}
				if !yield(row, err) || err != nil {
					return
				}
			}
		}
	}
}

// decodingSources are the sources with their decoders, which a selection without a filter has turned off.
func (s *Records) decodingSources() []*display.Source {
	sources := slices.Clone(s.sources)
	for i, source := range sources {
		segment := cmp.Or(source.Partition.SegmentAt(source.Base), source.Partition.Segments[0])
		sources[i] = display.SourceOf(segment, display.AutoDecoder)
	}
	return sources
}
