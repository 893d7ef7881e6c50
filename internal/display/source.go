package display

import (
	"path/filepath"
	"strings"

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
	// IsMetadata says that the file's name or directory, or the user, makes it part of a metadata log.
	IsMetadata bool
	// LogStart is the checkpointed log start offset, or -1.
	LogStart int64
}

// AutoDecoder chooses the decoder by the directory's name.
const AutoDecoder schema.Topic = "auto"

// SourceOf describes a segment. decoder is an internal topic, AutoDecoder, or empty for none.
func SourceOf(segment *logdir.Segment, decoder schema.Topic) *Source {
	p := segment.Partition
	topic := schema.Topic(p.Topic)
	if segment.Kind == format.KRaftSnapshotFile {
		topic = schema.Metadata
	} else if !topic.Internal() {
		topic = ""
	}
	if decoder == AutoDecoder {
		decoder = topic
	}
	return &Source{
		Partition: p, Path: segment.Path, Kind: segment.Kind, Base: segment.Offset, Schema: decoder, LogStart: p.Checkpointed(logdir.LogStartOffsets),
		IsMetadata: topic == schema.Metadata || decoder == schema.Metadata || strings.Contains(filepath.Base(p.Dir), string(schema.Metadata)),
	}
}

// Entry is an entry of an index or a producer snapshot. The Source's Kind says which field is set.
type Entry struct {
	Offset   index.OffsetEntry
	Time     index.TimeEntry
	Abort    index.AbortedTxn
	Producer index.Producer
	// Corrupt is set on the entries of a producer snapshot that fails its checks.
	Corrupt bool
}
