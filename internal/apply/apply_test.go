//go:build linux

package apply

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	gocmp "github.com/google/go-cmp/cmp"
	"golang.org/x/sys/unix"

	"kseg/internal/plan"
)

// The node and the plan's files that testdata/plan-v1.json is for, and the node as it must be afterwards.
var (
	before = map[string]string{
		"data/meta.properties": "node 1, disk 1", "data/t-0/0.log": "old log", "data/t-0/0.index": "old index", "data/t-0/9.log": "kept",
		"data/u-0/0.log": "", "data/u-0.stray/5.log": "", "data/u-0.stray/5.log.bak": "renamed log", "data/junk/a": "a", "data/junk/below/b": "b",
		"more/meta.properties": "node 1, disk 2", "more/checkpoint": "old offsets",
	}
	planFiles = map[string]string{
		"plan/files/1/made-0/0.log": "", "plan/files/1/t-0/0.index": "new index", "plan/files/1/t-0/0.log": "new log",
		"plan/files/1/u-0.stray/partition.metadata": "id", "plan/files/2/checkpoint": "new offsets",
	}
	after = map[string]string{
		"data/meta.properties": "node 1, disk 1", "data/t-0/0.log": "new log", "data/t-0/0.index": "new index", "data/t-0/9.log": "kept",
		"data/u-0/5.log": "renamed log", "data/u-0/partition.metadata": "id", "data/made-0/0.log": "",
		"more/meta.properties": "node 1, disk 2", "more/checkpoint": "new offsets",
	}
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func writeFiles(t *testing.T, root string, files map[string]string) {
	t.Helper()
	for name, text := range files {
		check(t, os.MkdirAll(filepath.Dir(filepath.Join(root, name)), 0o750))
		check(t, os.WriteFile(filepath.Join(root, name), []byte(text), 0o640))
	}
}

// newNode gives a directory with the log directories data and more, which are another user's if that can be, and plan.
func newNode(t *testing.T) string {
	t.Helper()
	root, err := filepath.EvalSymlinks(t.TempDir())
	check(t, err)
	writeFiles(t, root, before)
	check(t, os.Truncate(filepath.Join(root, "data/t-0/0.index"), 10<<20))
	check(t, os.Chmod(filepath.Join(root, "data/t-0/0.log"), 0o604))
	check(t, os.Symlink("nowhere", filepath.Join(root, "data/t-0/link")))
	check(t, filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		if err != nil || os.Geteuid() != 0 {
			return err
		}
		return os.Lchown(path, 4321, 4322)
	}))
	sample, err := os.ReadFile("testdata/plan-v1.json")
	check(t, err)
	writeFiles(t, root, planFiles)
	writeFiles(t, root, map[string]string{"plan/plan.json": string(sample)})
	return root
}

type entry struct {
	Text        string
	Size        int64
	Mode        fs.FileMode
	User, Group int
	Modified    time.Time
}

// state describes everything in the log directories.
func state(t *testing.T, root string) map[string]entry {
	t.Helper()
	entries := map[string]entry{}
	for _, dir := range []string{"data", "more"} {
		check(t, filepath.Walk(filepath.Join(root, dir), func(path string, info fs.FileInfo, err error) error {
			if err != nil {
				return err
			}
			like := attributesOf(info)
			e := entry{Mode: like.Mode, User: like.User, Group: like.Group}
			if e.Text, _ = os.Readlink(path); info.Mode().IsRegular() {
				file, err := os.Open(path)
				check(t, err)
				defer file.Close()
				head, err := io.ReadAll(io.LimitReader(file, 100))
				check(t, err)
				e.Text, e.Size, e.Modified = strings.TrimRight(string(head), "\x00"), info.Size(), like.Modified
			}
			entries[path[len(root)+1:]] = e
			return nil
		}))
	}
	return entries
}

func checkApplied(t *testing.T, root string, original map[string]entry) {
	t.Helper()
	texts := map[string]string{}
	for name, e := range state(t, root) {
		want := cmp.Or(original[name].Mode, 0o640)
		if e.Mode.IsDir() {
			want = fs.ModeDir | 0o750
		} else {
			texts[name] = e.Text
		}
		if e.Mode != want || e.User != original["data"].User || e.Group != original["data"].Group || strings.Contains(name, "kseg") {
			t.Errorf("%s is %+v", name, e)
		}
	}
	if diff := gocmp.Diff(after, texts); diff != "" {
		t.Errorf("applied (-want +got):\n%s", diff)
	}
}

func checkSame(t *testing.T, root string, want map[string]entry) {
	t.Helper()
	if diff := gocmp.Diff(want, state(t, root)); diff != "" {
		t.Errorf("the log directories differ (-want +got):\n%s", diff)
	}
}

func runOn(t *testing.T, disk *testDisk, undo bool, logDirs ...string) error {
	t.Helper()
	return Run(t.Context(), Options{
		PlanDir: filepath.Join(disk.root, "plan"), LogDirs: logDirs, Undo: undo, Disk: disk,
		OnChecked: func([]LogDir) error { return nil }, Progress: func(int64, int64) {},
	})
}

// Each operation fails once by itself, and once as a kill, after which no other succeeds.
func TestEitherCommandFinishesAfterAnyOperationFails(t *testing.T) {
	t.Parallel()
	for bits := range 8 {
		apart, undoFirst, undoSecond := bits&1 > 0, bits&2 > 0, bits&4 > 0
		if testing.Short() && bits != 5 {
			continue
		}
		t.Run(fmt.Sprintf("apart=%v,undo=%v,then undo=%v", apart, undoFirst, undoSecond), func(t *testing.T) {
			t.Parallel()
			for n := 1; !t.Failed(); n++ {
				root := newNode(t)
				original := state(t, root)
				if undoFirst {
					check(t, runOn(t, newDisk(t, root, apart), false))
				}
				start, disk := state(t, root), newDisk(t, root, apart)
				disk.failAt, disk.killed = n, undoSecond == (n%2 == 0)
				err := runOn(t, disk, undoFirst)
				if disk.count < n {
					if check(t, err); n < 20 {
						t.Errorf("only %d operations", n)
					}
					return
				}
				// Only a lock file may be left behind without a word.
				if err == nil && filepath.Base(disk.failed) != plan.LockName {
					t.Errorf("the failure of operation %d, on %s, was not reported", n, disk.failed)
				}
				for _, dir := range []string{"data", "more"} {
					if _, unfinished := errors.AsType[*UnfinishedError](err); !unfinished || !exists(filepath.Join(root, dir, plan.UnfinishedName)) {
						_ = os.Remove(filepath.Join(root, dir, plan.LockName))
					}
				}
				if _, unfinished := errors.AsType[*UnfinishedError](err); err != nil && !unfinished {
					checkSame(t, root, start)
				}
				disk.failAt, disk.killed = 0, false
				if check(t, runOn(t, disk, undoSecond)); !undoSecond {
					checkApplied(t, root, original)
					check(t, runOn(t, disk, true))
				}
				if checkSame(t, root, original); t.Failed() {
					t.Logf("operation %d failed, on %s", n, disk.failed)
				}
				check(t, os.RemoveAll(root))
			}
		})
	}
}

func TestAPlanCanBeTriedOnACopyAndRunTwice(t *testing.T) {
	t.Parallel()
	root, broker := newNode(t), newNode(t)
	original, disk := state(t, broker), newDisk(t, root, false)
	check(t, runOn(t, disk, false))
	// They are told apart by their meta.properties.
	dirs := []string{filepath.Join(broker, "more"), filepath.Join(broker, "data")}
	for range 2 {
		check(t, runOn(t, disk, false, dirs...))
		checkApplied(t, broker, original)
	}
	if got := state(t, broker)["data/t-0/0.log"].Modified; !got.Equal(time.Date(2026, 9, 21, 10, 0, 0, 0, time.UTC)) {
		t.Errorf("the new log is of %v", got)
	}
	for range 2 {
		check(t, runOn(t, disk, true, dirs...))
		checkSame(t, broker, original)
	}
}

func TestAnyDifferenceIsRefusedBeforeTheFirstChange(t *testing.T) {
	t.Parallel()
	sample, err := os.ReadFile("testdata/plan-v1.json")
	check(t, err)
	for _, c := range []struct{ name, text, want string }{
		{"more/meta.properties", "node 2, disk 2", "has another meta.properties"},
		{"data/t-0/0.log", "OLD LOG", "0.log: was different"},
		{"data/t-0/9.log", "longer", "9.log: was different"},
		{"data/t-0/10.log", "", "10.log: was not there"},
		{"data/.kafka_cleanshutdown", "", "was not there"},
		{"data/u-0/7.log", "records", "u-0: was different"},
		{"more/checkpoint", "later", "checkpoint: was different"},
		{"plan/files/2/checkpoint", "NEW OFFSETS", "is missing from the plan, or damaged"},
		{"plan/aside/2/checkpoint", "another", "is in the way"},
		{"plan/plan.json", string(sample[:100]), "is damaged, or not a plan"},
		{"plan/plan.json", `{"version":3,"logDirs":7}`, "has format version 3"},
		{"plan/plan.json", strings.Replace(string(sample), `"junk"`, `"../more"`, 1), "is not valid"},
	} {
		root := newNode(t)
		writeFiles(t, root, map[string]string{c.name: c.text})
		start := state(t, root)
		if err := runOn(t, newDisk(t, root, false), false); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", c.name, err, c.want)
		}
		checkSame(t, root, start)
	}
}

func TestRoom(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name      string
		apart     bool
		log, plan int64
		fits      bool
	}{
		{"what leaves a full disk makes room, and a sparse index takes little", true, 0, 200 << 10, true},
		{"the plan's disk is full", true, 1 << 30, 4 << 10, false},
		{"on one full disk, the new files are moved", false, 0, 0, true},
	} {
		root := newNode(t)
		original, disk := state(t, root), newDisk(t, root, c.apart)
		disk.free = [2]int64{c.log, c.plan}
		err := runOn(t, disk, false)
		if c.fits {
			check(t, err)
			checkApplied(t, root, original)
			check(t, runOn(t, newDisk(t, root, c.apart), true))
		} else if err == nil || !strings.Contains(err.Error(), "are needed") {
			t.Errorf("%s: got %v", c.name, err)
		}
		checkSame(t, root, original)
	}
}

// A lock on an open file conflicts with Java's kind even within one process.
func TestTheBrokersLockIsRespectedAndHeld(t *testing.T) {
	t.Parallel()
	root := newNode(t)
	file, err := os.Create(filepath.Join(root, "more", plan.LockName))
	check(t, err)
	defer file.Close()
	lock := func(kind int16) error { return unix.FcntlFlock(file.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: kind}) }
	start := state(t, root)
	for _, kind := range []int16{unix.F_WRLCK, unix.F_RDLCK} {
		check(t, lock(kind))
		if err := runOn(t, newDisk(t, root, false), false); !errors.Is(err, errLocked) {
			t.Errorf("got %v", err)
		}
	}
	check(t, lock(unix.F_UNLCK))
	checkSame(t, root, start)
	check(t, Run(t.Context(), Options{
		PlanDir: filepath.Join(root, "plan"), Disk: LocalDisk{}, OnChecked: func([]LogDir) error { return nil },
		Progress: func(int64, int64) {
			if lock(unix.F_WRLCK) == nil {
				t.Error("a broker could take the lock")
			}
		},
	}))
}
