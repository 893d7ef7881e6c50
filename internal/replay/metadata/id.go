package metadata

import (
	"kseg/decode/schema"
	"kseg/internal/kafka"
)

// IDStrings is String for each.
func IDStrings(ids []kafka.UUID) []string {
	texts := make([]string, len(ids))
	for i, id := range ids {
		texts[i] = id.String()
	}
	return texts
}

func idOf(v *schema.Value) (id kafka.UUID) {
	copy(id[:], v.Bytes)
	return id
}

func idsOf(v *schema.Value) []kafka.UUID {
	if len(v.Items) == 0 {
		return nil
	}
	ids := make([]kafka.UUID, len(v.Items))
	for i := range ids {
		ids[i] = idOf(&v.Items[i])
	}
	return ids
}
