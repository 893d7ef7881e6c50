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
	Batches, Records bool
	Offsets, Times   walk.Bounds
	ProducerID       *int64
	Filters
	// Limit and Tail are numbers of rows, or negative for all.
	Limit, Tail int64
	Committed   bool
	NoIndex     bool
	// Latest keeps the last record of each key, and needs Committed. Duplicates keeps the records
	// whose key and value came before.
	Latest, Duplicates bool
	// ByTime merges the partitions by timestamp, and Follow goes on as they grow.
	ByTime, Follow bool
	// Unmarked saves reading ahead for the outcomes of transactions. No record is then marked as aborted.
	Unmarked bool
	// These say that the output cannot show a mark, so the records that have it are counted.
	HidesAborted, HidesDeleted bool
	// Decoder is an internal topic, display.AutoDecoder, or empty for none.
	Decoder schema.Topic
	display.Decoding
}

// Renderer appends one row to a buffer, or returns nil for what its format leaves out.
// Every worker has its own.
type Renderer interface {
	Batch(dst []byte, source *display.Source, batch *decode.Piece) []byte
	Record(dst []byte, record *display.Record) []byte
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
	NewRenderer() Renderer
	Rows(source *display.Source, rows []byte) error
	// Large takes a record that is too large to render in memory.
	Large(record *display.Record) error
	// Notice takes a message for standard error.
	Notice(message string)
}
