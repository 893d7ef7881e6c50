//go:build unix

package repair

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"kseg/internal/dev/logtest"
	"kseg/internal/input"
	"kseg/internal/logdir"
	"kseg/internal/plan"
	"kseg/internal/rebuild"
	"kseg/internal/store"
)

// bigLog has eight batches of 700 kB, so that its stretches pass the scripts' block of 1 MiB.
func bigLog(t *testing.T) (dir string, log *logtest.Log) {
	t.Helper()
	var batches []logtest.Batch
	for offset := range int64(8) {
		batches = append(batches, logtest.Simple(2, offset, strings.Repeat("an order, ", 70_000)))
	}
	dir = filepath.Join(t.TempDir(), "data")
	check(t, logtest.WriteBatches(filepath.Join(dir, "t-0"), 0, batches...))
	check(t, logtest.WriteBatches(filepath.Join(dir, "t-0"), 8, logtest.Simple(2, 8, "the last")))
	return dir, logtest.NewLog(batches...)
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

func writePlan(t *testing.T, disk store.Store, dir string) (written *plan.Plan, planDir string) {
	t.Helper()
	planDir = filepath.Join(t.TempDir(), "plan")
	files := logdir.NewFiles(t.Context(), store.NewTree(disk))
	_, err := Run(t.Context(), Options{Target: rebuild.Target{Dir: planDir, Disk: rebuild.LocalDisk{}}}, files, input.Resolve(files, dir))
	check(t, err)
	written, err = plan.Read(planDir)
	check(t, err)
	return written, planDir
}

func TestALogWithABadSectorIsCopiedIntoThePlan(t *testing.T) {
	t.Parallel()
	dir, log := bigLog(t)
	_, planDir := writePlan(t, badSector{at: 1 << 20}, dir)
	got, err := os.ReadFile(filepath.Join(planDir, plan.NewFilePath(0, file("t-0", 0, ".log"))))
	if want := slices.Concat(log.Bytes[:log.Starts[1]], log.Bytes[log.Starts[2]:]); err != nil || !bytes.Equal(got, want) {
		t.Errorf("the plan has %d bytes of the log, want %d: %v", len(got), len(want), err)
	}
}

func TestALargeFileThatThePlanLeavesAloneHasAChecksum(t *testing.T) {
	t.Parallel()
	dir, _ := bigLog(t)
	check(t, os.Remove(filepath.Join(dir, file("t-0", 8, ".timeindex"))))
	first, _ := writePlan(t, store.Local{}, dir)
	log, err := os.Open(filepath.Join(dir, file("t-0", 0, ".log")))
	check(t, err)
	defer log.Close()
	got := first.LogDirs[0].Unchanged[file("t-0", 0, ".log")]
	if want, err := plan.Checksum(t.Context(), log, got.Size); err != nil || got.Checksum != want {
		t.Errorf("got %+v, want %s, %v", got, want, err)
	}
}
