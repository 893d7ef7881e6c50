package verify

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"

	"kseg/internal/dev/logtest"
	"kseg/internal/dev/starts"
)

func TestASecondLookReadsOnlyWhatChangedAndFindsTheSame(t *testing.T) {
	t.Parallel()
	for name, edit := range map[string]starts.Edit{
		"a log":      {Op: "zero", Path: "orders-0/00000000000000000126.log", Position: 4096, Length: 4096},
		"a cut":      {Op: "resize", Path: "orders-0/00000000000000000000.log"},
		"an index":   {Op: "remove", Path: "orders-0/00000000000000000126.index"},
		"a segment":  {Op: "remove", Path: "orders-0/00000000000000000126.log"},
		"the epochs": {Op: "text", Path: "orders-0/leader-epoch-checkpoint", Text: "0\n2\n0 0\n4 130\n"},
		"the start":  {Op: "text", Path: "log-start-offset-checkpoint", Text: "0\n1\norders 0 1000\n"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := copyOf(t, "corpus/kafka-4.3")
			result := checked(t, dir)
			var read atomic.Int64
			result.options.Progress = func(bytes int64) { read.Add(bytes) }
			changed := func(path string) bool { return path == filepath.Join(dir, edit.Path) }
			for _, step := range []func() error{
				func() error { return edit.Apply(dir) },
				func() error { return starts.Case{From: "kafka-4.3", Edits: []starts.Edit{edit}}.Undo(testdata, dir) },
			} {
				must(t, step())
				read.Store(0)
				again, err := result.Recheck(t.Context(), resolve(t, dir), changed)
				must(t, err)
				fresh := checked(t, dir)
				if !reflect.DeepEqual(messages(again), messages(fresh)) || again.Totals != fresh.Totals || outline(again) != outline(fresh) {
					t.Errorf("a second look gives %v and %+v, a first %v and %+v", messages(again), again.Totals, messages(fresh), fresh.Totals)
				}
				// The partition has 39,273 bytes, of which its first segment has 14,662.
				if limit := int64(39_273 - 14_662); name == "a log" && read.Load() > limit {
					t.Errorf("it read %d bytes, want at most %d", read.Load(), limit)
				}
				result = again
			}
		})
	}
}

func messages(result *Result) map[string]bool {
	all := map[string]bool{}
	for _, f := range allFindings(result) {
		all[f.File+f.Effect.String()+f.Message] = true
	}
	return all
}

func TestAZeroedLogIsNotCalledSound(t *testing.T) {
	t.Parallel()
	dir := copyOf(t, "corpus/kafka-4.3-running")
	log := logtest.Path(filepath.Join(dir, "codec-zstd-0"), 269, ".log")
	must(t, os.WriteFile(log, make([]byte, 1675), 0o600))
	result := checked(t, dir)
	if got, want := outline(result), "log-cut-short lost accept-loss; node 1 on 1 starts true discards 0"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	for _, f := range allFindings(result) {
		if strings.Contains(string(f.Advice), "is sound") {
			t.Errorf("%s: %s", f.File, f.Advice)
		}
	}
}
