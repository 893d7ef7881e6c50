package cluster_test

import (
	"os"
	"path/filepath"
	"testing"

	"kseg/format"
	"kseg/internal/cluster"
	"kseg/internal/dev/logtest"
	"kseg/internal/input"
	"kseg/internal/logdir"
)

// written is a batch of one record.
type written struct {
	offset int64
	epoch  int32
	value  string
}

// replicaWith builds a partition of one segment. epochs is the text of its leader-epoch-checkpoint.
func replicaWith(t *testing.T, epochs string, batches ...written) *logdir.Partition {
	t.Helper()
	var log []byte
	for _, w := range batches {
		record := format.Record{Offset: w.offset, Timestamp: logtest.Epoch, Value: []byte(w.value)}
		header := format.NewHeader(record)
		header.LeaderEpoch = w.epoch
		batch, err := format.EncodeBatch(header, record)
		if err != nil {
			t.Fatal(err)
		}
		log = append(log, batch...)
	}
	dir := filepath.Join(t.TempDir(), "t-0")
	if err := os.Mkdir(dir, 0o750); err != nil {
		t.Fatal(err)
	}
	for path, data := range map[string][]byte{logtest.Path(dir, batches[0].offset, ".log"): log, filepath.Join(dir, "leader-epoch-checkpoint"): []byte(epochs)} {
		if err := os.WriteFile(path, data, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return input.Resolve(logdir.LocalFiles(t.Context()), dir).Partitions[0]
}

func TestCopiesHaveDivergedIfAnOffsetHasOtherRecords(t *testing.T) {
	t.Parallel()
	const oneEpoch = "0\n1\n0 0\n"
	short := replicaWith(t, oneEpoch, written{0, 0, "a"}, written{1, 0, "b"})
	for name, c := range map[string]struct {
		other    *logdir.Partition
		diverged bool
	}{
		"it only goes further":            {replicaWith(t, oneEpoch, written{0, 0, "a"}, written{1, 0, "b"}, written{2, 0, "c"}), false},
		"another value in one epoch":      {replicaWith(t, oneEpoch, written{0, 0, "a"}, written{1, 0, "x"}, written{2, 0, "c"}), true},
		"one value in another epoch":      {replicaWith(t, "0\n2\n0 0\n1 1\n", written{0, 0, "a"}, written{1, 1, "b"}), true},
		"compacted, in the same epoch":    {replicaWith(t, "0\n2\n0 0\n1 2\n", written{0, 0, "a"}, written{2, 1, "c"}), false},
		"compacted, but of a later epoch": {replicaWith(t, "0\n2\n0 0\n1 1\n", written{0, 0, "a"}, written{2, 1, "c"}), true},
	} {
		if one, other := cluster.Diverged(short, c.other), cluster.Diverged(c.other, short); one != c.diverged || other != c.diverged {
			t.Errorf("%s: got %v, and the other way round %v", name, one, other)
		}
	}
}
