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
		if entry.Dir && !openedUnseen(entry.Name) {
			contents.dirs = append(contents.dirs, subdir{entry.Name, entry.Link})
		} else {
			contents.files = append(contents.files, entry.Name)
		}
	}
	slices.Sort(contents.files)
	slices.SortFunc(contents.dirs, func(a, b subdir) int { return strings.Compare(a.name, b.name) })
	return contents
}

// openedUnseen reports a name that the broker opens without asking whether it is a
// file. A folder of that name is listed as a file, so that it is one that cannot be read.
func openedUnseen(name string) bool {
	if name == EpochCheckpointName || name == metadataName {
		return true
	}
	parsed := format.ParseFileName(name)
	isIndex := parsed.Kind == format.IndexFile || parsed.Kind == format.TimeIndexFile || parsed.Kind == format.TxnIndexFile
	return isIndex && parsed.Offset >= 0 && parsed.State == format.Live
}

func (l listing) holdsSegments() bool {
	return slices.ContainsFunc(l.files, func(name string) bool {
		parsed := format.ParseFileName(name)
		return parsed.Offset >= 0 && parsed.Kind != format.UnknownFile && (parsed.State == format.Live || parsed.State == format.Swap)
	})
}
