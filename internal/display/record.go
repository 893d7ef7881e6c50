// Package display holds a record as the user sees it. A record is masked and decoded
// once, so that the filters and every output format see the same value.
package display

import (
	"bytes"

	"kseg/decode"
	"kseg/decode/schema"
	"kseg/format"
	"kseg/internal/row"
)

// Record is a record with its decoded key and value. It is valid until its Decoder is next used.
type Record struct {
	*format.Record
	Source *Source
	Batch  *decode.Extent
	// Intact is false if a CRC that covers the record is wrong.
	Intact bool
	// Aborted says that the record's transaction was aborted, and Masked that a secret in it was replaced.
	Aborted, Masked bool
	// Duplicate says that the same key and value came before, first at FirstOffset.
	Duplicate   bool
	FirstOffset int64
	// Window is what the key ends in, once it is decoded.
	Window Window
	// maskErr is why a record was masked whole.
	maskErr            error
	KeySide, ValueSide Side
	// ControlType and Control are set in a control batch, and Decoded in an internal
	// topic. The pointers are nil if there is nothing to decode or DecodeErr is set.
	ControlType format.ControlType
	Control     *schema.Message
	Decoded     *schema.Record
	DecodeErr   error
	// Spill is set for a record that is written out as it is rendered.
	Spill row.Spill
}

// Side is a record's key or its value: the format to display it in, and what it decodes to.
type Side struct {
	Format Format
	// SchemaID is the schema registry id in the bytes, and Trailing counts the
	// bytes after the end of an Avro value.
	SchemaID    int64
	HasSchemaID bool
	Trailing    int
	// UnknownFields says that the decoded form leaves out Protobuf fields that the schema lacks.
	UnknownFields bool

	json []byte
	// message is a decoded key or value of an internal topic. JSON renders it when first called.
	message *schema.Message
	// versioned says that the JSON includes message's version, and buffer is the memory that it is rendered in.
	versioned bool
	buffer    []byte
}

// JSON is what the bytes decode to, or nil.
func (s *Side) JSON() []byte {
	if s.message != nil {
		s.buffer = AppendMessageJSON(s.buffer[:0], s.message, s.versioned)
		s.json, s.message = s.buffer, nil
	}
	return s.json
}

func (s *Side) reset() {
	s.json, s.message, s.HasSchemaID, s.Trailing, s.UnknownFields = nil, nil, false, 0, false
}

// ShowsBytes reports whether undecoded bytes are displayed without conversion.
func (s *Side) ShowsBytes() bool {
	return s.allowsDecoding() || s.Format == Avro || s.Format == Protobuf
}

// allowsDecoding reports whether the format lets an internal topic's key or value be decoded.
func (s *Side) allowsDecoding() bool { return s.Format == Auto || s.Format == None }

// Trailing counts the bytes left over after the Avro key and value.
func (r *Record) Trailing() int { return r.KeySide.Trailing + r.ValueSide.Trailing }

// largeRecordSize is the most bytes of a record that are rendered in memory, where they may grow sixfold.
const largeRecordSize = 1 << 20

// Large reports whether the record should be rendered with a Spill.
func (r *Record) Large() bool {
	return len(r.Key)+len(r.Value)+len(r.Headers)+len(r.KeySide.json)+len(r.ValueSide.json) > largeRecordSize
}

// Clone copies the record's bytes, for a Decoder to decode later.
func (r *Record) Clone() *Record {
	raw, batch := *r.Record, *r.Batch
	raw.Key, raw.Value, raw.Headers = bytes.Clone(raw.Key), bytes.Clone(raw.Value), bytes.Clone(raw.Headers)
	return &Record{
		Record: &raw, Source: r.Source, Batch: &batch, Intact: r.Intact, Aborted: r.Aborted, Masked: r.Masked, maskErr: r.maskErr,
		Duplicate: r.Duplicate, FirstOffset: r.FirstOffset,
	}
}

// Deleted reports whether the record lies below the log start offset, where no consumer gets it.
func (r *Record) Deleted() bool { return r.Offset < r.Source.LogStart && !r.Batch.Control() }
