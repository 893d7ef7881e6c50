package logdir

import (
	"slices"
	"strings"

	"kseg/format"
	"kseg/internal/sidefile"
	"kseg/internal/store"
)

// Listing is a directory's entries in order of name, with symbolic links followed.
type Listing struct {
	Files []string
	Dirs  []store.Entry
	// Entries are as the store gave them.
	Entries []store.Entry
}

// List lists a directory.
func (f *Files) List(dir string) (Listing, error) {
	entries, err := f.Tree.List(f.ctx, dir)
	return NewListing(entries), err
}

// NewListing sorts the entries of a directory.
func NewListing(entries []store.Entry) Listing {
	contents := Listing{Files: make([]string, 0, len(entries)), Entries: entries}
	for _, entry := range entries {
		if entry.Dir && !mustBeFile(entry.Name) {
			contents.Dirs = append(contents.Dirs, entry)
		} else {
			contents.Files = append(contents.Files, entry.Name)
		}
	}
	slices.Sort(contents.Files)
	slices.SortFunc(contents.Dirs, func(a, b store.Entry) int { return strings.Compare(a.Name, b.Name) })
	return contents
}

// mustBeFile reports whether this is a name that the broker opens without asking whether it is a file. A directory of
// that name is listed as a file, so that it is reported as a file that cannot be read.
func mustBeFile(name string) bool {
	if name == sidefile.EpochsName || name == sidefile.TopicIDName {
		return true
	}
	parsed := format.ParseFileName(name)
	return slices.Contains(IndexKinds[:], parsed.Kind) && parsed.Offset >= 0 && parsed.State == format.Live
}

// HoldsSegments reports whether any file is a live part of a segment.
func (l Listing) HoldsSegments() bool {
	return slices.ContainsFunc(l.Files, func(name string) bool {
		parsed := format.ParseFileName(name)
		return parsed.Offset >= 0 && parsed.Kind != format.UnknownFile && (parsed.State == format.Live || parsed.State == format.Swap)
	})
}
