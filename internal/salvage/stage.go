package salvage

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"kseg/internal/logdir"
	"kseg/internal/store"
)

// stage is the new directory under a hidden name beside its own, so that a full
// disk or a kill never leaves a half-made one. In a dry run it has no dir, and
// its files go nowhere.
type stage struct {
	dir, target string
	// shown is the target as it was given.
	shown string
	// model is the directory whose mode and owner the new one takes, or nil.
	model fs.FileInfo
}

func newStage(options Options, p *logdir.Partition) (*stage, error) {
	if options.DryRun {
		return &stage{}, nil
	}
	existing, missing := existingAncestor(trimSeparators(options.Dir))
	s := &stage{target: filepath.Join(store.RealPath(existing), missing), shown: options.Dir}
	if !p.Lone {
		s.model, _ = os.Stat(p.Dir)
	}
	parent := filepath.Dir(s.target)
	err := os.MkdirAll(parent, 0o755)
	if err == nil {
		s.dir, err = os.MkdirTemp(parent, ".kseg-salvage-")
	}
	return s, s.failed(err)
}

func (s *stage) failed(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: cannot be written, and nothing of it is left: %w", s.shown, logdir.Cause(err))
}

// stagedFile is a file being written.
type stagedFile struct {
	stage *stage
	file  *os.File
}

func (s *stage) create(name string) (*stagedFile, error) {
	if s.dir == "" {
		return &stagedFile{stage: s}, nil
	}
	file, err := os.OpenFile(filepath.Join(s.dir, name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	return &stagedFile{s, file}, s.failed(err)
}

func (f *stagedFile) Write(p []byte) (int, error) {
	if f.file == nil {
		return io.Discard.Write(p)
	}
	n, err := f.file.Write(p)
	return n, f.stage.failed(err)
}

// finish syncs and closes the file, with the mode, time and owner of model.
func (f *stagedFile) finish(model fs.FileInfo) error {
	if f.file == nil {
		return nil
	}
	file := f.file
	f.file = nil
	err := imitate(file.Name(), model)
	return f.stage.failed(cmp.Or(err, file.Sync(), file.Close()))
}

func (f *stagedFile) abandon() {
	if f != nil && f.file != nil {
		_ = f.file.Close() // The whole stage is about to be removed.
	}
}

func imitate(path string, model fs.FileInfo) error {
	keepOwner(path, model)
	return cmp.Or(os.Chtimes(path, model.ModTime(), model.ModTime()), os.Chmod(path, model.Mode().Perm()))
}

// write makes a whole file, like the one at modelPath, or else like fallback.
func (s *stage) write(name string, data []byte, modelPath string, fallback fs.FileInfo) error {
	file, err := s.create(name)
	if err != nil {
		return err
	}
	if _, err := file.Write(data); err != nil {
		file.abandon()
		return err
	}
	if model, err := os.Stat(modelPath); err == nil {
		fallback = model
	}
	return file.finish(fallback)
}

func (s *stage) publish(ctx context.Context) error {
	err := syncDir(s.dir)
	if s.model != nil {
		err = cmp.Or(err, imitate(s.dir, s.model))
	} else {
		err = cmp.Or(err, os.Chmod(s.dir, 0o755))
	}
	if err := cmp.Or(context.Cause(ctx), s.failed(err)); err != nil {
		return err
	}
	// Go's Rename refuses to replace a directory that has appeared in the meantime.
	if err := os.Rename(s.dir, s.target); err != nil {
		return s.failed(err)
	}
	s.dir = s.target
	if err := syncDir(filepath.Dir(s.target)); err != nil {
		return s.failed(err)
	}
	s.dir = ""
	return nil
}

// discard removes what has not been published. There is no one to tell if that fails too.
func (s *stage) discard() {
	if s.dir != "" {
		_ = os.Chmod(s.dir, 0o700)
		_ = os.RemoveAll(s.dir)
	}
}
