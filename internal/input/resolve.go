package input

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"kseg/format"
	"kseg/internal/logdir"
	"kseg/internal/store"
	"kseg/internal/store/tiered"
)

var (
	errNoKafkaFiles = errors.New("holds no Kafka files")
	errNoLiveLog    = errors.New("holds no live log; name a file to read one that is marked for deletion")
	errIndexCache   = errors.New("is the broker's cache of indexes from tiered storage, and holds no log; " +
		"the broker fetches them again. For the segments, give the bucket")
)

// resolver walks the directories under the paths.
type resolver struct {
	Result
	options *Options
	cache   *tiered.Cache
	lister  *logdir.Lister
	// parents has the directory of each named file, so that many files cost one listing.
	parents map[string]*parentDir
	// visited has the real paths of the directories that were entered under the current path.
	visited map[string]bool
	// inBucket says that every directory of segments is one of remote segments.
	inBucket bool
	// filteredOut counts what the Filter has left out.
	filteredOut int
	// foreignReported says that an object in a foreign format has been reported for the current path.
	foreignReported bool
	// keptListing says that one Bucket keeps its listing. To save memory, no other does.
	keptListing bool
	usedStdin   bool
}

func newResolver(files *logdir.Files, options *Options, cache *tiered.Cache) *resolver {
	return &resolver{Result: Result{files: files}, options: options, cache: cache, lister: files.NewLister(), parents: map[string]*parentDir{}, visited: map[string]bool{}}
}

func (r *resolver) addFailure(path string, err error) {
	r.Failures = append(r.Failures, logdir.InputError(path, err))
}

func (r *resolver) resolveAll(paths []string) {
	for _, path := range paths {
		before := len(r.Sources)
		if err := r.resolve(path); err != nil {
			r.addFailure(path, err)
		}
		for i, s := range r.Sources[before:] {
			r.Sources[before+i].namedByPath = s.Partition != nil && s.Partition.Path() == path
		}
	}
}

func (r *resolver) resolve(path string) error {
	if err := r.files.MountPath(path); err != nil {
		return err
	}
	if path == store.Stdin && !r.files.Tree.Mounted(path) {
		return r.addStdin()
	}
	info, err := r.files.Stat(path)
	switch holder, _ := tiered.ParseObjectName(filepath.Base(store.Parent(path))); {
	case err != nil && holder.Part == tiered.Indexes:
		return r.addInsideIndexes(path)
	case errors.Is(err, fs.ErrNotExist) && store.IsURL(path):
		return r.resolvePrefix(path, err)
	case err != nil:
		return err
	case !info.IsDir():
		return r.addFile(path)
	case filepath.Base(store.Absolute(path)) == logdir.IndexCacheName:
		return errIndexCache
	}
	contents, err := r.files.List(path)
	if err != nil {
		return err
	}
	return r.resolveDir(path, contents)
}

func (r *resolver) resolveDir(path string, contents logdir.Listing) error {
	met := func() int { return len(r.Sources) + len(r.Failures) + r.filteredOut }
	before, dirs := met(), len(r.LogDirs)
	r.visited, r.foreignReported = map[string]bool{}, false
	r.descend(path, store.RealPath(path), contents)
	formatted := func(d *logdir.LogDir) bool { return d.Meta().Exists }
	switch {
	case met() > before || slices.ContainsFunc(r.LogDirs[dirs:], formatted):
		return nil
	case slices.ContainsFunc(contents.Files, func(name string) bool { return format.ParseFileName(name).Exact }):
		return errNoLiveLog
	}
	for _, name := range contents.Files {
		if ending := strings.ToLower(filepath.Ext(name)); ending == ".tgz" || ending == ".zip" || strings.Contains(strings.ToLower(name)+".", ".tar.") {
			return fmt.Errorf("%w; name the archive in it, %s", errNoKafkaFiles, store.Join(path, name))
		}
	}
	return errNoKafkaFiles
}

// resolvePrefix treats a path as a plug-in's key prefix, which need not end in a slash.
func (r *resolver) resolvePrefix(path string, notThere error) error {
	dir := store.Parent(path)
	entries, err := r.files.Tree.ListPrefix(r.files.Context(), dir, filepath.Base(path))
	entries = slices.DeleteFunc(entries, func(e store.Entry) bool {
		_, id, _ := tiered.CutTopicID(e.Name)
		return !e.Dir || !tiered.IsRandomID(id)
	})
	if err != nil || len(entries) == 0 || os.IsPathSeparator(path[len(path)-1]) {
		return notThere
	}
	return r.resolveDir(dir, logdir.NewListing(entries))
}

// add takes a partition, if the Filter keeps it.
func (r *resolver) add(p *logdir.Partition) {
	if r.options.Filter.keeps(p.Topic, p.Number) {
		r.Sources = append(r.Sources, Source{Partition: p})
		return
	}
	if r.filteredOut++; p.LogDir != nil && !slices.Contains(r.SiblingDirs, p.LogDir) {
		r.SiblingDirs = append(r.SiblingDirs, p.LogDir)
	}
}

func (r *resolver) addStdin() error {
	if !r.options.Stdin || r.usedStdin {
		return errors.New("standard input can be read once, and only by dump and verify")
	}
	r.Sources, r.usedStdin = append(r.Sources, Source{Partition: r.files.Standalone(store.Stdin, logdir.UnnamedLog)}), true
	return nil
}
