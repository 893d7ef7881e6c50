package apply

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"kseg/internal/plan"
	"kseg/internal/sparse"
)

// exists is also true for a dangling link, and for a path that cannot be examined.
func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

func realPath(path string) (string, error) {
	resolved, err := filepath.EvalSymlinks(path)
	if err != nil {
		return "", err
	}
	if resolved, err = filepath.Abs(resolved); err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(resolved)
}

// contentOf describes what is at a path. With inFull, it adds a file's checksum or a directory's size.
func (r *run) contentOf(path string, inFull bool) (*plan.Content, error) {
	info, err := os.Lstat(path)
	if err != nil {
		return nil, err
	}
	content := &plan.Content{Kind: plan.KindOf(info.Mode()), Size: -1}
	if content.Kind == plan.File {
		content.Size = info.Size()
	}
	switch {
	case inFull && content.Kind == plan.File:
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		content.Checksum, err = plan.Checksum(r.ctx, file, sparse.DataEnd(file, content.Size))
		return content, err
	case inFull && content.Kind == plan.Directory:
		entries, err := os.ReadDir(path)
		content.Size = 0
		for _, entry := range entries {
			if info, err := entry.Info(); err == nil && info.Mode().IsRegular() && entry.Name()[0] != '.' {
				content.Size += info.Size()
			}
		}
		return content, err
	}
	return content, nil
}

// checkContent checks that a path has the content want, or does not exist if want is nil.
func (r *run) checkContent(path string, want *plan.Content) error {
	got, err := r.contentOf(path, false)
	if want != nil && err == nil && got.Kind == want.Kind && (want.Checksum != "" && got.Size == want.Size || want.Kind == plan.Directory && want.Size >= 0) {
		got, err = r.contentOf(path, true)
	}
	switch absent := errors.Is(err, fs.ErrNotExist); {
	case absent && want == nil:
		return nil
	case absent:
		return changedError(path, "was there")
	case err != nil:
		return err
	case want == nil:
		return changedError(path, "was not there")
	case *got != *want:
		return changedError(path, "was different")
	}
	return nil
}

func changedError(path, how string) error {
	return fmt.Errorf("%s: %s when the plan was made. Check the path; if a broker has run since, the plan no longer holds", path, how)
}
