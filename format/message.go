package format

import (
	"encoding/binary"
	"errors"
)

// ErrMessageSlack means that a message's key and value were read, but
// extra bytes follow them. Kafka reads such a message without complaint.
var ErrMessageSlack = errors.New("it has extra bytes after its value")

var (
	errMessageFrame  = errors.New("its length or magic is not that of a v0 or v1 message")
	errMessageFields = errors.New("its key and value are longer than the message")
)

// Message is a v0 or v1 message. It is a batch by itself, or a wrapper whose Value is compressed
// messages, or a message inside a wrapper.
type Message struct {
	Header
	Key   []byte
	Value []byte
}

// Parse fills m from the message at the start of b, and returns its size.
func (m *Message) Parse(b []byte) (int, error) {
	if len(b) < FrameSize {
		return 0, errMessageFrame
	}
	frame := ParseFrame(b)
	if !frame.Valid() || frame.Magic > 1 || frame.Size > int64(len(b)) {
		return 0, errMessageFrame
	}
	b = b[:frame.Size]
	m.Header.Parse(b)

	var keyFits, valueFits bool
	rest := b[KeyLengthAt(m.Magic):]
	m.Key, rest, keyFits = cutSized(rest)
	m.Value, rest, valueFits = cutSized(rest)
	switch {
	case !keyFits || !valueFits:
		return 0, errMessageFields
	case len(rest) != 0:
		return len(b), ErrMessageSlack
	}
	return len(b), nil
}

// KeyLengthAt is the position of the key's length in a v0 or v1 message.
func KeyLengthAt(magic int8) int64 {
	const twoLengths = 8
	return MinSize(magic) - twoLengths
}

// cutSized splits off a field that follows its length of four bytes. A negative length gives nil.
func cutSized(b []byte) (field, rest []byte, ok bool) {
	if len(b) < 4 {
		return nil, nil, false
	}
	size := int(int32(binary.BigEndian.Uint32(b)))
	b = b[4:]
	switch {
	case size < 0:
		return nil, b, true
	case size > len(b):
		return nil, nil, false
	}
	return b[:size], b[size:], true
}
