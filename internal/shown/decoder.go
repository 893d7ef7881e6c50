package shown

import (
	"cmp"

	"kseg/decode/schema"
	"kseg/format"
)

// Decoding says how keys and values are to be understood. The zero value shows them as they are.
type Decoding struct {
	KeyFormat, ValueFormat Format
}

// Decoder gives records their meaning. Every worker has its own.
type Decoder struct {
	Decoding
	internal schema.Decoder
}

// NewDecoder makes one worker's decoder.
func (d Decoding) NewDecoder() *Decoder {
	d.KeyFormat, d.ValueFormat = cmp.Or(d.KeyFormat, Auto), cmp.Or(d.ValueFormat, Auto)
	return &Decoder{Decoding: d}
}

// Begin readies r for the records of its batch, and reports whether they need Decode.
func (d *Decoder) Begin(r *Record) bool {
	r.KeySide.Format, r.ValueSide.Format = d.KeyFormat, d.ValueFormat
	r.forget()
	return r.Source.Schema != "" || r.Batch.Control()
}

func (r *Record) forget() {
	r.Control, r.Decoded, r.DecodeErr = nil, nil, nil
	r.KeySide.forget()
	r.ValueSide.forget()
}

// Decode fills in what the record's bytes mean. Bytes that cannot be decoded set
// DecodeErr; the error is for what must end the command.
func (d *Decoder) Decode(r *Record) error {
	d.Begin(r)
	switch topic := r.Source.Schema; {
	case r.Batch.Control():
		d.decodeControl(r)
	case topic != "" && (topic.Keyed() || r.Value != nil):
		d.decodeInternal(r, topic)
	}
	return nil
}

func (d *Decoder) decodeControl(r *Record) {
	if r.ControlType, r.DecodeErr = format.ParseControlType(r.Key); r.DecodeErr != nil {
		return
	}
	if r.Control, r.DecodeErr = d.internal.DecodeControl(r.ControlType, r.Value); r.DecodeErr != nil {
		r.Control = nil
	}
}

func (d *Decoder) decodeInternal(r *Record, topic schema.Topic) {
	if r.Decoded, r.DecodeErr = d.internal.Decode(topic, r.Key, r.Value); r.DecodeErr != nil {
		r.Decoded = nil
		return
	}
	if key := &r.Decoded.Key; key.Type != "" && r.KeySide.decodes() {
		r.KeySide.message, r.KeySide.versioned = key, false
	}
	if value := &r.Decoded.Value; value.Type != "" && r.ValueSide.decodes() {
		r.ValueSide.message, r.ValueSide.versioned = value, true
	}
}
