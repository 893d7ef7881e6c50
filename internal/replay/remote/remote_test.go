package remote

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"kseg/decode"
	"kseg/format"
	"kseg/internal/cluster"
	"kseg/internal/epoch"
	"kseg/internal/finding"
	"kseg/internal/input"
	"kseg/internal/logdir"
	"kseg/internal/walk"
)

func TestTheLedgerHasTheSegmentsThatTheBucketHas(t *testing.T) {
	t.Parallel()
	// The metadata is beside what was given.
	cluster, err := cluster.New(input.Resolve(logdir.LocalFiles(t.Context()), "../../../testdata/tiered/data/clicks-0"))
	if err != nil {
		t.Fatal(err)
	}
	ledger, err := Read(t.Context(), walk.Options{}, cluster)
	if err != nil || ledger.LogCount != 1 || ledger.Incomplete {
		t.Fatalf("got %+v, %v", ledger, err)
	}
	var got, want []string
	for _, p := range ledger.Partitions() {
		for _, s := range p.ServedSegments() {
			got = append(got, fmt.Sprintf("tiered/prod-a/%s-%s/%d/%020d-%s %d", p.Topic, p.TopicID, p.Number, s.Base, s.ID, s.Size))
		}
	}
	lines, err := os.ReadFile("../../../testdata/tiered/segments.jsonl")
	for line := range strings.Lines(string(lines)) {
		var segment struct {
			Object string
			Size   int64
		}
		if err = json.Unmarshal([]byte(line), &segment); segment.Object != "" {
			want = append(want, fmt.Sprint(segment.Object, " ", segment.Size))
		}
	}
	if slices.Sort(want); err != nil || len(want) == 0 || !slices.Equal(got, want) {
		t.Errorf("got %v\nwant %v, %v", got, want, err)
	}

	const sensors = "uA6FFOyZRwWUTCCIWj9A3w"
	epochs := ledger.Partition(sensors, 0).Segment("vMQJIJuSQ6yKYMhRRzepRA").Epochs
	if !slices.Equal(epochs, epoch.History{{Epoch: 0, Start: 263}, {Epoch: 2, Start: 284}}) {
		t.Errorf("the epochs are %v", epochs)
	}
	if offset, known := ledger.HighestCopied(sensors, 0); offset != 527 || !known {
		t.Errorf("the highest offset copied is %d, %t", offset, known)
	}
	if _, known := ledger.HighestCopied(sensors, 1); known {
		t.Error("it knows a partition that does not exist")
	}
}

func FuzzRecords(f *testing.F) {
	found := input.Resolve(logdir.LocalFiles(f.Context()), "../../../testdata/corpus/every-record-type/__remote_log_metadata-0")
	if _, err := walk.Replay(f.Context(), walk.Options{}, found.Partitions[0], walk.Unbounded, finding.Discard{}, func(r *walk.Record) error {
		f.Add(bytes.Clone(r.Value))
		return nil
	}); err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, value []byte) {
		l := &Metadata{partitions: map[Key]*Partition{}}
		err := l.Apply(&walk.Record{Record: format.Record{Value: append([]byte{}, value...)}, Batch: new(decode.Extent)})
		if err != nil || !l.Incomplete && len(l.Partitions()) != 1 {
			t.Errorf("a record was neither taken nor doubted: %v", err)
		}
	})
}
