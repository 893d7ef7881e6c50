package apply

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"kseg/internal/plan"
)

func (d *logDir) unfinishedPath() string { return filepath.Join(d.Path, plan.UnfinishedName) }

// markUnfinished keeps a broker from starting on the directory.
func (d *logDir) markUnfinished() error {
	if len(d.Steps) == 0 && !d.resuming {
		return nil
	}
	switch err := d.Disk.Mkdir(d.unfinishedPath()); {
	case errors.Is(err, syscall.ENOSPC):
		// A short link takes no block of a full disk, and a broker takes it for a directory.
		if err := d.Disk.Symlink(".", d.unfinishedPath()); err != nil {
			return err
		}
	case err == nil:
		// The path only helps verify to name the plan, so a disk with no room for it is no failure.
		if err := d.writePlanPath(); err != nil && !errors.Is(err, syscall.ENOSPC) {
			return err
		}
	case !errors.Is(err, fs.ErrExist):
		return err
	}
	return d.Disk.Sync(d.Path)
}

// writePlanPath puts the plan's path into the directory that marks the run as unfinished.
func (d *logDir) writePlanPath() error {
	file, err := d.Disk.Create(filepath.Join(d.unfinishedPath(), plan.PlanPathName))
	if err != nil {
		return err
	}
	_, err = file.WriteAt([]byte(d.PlanDir), 0)
	return errors.Join(err, file.Close())
}

func (d *logDir) markFinished() error {
	info, err := os.Lstat(d.unfinishedPath())
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if location := filepath.Join(d.unfinishedPath(), plan.PlanPathName); err == nil && info.IsDir() && exists(location) {
		err = d.Disk.Remove(location)
	}
	if err != nil {
		return err
	}
	if err := d.Disk.Remove(d.unfinishedPath()); err != nil {
		return err
	}
	return d.Disk.Sync(d.Path)
}

// lock takes the broker's own lock. A clean shutdown removes that file, so one may have to be made for the run.
func (d *logDir) lock() (unlock func(), err error) {
	path := filepath.Join(d.Path, plan.LockName)
	made := !exists(path)
	if made && d.DryRun {
		return func() {}, nil
	}
	if made {
		file, err := d.Disk.Create(path)
		if err != nil {
			return nil, err
		}
		// If a kill leaves the file behind, the broker must be able to open it.
		if err := errors.Join(file.Close(), d.Disk.SetAttributes(path, d.attributes.forFileInside())); err != nil {
			return nil, errors.Join(err, d.Disk.Remove(path))
		}
	}
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	if err := lockFile(file); err != nil {
		file.Close()
		return nil, fmt.Errorf("%s: %w", d.Path, err)
	}
	return func() {
		if made || d.resuming && !d.plan.HadLock && !d.DryRun {
			_ = d.Disk.Remove(path) // An empty lock file does no harm.
		}
		file.Close()
	}, nil
}

var errLocked = errors.New("is locked by a running broker, or by another kseg; stop that first")
