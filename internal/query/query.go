// Package query is what dump selects: which batches, records and index entries,
// from which part of which files.
//
// It stands on walk, locate and txn. It prints nothing itself: its workers are
// given a Renderer, and its rows go to a Sink.
package query

import (
	"math"
	"regexp"

	"kseg/decode"
	"kseg/decode/schema"
	"kseg/format"
	"kseg/index"
	"kseg/internal/finding"
	"kseg/internal/logdir"
)

// Bounds is an inclusive range.
type Bounds struct{ From, To int64 }

// Unbounded takes in everything.
var Unbounded = Bounds{math.MinInt64, math.MaxInt64}

func (b Bounds) holds(v int64) bool { return b.From <= v && v <= b.To }

func (b Bounds) meets(first, last int64) bool { return b.From <= last && first <= b.To }

// Header selects records that have a header of this name, and of this value if there is one.
type Header struct {
	Name  string
	Value *string
}

// AutoDecoder chooses the decoder by the directory's name.
const AutoDecoder schema.Topic = "auto"

// Selection says which rows to give. A nil filter selects everything.
type Selection struct {
	Batches, Records bool
	Offsets, Times   Bounds
	ProducerID       *int64
	Key              *string
	Headers          []Header
	Pattern          *regexp.Regexp
	// Limit and Tail are numbers of rows, or negative for all.
	Limit, Tail int64
	Committed   bool
	NoIndex     bool
	// Decoder is an internal topic, AutoDecoder, or empty for none.
	Decoder schema.Topic
}

func (s *Selection) filtersRecords() bool {
	return s.Key != nil || s.Headers != nil || s.Pattern != nil
}

// Source is the file that rows come from.
type Source struct {
	Partition *logdir.Partition
	Path      string
	Kind      format.FileKind
	// Base is the offset in the name, or -1, and Size is -1 for a stream.
	Base, Size int64
	// LargestOffset is an estimate, for the width of columns.
	LargestOffset int64
	// Schema is the internal topic whose records these are, or empty.
	Schema schema.Topic
}

// SchemaOf is the internal topic that a log's name and place say it belongs to, or empty.
func SchemaOf(segment *logdir.Segment) schema.Topic {
	if segment.Kind == format.KRaftSnapshotFile {
		return schema.Metadata
	}
	if topic := schema.Topic(segment.Partition.Topic); topic.Internal() {
		return topic
	}
	return ""
}

// Record is a record on its way to a Renderer. It is valid during that call.
type Record struct {
	*format.Record
	Batch *decode.Extent
	// Intact is false if a CRC that covers the record is wrong.
	Intact bool
	// ControlType and Control are set in a control batch, and Decoded otherwise.
	// The pointers are nil if there is nothing to decode or DecodeErr is set.
	ControlType format.ControlType
	Control     *schema.Message
	Decoded     *schema.Record
	DecodeErr   error
}

// Decode fills in what the record's bytes mean, if it is one of Kafka's own.
func (r *Record) Decode(decoder *schema.Decoder, topic schema.Topic) {
	r.Control, r.Decoded, r.DecodeErr = nil, nil, nil
	switch {
	case r.Batch.Control():
		if r.ControlType, r.DecodeErr = format.ParseControlType(r.Key); r.DecodeErr == nil {
			r.Control, r.DecodeErr = decoder.DecodeControl(r.ControlType, r.Value)
		}
	case topic != "" && (topic.Keyed() || r.Value != nil):
		r.Decoded, r.DecodeErr = decoder.Decode(topic, r.Key, r.Value)
	}
	if r.DecodeErr != nil {
		r.Control, r.Decoded = nil, nil
	}
}

// Entry is an entry of an index or a producer snapshot. The Source's Kind says which field is set.
type Entry struct {
	Offset   index.OffsetEntry
	Time     index.TimeEntry
	Abort    index.AbortedTxn
	Producer index.Producer
	// Suspect marks the entries of a corrupt snapshot.
	Suspect bool
}

// Renderer appends rows to a buffer, each as exactly one line. Every worker has its own.
type Renderer interface {
	Batch(dst []byte, source *Source, batch *decode.Piece) []byte
	Record(dst []byte, source *Source, record *Record) []byte
	Entry(dst []byte, source *Source, entry *Entry) []byte
	// KeyText and ValueText append what filters see, if that is not just the bytes.
	KeyText(dst []byte, record *Record) ([]byte, bool)
	ValueText(dst []byte, record *Record) ([]byte, bool)
}

// Sink receives the dump, in order.
type Sink interface {
	finding.Reporter
	Rows(source *Source, rows []byte) error
	// Notice is something to say beside the results.
	Notice(message string)
}
