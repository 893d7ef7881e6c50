//go:build unix

package clitest

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"kseg/internal/dev/logtest"
	"kseg/internal/dev/starts"
)

// repairNode is a node on two disks with a fault of several kinds, below a folder with an odd name.
func repairNode(t *testing.T) (top, one, two string) {
	t.Helper()
	top = filepath.Join(t.TempDir(), `it's "$(touch hacked)"`)
	one, two = copyTree(t, filepath.Join(corpus, "kafka-4.3"), filepath.Join(top, "disk 1")), filepath.Join(top, "disk 2")
	for _, e := range []starts.Edit{
		{Op: "mkdir", Path: "../disk 2"},
		{Op: "text", Path: "../disk 2/meta.properties", Text: "version=1\nnode.id=1\ncluster.id=6MrvfKtBQ2iZFPSwu9vtpg\ndirectory.id=AgMa_RK8Sii7mIypWvrlEA\n"},
		{Op: "copy", Path: "orders-1", To: "../disk 2/orders-1"},
		{Op: "mkdir", Path: "../disk 2/`touch hacked` *\n"},
		{Op: "text", Path: "../disk 2/`touch hacked` *\n/notes"},
		{Op: "zero", Path: logtest.Path("payments-0", 5, ".log"), Position: 1770, Length: 60},
		{Op: "remove", Path: "empty-0/partition.metadata"},
	} {
		check(t, e.Apply(one))
	}
	return top, one, two
}

func TestRepairOfACopyAppliesToTheBrokerAndIsUndone(t *testing.T) {
	t.Parallel()
	top, one, two := repairNode(t)
	plan, before := filepath.Join(t.TempDir(), "the plan"), contents(t, top)
	rehearsal := jsonOf(t, 1, "step finding", "repair", one, two, "--to", plan, "--dry-run")
	same(t, "what a dry run leaves", glob(t, plan), nil)
	rows := jsonOf(t, 1, "step finding", "repair", one, two, "--to", plan)
	same(t, "the dry run's report", column(rehearsal, "action path code"), column(rows, "action path code"))
	same(t, "findings", column(rows[len(rows)-2:], "code partition firstOffset lastOffset"), []string{"records-lost 0 20 20", "marker-lost 0 20 20"})
	same(t, "the input", contents(t, top), before)

	broker := copyTree(t, top, filepath.Join(t.TempDir(), "broker"))
	script := func(name string) {
		output, err := exec.CommandContext(t.Context(), "sh", filepath.Join(plan, name), broker+"/disk 2", broker+"/disk 1").CombinedOutput()
		if err != nil {
			t.Fatalf("%s: %v\n%s", name, err, output)
		}
	}
	script("apply.sh")
	jsonOf(t, 0, "", "verify", "--now", now, broker+"/disk 1", broker+"/disk 2")
	// This is what a read_committed consumer got from the broker that wrote the log.
	same(t, "committed records", len(jsonOf(t, 0, "record", "dump", "-r", "--committed", broker+"/disk 1/payments-0")), 76)
	script("undo.sh")
	same(t, "undone", contents(t, broker), before)
}

func TestRepairMakesNoDirectoryWithoutAPlan(t *testing.T) {
	t.Parallel()
	to := filepath.Join(t.TempDir(), "plan")
	for _, c := range []struct {
		path string
		exit int
		want string
	}{
		{"corpus/kafka-4.3-running", 0, "NOTHING TO DO"},
		{"cases/metadata-gap", 2, "Do not salvage the metadata log"},
		{"corpus/kafka-4.3/orders-0", 2, "is not a log directory"},
		{"disasters/healthy.tgz", 0, "NOTHING TO DO"},
		{"disasters/metadata-gone.tgz", 2, "no-cluster-plan"},
	} {
		r := kseg("repair", filepath.Join(root, "testdata", c.path), "--to", to)
		same(t, c.path, r.exit, c.exit)
		contains(t, r.stdout+r.stderr, c.want)
		same(t, "what is left", glob(t, to, "../*"), nil)
	}
	dir := copyWithContext(t, small)
	write(t, filepath.Join(dir, "../meta.properties"), []byte("version=1\nnode.id=1\n"))
	same(t, "findings", column(jsonOf(t, 2, "finding", "repair", filepath.Dir(dir), "--to", to), "code"), []string{"no-safe-plan"})
}

func TestAWrittenDirectoryIsNoFailureWhenTheReportIs(t *testing.T) {
	t.Parallel()
	if _, err := os.Stat("/dev/full"); err != nil {
		t.Skip("this system has no /dev/full")
	}
	for path, exit := range map[string]int{filepath.Join(corpus, small): 0, damaged + "/wrong-crc": 1} {
		parent := t.TempDir()
		r := shell(t, parent, "kseg salvage "+path+" --to new >/dev/full")
		same(t, path, r.exit, exit)
		contains(t, r.stderr, "new was written", "no space left")
		same(t, "logs", len(glob(t, parent, "new/*.log")), 1)
	}
}

func TestAHangUpLeavesNothingOfASalvage(t *testing.T) {
	t.Parallel()
	parent := t.TempDir()
	var stderr bytes.Buffer
	// The rate keeps it at work for many seconds.
	command := exec.CommandContext(t.Context(), "kseg", "salvage", filepath.Join(corpus, rolled), "--to", parent+"/a/new", "--max-rate", "2KiB")
	command.Stderr = &stderr
	check(t, command.Start())
	for deadline := time.Now().Add(time.Minute); len(glob(t, parent, "a/.kseg-*")) == 0 && time.Now().Before(deadline); {
		time.Sleep(5 * time.Millisecond)
	}
	check(t, command.Process.Signal(syscall.SIGHUP))
	same(t, "it fails", command.Wait() != nil && strings.Contains(stderr.String(), "interrupted"), true)
	same(t, "what is left", glob(t, parent, "*"), nil)
}

func TestTheLastBatchStaysThoughTheOneBeforeIsLostAndTheHighWatermarkLags(t *testing.T) {
	t.Parallel()
	logDir, plan := t.TempDir(), filepath.Join(t.TempDir(), "plan")
	var batches []logtest.Batch
	for offset := range int64(6) {
		batches = append(batches, logtest.Batch{Magic: 2, Records: []logtest.Record{{Offset: offset, Timestamp: logtest.Epoch, Value: []byte("value")}}})
	}
	dir := filepath.Join(logDir, "t-0")
	check(t, logtest.WriteBatches(dir, 0, batches...))
	write(t, filepath.Join(logDir, "replication-offset-checkpoint"), []byte("0\n1\nt 0 5\n"))
	edit(t, logtest.Path(dir, 0, ".log"), func(b []byte) []byte { b[len(b)*5/6-2] ^= 1; return b })
	jsonOf(t, 1, "", "repair", logDir, "--to", plan)
	jsonOf(t, 0, "", "apply", plan)
	same(t, "offsets", column(jsonOf(t, 0, "record", "dump", "-r", dir), "offset"), []string{"0", "1", "2", "3", "5"})
}
