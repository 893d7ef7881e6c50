package display

import (
	"cmp"
	"fmt"

	"kseg/decode/schema"
	"kseg/format"
	"kseg/internal/value"
)

// Decoding says how to decode keys and values. The zero value decodes only Kafka's internal topics.
type Decoding struct {
	KeyFormat, ValueFormat Format
	// Schemas, if set, decode the records of topics other than Kafka's own.
	Schemas *value.Catalogue
	// ShowSecrets makes Decoder.Mask leave secrets as they are.
	ShowSecrets bool
	// Strict sets DecodeErr for bytes that do not fit KeyFormat or ValueFormat.
	Strict bool
}

// Decoder masks and decodes records. Every worker has its own.
type Decoder struct {
	Decoding
	// internalDecoder decodes Kafka's own records. schemaDecoder decodes by Decoding.Schemas, and is nil without them.
	internalDecoder schema.Decoder
	schemaDecoder   *value.Decoder
	// maskedValue holds the value of the last record that Mask looked at.
	maskedValue []byte
	// windowed stands for the KeyFormat Windowed. The key before the window is shown as Auto.
	windowed bool
	// unwindowed is the current record with the window cut off its key.
	unwindowed format.Record
	scratch    []byte
}

// NewDecoder makes one worker's decoder.
func (d Decoding) NewDecoder() *Decoder {
	d.KeyFormat, d.ValueFormat = cmp.Or(d.KeyFormat, Auto), cmp.Or(d.ValueFormat, Auto)
	decoder := &Decoder{Decoding: d, windowed: d.KeyFormat == Windowed}
	if decoder.windowed {
		decoder.KeyFormat = Auto
	}
	if d.Schemas != nil {
		decoder.schemaDecoder = d.Schemas.NewDecoder()
	}
	return decoder
}

// BeginBatch prepares r for the records of its batch, and reports whether they need Decode.
func (d *Decoder) BeginBatch(r *Record) bool {
	r.KeySide.Format, r.ValueSide.Format = d.KeyFormat, d.ValueFormat
	r.clearDecoded()
	return r.Source.Schema != "" || r.Batch.Control() || d.schemaDecoder != nil || d.windowed || d.Strict
}

func (r *Record) clearDecoded() {
	r.Control, r.Decoded, r.DecodeErr, r.Window = nil, nil, nil, Window{}
	r.KeySide.reset()
	r.ValueSide.reset()
}

// Decode decodes the record's key and value. Bytes that cannot be decoded set
// DecodeErr; a returned error must end the command.
func (d *Decoder) Decode(r *Record) error {
	d.BeginBatch(r)
	if err := d.DecodeKey(r); err != nil {
		return err
	}
	return d.DecodeValue(r)
}

// DecodeKey is the first half of Decode, after BeginBatch. Kafka's own records are decoded whole.
func (d *Decoder) DecodeKey(r *Record) error {
	r.clearDecoded()
	switch topic := r.Source.Schema; {
	case r.Batch.Control():
		d.decodeControl(r)
	case topic != "" && (topic.Keyed() || topic.Mirror() || r.Value != nil):
		d.decodeInternal(r, topic)
	case topic == "" && d.windowed && r.Key != nil:
		return d.decodeWindowedKey(r)
	case topic == "" && d.schemaDecoder != nil:
		return d.decodeSchemaKey(r, r.Record)
	}
	return nil
}

func (d *Decoder) decodeSchemaKey(r *Record, raw *format.Record) error {
	decoded, err := d.schemaDecoder.Key(r.Source.Partition.Topic, raw)
	if r.KeySide.setDecoded(decoded); decoded.Err != nil {
		r.DecodeErr = fmt.Errorf("key: %w", decoded.Err)
	}
	if window, ok := parseWindow(raw.Key, decoded.Trailing); ok {
		r.Window = window
	}
	return err
}

// checkFormats sets DecodeErr if the key or the value does not fit the format that was asked for.
func (d *Decoder) checkFormats(r *Record) {
	fits := func(data []byte, format Format) (ok bool) {
		if data == nil || !format.Typed() {
			return true
		}
		d.scratch, ok = AppendAs(d.scratch[:0], data, format)
		return ok
	}
	switch {
	case !fits(r.Key, d.KeyFormat):
		r.DecodeErr = fmt.Errorf("key: it is not %s", d.KeyFormat.noun())
	case !fits(r.Value, d.ValueFormat):
		r.DecodeErr = fmt.Errorf("it is not %s", d.ValueFormat.noun())
	}
}

// DecodeValue is the second half of Decode.
func (d *Decoder) DecodeValue(r *Record) error {
	if d.Strict && r.DecodeErr == nil && !r.Batch.Control() {
		d.checkFormats(r)
	}
	if d.schemaDecoder == nil || r.Source.Schema != "" || r.Batch.Control() {
		return nil
	}
	decoded, err := d.schemaDecoder.Value(r.Source.Partition.Topic, r.Record)
	switch r.ValueSide.setDecoded(decoded); {
	case r.DecodeErr == nil:
		r.DecodeErr = decoded.Err
	case decoded.Err != nil:
		r.DecodeErr = fmt.Errorf("%w; value: %w", r.DecodeErr, decoded.Err)
	}
	return err
}

func (s *Side) setDecoded(decoded value.Decoded) {
	s.json, s.SchemaID, s.HasSchemaID, s.Trailing = decoded.JSON, decoded.SchemaID, decoded.SchemaID >= 0, decoded.Trailing
	s.UnknownFields = decoded.UnknownFields
}

func (d *Decoder) decodeControl(r *Record) {
	if r.ControlType, r.DecodeErr = format.ParseControlType(r.Key); r.DecodeErr != nil {
		return
	}
	if r.Control, r.DecodeErr = d.internalDecoder.DecodeControl(r.ControlType, r.Value); r.DecodeErr != nil {
		r.Control = nil
	}
}

func (d *Decoder) decodeInternal(r *Record, topic schema.Topic) {
	if r.Masked && r.maskErr != nil {
		r.DecodeErr = r.maskErr
		return
	}
	if r.Decoded, r.DecodeErr = d.internalDecoder.Decode(topic, r.Key, r.Value); r.DecodeErr != nil {
		r.Decoded = nil
		return
	}
	if key := &r.Decoded.Key; key.Type != "" && r.KeySide.allowsDecoding() {
		r.KeySide.message, r.KeySide.versioned = key, false
	}
	if message := &r.Decoded.Value; message.Type != "" && r.ValueSide.allowsDecoding() {
		r.ValueSide.message, r.ValueSide.versioned = message, true
	}
}
