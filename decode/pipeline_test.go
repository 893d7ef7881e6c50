package decode_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"kseg/decode"
	"kseg/format"
	"kseg/internal/dev/logtest"
)

// gatherer commits each piece to its log's list.
type gatherer struct {
	held   []decode.Extent
	lists  [][]decode.Extent
	weight int
	stopAt int64
}

func (g *gatherer) Handle(_ int, piece *decode.Piece) error {
	if piece.Sound() && piece.BaseOffset == g.stopAt {
		return decode.ErrSkipLog
	}
	for records := piece.Records(); records.Next(); {
		continue
	}
	g.held = append(g.held, piece.Extent)
	return nil
}

func (g *gatherer) Held() int { return len(g.held) * g.weight }
func (g *gatherer) Discard()  { g.held = nil }

func (g *gatherer) Commit(log int) error {
	g.lists[log], g.held = append(g.lists[log], g.held...), nil
	return nil
}

func runPipeline(t *testing.T, files [][]byte, jobs, weight int, stopAt int64) [][]decode.Extent {
	t.Helper()
	lists, open := make([][]decode.Extent, len(files)), make([]bool, len(files))
	pipeline := decode.Pipeline{
		Jobs: jobs, Logs: len(files),
		Open:      func(i int) (*decode.Log, error) { open[i] = true; return fileLog(files[i]), nil },
		Close:     func(i int) { open[i] = false },
		NewWorker: func(func() error) decode.Worker { return &gatherer{lists: lists, weight: weight, stopAt: stopAt} },
		Done:      func(_ int, _ int64, err error) error { return err },
	}
	if err := pipeline.Run(t.Context()); err != nil || slices.Contains(open, true) {
		t.Fatalf("error %v; left open: %v", err, open)
	}
	return lists
}

func TestThePipelineGivesWhatOneScannerDoes(t *testing.T) {
	t.Parallel()
	r := rand.New(rand.NewPCG(5, 6))
	var files [][]byte
	for i := range 6 {
		wreck := logtest.NewWreck(logtest.RandomLog(r, 1200, i%2 == 0).Bytes)
		for range i * i {
			wreck.Damage(r)
		}
		files = append(files, wreck.Bytes, nil)
	}
	// Nearly every guess here falls on a payload, and some batches span many spans.
	var nested []logtest.Batch
	for offset := range int64(40) {
		nested = append(nested, logtest.Simple(int8(offset%3), offset, string(counting(2, 1+r.IntN(900)).Bytes)))
	}
	huge := logtest.Simple(2, 40, strings.Repeat("z", 5<<20))
	bomb := logtest.Simple(2, 41, strings.Repeat("z", 17<<20))
	bomb.Codec = format.Zstd
	files = append(files, logtest.NewLog(append(nested, huge, bomb, logtest.Simple(2, 42, "end"))...).Bytes)

	var want [][]decode.Extent
	for _, data := range files {
		want = append(want, scanBytes(t, data))
	}
	for _, jobs := range []int{1, 2, 8} {
		// A heavy result makes for short spans, and for commits in the middle of one.
		for _, weight := range []int{1, 64 << 10} {
			if difference := cmp.Diff(want, runPipeline(t, files, jobs, weight, -1), cmp.Comparer(sameExtent)); difference != "" {
				t.Errorf("%d jobs, weight %d:\n%s", jobs, weight, difference)
			}
		}
	}
}

func sameExtent(a, b decode.Extent) bool {
	sameFault := a.Fault == b.Fault || a.Fault != nil && b.Fault != nil && *a.Fault == *b.Fault
	a.Fault, b.Fault = nil, nil
	return sameFault && a == b
}

func TestAWorkerCanSkipTheRestOfALog(t *testing.T) {
	t.Parallel()
	data := counting(2, 20_000).Bytes
	for i, pieces := range runPipeline(t, [][]byte{data, data}, 4, 1000, 9000) {
		if len(pieces) != 9000 {
			t.Errorf("log %d gave %d pieces, want 9000", i, len(pieces))
		}
	}
}

func TestThePipelineStopsWhenCancelled(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	data, lists, done := counting(2, 5000).Bytes, make([][]decode.Extent, 1000), 0
	pipeline := decode.Pipeline{
		Logs:      len(lists),
		Open:      func(int) (*decode.Log, error) { return fileLog(data), nil },
		NewWorker: func(func() error) decode.Worker { return &gatherer{lists: lists, stopAt: -1} },
		Done:      func(int, int64, error) error { done++; cancel(); return nil },
	}
	if err := pipeline.Run(ctx); !errors.Is(err, context.Canceled) || done != 1 {
		t.Errorf("got %v after %d logs", err, done)
	}
}
