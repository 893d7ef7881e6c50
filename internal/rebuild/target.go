package rebuild

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"kseg/internal/logdir"
	"kseg/internal/store"
)

// Target is the new directory that a command writes.
type Target struct {
	// Dir may be empty in a dry run.
	Dir    string
	DryRun bool
	Disk   Disk
	// GivenPaths are the paths that the user gave. Nothing is written below one.
	GivenPaths []string
}

// Check refuses a directory whose creation would change one of the input directories, or stop a broker.
func (t Target) Check(ctx context.Context, inputs ...string) error {
	dir, inputs := t.Dir, slices.Concat(inputs, t.GivenPaths)
	if dir == "" {
		return nil
	}
	if store.IsURL(dir) {
		return fmt.Errorf("%s: is not on a local disk; --to names a new directory", dir)
	}
	dir = trimSeparators(dir)
	if _, err := os.Lstat(dir); err == nil {
		return fmt.Errorf("%s: already exists; --to names a new directory", dir)
	} else if !errors.Is(err, fs.ErrNotExist) {
		return logdir.InputError(dir, err)
	}
	existing, missing := existingAncestor(dir)
	if strings.Contains(string(filepath.Separator)+missing+string(filepath.Separator), string(filepath.Separator)+".."+string(filepath.Separator)) {
		return fmt.Errorf("%s: leads through a directory that does not exist", dir)
	}
	var inputInfos []fs.FileInfo
	for _, input := range inputs {
		if info, err := os.Stat(input); err == nil {
			inputInfos = append(inputInfos, info)
		}
	}
	for ancestor := store.RealPath(existing); ; ancestor = filepath.Dir(ancestor) {
		info, err := os.Stat(ancestor)
		if err == nil && slices.ContainsFunc(inputInfos, func(input fs.FileInfo) bool { return os.SameFile(input, info) }) {
			return fmt.Errorf("%s: lies inside the input, which kseg never changes; choose a place outside it", dir)
		}
		if logdir.LocalFiles(ctx).IsLogDir(ancestor) {
			return fmt.Errorf("%s: lies in the broker's log directory %s, where an unexpected directory stops the broker; choose a place outside it", dir, ancestor)
		}
		if ancestor == filepath.Dir(ancestor) {
			return nil
		}
	}
}

// existingAncestor splits a path without cleaning it, since ".." behind a
// symbolic link is not the lexical parent.
func existingAncestor(path string) (existing, missing string) {
	for existing = path; existing != ""; {
		if _, err := os.Stat(existing); err == nil {
			return existing, path[len(existing):]
		}
		parent, _ := filepath.Split(existing)
		if parent = trimSeparators(parent); parent == existing {
			break
		}
		existing = parent
	}
	return ".", path
}

func trimSeparators(path string) string {
	for len(path) > len(filepath.VolumeName(path))+1 && os.IsPathSeparator(path[len(path)-1]) {
		path = path[:len(path)-1]
	}
	return path
}
