//go:build unix

package clitest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"kseg/cmd"
	"kseg/internal/dev/disktest"
	"kseg/internal/dev/logtest"
)

// threeDisks has two partitions on each, of which the second has a damaged batch.
func threeDisks(t *testing.T) (dirs []string) {
	t.Helper()
	root := t.TempDir()
	for number := range 6 {
		dir := filepath.Join(root, fmt.Sprint("disk", number/2))
		partition := filepath.Join(dir, fmt.Sprint("orders-", number))
		if err := logtest.WriteOrders(partition, &logtest.Orders{PerBatch: 10}, 50_000); err != nil {
			t.Fatal(err)
		}
		if number%2 == 0 {
			continue
		}
		data, err := os.ReadFile(logtest.Path(partition, 0, ".log"))
		if err != nil {
			t.Fatal(err)
		}
		data[100] ^= 1
		if err := os.WriteFile(logtest.Path(partition, 0, ".log"), data, 0o600); err != nil {
			t.Fatal(err)
		}
		dirs = append(dirs, dir)
	}
	return dirs
}

func ksegOnDisks(disks disktest.Store, args ...string) result {
	var both bytes.Buffer
	exit := cmd.Run(context.Background(), slices.Concat([]string{"kseg"}, args, disks.Dirs), cmd.Streams{Out: &both, Err: &both, Disk: disks})
	return result{args: args, stdout: both.String(), exit: exit}
}

func TestAllDisksAreReadAtOnceAndTheOutputKeepsItsOrder(t *testing.T) {
	t.Parallel()
	dirs := threeDisks(t)
	for _, args := range [][]string{{"verify", "-o", "json"}, {"stats", "-o", "json"}, {"stats", "--segments"}} {
		// No disk gives a byte of a log before the next disk has been asked for its last log.
		reached := []chan struct{}{make(chan struct{}), make(chan struct{}), make(chan struct{}), make(chan struct{})}
		close(reached[3])
		var once [3]sync.Once
		got := ksegOnDisks(disktest.Store{Dirs: dirs, BeforeRead: func(_ context.Context, disk int, path string, _ int) error {
			if !strings.HasSuffix(path, ".log") {
				return nil
			}
			select {
			case <-reached[disk+1]:
			case <-time.After(time.Minute):
				return errors.New("the disks are read in turn")
			}
			if strings.Contains(path, fmt.Sprint("orders-", 2*disk+1)) {
				once[disk].Do(func() { close(reached[disk]) })
			}
			return nil
		}}, args...)
		want := ksegOnDisks(disktest.Store{}, slices.Concat(args, dirs)...)
		if got.stdout != want.stdout || got.exit != 1 {
			t.Errorf("got %v\nwant %v", got, want)
		}
		first, second, third := strings.Index(got.stdout, "orders-1"), strings.Index(got.stdout, "orders-3"), strings.Index(got.stdout, "orders-5")
		if first < 0 || second < first || third < second {
			t.Errorf("the damage is not in order: %v", got)
		}
	}
}

func TestOneJobReadsOneDiskAtATime(t *testing.T) {
	t.Parallel()
	var last atomic.Int64
	got := ksegOnDisks(disktest.Store{Dirs: threeDisks(t), BeforeRead: func(_ context.Context, disk int, path string, _ int) error {
		if strings.HasSuffix(path, ".log") && last.Swap(int64(disk)) > int64(disk) {
			return errors.New("a later disk was read first")
		}
		return nil
	}}, "stats", "--jobs", "1")
	if got.exit != 1 || last.Load() != 2 {
		t.Error(got)
	}
}

func TestADiskThatFailsLeavesTheOthersChecked(t *testing.T) {
	t.Parallel()
	got := ksegOnDisks(disktest.Store{Dirs: threeDisks(t), BeforeRead: func(_ context.Context, disk int, _ string, _ int) error {
		if disk == 1 {
			return errors.New("the disk is gone")
		}
		return nil
	}}, "verify")
	if got.exit != 2 || !strings.Contains(got.stdout, "the disk is gone") || !strings.Contains(got.stdout, "orders-1") || !strings.Contains(got.stdout, "orders-5") {
		t.Error(got)
	}
}

func TestAClusterOnSeveralDisksGetsTheSameAnswers(t *testing.T) {
	t.Parallel()
	dirs := glob(t, root, "testdata", "cluster", "node-*", "*")
	dirs = slices.DeleteFunc(dirs, func(dir string) bool { return filepath.Ext(dir) != "" })
	disks := disktest.Store{Dirs: dirs, BeforeRead: func(context.Context, int, string, int) error { return nil }}
	for _, command := range []string{"verify -v", "stats --retention --cleaner --all-replicas", "stats --reclaimable", "stats --by node"} {
		args := strings.Fields(command + " -o json --now " + now)
		got, want := ksegOnDisks(disks, args...), ksegOnDisks(disktest.Store{}, slices.Concat(args, dirs)...)
		if got.stdout != want.stdout || got.exit != want.exit || got.exit > 1 {
			t.Errorf("got %v\nwant %v", got, want)
		}
	}
}
