package logdir

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"kseg/format"
	"kseg/internal/store"
	"kseg/internal/store/tiered"
)

// Stdin is the path that stands for standard input.
const Stdin = "-"

// indexCacheName is the folder in which a broker keeps indexes that it has fetched from tiered storage.
const indexCacheName = "remote-log-index-cache"

var (
	errNoKafkaFiles = errors.New("holds no Kafka files")
	errNoLiveLog    = errors.New("holds no live log; name a file to read one that is marked for deletion")
	errIndexCache   = errors.New("is the broker's cache of indexes from tiered storage, and holds no log; " +
		"the broker fetches them again. For the segments, give the bucket")
)

// Found is what some paths hold.
type Found struct {
	Partitions []*Partition
	// LogDirs are the log directories that were asked for, or lie below what was.
	LogDirs []*LogDir
	// Beside are those of which a Pick has left only a part.
	Beside []*LogDir
	// Remote is the tiered storage that Scope.Remote names, or nil.
	Remote *Remote
	// Failures are the paths that could not be read.
	Failures []error
}

// Scope says what to find under the paths.
type Scope struct {
	Pick Pick
	// Remote are paths of tiered storage, whose segments join the partitions'.
	Remote []string
	// Target, if set, is the one look-up that the partitions are wanted for.
	Target *tiered.Target
}

// resolver remembers directories, so that many files of one cost one listing.
type resolver struct {
	Found
	files   *Files
	scope   *Scope
	cache   *tiered.Cache
	stdin   io.Reader
	logDirs map[string]*LogDir
	folders map[string]*folder
	visited map[string]bool
	// inBucket says that every folder of segments is one of uploads.
	inBucket bool
	// unpicked counts what the Pick has left out, and foreign is the other product whose objects were met.
	unpicked int
	foreign  error
	// keptListing says that one partition of a bucket holds on to its listing, as no second one may.
	keptListing bool
}

func (f *Files) newResolver(scope *Scope, cache *tiered.Cache) *resolver {
	return &resolver{files: f, scope: scope, cache: cache, logDirs: map[string]*LogDir{}, folders: map[string]*folder{}}
}

// Resolve finds the partitions in files, partition directories, log directories,
// buckets and folders above those. stdin is read for "-", unless it is nil.
func (f *Files) Resolve(paths []string, stdin io.Reader) Found {
	return f.Survey(paths, stdin, Scope{}).Loaded()
}

// Survey is Resolve, but leaves each partition that has a bucket Pending.
func (f *Files) Survey(paths []string, stdin io.Reader, scope Scope) Found {
	r := f.newResolver(&scope, new(tiered.Cache))
	r.stdin = stdin
	r.resolveAll(paths)
	if scope.Pick.Narrows() {
		r.LogDirs, r.Beside = nil, append(r.LogDirs, r.Beside...)
		if len(r.Partitions)+len(r.Failures) == 0 && !scope.Pick.KeepInternal {
			r.Failures = append(r.Failures, InputError(strings.Join(paths, ", "), scope.Pick.noMatch()))
		}
	}
	if len(scope.Remote) > 0 {
		r.join()
	}
	return r.Found
}

func (r *resolver) resolveAll(paths []string) {
	for _, path := range paths {
		if err := r.resolve(path); err != nil {
			r.Failures = append(r.Failures, InputError(path, err))
		}
	}
}

// Reload lists a partition again, as it is now. It returns nil if it is gone.
func (p *Partition) Reload() *Partition {
	// An upload is never written again, and its files here are the view's.
	if p.Bucket != nil {
		return p
	}
	if found := p.Files.Resolve([]string{p.Path()}, nil); len(found.Partitions) == 1 {
		return found.Partitions[0]
	}
	return nil
}

func (r *resolver) resolve(path string) error {
	if err := r.files.Tree.Enter(r.files.ctx, path); err != nil {
		return err
	}
	if path == Stdin && !r.files.Tree.Mounted(Stdin) {
		return r.addStdin()
	}
	info, err := r.files.Stat(path)
	switch holder, _ := tiered.ParseObjectName(filepath.Base(store.Parent(path))); {
	case err != nil && holder.Part == tiered.Indexes:
		return r.addPacked(path)
	case errors.Is(err, fs.ErrNotExist) && store.IsURL(path):
		return r.resolvePrefix(path, err)
	case err != nil:
		return err
	case !info.IsDir():
		return r.addFile(path)
	case filepath.Base(store.Absolute(path)) == indexCacheName:
		return errIndexCache
	}
	contents, err := r.files.list(path)
	if err != nil {
		return err
	}
	return r.resolveDir(path, contents)
}

func (r *resolver) resolveDir(path string, contents listing) error {
	met := func() int { return len(r.Partitions) + len(r.Failures) + r.unpicked }
	before, dirs := met(), len(r.LogDirs)
	r.visited, r.foreign = map[string]bool{}, nil
	r.descend(path, store.RealPath(path), contents)
	formatted := func(d *LogDir) bool { return d.ReadMeta().Exists }
	switch {
	case met() > before || slices.ContainsFunc(r.LogDirs[dirs:], formatted):
		return nil
	case slices.ContainsFunc(contents.files, func(name string) bool { return format.ParseFileName(name).Exact }):
		return errNoLiveLog
	}
	for _, name := range contents.files {
		if ending := strings.ToLower(filepath.Ext(name)); ending == ".tgz" || ending == ".zip" || strings.Contains(strings.ToLower(name)+".", ".tar.") {
			return fmt.Errorf("%w; name the archive in it, %s", errNoKafkaFiles, store.Join(path, name))
		}
	}
	return errNoKafkaFiles
}

// resolvePrefix takes a path for a plug-in's key prefix, which need not end in a slash.
func (r *resolver) resolvePrefix(path string, notThere error) error {
	dir := store.Parent(path)
	entries, err := r.files.Tree.ListPrefix(r.files.ctx, dir, filepath.Base(path))
	entries = slices.DeleteFunc(entries, func(e store.Entry) bool {
		_, id, _ := tiered.CutTopicID(e.Name)
		return !e.Dir || !tiered.SurelyID(id)
	})
	if err != nil || len(entries) == 0 || os.IsPathSeparator(path[len(path)-1]) {
		return notThere
	}
	return r.resolveDir(dir, newListing(entries))
}

// add takes a partition, if it is picked.
func (r *resolver) add(p *Partition) {
	if r.scope.Pick.takes(p) {
		r.Partitions = append(r.Partitions, p)
		return
	}
	if r.unpicked++; p.LogDir != nil && !slices.Contains(r.Beside, p.LogDir) {
		r.Beside = append(r.Beside, p.LogDir)
	}
}

func (r *resolver) addStdin() error {
	if r.stdin == nil {
		return errors.New("standard input can be read once, and only by dump and verify")
	}
	file := File{Stdin, format.FileName{Kind: format.LogFile, Offset: -1}}
	p := &Partition{Files: r.files, Number: -1, Given: &file, Lone: true}
	p.Segments = []*Segment{{File: file, Partition: p, input: r.stdin}}
	r.Partitions, r.stdin = append(r.Partitions, p), nil
	return nil
}

// partitionAt names a partition after its directory, and finds its log directory.
func (r *resolver) partitionAt(dir, resolved string) *Partition {
	reached := store.Absolute(dir)
	name, named := format.ParseDirName(filepath.Base(reached))
	parent := store.Parent(reached)
	if !named || strings.Contains(dir, "..") {
		name, named = format.ParseDirName(filepath.Base(resolved))
		parent = store.Parent(resolved)
	}
	p := &Partition{Files: r.files, Dir: dir, Topic: name.Topic, Number: name.Partition}
	if !named || name.State != "" {
		return p
	}
	shown := store.Parent(dir)
	if reached != resolved {
		if store.Absolute(shown) != parent {
			shown = parent
		}
	}
	if p.LogDir = r.logDir(shown, parent); !p.LogDir.Marked && reached != resolved {
		p.LogDir = r.logDir(store.Parent(resolved), store.Parent(resolved))
	}
	return p
}

func (r *resolver) logDir(path, key string) *LogDir {
	if r.logDirs[key] == nil {
		r.logDirs[key] = r.files.newLogDir(path)
	}
	return r.logDirs[key]
}
