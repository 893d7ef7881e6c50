package verify

import (
	"errors"
	"slices"

	"kseg/internal/broker/load"
	"kseg/internal/logdir"
	"kseg/internal/store"
)

// A disk that is not mounted leaves a link that leads nowhere, or an empty directory. Other commands fail on such
// a path. For verify it is a part of the forecast, and a failure only if no forecast covers it.

// SplitFailures separates the failures that a forecast may explain, which Check takes in Found.Failures, from the rest.
func SplitFailures(files *logdir.Files, failures []error) (unmounted, rest []error) {
	for _, err := range failures {
		if errors.Is(err, store.ErrDanglingLink) || isEmptyDir(files, err) {
			unmounted = append(unmounted, err)
		} else {
			rest = append(rest, err)
		}
	}
	return unmounted, rest
}

// isEmptyDir reports whether a failure's path is a directory with nothing in it but lost+found.
func isEmptyDir(files *logdir.Files, failure error) bool {
	path, _ := logdir.SplitInputError(failure)
	if path == "" || store.IsURL(path) {
		return false
	}
	contents, err := files.List(path)
	return err == nil && !slices.ContainsFunc(contents.Entries, func(e store.Entry) bool { return e.Name != "lost+found" })
}

// emptyDirs lists the given paths that are empty directories.
func emptyDirs(found logdir.Found) (paths []string) {
	for _, err := range found.Failures {
		if path, _ := logdir.SplitInputError(err); len(found.LogDirs) > 0 && isEmptyDir(found.LogDirs[0].Files, err) {
			paths = append(paths, path)
		}
	}
	return paths
}

// Explains reports whether a forecast names the path of a failure as what stops the start.
func (r *Result) Explains(failure error) bool {
	path, _ := logdir.SplitInputError(failure)
	return slices.ContainsFunc(r.Forecasts, func(f *load.Forecast) bool {
		return slices.ContainsFunc(f.Blockers, func(b load.Blocker) bool { return store.Absolute(b.File) == store.Absolute(path) })
	})
}
