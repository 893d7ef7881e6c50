package display

import (
	"kseg/decode/schema"
	"kseg/format"
	"kseg/index"
	"kseg/internal/logdir"
)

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

// schemaOf is the internal topic that a log's name and place say it belongs to, or empty.
func schemaOf(segment *logdir.Segment) schema.Topic {
	if segment.Kind == format.KRaftSnapshotFile {
		return schema.Metadata
	}
	if topic := schema.Topic(segment.Partition.Topic); topic.Internal() {
		return topic
	}
	return ""
}

// AutoDecoder chooses the decoder by the directory's name.
const AutoDecoder schema.Topic = "auto"

// SourceOf describes a segment. decoder is an internal topic, AutoDecoder, or empty for none.
func SourceOf(segment *logdir.Segment, decoder schema.Topic) *Source {
	if decoder == AutoDecoder {
		decoder = schemaOf(segment)
	}
	return &Source{Partition: segment.Partition, Path: segment.Path, Kind: segment.Kind, Base: segment.Offset, Schema: decoder}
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
