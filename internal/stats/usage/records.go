package usage

import (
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
	filters  query.Filters
	decoding display.Decoding
	notice   func(string)
	counter  *counter
	// sources has the first file of each topic, and topicIndexes the topic's place there.
	sources      []*display.Source
	topicIndexes map[string]uint32
	// bytes and records are the totals over all names.
	bytes, records int64
}

// NewRecords makes a sink. decoding is for the keys of the result.
func NewRecords(by By, filters query.Filters, decoding display.Decoding, notice func(string)) *Records {
	return &Records{by: by, filters: filters, decoding: decoding, notice: notice, counter: newCounter(maxNames), topicIndexes: map[string]uint32{}}
}

// Selection is what to dump into the sink. Without a filter it decodes nothing.
func (s *Records) Selection() query.Selection {
	selection := query.Selection{
		Records: s.by != ByProducer, Batches: s.by == ByProducer, Offsets: walk.Unbounded, Times: walk.Unbounded, Limit: -1, Tail: -1, SkipOutcomes: true,
	}
	if s.filters.Filtered() {
		selection.Filters, selection.Decoding, selection.Decoder, selection.SkipOutcomes = s.filters, s.decoding, display.AutoDecoder, false
	}
	return selection
}

// item is what one record or batch adds to a name: a key, a producer id or a header's name.
type item struct {
	hash           uint64
	bytes, records int64
	batches        uint32
	// nameSize is the name's size before it was cut, up to maxNameSize+1, or -1 for null.
	nameSize int32
	name     []byte
}

const itemHeaderSize = 8 + 4 + 4 + 2 + 1

var (
	byteOrder = binary.LittleEndian
	seed      = maphash.MakeSeed()
)

// appendItem encodes an item. salt separates equal names in two topics.
func appendItem(dst []byte, salt uint64, name []byte, size, records int, batches byte) []byte {
	hash, nameSize := maphash.Bytes(seed, name)^salt, min(len(name), maxNameSize+1)
	if name == nil {
		hash, nameSize = salt*salt, -1
	}
	name = name[:min(len(name), maxNameSize)]
	start, end := len(dst), len(dst)+itemHeaderSize+len(name)
	dst = slices.Grow(dst, end-start)[:end]
	head := (*[itemHeaderSize]byte)(dst[start:])
	byteOrder.PutUint64(head[:], hash)
	byteOrder.PutUint32(head[8:], uint32(size))
	byteOrder.PutUint32(head[12:], uint32(records))
	byteOrder.PutUint16(head[16:], uint16(nameSize))
	head[18] = batches
	copy(dst[start+itemHeaderSize:], name)
	return dst
}

// parse reads the first item of data, and returns the rest.
func (it *item) parse(data []byte) []byte {
	head := (*[itemHeaderSize]byte)(data)
	it.hash, it.bytes, it.records = byteOrder.Uint64(head[:]), int64(byteOrder.Uint32(head[8:])), int64(byteOrder.Uint32(head[12:]))
	it.nameSize, it.batches = int32(int16(byteOrder.Uint16(head[16:]))), uint32(head[18])
	end := itemHeaderSize + min(max(0, it.nameSize), maxNameSize)
	it.name = data[itemHeaderSize:end]
	return data[end:]
}

// itemRenderer is one worker's query.Renderer.
type itemRenderer struct {
	by     By
	source *display.Source
	// salt is the hash of source's topic, which separates equal names in two topics.
	salt        uint64
	producerID  []byte
	seenHeaders map[string]bool
}

// NewRenderer makes a worker's renderer.
func (s *Records) NewRenderer() query.Renderer {
	m := &itemRenderer{by: s.by, seenHeaders: map[string]bool{}}
	if s.by == ByKey && !s.filters.Filtered() {
		return keyRenderer{m}
	}
	return m
}

// keyRenderer is the query.KeysRenderer of ByKey.
type keyRenderer struct{ *itemRenderer }

func (m keyRenderer) Keys(dst []byte, source *display.Source, records *decode.Records) []byte {
	m.setSource(source)
	for records.Next() {
		dst = appendItem(dst, m.salt, records.Key, len(records.Key)+len(records.Value), 1, 0)
	}
	return dst
}

func (m *itemRenderer) setSource(source *display.Source) {
	if m.source != source {
		m.source, m.salt = source, maphash.String(seed, source.Partition.Topic+"/")
	}
}

func (m *itemRenderer) Entry([]byte, *display.Source, *display.Entry) []byte { return nil }

func (m *itemRenderer) Batch(dst []byte, _ *display.Source, b *decode.Piece) []byte {
	if !b.Sound() {
		return nil
	}
	m.producerID = strconv.AppendInt(m.producerID[:0], b.ProducerID, 10)
	if b.Control() {
		return appendItem(dst, 0, m.producerID, int(b.Size), 0, 0)
	}
	return appendItem(dst, 0, m.producerID, int(b.Size), int(max(0, b.Count)), 1)
}

func (m *itemRenderer) Record(dst []byte, r *display.Record) []byte {
	if !r.Batch.Sound() || r.Batch.Control() {
		return nil
	}
	if m.setSource(r.Source); m.by == ByKey {
		return appendItem(dst, m.salt, r.Key, len(r.Key)+len(r.Value), 1, 0)
	}
	if len(r.Headers) == 0 {
		return nil
	}
	// A record counts once for a name that it repeats.
	clear(m.seenHeaders)
	for headers := r.Headers; len(headers) > 0; {
		name, value, _ := headers.Next()
		records := 0
		if !m.seenHeaders[string(name)] {
			if records = 1; len(headers) > 0 {
				m.seenHeaders[string(name)] = true
			}
		}
		dst = appendItem(dst, m.salt, name, len(name)+len(value), records, 0)
	}
	return dst
}

// Rows counts items.
func (s *Records) Rows(source *display.Source, data []byte) error {
	topic, known := s.topicIndexes[source.Partition.Topic]
	if !known {
		topic = uint32(len(s.sources))
		s.topicIndexes[source.Partition.Topic], s.sources = topic, append(s.sources, source)
	}
	var group [itemsPerLookup]item
	for len(data) > 0 {
		n := 0
		for ; n < len(group) && len(data) > 0; n++ {
			data = group[n].parse(data)
			s.bytes, s.records = s.bytes+group[n].bytes, s.records+group[n].records
		}
		s.counter.addAll(group[:n], topic)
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
		Approximate: c.distinctSketch != nil, MissedBytes: c.missedBytes, MissedRecords: c.missedRecords,
		Largest: s.rowsSortedBy(func(n *nameCount) int64 { return n.bytes }), MostRecords: s.rowsSortedBy(func(n *nameCount) int64 { return n.records }),
	}
	if result.Approximate {
		result.Distinct = min(result.Distinct, s.records)
	}
	// Null does not count as a key.
	for i := range c.counts {
		if _, name, _ := c.label(&c.counts[i]); name == nil {
			result.Distinct--
		}
	}
	return result
}

func (s *Records) rowsSortedBy(weight func(*nameCount) int64) func(int) iter.Seq2[*Row, error] {
	return func(n int) iter.Seq2[*Row, error] {
		return func(yield func(*Row, error) bool) {
			decoder, key := s.decoding.NewDecoder(), &display.Record{Record: new(format.Record), Batch: new(decode.Extent), Intact: true}
			sources, row := s.decodingSources(), new(Row)
			for _, count := range s.counter.heaviest(n, weight) {
				topic, name, cut := s.counter.label(&count)
				*row = Row{Name: name, NameTruncated: cut, NodeID: -1, Bytes: count.bytes, Records: count.records, Batches: -1, Partitions: -1, Skew: -1}
				var err error
				if s.by == ByProducer {
					row.Batches = int64(count.batches)
				} else if row.Topic = sources[topic].Partition.Topic; s.by == ByKey {
					key.Source, key.Key, row.Key = sources[topic], row.Name, key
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
		segment := cmp.Or(source.Partition.SegmentWithBase(source.Base), source.Partition.Segments[0])
		sources[i] = display.SourceOf(segment, display.AutoDecoder)
	}
	return sources
}
