package metadata

import (
	"errors"

	"kseg/decode/schema"
)

// ReleaseNeeds is what a Kafka release must support to replay the records that a Loader was given, including outdated
// records.
type ReleaseNeeds struct {
	// MinLevels and MaxLevels have the lowest and the highest level that each feature was given.
	MinLevels, MaxLevels map[string]int16
	// MaxRecordType is the highest type of a record.
	MaxRecordType int16
	// Unknown is the first record of a type or version that kseg does not know, or nil.
	Unknown *schema.UnknownError
}

func newNeeds() *ReleaseNeeds {
	return &ReleaseNeeds{MinLevels: map[string]int16{}, MaxLevels: map[string]int16{}}
}

// addLevel and addRecord do nothing on nil, since only a Loader collects its needs.
func (n *ReleaseNeeds) addLevel(name string, level int16) {
	if n == nil {
		return
	}
	if lowest, set := n.MinLevels[name]; !set || level < lowest {
		n.MinLevels[name] = level
	}
	n.MaxLevels[name] = max(n.MaxLevels[name], level)
}

func (n *ReleaseNeeds) addRecord(decoded *schema.Record, err error) {
	switch {
	case n == nil:
	case err == nil:
		n.MaxRecordType = max(n.MaxRecordType, decoded.Value.ID)
	case n.Unknown == nil:
		n.Unknown, _ = errors.AsType[*schema.UnknownError](err)
	}
}
