package metadata

import (
	"strconv"
	"strings"

	"kseg/internal/kafka"
)

// Change is one thing that a record of the log changed.
type Change struct {
	Offset, Timestamp int64
	Subject           Subject
	// What is a setting's name, a field such as "isr", or an event such as "created".
	What     string
	From, To Value
}

// SubjectKind is the kind of thing that changed.
type SubjectKind string

// The kinds of subject. For a change of a setting, the kind is the name of its owner's ResourceType.
const (
	TopicSubject      SubjectKind = "topic"
	PartitionSubject  SubjectKind = "partition"
	BrokerSubject     SubjectKind = "broker"
	ControllerSubject SubjectKind = "controller"
	QuorumSubject     SubjectKind = "quorum"
	FeatureSubject    SubjectKind = "feature"
	ACLSubject        SubjectKind = "acl"
	QuotaSubject      SubjectKind = "quota"
	UserSubject       SubjectKind = "user"
)

// Subject is the thing that changed.
type Subject struct {
	Kind SubjectKind
	Name string
	// Topic is set for a topic or a partition, and TopicID too if it is known.
	Topic   string
	TopicID kafka.UUID
	// Partition is a partition's number.
	Partition int32
}

// ValueKind says whether a Value has a text, or why not.
type ValueKind uint8

// The kinds of value.
const (
	NoValue ValueKind = iota
	TextValue
	// HiddenValue is a secret.
	HiddenValue
	// UnknownValue was set by a record that is no longer on the disks.
	UnknownValue
)

// Value is what something was before a change, or is after it.
type Value struct {
	Kind ValueKind
	Text string
}

// None is the value of what is not set.
func None() Value { return Value{} }

// Text is a value that may be shown.
func Text(text string) Value { return Value{TextValue, text} }

// Hidden is a secret.
func Hidden() Value { return Value{Kind: HiddenValue} }

// Unknown is a value that the disks no longer hold.
func Unknown() Value { return Value{Kind: UnknownValue} }

func boolValue(b bool) Value { return Text(strconv.FormatBool(b)) }

func idsValue(ids []kafka.UUID) Value {
	if ids == nil {
		return Unknown()
	}
	return Text(strings.Join(IDStrings(ids), ","))
}

// DisplayValue is the setting's value, or that it is hidden.
func (s Setting) DisplayValue() Value {
	if s.Sensitive {
		return Hidden()
	}
	return Text(s.Value)
}
