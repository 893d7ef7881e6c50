package logdir

import (
	"io/fs"
	"os"
	"slices"
	"strings"

	"kseg/format"
)

// listing is a directory's entries in order of name, with symbolic links followed.
type listing struct {
	files []string
	dirs  []subdir
}

type subdir struct {
	name string
	link bool
}

func list(dir string) (listing, error) {
	f, err := openReadOnly(dir)
	if err != nil {
		return listing{}, err
	}
	defer f.Close()
	entries, err := f.ReadDir(-1)
	contents := listing{files: make([]string, 0, len(entries))}
	for _, entry := range entries {
		isDir, link := entry.IsDir(), entry.Type()&fs.ModeSymlink != 0
		if link {
			info, err := os.Stat(join(dir, entry.Name()))
			isDir = err == nil && info.IsDir()
		}
		if isDir {
			contents.dirs = append(contents.dirs, subdir{entry.Name(), link})
		} else {
			contents.files = append(contents.files, entry.Name())
		}
	}
	slices.Sort(contents.files)
	slices.SortFunc(contents.dirs, func(a, b subdir) int { return strings.Compare(a.name, b.name) })
	return contents, err
}

func (l listing) holdsSegments() bool {
	return slices.ContainsFunc(l.files, func(name string) bool {
		parsed := format.ParseFileName(name)
		return parsed.Offset >= 0 && parsed.Kind != format.UnknownFile && (parsed.State == format.Live || parsed.State == format.Swap)
	})
}
