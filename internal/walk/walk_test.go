package walk

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"kseg/internal/dev/logtest"
	"kseg/internal/finding"
	"kseg/internal/input"
	"kseg/internal/logdir"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// writeLog writes offsets 0 to 29 of a topic, two to a batch and ten to a segment.
func writeLog(t *testing.T, topic string) string {
	t.Helper()
	dir := filepath.Join(t.TempDir(), topic+"-0")
	for base := int64(0); base < 30; base += 10 {
		var batches []logtest.Batch
		for offset := base; offset < base+10; offset += 2 {
			batches = append(batches, logtest.Simple(2, offset, "a", "b"))
		}
		must(t, logtest.WriteBatches(dir, base, batches...))
	}
	return dir
}

var batchSize = int64(len(logtest.Simple(2, 0, "a", "b").Bytes()))

// story is the records and findings of a replay, in order.
type story struct {
	events      []string
	first, next int64
}

func (s *story) endRun() {
	if s.next > s.first {
		s.events = append(s.events, fmt.Sprintf("%d-%d", s.first, s.next-1))
	}
	s.first = s.next
}

func (s *story) apply(r *Record) error {
	if r.Offset != s.next {
		s.endRun()
		s.first = r.Offset
	}
	s.next = r.Offset + 1
	return nil
}

func (s *story) Finding(f finding.Finding) error {
	s.endRun()
	s.events = append(s.events, fmt.Sprintf("%s %s %d %d", f.Severity, f.Code, f.FirstOffset, f.LastOffset))
	return nil
}

func (s *story) Failure(err error) { s.events = append(s.events, err.Error()) }

func partitionAt(t *testing.T, dir string) *logdir.Partition {
	t.Helper()
	found := input.Resolve(logdir.LocalFiles(t.Context()), dir)
	must(t, errors.Join(found.Failures...))
	return found.Partitions[0]
}

func TestWhatIsMissingIsTold(t *testing.T) {
	t.Parallel()
	removeSegment := func(base int64, extensions string) func(dir string) error {
		return func(dir string) (err error) {
			for extension := range strings.FieldsSeq(extensions) {
				err = errors.Join(err, os.Remove(logtest.Path(dir, base, extension)))
			}
			return err
		}
	}
	beside := func(name, text string) func(dir string) error {
		return func(dir string) error { return os.WriteFile(filepath.Join(dir, "..", name), []byte(text), 0o644) }
	}
	cut := func(dir string) error { return os.Truncate(logtest.Path(dir, 10, ".log"), 2*batchSize) }
	rename := func(dir string) error {
		return os.Rename(logtest.Path(dir, 0, ".log"), logtest.Path(dir, 0, ".log.bak"))
	}
	const all = ".log .index .timeindex"
	clean := beside(".kafka_cleanshutdown", "")
	type edits = []func(string) error
	for name, c := range map[string]struct {
		topic  string
		edits  edits
		wanted Bounds
		want   string
	}{
		"nothing":             {"t", nil, Unbounded, "0-29"},
		"a part asked for":    {"t", nil, Bounds{13, 24}, "13-24"},
		"cut between batches": {"t", edits{cut}, Unbounded, "0-13, error log-cut-short 14 19, 20-29"},
		"cut, with no index":  {"t", edits{cut, removeSegment(10, ".index .timeindex")}, Unbounded, "0-13, 20-29, warning offset-gap 14 19"},
		"cut elsewhere":       {"t", edits{cut}, Bounds{0, 12}, "0-12"},
		"a log":               {"t", edits{removeSegment(10, ".log")}, Unbounded, "0-9, error log-missing 10 19, 20-29"},
		"a segment":           {"t", edits{removeSegment(10, all), clean}, Unbounded, "0-9, 20-29, error offset-gap 10 19"},
		"the part asked for":  {"t", edits{removeSegment(10, all)}, Bounds{12, 15}, "warning offset-gap 10 19"},
		"a compacted segment": {"t", edits{removeSegment(10, all), beside("cleaner-offset-checkpoint", "0\n1\nt 0 20\n")}, Unbounded, "0-9, 20-29"},
		"metadata":            {"__cluster_metadata", edits{removeSegment(10, all)}, Unbounded, "0-9, 20-29, error offset-gap 10 19"},
		"a renamed log":       {"t", edits{rename, removeSegment(0, ".index .timeindex")}, Unbounded, "error log-missing 0 9, 10-29"},
		"the last segment": {
			"t", edits{removeSegment(20, all), clean, beside("replication-offset-checkpoint", "0\n1\nt 0 30\n")}, Unbounded,
			"0-19, error checkpoint-ahead 20 29",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := writeLog(t, c.topic)
			for _, edit := range c.edits {
				must(t, edit(dir))
			}
			var s story
			replayed, err := Replay(t.Context(), Options{Jobs: 3}, partitionAt(t, dir), c.wanted, &s, s.apply)
			must(t, err)
			s.endRun()
			if got := strings.Join(s.events, ", "); got != c.want || replayed.Incomplete != strings.ContainsAny(c.want, "ew") {
				t.Errorf("got %s (doubtful: %v), want %s", got, replayed.Incomplete, c.want)
			}
		})
	}
}

type storyVisitor struct {
	NopVisitor
	*story
}

func (storyVisitor) End(*Offsets) error { return nil }

func TestALogCutWhileItIsReadIsAnError(t *testing.T) {
	t.Parallel()
	for _, size := range []int64{0, 2 * batchSize, 2*batchSize + 70} {
		var s story
		dir := writeLog(t, "t")
		scan := Partitions{VisitorChecksEnd: true, NewVisitor: func(*logdir.Partition) Visitor { return storyVisitor{story: &s} }, Seek: func(log *logdir.Reader) {
			if log.Base == 10 {
				must(t, os.Truncate(log.Segment.Path, size))
			}
		}}
		must(t, scan.Run(t.Context(), Options{}, []*logdir.Partition{partitionAt(t, dir)}))
		if want := fmt.Sprintf("error log-cut-short %d 19", 10+size/batchSize*2); !slices.Contains(s.events, want) {
			t.Errorf("cut to %d bytes: got %q, want %q", size, s.events, want)
		}
	}
}

func TestABatchLargerThanAWorkerHoldsIsReplayedWhole(t *testing.T) {
	t.Parallel()
	dir, value := filepath.Join(t.TempDir(), "t-0"), strings.Repeat("v", 1<<20)
	must(t, logtest.WriteBatches(dir, 0, logtest.Simple(2, 0, "a"), logtest.Simple(2, 1, slices.Repeat([]string{value}, 10)...), logtest.Simple(2, 11, "b")))
	var s story
	size := 0
	_, err := Replay(t.Context(), Options{Jobs: 2}, partitionAt(t, dir), Unbounded, &s, func(r *Record) error {
		if size += len(r.Value); r.Offset < r.Batch.BaseOffset || r.Offset > r.Batch.LastOffset {
			t.Errorf("offset %d is given with the batch at %d", r.Offset, r.Batch.BaseOffset)
		}
		return s.apply(r)
	})
	must(t, err)
	if s.endRun(); !slices.Equal(s.events, []string{"0-11"}) || size != 10<<20+2 {
		t.Errorf("got %q, with %d bytes", s.events, size)
	}
}
