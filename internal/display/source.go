package display

import (
	"cmp"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"

	"kseg/decode"
	"kseg/decode/schema"
	"kseg/format"
	"kseg/index"
	"kseg/internal/logdir"
	"kseg/internal/sidefile"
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
	// NamedAsMetadata says that the file's name or directory, or the user, makes it part of a metadata log.
	NamedAsMetadata bool
	// LogStart is the checkpointed log start offset, or -1.
	LogStart int64

	// identify reads the file's first batches, once, to tell whether it is part of a metadata log.
	identify func() (isMetadata, hasValidBatch bool)
	// A pipe cannot be read ahead, so its records identify it as they pass. triedInPipe counts those that were tried.
	isPipe         bool
	triedInPipe    atomic.Int32
	metadataInPipe atomic.Bool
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
		decoder = cmp.Or(topic, mirrorTopic(segment))
	}
	return &Source{
		Partition: p, Path: segment.Path, Kind: segment.Kind, Base: segment.Offset, Schema: decoder, LogStart: p.Checkpointed(sidefile.LogStartOffsets),
		NamedAsMetadata: topic == schema.Metadata || decoder == schema.Metadata || strings.Contains(filepath.Base(p.Dir), string(schema.Metadata)),
		identify:        sync.OnceValues(func() (bool, bool) { return identify(segment) }),
		isPipe:          !segment.Rereadable(),
	}
}

// mirrorTopic is the kind of MirrorMaker's topic that a segment belongs to, or empty. Any application may
// have a topic called heartbeats, so the first record must fit too.
func mirrorTopic(segment *logdir.Segment) schema.Topic {
	topic := schema.MirrorTopic(segment.Partition.Topic)
	if topic != schema.MirrorHeartbeats || !segment.Rereadable() {
		return topic
	}
	for piece := range segment.ValidBatches(0) {
		if records := piece.Records(); !piece.Control() && records.Next() {
			if _, err := new(schema.Decoder).Decode(topic, records.Key, records.Value); err != nil {
				return ""
			}
			break
		}
	}
	return topic
}

// HoldsMetadata reports whether the file is part of a metadata log, by its name or else by its first batches.
func (s *Source) HoldsMetadata() bool {
	if s.NamedAsMetadata || s.metadataInPipe.Load() {
		return true
	}
	isMetadata, _ := s.identify()
	return isMetadata
}

// Unidentified reports whether the file is a pipe, or has no valid batch to tell what it holds.
func (s *Source) Unidentified() bool {
	_, hasValidBatch := s.identify()
	return !hasValidBatch
}

// maxPiecesToIdentify is how many batches of a file, or records of a pipe, may identify it.
const maxPiecesToIdentify = 16

// identifyPipe notes that a pipe holds a metadata log, if r is among its first records and decodes as a metadata
// record.
func (s *Source) identifyPipe(r *Record) {
	if s.isPipe && s.triedInPipe.Load() < maxPiecesToIdentify && r.Key == nil && r.Batch.ProducerID == -1 {
		s.triedInPipe.Add(1)
		if _, err := new(schema.Decoder).Decode(schema.Metadata, nil, r.Value); err == nil {
			s.metadataInPipe.Store(true)
		}
	}
}

// identify tells by a segment's first batches whether it is part of a metadata log.
func identify(segment *logdir.Segment) (isMetadata, hasValidBatch bool) {
	const largestBatch = 1 << 20
	if schema.Topic(segment.Partition.Topic).Internal() {
		// __remote_log_metadata frames its records in the same way.
		return false, true
	}
	if !segment.Rereadable() {
		return false, false
	}
	log, err := segment.Open()
	if err != nil {
		// More is masked in an unidentified file, not less.
		return false, false
	}
	defer log.Close()
	scanner := decode.NewScanner(&log.Log, decode.Options{MaxBatchBytes: largestBatch})
	defer scanner.Close()
	for i := 0; i < maxPiecesToIdentify && !isMetadata && scanner.Next(); i++ {
		piece := scanner.Piece()
		if piece.Kind != decode.Batch || !piece.Sound() {
			continue
		}
		if records := piece.Records(); records.Next() {
			hasValidBatch = true
			if piece.Control() {
				kind, err := format.ParseControlType(records.Key)
				isMetadata = err == nil && !kind.Marker()
			} else if records.Key == nil && piece.ProducerID == -1 {
				_, err := new(schema.Decoder).Decode(schema.Metadata, nil, records.Value)
				isMetadata = err == nil
			}
		}
	}
	return isMetadata, hasValidBatch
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
