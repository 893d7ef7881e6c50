package locate

import (
	"os"
	"testing"

	"kseg/internal/dev/dirtest"
	"kseg/internal/dev/logtest"
)

func TestFind(t *testing.T) {
	t.Parallel()
	at := func(offset, timestamp int64) logtest.Batch {
		return logtest.Batch{Magic: 2, Records: []logtest.Record{{Offset: offset, Timestamp: timestamp}, {Offset: offset + 1, Timestamp: timestamp + 1}}}
	}
	// Offsets 14 and 15 were compacted away, time goes back at 18, and the batch at 22 is damaged.
	p := dirtest.Partition(t, []logtest.Batch{at(10, 100), at(12, 200), at(16, 400), at(18, 300)}, []logtest.Batch{at(20, 500), at(22, 600), at(24, 700)})
	log, err := os.ReadFile(p.Segments[1].Path)
	if err != nil {
		t.Fatal(err)
	}
	log[2*len(log)/3-1]++
	if err := os.WriteFile(p.Segments[1].Path, log, 0o644); err != nil {
		t.Fatal(err)
	}
	type answer struct {
		reason Reason
		offset int64
	}
	for target, want := range map[Target]answer{
		{Value: 9}: {BeforeStart, 10}, {Value: 13}: {"", 13}, {Value: 14}: {Gap, 16}, {Value: 20}: {"", 20}, {Value: 23}: {Damaged, 24},
		{Value: 25}: {"", 25}, {Value: 26}: {AfterEnd, 0},
		{0, true}: {"", 10}, {201, true}: {"", 13}, {300, true}: {"", 16}, {402, true}: {"", 20}, {550, true}: {Damaged, 24}, {702, true}: {AfterEnd, 0},
	} {
		for _, noIndex := range []bool{false, true} {
			location, err := Seeker{NoIndex: noIndex}.Find(t.Context(), p, target)
			if err != nil {
				t.Fatal(err)
			}
			if got := (answer{location.Reason, location.Record.Offset}); got != want {
				t.Errorf("%+v, without indexes %v: got %+v, want %+v", target, noIndex, got, want)
			}
		}
	}
}

func TestATruncatedTimeIndexHidesNoRecord(t *testing.T) {
	t.Parallel()
	// The segment's largest timestamp is in its middle, and megabytes of older records follow.
	var batches []logtest.Batch
	for offset, timestamp := range []int64{100, 200, 900, 150, 150, 150, 150, 150, 150} {
		batches = append(batches, logtest.Batch{Magic: 2, Records: []logtest.Record{{Offset: int64(offset), Timestamp: timestamp, Value: make([]byte, 1<<20)}}})
	}
	p := dirtest.Partition(t, batches, []logtest.Batch{{Magic: 2, Records: []logtest.Record{{Offset: 9, Timestamp: 1000}}}})
	const entrySize = 12
	if err := os.Truncate(p.Segments[0].TimeIndex, entrySize); err != nil {
		t.Fatal(err)
	}
	location, err := Seeker{}.Find(t.Context(), p, Target{Value: 500, ByTime: true})
	if err != nil || location.Record.Offset != 2 {
		t.Errorf("got %+v, %v, want offset 2", location, err)
	}
}
