package rebuild

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"kseg/internal/logdir"
	"kseg/internal/store"
)

// Stage is a new directory under a hidden name beside its target, so that a full disk or a kill never leaves a
// half-made one.
type Stage struct {
	// Dir is where the files are until they are published.
	Dir string

	disk Disk
	// target is the real path that Publish gives the directory.
	target string
	// givenPath is the target as it was given.
	givenPath string
	// madeParents are the directories that were made to hold the target, and madeSubdirs those made in it.
	madeParents, madeSubdirs []string
}

// privateMode is the mode of the new directories, which hold records and may hold passwords.
const privateMode = 0o700

// Location is the real path that the directory will have.
func (t Target) Location() string {
	existing, missing := existingAncestor(trimSeparators(t.Dir))
	return filepath.Join(store.RealPath(existing), missing)
}

// CheckRoom refuses a directory whose disk has no room for so many bytes.
func (t Target) CheckRoom(bytes int64) error {
	existing, _ := existingAncestor(trimSeparators(t.Dir))
	if free, known := t.Disk.FreeBytes(existing); known && free < bytes {
		return fmt.Errorf("%s: needs %d bytes, and its disk has %d free; nothing was written, so choose another disk", t.Dir, bytes, free)
	}
	return nil
}

// NewStage starts the directory. Discard it when done, also after Publish.
func (t Target) NewStage() (*Stage, error) {
	s := &Stage{disk: t.Disk, target: t.Location(), givenPath: t.Dir}
	parent := filepath.Dir(s.target)
	hidden := filepath.Join(parent, ".kseg-"+rand.Text()[:10])
	err := s.mkdirAll(parent, 0o755, &s.madeParents)
	if err == nil {
		err = t.Disk.Mkdir(hidden, privateMode)
	}
	if err != nil {
		s.Discard()
		return nil, s.wrapError(err)
	}
	s.Dir = hidden
	return s, nil
}

func (s *Stage) mkdirAll(dir string, mode fs.FileMode, made *[]string) error {
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := s.mkdirAll(filepath.Dir(dir), mode, made); err != nil {
		return err
	}
	// Another run may be making the same parent.
	err := s.disk.Mkdir(dir, mode)
	if err == nil {
		*made = append(*made, dir)
	} else if errors.Is(err, fs.ErrExist) {
		return nil
	}
	return err
}

func (s *Stage) wrapError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: cannot be written, and nothing of it is left: %w", s.givenPath, logdir.Cause(err))
}

// StagedFile is a file being written.
type StagedFile struct {
	stage *Stage
	path  string
	file  DiskFile
	// SkipSync makes Finish leave out the sync, for a file that is checked and synced before its use.
	SkipSync bool
}

// Create starts a file. name may lead through directories, which are made.
func (s *Stage) Create(name string) (*StagedFile, error) {
	path := filepath.Join(s.Dir, name)
	if err := s.mkdirAll(filepath.Dir(path), privateMode, &s.madeSubdirs); err != nil {
		return nil, s.wrapError(err)
	}
	file, err := s.disk.Create(path)
	if err != nil {
		return nil, s.wrapError(err)
	}
	return &StagedFile{stage: s, path: path, file: file}, nil
}

func (f *StagedFile) Write(p []byte) (int, error) {
	n, err := f.file.Write(p)
	return n, f.stage.wrapError(err)
}

// Finish syncs and closes the file, with the mode, time and owner of model.
func (f *StagedFile) Finish(model fs.FileInfo) error {
	file := f.file
	f.file = nil
	err := copyAttributes(f.path, model)
	if err == nil && !f.SkipSync {
		err = file.Sync()
	}
	return f.stage.wrapError(cmp.Or(err, file.Close()))
}

// Abandon closes a file that was not finished.
func (f *StagedFile) Abandon() {
	if f != nil && f.file != nil {
		_ = f.file.Close() // The whole stage is about to be removed.
		f.file = nil
	}
}

func copyAttributes(path string, model fs.FileInfo) error {
	keepOwner(path, model)
	if err := os.Chtimes(path, model.ModTime(), model.ModTime()); err != nil {
		return err
	}
	return os.Chmod(path, model.Mode().Perm())
}

// Write makes a whole file, with the mode, time and owner of model.
func (s *Stage) Write(name string, data []byte, model fs.FileInfo) error {
	file, err := s.Create(name)
	if err != nil {
		return err
	}
	defer file.Abandon()
	if _, err := file.Write(data); err != nil {
		return err
	}
	return file.Finish(model)
}

// Publish gives the directory its name, and the mode and owner of model unless that is nil.
func (s *Stage) Publish(ctx context.Context, model fs.FileInfo) (err error) {
	for _, dir := range append(s.madeSubdirs, s.Dir) {
		if err = s.disk.SyncDir(dir); err != nil {
			break
		}
	}
	if err == nil && model != nil {
		err = copyAttributes(s.Dir, model)
	}
	if err := cmp.Or(context.Cause(ctx), s.wrapError(err)); err != nil {
		return err
	}
	if err := s.disk.Rename(s.Dir, s.target); err != nil {
		return s.wrapError(err)
	}
	s.Dir = s.target
	for _, made := range append(s.madeParents, s.target) {
		if err := s.disk.SyncDir(filepath.Dir(made)); err != nil {
			return s.wrapError(err)
		}
	}
	s.Dir, s.madeParents = "", nil
	return nil
}

// Discard removes what has not been published. It ignores errors, since there is no caller to report them to.
func (s *Stage) Discard() {
	if s.Dir != "" {
		_ = os.Chmod(s.Dir, privateMode)
		_ = os.RemoveAll(s.Dir)
	}
	for _, dir := range slices.Backward(s.madeParents) {
		_ = os.Remove(dir)
	}
	s.Dir, s.madeParents = "", nil
}
