package schema

import (
	"errors"
	"fmt"
	"math"

	"kseg/format"
)

// Topic is one of Kafka's internal topics, by its name.
type Topic string

// The internal topics.
const (
	Offsets      Topic = "__consumer_offsets"
	Transactions Topic = "__transaction_state"
	ShareGroups  Topic = "__share_group_state"
	Metadata     Topic = "__cluster_metadata"
	RemoteLog    Topic = "__remote_log_metadata"
)

// Keyed reports whether the topic is a coordinator's, where the key gives the type.
func (t Topic) Keyed() bool { return t == Offsets || t == Transactions || t == ShareGroups }

// Internal reports whether the topic is one that has layouts.
func (t Topic) Internal() bool { return t.Keyed() || t == Metadata || t == RemoteLog }

// UnknownError is a type that the table lacks, or a version of one that it has.
type UnknownError struct {
	ID int16
	// Type and Version are set if only the version is unknown.
	Type    string
	Version int16
}

func (e *UnknownError) Error() string {
	if e.Type == "" {
		return fmt.Sprintf("record type %d is unknown as of Kafka %s", e.ID, KafkaRelease())
	}
	return fmt.Sprintf("version %d of %s is unknown as of Kafka %s", e.Version, e.Type, KafkaRelease())
}

// MisfitError is a record whose bytes do not fit its layout.
type MisfitError struct {
	Type        string
	ID, Version int16
	// LeftOver counts the bytes after the last field. If it is 0, Cause is set.
	LeftOver int
	Cause    error
}

func (e *MisfitError) Error() string {
	if e.Cause != nil {
		return fmt.Sprintf("it does not fit %s version %d: %v", e.Type, e.Version, e.Cause)
	}
	return fmt.Sprintf("it does not fit %s version %d: %d bytes are left over", e.Type, e.Version, e.LeftOver)
}

// The errors for a record whose type or version cannot be read.
var (
	ErrNoType       = errors.New("the key is too short to give a record type")
	ErrNoVersion    = errors.New("the value is too short to give a version")
	errFrameVersion = errors.New("the value does not start with frame version 1, a type and a version")
)

// frameVersion starts the value of a metadata record, as in Kafka's AbstractApiMessageSerde.
const frameVersion = 1

// Record is a decoded record. A tombstone has no Value, and a metadata record no Key.
type Record struct {
	Key, Value Message
}

// Decoder decodes records into memory that it reuses. The zero value is ready.
type Decoder struct {
	// Lenient accepts what kafka-dump-log does: bytes after a coordinator record's
	// last field, and any other record in a version that is too new. Either usually
	// means that the record was written in another layout.
	Lenient bool

	record Record
	// values is the memory from which the record's fields and elements are allocated.
	values []Value
	// allocated counts the values of the current record, for maxValues.
	allocated int
}

// Decode decodes a record of an internal topic. The result is valid until the next call.
func (d *Decoder) Decode(topic Topic, key, value []byte) (*Record, error) {
	d.reset()
	if !topic.Keyed() && !topic.Mirror() {
		c := format.NewCursor(value)
		frame, id, version := c.Uvarint(), c.Uvarint(), c.Uvarint()
		if c.Err() != nil || frame != frameVersion || id > math.MaxInt16 || version > math.MaxInt16 {
			return nil, errFrameVersion
		}
		return &d.record, d.decodeMessage(layoutKey{string(topic), int64(id), false}, int16(version), value[c.Pos():], false)
	}

	c, id := format.NewCursor(key), int64(0)
	if !topic.Mirror() {
		id = c.Int(2)
	}
	if c.Err() != nil {
		return nil, ErrNoType
	}
	err := d.decodeMessage(layoutKey{string(topic), id, true}, 0, key[c.Pos():], d.Lenient)
	if err != nil || value == nil {
		return &d.record, err
	}
	c, version := format.NewCursor(value), int64(0)
	if topic != MirrorOffsetSyncs {
		version = c.Int(2)
	}
	if c.Err() != nil {
		return nil, ErrNoVersion
	}
	return &d.record, d.decodeMessage(layoutKey{string(topic), id, false}, int16(version), value[c.Pos():], d.Lenient)
}

// DecodeControl decodes a control record's value. The result is valid until the next call.
func (d *Decoder) DecodeControl(kind format.ControlType, value []byte) (*Message, error) {
	d.reset()
	c := format.NewCursor(value)
	version := int16(c.Int(2))
	if c.Err() != nil {
		return nil, ErrNoVersion
	}
	// A marker's version precedes its fields, and Kafka reads any later version as
	// version 0. In the other control records, the version is the first field.
	if kind.Marker() {
		value, version = value[2:], min(version, 0)
	} else if d.Lenient {
		version = 0
	}
	return &d.record.Value, d.decodeMessage(layoutKey{controlSection, int64(kind), false}, version, value, true)
}

func (d *Decoder) reset() { d.record, d.values, d.allocated = Record{}, d.values[:0], 0 }

// decodeMessage decodes data into the key or the value of d.record.
func (d *Decoder) decodeMessage(key layoutKey, version int16, data []byte, allowTrailing bool) error {
	l := builtInTable().byID[key]
	switch {
	case l == nil:
		return &UnknownError{ID: int16(key.id)}
	case !l.versions.has(version) && (!d.Lenient || Topic(key.section).Keyed()):
		return &UnknownError{ID: int16(key.id), Type: l.name, Version: version}
	}
	out := &d.record.Value
	if key.isKey {
		out = &d.record.Key
	}
	*out = Message{Type: l.name, ID: int16(key.id), Version: version, Line: l.summaryTemplate}
	left, err := d.interpret(l, version, data, &out.Data)
	if err != nil || left > 0 && !allowTrailing {
		return &MisfitError{Type: l.name, ID: out.ID, Version: version, LeftOver: left, Cause: err}
	}
	return nil
}
