package salvage

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"kseg/internal/logdir"
	"kseg/internal/store"
)

// checkTarget refuses a directory whose making would change the input or stop a broker.
func checkTarget(dir string, input *logdir.Partition) error {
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
	// The folder that a lone file happens to be in is not part of the input.
	inputInfo, err := os.Stat(input.Dir)
	guardInput := err == nil && !input.Lone
	for ancestor := store.RealPath(existing); ; ancestor = filepath.Dir(ancestor) {
		if info, err := os.Stat(ancestor); err == nil && guardInput && os.SameFile(info, inputInfo) {
			return fmt.Errorf("%s: lies inside the input, which salvage never changes; choose a place outside it", dir)
		}
		if input.Files.IsLogDir(ancestor) {
			return fmt.Errorf("%s: lies in the broker's log directory %s, where a stray folder stops the broker; choose a place outside it", dir, ancestor)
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
