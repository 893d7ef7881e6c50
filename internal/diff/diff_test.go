package diff

import (
	"fmt"
	"testing"

	"kseg/internal/dev/dirtest"
	"kseg/internal/dev/logtest"
	"kseg/internal/display"
	"kseg/internal/logdir"
	"kseg/internal/walk"
)

func TestRecordsAreAlignedByOffset(t *testing.T) {
	t.Parallel()
	// log has a record for each letter, and a gap for each space.
	log := func(values string, perBatch int) logdir.Found {
		var batches []logtest.Batch
		for offset, value := range []byte(values) {
			if value == ' ' {
				continue
			}
			if len(batches) == 0 || len(batches[len(batches)-1].Records) == perBatch {
				batches = append(batches, logtest.Batch{Magic: 2})
			}
			last := &batches[len(batches)-1]
			last.Records = append(last.Records, logtest.Record{Offset: int64(offset), Value: []byte{value}})
		}
		return logdir.Found{Partitions: []*logdir.Partition{dirtest.Partition(t, batches)}}
	}
	for other, want := range map[string]string{
		"abcdef":   "same: 6 equal, [0 0] alone, -1",
		"a cd fgh": "gap: 4 equal, [2 2] alone, -1", "  cdefgh": "consistent: 4 equal, [2 2] alone, -1", "abcXeY": "diverged: 4 equal, [0 0] alone, 3",
	} {
		got := ""
		err := Compare(t.Context(), walk.Options{}, display.Decoding{}, log("abcdef", 1), log(other, 4), dirtest.Quiet{T: t}, func(r *Result) error {
			got = fmt.Sprintf("%s: %d equal, %d alone, %d", r.Relation, r.Equal, r.Only, r.FirstDifference)
			return nil
		})
		if err != nil || got != want {
			t.Errorf("against %q: got %s (%v), want %s", other, got, err, want)
		}
	}
}
