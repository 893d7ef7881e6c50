package repair

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"kseg/internal/dev/faulty"
	"kseg/internal/dev/faultydisk"
	"kseg/internal/dev/logtest"
	"kseg/internal/input"
	"kseg/internal/logdir"
	"kseg/internal/rebuild"
	"kseg/internal/store"
)

// smallNode has a damaged log, and is no whole node.
func smallNode(t *testing.T) string {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "data")
	check(t, logtest.WriteBatches(filepath.Join(dir, "t-0"), 0, logtest.Simple(2, 0, "a"), logtest.Simple(2, 1, "b"), logtest.Simple(2, 2, "c")))
	check(t, zero(file("t-0", 0, ".log"), 95, 10).Apply(dir))
	return dir
}

func filesBelow(t *testing.T, root string) map[string]string {
	t.Helper()
	files := map[string]string{}
	check(t, filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		data, _ := os.ReadFile(path)
		files[path] = string(data)
		return err
	}))
	return files
}

func TestAFaultAtAnyOperationIsAnErrorAndLeavesNothing(t *testing.T) {
	t.Parallel()
	dir, parent := smallNode(t), t.TempDir()
	for n := int64(1); ; n++ {
		fault := &faulty.Fault{N: n}
		options := Options{Target: rebuild.Target{Dir: filepath.Join(parent, "new", "plan"), Disk: faultydisk.Disk{Fault: fault}}}
		files := logdir.NewFiles(t.Context(), store.NewTree(faulty.Store{Store: store.Local{}, Fault: fault}))
		plan, err := Run(t.Context(), options, files, input.Resolve(files, dir))
		if !fault.Struck() {
			if check(t, err); n < 40 || len(plan.Steps) != 3 {
				t.Errorf("%d operations give the steps %+v", n, plan.Steps)
			}
			return
		}
		if left := filesBelow(t, parent); !errors.Is(err, faulty.ErrInjected) || len(left) > 1 {
			t.Fatalf("operation %d failed: the error is %v, and %q are left", n, err, slices.Collect(maps.Keys(left)))
		}
	}
}

type smallDisk struct{ rebuild.LocalDisk }

func (smallDisk) FreeBytes(string) (int64, bool) { return 1000, true }

func TestRoomIsCheckedFirstAndACancelledRunLeavesNothing(t *testing.T) {
	t.Parallel()
	dir, parent := smallNode(t), t.TempDir()
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	for want, ctx := range map[string]context.Context{"its disk has 1000 free": t.Context(), "canceled": cancelled} {
		files := logdir.LocalFiles(t.Context())
		_, err := Run(ctx, Options{Target: rebuild.Target{Dir: filepath.Join(parent, "plan"), Disk: smallDisk{}}}, files, input.Resolve(files, dir))
		if !strings.Contains(fmt.Sprint(err), want) || len(filesBelow(t, parent)) > 1 {
			t.Errorf("the error is %v, want %q", err, want)
		}
	}
}
