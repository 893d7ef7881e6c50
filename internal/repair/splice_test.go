//go:build unix

package repair

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"kseg/internal/dev/logtest"
	"kseg/internal/input"
	"kseg/internal/logdir"
	"kseg/internal/rebuild"
	"kseg/internal/store"
)

// bigLog has eight batches of 700 kB, so that its stretches pass the scripts' block of 1 MiB.
func bigLog(t *testing.T) (dir, path string, log *logtest.Log) {
	t.Helper()
	var batches []logtest.Batch
	for offset := range int64(8) {
		batches = append(batches, logtest.Simple(2, offset, strings.Repeat("an order, ", 70_000)))
	}
	dir = filepath.Join(t.TempDir(), "data")
	check(t, logtest.WriteBatches(filepath.Join(dir, "t-0"), 0, batches...))
	check(t, logtest.WriteBatches(filepath.Join(dir, "t-0"), 8, logtest.Simple(2, 8, "the last")))
	return dir, filepath.Join(dir, file("t-0", 0, ".log")), logtest.NewLog(batches...)
}

// applied writes a plan that may splice any log, and runs apply.sh.
func applied(t *testing.T, disk store.Store, dir string) (plan *Plan, planDir string) {
	t.Helper()
	planDir = filepath.Join(t.TempDir(), "plan")
	files := logdir.NewFiles(t.Context(), store.NewTree(disk))
	plan, err := Run(t.Context(), Options{Target: rebuild.Target{Dir: planDir, Disk: rebuild.LocalDisk{}}, SpliceFrom: 1}, files, input.Resolve(files, dir))
	check(t, err)
	if output, err := exec.Command("sh", filepath.Join(planDir, "apply.sh")).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	return plan, planDir
}

func TestALargeLogIsPutTogetherFromTheOldOne(t *testing.T) {
	t.Parallel()
	dir, path, log := bigLog(t)
	for _, hit := range []int{0, 3, 7} {
		check(t, zero(file("t-0", 0, ".log"), log.Starts[hit]+4096, 4096).Apply(dir))
	}
	damaged, err := os.ReadFile(path)
	check(t, err)
	before, err := os.Stat(path)
	check(t, err)

	plan, planDir := applied(t, store.Local{}, dir)
	got, err := os.ReadFile(path)
	check(t, err)
	// An empty batch stands in for the last offset.
	spared := slices.Concat(log.Bytes[log.Starts[1]:log.Starts[3]], log.Bytes[log.Starts[4]:log.Starts[7]])
	if !bytes.HasPrefix(got, spared) || len(got) != len(spared)+61 || plan.Spliced != int64(len(got)) {
		t.Errorf("the log has %d bytes, of which %d were spliced; want the %d spared and 61", len(got), plan.Spliced, len(spared))
	}
	if after, err := os.Stat(path); err != nil || after.ModTime().Unix() != before.ModTime().Unix() || after.Mode() != before.Mode() {
		t.Errorf("the log was %v, and is %v, %v", before, after, err)
	}
	for name, data := range filesBelow(t, filepath.Join(planDir, "files")) {
		if len(data) > 100 {
			t.Errorf("the plan holds %d bytes in %s", len(data), name)
		}
	}
	check(t, exec.Command("sh", filepath.Join(planDir, "undo.sh")).Run())
	if got, _ = os.ReadFile(path); !bytes.Equal(got, damaged) {
		t.Error("undo.sh does not give the damaged log back")
	}
}

// badSector is the local disk, with one sector of each file that cannot be read.
type badSector struct {
	store.Local
	at int64
}

type badFile struct {
	store.File
	at int64
}

func (b badSector) Open(ctx context.Context, path string) (store.File, error) {
	file, err := b.Local.Open(ctx, path)
	return badFile{file, b.at}, err
}

func (b badFile) ReadAt(p []byte, at int64) (int, error) {
	if at < b.at+512 && at+int64(len(p)) > b.at && b.at < b.Info().Size() {
		return 0, syscall.EIO
	}
	return b.File.ReadAt(p, at)
}

func TestALogWithABadSectorIsCopiedIntoThePlan(t *testing.T) {
	t.Parallel()
	dir, _, log := bigLog(t)
	plan, planDir := applied(t, badSector{at: 1 << 20}, dir)
	got, err := os.ReadFile(filepath.Join(planDir, "files", "1", file("t-0", 0, ".log")))
	if want := slices.Concat(log.Bytes[:log.Starts[1]], log.Bytes[log.Starts[2]:]); err != nil || !bytes.Equal(got, want) || plan.Spliced != 0 {
		t.Errorf("the plan has %d bytes of the log, want %d: %v", len(got), len(want), err)
	}
}

func TestAChangeInALargeFileThatThePlanLeavesAloneIsRefused(t *testing.T) {
	t.Parallel()
	dir, _, _ := bigLog(t)
	check(t, os.Remove(filepath.Join(dir, file("t-0", 8, ".timeindex"))))
	_, planDir := applied(t, store.Local{}, dir)
	check(t, zero(file("t-0", 0, ".log"), 3<<20, 1).Apply(dir))
	if output, _ := exec.Command("sh", filepath.Join(planDir, "undo.sh")).CombinedOutput(); !bytes.Contains(output, []byte("0.log is not what it was")) {
		t.Errorf("undo.sh says %q", output)
	}
}
