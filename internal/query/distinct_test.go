package query

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"kseg/internal/dev/dirtest"
	"kseg/internal/dev/logtest"
	"kseg/internal/input"
	"kseg/internal/logdir"
	"kseg/internal/walk"
)

func TestPastTheLimitAQuestionIsRefusedUnlessItIsNarrowed(t *testing.T) {
	t.Parallel()
	dir, batch := filepath.Join(t.TempDir(), "t-0"), logtest.Batch{Magic: 2}
	for offset := range int64(40) {
		batch.Records = append(batch.Records, logtest.Record{Offset: offset, Key: fmt.Append(nil, offset%20), Value: []byte("v")})
	}
	if err := logtest.WriteBatches(dir, 0, batch); err != nil {
		t.Fatal(err)
	}
	partitions := input.Resolve(logdir.LocalFiles(t.Context()), dir).Partitions
	for want, s := range map[string]Selection{
		"more than 5 distinct keys, the limit of --latest; ask for one with --key": {Latest: true, Committed: true, Offsets: walk.Unbounded},
		"with --to-offset 4 and then --from-offset 5":                              {Duplicates: true, Offsets: walk.Unbounded},
		"[27]":       {Latest: true, Committed: true, Offsets: walk.Unbounded, Filters: Filters{Key: new("7")}},
		"[37 38 39]": {Duplicates: true, Offsets: walk.Bounds{From: 37, To: 99}},
	} {
		s.Records, s.Times, s.Limit, s.Tail = true, walk.Unbounded, -1, -1
		sink := new(offsets)
		dump := Dump{Selection: s, Sink: sink, Reporter: dirtest.Quiet{T: t}, maxDistinct: 5}
		_, err := dump.Run(t.Context(), slices.Values([][]*logdir.Partition{partitions}))
		if got := fmt.Sprint(strings.Fields(sink.text.String()), err); !strings.Contains(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
