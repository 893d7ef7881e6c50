package groups

import (
	"encoding/binary"

	"kseg/format"
	"kseg/internal/kafka"
)

// Commits are read here and not by schema's interpreter, which takes ten times as
// long. FuzzCommit checks that the two agree.

// isCommitKey reports whether a key's type is that of a commit, old or new.
func isCommitKey(key []byte) bool { return len(key) >= 2 && key[0] == 0 && key[1] <= 1 }

// splitKey reads a commit's key from after its type. size is 0 if it does not fit.
func splitKey[T string | []byte](key T) (group, topic T, partition int32, size int) {
	var names [2]T
	for i := range names {
		if len(key) < size+2 || key[size] >= 0x80 {
			return group, topic, 0, 0
		}
		start := size + 2
		if size = start + int(key[size])<<8 + int(key[size+1]); size > len(key) {
			return group, topic, 0, 0
		}
		names[i] = key[start:size]
	}
	if len(key) < size+4 {
		return group, topic, 0, 0
	}
	return names[0], names[1], int32(key[size])<<24 | int32(key[size+1])<<16 | int32(key[size+2])<<8 | int32(key[size+3]), size + 4
}

// isKeyOfGroup reports whether a key of any type is that of the group.
func isKeyOfGroup(key []byte, group string) bool {
	return len(key) >= 4+len(group) && int(binary.BigEndian.Uint16(key[2:])) == len(group) && string(key[4:4+len(group)]) == group
}

// newestCommitVersion is the last version of a commit's value that is known.
const newestCommitVersion = 4

// parseCommit reads a commit's value into p, and gives its metadata.
func parseCommit(value []byte, p *commitValue) (text []byte, ok bool) {
	order := binary.BigEndian
	if len(value) < 20 || value[0] != 0 || value[1] > newestCommitVersion {
		return nil, false
	}
	version, rest := value[1], value[10:]
	p.offset, p.topicID = int64(order.Uint64(value[2:])), kafka.UUID{}
	if version >= 3 {
		rest = rest[4:]
	}
	length, width := int(int16(order.Uint16(rest))), 2
	if version == newestCommitVersion {
		var plusOne uint64
		plusOne, width = binary.Uvarint(rest)
		length = int(min(plusOne, 1<<30)) - 1
	}
	if length < 0 || width <= 0 || len(rest)-width-8 < length {
		return nil, false
	}
	text, rest = rest[width:width+length], rest[width+length:]
	p.timestamp, rest = int64(order.Uint64(rest)), rest[8:]
	switch {
	case version < newestCommitVersion:
		return text, version != 1 || len(rest) >= 8
	case len(rest) == 19 && rest[0] == 1 && rest[1] == 0 && rest[2] == 16:
		p.topicID = kafka.UUID(rest[3:])
		return text, true
	}
	return text, parseTaggedFields(rest, p)
}

func parseTaggedFields(b []byte, p *commitValue) bool {
	c := format.NewCursor(b)
	for count := c.Uvarint(); count > 0 && c.Err() == nil; count-- {
		tag := c.Uvarint()
		if data := c.Bytes(int64(c.Uvarint())); tag == 0 {
			if len(data) < len(p.topicID) {
				return false
			}
			p.topicID = kafka.UUID(data)
		}
	}
	return c.Err() == nil
}
