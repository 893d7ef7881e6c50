package load

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"kseg/index"
	"kseg/internal/dev/starts"
	"kseg/internal/input"
	"kseg/internal/logdir"
	"kseg/internal/walk"
)

const testdata = "../../../testdata"

// The checks of verify only save reading. These are the named cases, and every tenth of the random ones.
func TestWithoutChecksItStillTellsWhetherTheBrokerStarts(t *testing.T) {
	t.Parallel()
	cases, err := starts.Load(testdata)
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	if err := (starts.Case{From: "kafka-4.3"}).Make(testdata, dir); err != nil {
		t.Fatal(err)
	}
	for _, c := range cases {
		if last := c.Name[len(c.Name)-1]; c.From != "kafka-4.3" || '1' <= last && last <= '9' {
			continue
		}
		for _, edit := range c.Edits {
			if err := edit.Apply(dir); err != nil {
				t.Fatal(err)
			}
		}
		found := input.Resolve(logdir.LocalFiles(t.Context()), dir)
		forecasts, err := Predict(t.Context(), Options{Options: walk.Options{Jobs: 1}}, found.LogDirs, nil)
		if err != nil || len(forecasts) != 1 || forecasts[0].Starts != c.Starts {
			t.Errorf("%s: the broker's start was %v, and the forecast is %+v, with %v", c.Name, c.Starts, forecasts[0].Blockers, err)
		}
		if err := c.Undo(testdata, dir); err != nil {
			t.Fatal(err)
		}
	}
}

func TestPaddingMisleadsALookUp(t *testing.T) {
	t.Parallel()
	entries := []index.OffsetEntry{{Offset: 110, Position: 500}, {Offset: 120, Position: 900}}
	for _, c := range []struct {
		count            int
		target, position int64
	}{{2, 109, 0}, {2, 110, 500}, {2, 119, 500}, {2, 999, 900}, {512, 999, 0}} {
		if got := (&offsetIndex{base: 100, entries: entries, count: c.count}).lookUp(c.target); got != c.position {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}

func FuzzBootstrap(f *testing.F) {
	readBootstrap := func(data []byte) error { return (&bootstrap{featureLevels: map[string]int16{}}).read(data) }
	sound, err := os.ReadFile(filepath.Join(testdata, "corpus/kafka-4.3/bootstrap.checkpoint"))
	if err != nil || readBootstrap(sound) != nil {
		f.Fatal(err, readBootstrap(sound))
	}
	f.Add(sound)
	f.Fuzz(func(t *testing.T, data []byte) {
		if readBootstrap(data) == nil && !bytes.Contains(data, []byte("metadata.version")) {
			t.Error("it is accepted without a metadata.version")
		}
	})
}
