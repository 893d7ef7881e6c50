package usage

import (
	"fmt"
	"testing"

	"kseg/internal/display"
	"kseg/internal/logdir"
	"kseg/internal/query"
)

func TestPastItsLimitACounterKeepsTheLargeAndTheHotNames(t *testing.T) {
	t.Parallel()
	const limit, others = 1000, 50_000
	s := NewRecords(ByKey, query.Filters{}, display.Decoding{}, nil)
	s.counter = newCounter(limit)
	source := &display.Source{Partition: &logdir.Partition{Topic: "t"}}
	add := func(name string, size int) {
		if err := s.Rows(source, appendItem(nil, 1, []byte(name), size, 1, 0)); err != nil {
			t.Fatal(err)
		}
	}
	for i := range others {
		if i == limit && s.counter.distinctSketch == nil {
			t.Error("the limit was passed unnoticed")
		}
		if add(fmt.Sprint("key-", i), 100+i%50); i%100 == 0 {
			add("hot", 0)
		}
		// This one comes when the counter has long been full.
		if i > others/2 && i%1000 == 1 {
			add("large", 10_000)
		}
	}
	result := s.Result()
	if !result.Approximate || result.Distinct < others*98/100 || result.Distinct > others*102/100 {
		t.Errorf("got %+v", result)
	}
	for name, c := range map[string]struct {
		weight       func(*nameCount) int64
		want, missed int64
	}{
		"large": {func(n *nameCount) int64 { return n.bytes }, 250_000, result.MissedBytes},
		"hot":   {func(n *nameCount) int64 { return n.records }, 500, result.MissedRecords},
	} {
		first := &s.counter.heaviest(3, c.weight)[0]
		if _, got, _ := s.counter.label(first); string(got) != name || c.weight(first) > c.want || c.weight(first) < c.want-c.missed {
			t.Errorf("got %s with %d, want %s with %d less at most %d", got, c.weight(first), name, c.want, c.missed)
		}
	}
}
