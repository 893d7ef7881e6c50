package logdir

import (
	"slices"
	"strings"

	"kseg/format"
	"kseg/internal/store"
)

// listing is a directory's entries in order of name, with symbolic links followed.
type listing struct {
	files []string
	dirs  []subdir
	// entries are as the store gave them.
	entries []store.Entry
}

type subdir struct {
	name string
	link bool
}

func (f *Files) list(dir string) (listing, error) {
	entries, err := f.Tree.List(f.ctx, dir)
	return newListing(entries), err
}

func newListing(entries []store.Entry) listing {
	contents := listing{files: make([]string, 0, len(entries)), entries: entries}
	for _, entry := range entries {
		if entry.Dir {
			contents.dirs = append(contents.dirs, subdir{entry.Name, entry.Link})
		} else {
			contents.files = append(contents.files, entry.Name)
		}
	}
	slices.Sort(contents.files)
	slices.SortFunc(contents.dirs, func(a, b subdir) int { return strings.Compare(a.name, b.name) })
	return contents
}

func (l listing) holdsSegments() bool {
	return slices.ContainsFunc(l.files, func(name string) bool {
		parsed := format.ParseFileName(name)
		return parsed.Offset >= 0 && parsed.Kind != format.UnknownFile && (parsed.State == format.Live || parsed.State == format.Swap)
	})
}
