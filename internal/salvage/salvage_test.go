package salvage

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"kseg/index"
	"kseg/internal/dev/faulty"
	"kseg/internal/dev/faultydisk"
	"kseg/internal/dev/logtest"
	"kseg/internal/dev/starts"
	"kseg/internal/input"
	"kseg/internal/logdir"
	"kseg/internal/rebuild"
	"kseg/internal/store"
)

const (
	testdata = "../../testdata"
	corpus   = testdata + "/corpus/kafka-4.3"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	check(t, err)
	return string(data)
}

// copyOf makes a log directory of some of another's entries, and edits it.
func copyOf(t *testing.T, from, names string, edits ...starts.Edit) string {
	t.Helper()
	dir := t.TempDir()
	for name := range strings.FieldsSeq(names) {
		if data, err := os.ReadFile(filepath.Join(from, name)); err == nil {
			check(t, os.WriteFile(filepath.Join(dir, name), data, 0o644))
		} else {
			check(t, os.CopyFS(filepath.Join(dir, name), os.DirFS(filepath.Join(from, name))))
		}
	}
	for _, edit := range edits {
		check(t, edit.Apply(dir))
	}
	return dir
}

func salvage(t *testing.T, path, topicID string) (*Result, string) {
	t.Helper()
	to := filepath.Join(t.TempDir(), "new")
	options := Options{Target: rebuild.Target{Dir: to, Disk: faultydisk.Disk{Fault: &faulty.Fault{}}}, TopicID: topicID}
	options.IndexInterval = index.DefaultIntervalBytes
	result, err := Run(t.Context(), options, input.Resolve(logdir.LocalFiles(t.Context()), path).Partitions[0])
	check(t, err)
	return result, to
}

func removed(path string) starts.Edit { return starts.Edit{Op: "remove", Path: path} }

func TestTheSnapshotsMadeFromTheLogAreTheBrokersOwn(t *testing.T) {
	t.Parallel()
	offsets := []int64{5, 118, 124, 192}
	dir := copyOf(t, corpus, "payments-0")
	for _, offset := range offsets {
		check(t, removed(logtest.Path("payments-0", offset, ".snapshot")).Apply(dir))
	}
	_, to := salvage(t, dir+"/payments-0", "")
	for _, offset := range offsets {
		var states [2][]index.Producer
		for i, partition := range []string{to, corpus + "/payments-0"} {
			producers, err := index.ParseSnapshot([]byte(read(t, logtest.Path(partition, offset, ".snapshot"))))
			check(t, err)
			slices.SortFunc(producers, func(a, b index.Producer) int { return int(a.ID - b.ID) })
			states[i] = producers
		}
		if !slices.Equal(states[0], states[1]) {
			t.Errorf("at offset %d the producers are\n%+v, and the broker's\n%+v", offset, states[0], states[1])
		}
	}
}

func TestTheEpochsBelowTheLocalLogAreKept(t *testing.T) {
	t.Parallel()
	const tiered, name = testdata + "/tiered/data", "sensor.readings-0/leader-epoch-checkpoint"
	want := read(t, tiered+"/"+name)
	for _, dir := range []string{tiered, copyOf(t, tiered, "sensor.readings-0 __remote_log_metadata-0 meta.properties", removed(name))} {
		if _, to := salvage(t, dir+"/sensor.readings-0", ""); read(t, to+"/leader-epoch-checkpoint") != want {
			t.Errorf("from %s the epochs are %q, want %q", dir, read(t, to+"/leader-epoch-checkpoint"), want)
		}
	}
}

func TestTheTopicIDComesFromTheFlagTheFileOrTheImage(t *testing.T) {
	t.Parallel()
	const other, doomed = "6MrvfKtBQ2iZFPSwu9vtpg", "orders-1.25f76cf40a434a27ac80101b9463fda8-delete"
	own := read(t, corpus+"/orders-1/partition.metadata")
	dir := copyOf(t, corpus, "orders-1 __cluster_metadata-0", removed("orders-1/partition.metadata"), starts.Edit{Op: "copy", Path: "orders-1", To: doomed})
	for _, c := range []struct{ path, flag, want string }{
		{dir + "/orders-1", "", own}, {corpus + "/orders-1", other, "version: 0\ntopic_id: " + other},
		{dir + "/" + doomed, other, "version: 0\ntopic_id: " + other}, {dir + "/" + doomed, "", ""},
	} {
		_, to := salvage(t, c.path, c.flag)
		if got, _ := os.ReadFile(to + "/partition.metadata"); string(got) != c.want {
			t.Errorf("%+v gives %q", c, got)
		}
	}
}

func TestALostAbortIsWrittenAgain(t *testing.T) {
	t.Parallel()
	dir := copyOf(t, corpus, "payments-0", starts.Edit{Op: "zero", Path: logtest.Path("payments-0", 5, ".log"), Position: 1770, Length: 60})
	result, to := salvage(t, dir+"/payments-0", "")
	if name := logtest.Path("", 5, ".txnindex"); read(t, to+"/"+name) != read(t, corpus+"/payments-0/"+name) || !result.Lost {
		t.Errorf("the aborts are not the broker's; the findings are %+v", result.Findings)
	}
}

func TestNewMarkersDoNotHideALostEnd(t *testing.T) {
	t.Parallel()
	dir := copyOf(t, testdata+"/tiered/data", "payments-0 __transaction_state-0 __transaction_state-1 __cluster_metadata-0 meta.properties "+
		"replication-offset-checkpoint .kafka_cleanshutdown",
		starts.Edit{Op: "resize", Path: logtest.Path("payments-0", 705, ".log")})
	if result, _ := salvage(t, dir+"/payments-0", ""); !result.Lost || result.LogEndOffset != 707 {
		t.Errorf("the result is %+v", result)
	}
}

func TestAShortLogIsNeverComplete(t *testing.T) {
	t.Parallel()
	log := func(base int64, extension string) string { return logtest.Path("orders-0", base, extension) }
	lastGone := []starts.Edit{
		removed(log(250, ".log")), removed(log(250, ".index")), removed(log(250, ".timeindex")), removed(log(336, ".snapshot")),
	}
	for name, edits := range map[string][]starts.Edit{
		"below the high watermark": lastGone,
		"the same, after a crash":  append(slices.Clone(lastGone), removed(".kafka_cleanshutdown")),
		"renamed":                  {{Op: "move", Path: log(0, ".log"), To: log(0, ".log.bak")}, removed(log(0, ".index")), removed(log(0, ".timeindex"))},
		"two of one offset":        {{Op: "copy", Path: log(250, ".log"), To: log(250, ".log.old")}, {Op: "resize", Path: log(250, ".log")}},
	} {
		dir := copyOf(t, corpus, "orders-0 replication-offset-checkpoint .kafka_cleanshutdown", edits...)
		if result, _ := salvage(t, dir+"/orders-0", ""); !result.Lost && result.Records != 336 {
			t.Errorf("%s: %d of 336 records are called complete", name, result.Records)
		}
	}
}

func TestAFaultAtAnyOperationIsAnErrorAndLeavesNothing(t *testing.T) {
	t.Parallel()
	dir, parent := copyOf(t, corpus, "orders-1 replication-offset-checkpoint")+"/orders-1", t.TempDir()
	for n := int64(1); ; n++ {
		fault := &faulty.Fault{N: n}
		found := input.Resolve(logdir.NewFiles(t.Context(), store.NewTree(faulty.Store{Store: store.Local{}, Fault: fault})), dir)
		if len(found.Failures) > 0 {
			continue
		}
		options := Options{Target: rebuild.Target{Dir: filepath.Join(parent, "a", "new"), Disk: faultydisk.Disk{Fault: fault}}}
		result, err := Run(t.Context(), options, found.Partitions[0])
		if !fault.Struck() {
			if check(t, err); n < 40 || result.Records != 40 || result.Lost {
				t.Errorf("%d operations give %+v", n, result)
			}
			return
		}
		if left, _ := os.ReadDir(parent); !errors.Is(err, faulty.ErrInjected) || len(left) > 0 {
			t.Fatalf("operation %d failed: the error is %v, and %v is left", n, err, left)
		}
	}
}
