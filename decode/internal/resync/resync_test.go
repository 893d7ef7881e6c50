package resync

import (
	"bytes"
	"hash/crc32"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"kseg/decode/internal/source"
	"kseg/format"
	"kseg/index"
	"kseg/internal/dev/logtest"
)

func searchOver(data []byte) *Search {
	return NewSearch(source.File(bytes.NewReader(data), int64(len(data))), 0)
}

func TestAnyRangeHasItsCRC(t *testing.T) {
	t.Parallel()
	r := rand.New(rand.NewPCG(1, 1))
	data := logtest.Noise(r, 50_000)
	search := searchOver(data)
	for range 200 {
		magic, from := int8(r.IntN(3)), r.Int64N(25_000)
		to := from + r.Int64N(25_000)
		if got, want := search.checksum(magic, from, to), crc32.Checksum(data[from:to], format.CRCTable(magic)); got != want {
			t.Fatalf("v%d, bytes %d to %d: got %d, want %d", magic, from, to, got, want)
		}
	}
}

func TestAPlanGivesEachBatchItsVerdict(t *testing.T) {
	t.Parallel()
	var batches []logtest.Batch
	for offset := range int64(6) {
		batches = append(batches, logtest.Simple(2, offset, "value"))
	}
	log := logtest.NewLog(batches...)
	log.Bytes[log.Starts[1]+6] ^= 4
	log.Bytes[log.Starts[2]+10] ^= 1
	log.Bytes[log.Starts[3]+16] ^= 2
	plan := searchOver(log.Bytes).Plan(&Log{NextBase: math.MaxInt64, Hints: new(Hints)}, Start{Aligned: true, Exact: true, Last: -1})
	var want []Step
	for i, verdict := range []Placement{Kept, Moved, Misframed, Misframed, Kept, Kept} {
		want = append(want, Step{log.Starts[i], log.Starts[i+1], int64(i), int64(i), verdict, none})
	}
	if !slices.Equal(plan.Steps, want) || !plan.Ended || len(plan.Doubts) > 0 {
		t.Errorf("got %+v", plan)
	}
}

func TestAnIndexEntryOutOfOrderIsLeftOut(t *testing.T) {
	t.Parallel()
	var file []byte
	for _, e := range [][2]int64{{10, 100}, {20, 9000}, {30, 300}, {5, 400}, {50, 500}} {
		file = index.OffsetEntry{Offset: e[0], Position: e[1]}.Append(file, 0)
	}
	if got := NewHints(&Evidence{Index: file}, 0).positions; !slices.Equal(got, []indexEntry{{100, 10}, {300, 30}, {500, 50}}) {
		t.Errorf("got %v", got)
	}
}
