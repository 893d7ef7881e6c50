//go:build linux

package apply

import (
	"errors"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"kseg/internal/plan"
)

// testDisk fails an operation, and can put the plan on a disk of its own. It syncs
// nothing, but fails the test for any change that a power cut could make harmful.
type testDisk struct {
	LocalDisk
	t     *testing.T
	root  string
	apart bool
	// free is that of the log's disk, and of the plan's if it is apart.
	free [2]int64

	mutex         sync.Mutex
	failAt, count int
	killed        bool
	failed        string
	// unsynced has the files that were written, and the directories that gained or lost a name, since their last sync.
	unsynced map[string]bool
	// arrived has the directory that a copy was last named in, by that name.
	arrived map[string]string
}

var errInjected = errors.New("injected failure")

func newDisk(t *testing.T, root string, apart bool) *testDisk {
	t.Helper()
	return &testDisk{t: t, root: root, apart: apart, free: [2]int64{1 << 30, 1 << 30}, unsynced: map[string]bool{}, arrived: map[string]string{}}
}

func (d *testDisk) do(path string, operation func() error) error {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if d.count++; d.count == d.failAt {
		d.failed = path
	}
	if d.count == d.failAt || d.killed && d.count > d.failAt {
		return errInjected
	}
	return operation()
}

func (d *testDisk) device(path string) uint64 {
	if d.apart && strings.HasPrefix(path, filepath.Join(d.root, "plan")) {
		return 1
	}
	return 0
}

func (d *testDisk) Space(dir string) (Space, error) {
	return Space{d.device(dir), d.free[d.device(dir)]}, nil
}

func (d *testDisk) Mkdir(path string) error {
	return d.do(path, func() error {
		if d.free[d.device(path)] == 0 && filepath.Base(path) == plan.UnfinishedName {
			return syscall.ENOSPC
		}
		d.unsynced[filepath.Dir(path)] = true
		return d.LocalDisk.Mkdir(path)
	})
}

func (d *testDisk) Symlink(target, path string) error {
	return d.do(path, func() error { return d.LocalDisk.Symlink(target, path) })
}

func (d *testDisk) SetAttributes(path string, like Attributes) error {
	return d.do(path, func() error { return d.LocalDisk.SetAttributes(path, like) })
}

func (d *testDisk) Sync(path string) error {
	return d.do(path, func() error {
		delete(d.unsynced, path)
		return nil
	})
}

func (d *testDisk) Rename(from, to string) error {
	return d.do(from, func() error {
		if d.device(from) != d.device(to) {
			return syscall.EXDEV
		}
		if filepath.Base(from) == temporaryName && d.unsynced[from] {
			d.t.Errorf("%s gets its name before it is synced", to)
		}
		for _, path := range []string{from, to} {
			if name, _ := filepath.Rel(d.root, path); filepath.IsLocal(name) && !strings.HasPrefix(name, "plan") &&
				!exists(filepath.Join(d.root, name[:len("data")], plan.UnfinishedName)) {
				d.t.Errorf("%s changes while a broker could start", path)
			}
		}
		if d.unsynced[from] {
			delete(d.unsynced, from)
			d.unsynced[to] = true
		}
		d.unsynced[filepath.Dir(from)], d.unsynced[filepath.Dir(to)], d.arrived[filepath.Base(to)] = true, true, filepath.Dir(to)
		return d.LocalDisk.Rename(from, to)
	})
}

func (d *testDisk) Remove(path string) error {
	return d.do(path, func() error {
		switch name := filepath.Base(path); {
		case name == plan.UnfinishedName && d.failAt == 0:
			for unsynced := range d.unsynced {
				if exists(unsynced) && !strings.Contains(unsynced, plan.UnfinishedName) {
					d.t.Errorf("a broker may start before %s is synced", unsynced)
				}
			}
		case name == "0.index" && d.unsynced[d.arrived[name]] && d.arrived[name] != filepath.Dir(path):
			d.t.Errorf("%s is removed before its copy's name is synced", path)
		}
		delete(d.unsynced, path)
		return d.LocalDisk.Remove(path)
	})
}

func (d *testDisk) Create(path string) (file File, err error) {
	err = d.do(path, func() error {
		if d.free[d.device(path)] == 0 && !d.apart && filepath.Base(path) == temporaryName {
			return syscall.ENOSPC
		}
		file, err = d.LocalDisk.Create(path)
		return err
	})
	return testFile{file, d, path}, err
}

type testFile struct {
	File
	disk *testDisk
	path string
}

func (f testFile) WriteAt(p []byte, position int64) (n int, err error) {
	err = f.disk.do(f.path, func() error {
		f.disk.unsynced[f.path] = true
		n, err = f.File.WriteAt(p, position)
		return err
	})
	return n, err
}

func (f testFile) Truncate(size int64) error {
	return f.disk.do(f.path, func() error { return f.File.Truncate(size) })
}
