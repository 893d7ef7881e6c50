package clitest

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"kseg/cmd"
	"kseg/internal/dev/logtest"
	"kseg/internal/dev/starts"
)

// crashed unpacks a node of testdata/crashes.
func crashed(t *testing.T, name string) string {
	t.Helper()
	dir := t.TempDir()
	if r := shell(t, dir, "tar xzf "+filepath.Join(root, "testdata/crashes", name+".tgz")); r.exit != 0 {
		t.Fatal(r)
	}
	return dir
}

// repaired plans and applies the repair of a node, which must then verify, and gives the plan's findings.
func repaired(t *testing.T, exit int, node string) []row {
	t.Helper()
	plan := filepath.Join(t.TempDir(), "plan")
	findings := jsonOf(t, exit, "finding", "repair", node, "--to", plan)
	jsonOf(t, 0, "", "apply", plan)
	jsonOf(t, 0, "", "verify", node, "--now", now)
	return findings
}

func TestASegmentFromBeforeACompactionIsSetAside(t *testing.T) {
	t.Parallel()
	node := crashed(t, "stale-segment")
	same(t, "findings", column(repaired(t, 0, node), "severity code firstOffset lastOffset"), []string{"warning records-lost 48 59"})
	// This is what the broker served from the healthy copy.
	same(t, "records", len(jsonOf(t, 0, "record", "dump", "-r", node, "--topic", "table", "--partition", "0")), 198)
}

func TestADeletedTopicsRecordsDoNotGoIntoItsSuccessor(t *testing.T) {
	t.Parallel()
	node := crashed(t, "deleted-topic-relabelled")
	plan := filepath.Join(t.TempDir(), "plan")
	contains(t, kseg("repair", node, "--to", plan).stdout, "set-aside churn1-0", "Their topic was deleted")
	jsonOf(t, 0, "", "apply", plan)
	jsonOf(t, 0, "", "verify", node, "--now", now)
	same(t, "records", strings.Count(kseg("dump", "-r", "-o", "json", node, "--topic", "churn1").stdout, `"record"`), 0)

	// Once a snapshot has replaced the deletion, no file tells.
	node = crashed(t, "deleted-topic-relabelled")
	write(t, filepath.Join(node, "d1/churn1-0/partition.metadata"), []byte("version: 0\ntopic_id: 6MrvfKtBQ2iZFPSwu9vtpg"))
	contains(t, kseg("repair", node, "--dry-run").stderr, "may be of an earlier topic")
}

func TestDamageBelowAMetadataSnapshotIsDoneWithout(t *testing.T) {
	t.Parallel()
	for _, alsoAt := range []int64{-1, 300} {
		node := crashed(t, "metadata-rot-below-snapshot")
		want := column(jsonOf(t, 0, "topic", "topics", node), "topic topicId")
		// This segment has the snapshot's offset, 487, in its middle.
		if alsoAt >= 0 {
			edit(t, logtest.Path(filepath.Join(node, "d1/__cluster_metadata-0"), 419, ".log"), func(b []byte) []byte { b[alsoAt] ^= 1; return b })
		}
		same(t, "findings", len(repaired(t, 0, node)), 0)
		same(t, "topics", column(jsonOf(t, 0, "topic", "topics", node), "topic topicId"), want)
	}
}

func TestSalvageIntoAnotherTopicGivesEpochsThatItsLeaderCanFollow(t *testing.T) {
	t.Parallel()
	from := filepath.Join(threeNodes(t, []int32{0, 3, 7}), "n1/t-0")
	for id, want := range map[string]string{"lFDI-QL1RGOalqujVjCZcg": "0 3 7 0\n3\n0 0\n3 1\n7 2\n", "6MrvfKtBQ2iZFPSwu9vtpg": "0 0 0 0\n1\n0 0\n"} {
		to := filepath.Join(t.TempDir(), "t-0")
		jsonOf(t, 0, "", "salvage", from, "--to", to, "--topic-id", id)
		epochs := column(jsonOf(t, 0, "batch", "dump", to), "partitionLeaderEpoch")
		same(t, id, strings.Join(append(epochs, string(read(t, filepath.Join(to, "leader-epoch-checkpoint")))), " "), want)
	}
}

func TestAnUnfinishedPlanIsNamedAndNoOtherIsMade(t *testing.T) {
	t.Parallel()
	data := copyOf(t, "kafka-4.3")
	// The last release's scripts leave only the directory.
	check(t, os.Mkdir(filepath.Join(data, "kseg.unfinished"), 0o755))
	same(t, "errors", errorCodes(jsonOf(t, 1, "finding", "verify", data, "--now", now)), []string{"plan-unfinished"})
	write(t, filepath.Join(data, "kseg.unfinished/plan"), []byte("/root/first"))
	r := kseg("repair", data, "--to", filepath.Join(t.TempDir(), "second"))
	same(t, "repair", r.exit, 2)
	contains(t, r.stderr, "plan in /root/first", "apply.sh")
}

func TestAPlanIsPrivateAndNeverInsideAnInput(t *testing.T) {
	t.Parallel()
	data, elsewhere := copyOf(t, "kafka-4.3"), filepath.Join(t.TempDir(), "disk")
	check(t, os.Rename(filepath.Join(data, "orders-1"), elsewhere))
	check(t, os.Symlink(elsewhere, filepath.Join(data, "orders-1")))
	remove(t, elsewhere, "*.timeindex")
	contains(t, kseg("repair", data, "--to", filepath.Join(elsewhere, "plan")).stderr, "lies inside the input")
	plan := filepath.Join(t.TempDir(), "plan")
	contains(t, kseg("repair", data, "--to", plan).stdout, "kseg apply "+plan+" "+data, "If they are a copy")
	check(t, filepath.Walk(plan, func(path string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode()&0o077 != 0 {
			t.Errorf("%s is %v", path, info.Mode())
		}
		return err
	}))
	before := contents(t, elsewhere)
	contains(t, kseg("apply", plan, "--dry-run").stdout, data, "orders-1: 1 step", "Nothing was changed")
	same(t, "after a dry run", contents(t, elsewhere), before)
}

func TestNoOtherCommandChangesALogDirectory(t *testing.T) {
	t.Parallel()
	top, one, two := repairNode(t)
	describe := func() map[string]string {
		all := contents(t, top)
		check(t, filepath.Walk(top, func(path string, info fs.FileInfo, err error) error {
			if err == nil {
				all[path+" "] = fmt.Sprint(info.Mode(), info.ModTime())
			}
			return err
		}))
		return all
	}
	before, partition := describe(), filepath.Join(one, "payments-0")
	special := map[string][]string{
		"repair": {one, two, "--to", filepath.Join(t.TempDir(), "plan")}, "salvage": {partition, "--to", filepath.Join(t.TempDir(), "copy")},
		"diff": {one, two}, "find": {partition, "--offset", "20"}, "explain": {partition, "--offset", "5"},
		"dump-log": {"--files", strings.Join(glob(t, partition, "0*"), ",")}, "inventory": {one, two, "--to", filepath.Join(t.TempDir(), "inventory")},
	}
	for _, command := range cmd.Root().Commands() {
		if name := command.Name(); name != "apply" && name != "undo" && command.Runnable() {
			args, isSpecial := special[name]
			if !isSpecial {
				args = []string{one, two}
			}
			if r := kseg(append([]string{name}, args...)...); r.stdout == "" {
				t.Errorf("it did not run: %v", r)
			}
			same(t, "after "+name, describe(), before)
		}
	}
}

func TestEachStartsCaseThatHasAPlanIsAppliedAndUndone(t *testing.T) {
	t.Parallel()
	cases, err := starts.Load(filepath.Join(root, "testdata"))
	check(t, err)
	for i := 0; i < len(cases); i += 20 {
		data, plan := filepath.Join(t.TempDir(), "data"), filepath.Join(t.TempDir(), "plan")
		check(t, cases[i].Make(filepath.Join(root, "testdata"), data))
		before := contents(t, data)
		if kseg("repair", data, "--to", plan); len(glob(t, plan)) > 0 {
			jsonOf(t, 0, "", "apply", plan)
			jsonOf(t, 0, "", "verify", data, "--now", now)
			jsonOf(t, 0, "", "undo", plan)
			same(t, cases[i].Name, contents(t, data), before)
		}
	}
}
