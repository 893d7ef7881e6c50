package metadata

import (
	"encoding/base64"

	"kseg/decode/schema"
)

// ID is a topic's, a directory's or an ACL's id.
type ID [16]byte

// String is the id as Kafka writes it.
func (id ID) String() string { return base64.RawURLEncoding.EncodeToString(id[:]) }

// IDStrings is String for each.
func IDStrings(ids []ID) []string {
	texts := make([]string, len(ids))
	for i, id := range ids {
		texts[i] = id.String()
	}
	return texts
}

// ParseID reads an id as Kafka writes it.
func ParseID(text string) (ID, bool) {
	raw, err := base64.RawURLEncoding.DecodeString(text)
	if err != nil || len(raw) != len(ID{}) {
		return ID{}, false
	}
	return ID(raw), true
}

// Reserved reports whether a directory's id is one of those that stand for
// "migrating", "unassigned" or "lost", and so names no directory.
func (id ID) Reserved() bool { return [15]byte(id[:]) == [15]byte{} && id[15] < 100 }

func idOf(v *schema.Value) (id ID) {
	copy(id[:], v.Bytes)
	return id
}

func idsOf(v *schema.Value) []ID {
	if len(v.Items) == 0 {
		return nil
	}
	ids := make([]ID, len(v.Items))
	for i := range ids {
		ids[i] = idOf(&v.Items[i])
	}
	return ids
}
