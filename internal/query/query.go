// Package query is what dump selects: which batches, records and index entries,
// from which part of which files.
//
// It prints nothing itself: its workers are given a Renderer, and its rows go to a Sink.
package query

import (
	"kseg/decode"
	"kseg/decode/schema"
	"kseg/internal/display"
	"kseg/internal/walk"
)

// Selection says which rows to give. A nil filter selects everything.
type Selection struct {
	// Batches asks for a row for each batch, and Records for a row for each record.
	Batches, Records bool
	Offsets, Times   walk.Bounds
	ProducerID       *int64
	Filters
	// Limit keeps that many rows from the start, and Tail that many from the end. A negative number keeps all.
	Limit, Tail int64
	// Committed keeps what a read_committed consumer gets.
	Committed bool
	// NoIndex finds offsets and times without the index files.
	NoIndex bool
	// Latest keeps the last record of each key, and needs Committed. Duplicates keeps the records
	// whose key and value came before.
	Latest, Duplicates bool
	// ByTime merges the partitions by timestamp, and Follow goes on as they grow.
	ByTime, Follow bool
	// SkipOutcomes saves reading ahead for the outcomes of transactions. No record is then marked as aborted.
	SkipOutcomes bool
	// HidesAborted says that the output format cannot mark a record as aborted, and HidesDeleted that it cannot mark
	// one as below the log start offset. Such records are counted for a warning.
	HidesAborted, HidesDeleted bool
	// Decoder is the internal topic whose schemas decode the records, display.AutoDecoder to choose by partition, or
	// empty for none.
	Decoder schema.Topic
	display.Decoding
}

// Renderer appends one row to a buffer, or returns nil for what its format leaves out.
// Every worker has its own.
type Renderer interface {
	Batch(dst []byte, source *display.Source, batch *decode.Piece) []byte
	Record(dst []byte, record *display.Record) []byte
	// Entry renders an entry of an index or a producer snapshot.
	Entry(dst []byte, source *display.Source, entry *display.Entry) []byte
}

// KeysRenderer is a Renderer that has a faster way for a selection of every record.
type KeysRenderer interface {
	// Keys appends one row for all the records of a valid batch. It may use their keys and sizes, but no value,
	// since nothing is masked. It is not called for the metadata log, or for control records.
	Keys(dst []byte, source *display.Source, records *decode.Records) []byte
}

// Sink receives the rows, in order.
type Sink interface {
	// NewRenderer makes the Renderer of one worker.
	NewRenderer() Renderer
	// Rows takes one or more rendered rows. Their bytes are reused after the call.
	Rows(source *display.Source, rows []byte) error
	// Large takes a record that is too large to render in memory.
	Large(record *display.Record) error
	// Notice takes a message for standard error.
	Notice(message string)
}
