package apply

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"kseg/internal/sparse"
)

// temporaryName is what a copy is called until it is whole and synced. A broker ignores it.
const temporaryName = "kseg.incoming"

// move takes a file or a directory to another path, which may be on another disk.
type move struct {
	from, to string
	// size is the disk space that it takes.
	size int64
	// attributes is set for a new file or directory, and gives its owner, mode and time.
	attributes *Attributes
	// keepsSource leaves the plan its own copy of a new file, so that the plan can be tried on a copy of the node first.
	keepsSource bool
}

// move renames if it can. Otherwise it copies, and then removes the source unless that is to be kept.
func (r *run) move(m move) error {
	info, err := os.Lstat(m.from)
	if err != nil {
		return err
	}
	like := attributesOf(info)
	if m.attributes != nil {
		like = *m.attributes
	}
	if !m.keepsSource && !exists(m.to) {
		if err := r.renameWithAttributes(m); !errors.Is(err, syscall.EXDEV) {
			return err
		}
	}
	if info.IsDir() {
		err = r.moveEntries(m, like)
	} else {
		err = r.copy(m, info, like)
	}
	if err != nil || m.keepsSource {
		return err
	}
	if err := r.Disk.Sync(filepath.Dir(m.to)); err != nil {
		return err
	}
	return r.Disk.Remove(m.from)
}

func (r *run) renameWithAttributes(m move) error {
	if m.attributes != nil {
		if err := r.Disk.SetAttributes(m.from, *m.attributes); err != nil {
			return err
		}
		if err := r.Disk.Sync(m.from); err != nil {
			return err
		}
	}
	return r.Disk.Rename(m.from, m.to)
}

func (r *run) rename(m move) error {
	if exists(m.to) {
		return fmt.Errorf("%s: is in the way of %s", m.to, m.from)
	}
	if err := r.Disk.Rename(m.from, m.to); err != nil {
		return err
	}
	// The directory may be the next to be renamed.
	return r.Disk.Sync(filepath.Dir(m.to))
}

// moveEntries moves a directory's entries into the directory with the new name, which an interrupted move may have made
// already.
func (r *run) moveEntries(m move, like Attributes) error {
	if err := r.mkdirLike(m.to, like); err != nil {
		return err
	}
	for _, dir := range []string{m.from, m.to} {
		if err := r.removeTemporary(dir); err != nil {
			return err
		}
	}
	entries, err := os.ReadDir(m.from)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if err := r.move(move{from: filepath.Join(m.from, entry.Name()), to: filepath.Join(m.to, entry.Name())}); err != nil {
			return err
		}
	}
	return r.Disk.Sync(m.to)
}

// copy copies a file or link to the new name. If a file is there already, it must be equal to the source.
func (r *run) copy(m move, info fs.FileInfo, like Attributes) error {
	if exists(m.to) {
		content, err := r.contentOf(m.from, true)
		if err != nil {
			return err
		}
		if err := r.checkContent(m.to, content); err != nil {
			return err
		}
		return r.Disk.SetAttributes(m.to, like)
	}
	return r.createAtomically(m.to, like, func(temporary string) error {
		if info.Mode().Type() != fs.ModeSymlink {
			return r.copyBytes(m.from, temporary, info.Size())
		}
		target, err := os.Readlink(m.from)
		if err != nil {
			return err
		}
		return r.Disk.Symlink(target, temporary)
	})
}

// copyBytes writes no page of zeros, so that a sparse index stays small.
func (r *run) copyBytes(from, to string, size int64) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	file, err := r.Disk.Create(to)
	if err != nil {
		return err
	}
	err = sparse.EachDataRun(r.ctx, source, sparse.DataEnd(source, size), func(position int64, run []byte) error {
		_, err := file.WriteAt(run, position)
		return err
	})
	if err == nil {
		err = file.Truncate(size)
	}
	return errors.Join(err, file.Close())
}

// createAtomically creates a file or link under the temporary name, and renames it to path once it is on the disk.
func (r *run) createAtomically(path string, like Attributes, create func(temporary string) error) error {
	temporary := filepath.Join(filepath.Dir(path), temporaryName)
	if err := create(temporary); err != nil {
		return err
	}
	if err := r.Disk.SetAttributes(temporary, like); err != nil {
		return err
	}
	if like.Mode.Type() != fs.ModeSymlink {
		if err := r.Disk.Sync(temporary); err != nil {
			return err
		}
	}
	return r.Disk.Rename(temporary, path)
}

// removeTemporary removes the half-made copy of a run that was cut off.
func (r *run) removeTemporary(dir string) error {
	if temporary := filepath.Join(dir, temporaryName); exists(temporary) {
		return r.Disk.Remove(temporary)
	}
	return nil
}

// mkdirLike makes a directory with these attributes, unless it is there, and syncs its parent.
func (r *run) mkdirLike(path string, like Attributes) error {
	if !exists(path) {
		if err := r.createAtomically(path, like, r.Disk.Mkdir); err != nil {
			return err
		}
	}
	return r.Disk.Sync(filepath.Dir(path))
}

// removeNewDir takes back a directory that the plan has added. Its files have gone back into the plan.
func (r *run) removeNewDir(m move) error { return r.Disk.Remove(m.to) }

// mkdirAll makes a directory of the plan, and adds the directories that must be synced to changed.
func (r *run) mkdirAll(dir string, changed map[string]bool) error {
	if dir == r.PlanDir || changed[dir] {
		return nil
	}
	if err := r.mkdirAll(filepath.Dir(dir), changed); err != nil {
		return err
	}
	if changed[filepath.Dir(dir)] = true; exists(dir) {
		return nil
	}
	return r.Disk.Mkdir(dir)
}
