package fingerprint

import (
	"strconv"
	"testing"
)

func TestATableFindsWhatWasAddedAndNothingElse(t *testing.T) {
	t.Parallel()
	const count = 5*pageSize + 1
	var table Table
	for i := range int64(count) {
		table.Add(OfKey(strconv.AppendInt(nil, i, 10)), -i)
	}
	for i := range int64(2 * count) {
		if value := table.Find(OfKey(strconv.AppendInt(nil, i, 10))); (value != nil) != (i < count) || value != nil && *value != -i {
			t.Fatalf("key %d: got %v", i, value)
		}
	}
}

func TestRecordsDifferByWhereTheKeyEndsAndByNull(t *testing.T) {
	t.Parallel()
	parts, seen := [][]byte{nil, {}, []byte("a"), []byte("aa")}, map[Sum]bool{}
	for _, key := range parts {
		for _, value := range parts {
			seen[OfRecord(key, value)] = true
		}
	}
	if len(seen) != len(parts)*len(parts) {
		t.Errorf("got %d fingerprints", len(seen))
	}
}
