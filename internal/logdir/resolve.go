package logdir

import (
	"cmp"
	"errors"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"kseg/format"
	"kseg/internal/store"
)

// Stdin is the path that stands for standard input.
const Stdin = "-"

var (
	errNoKafkaFiles = errors.New("holds no Kafka files")
	errNoLiveLog    = errors.New("holds no live log; name a file to read one that is marked for deletion")
)

// Found is what some paths hold.
type Found struct {
	Partitions []*Partition
	// LogDirs are the log directories that were asked for, or lie below what was.
	LogDirs []*LogDir
	// Failures are the paths that could not be read.
	Failures []error
}

// resolver remembers directories, so that many files of one cost one listing.
type resolver struct {
	Found
	files   *Files
	stdin   io.Reader
	logDirs map[string]*LogDir
	folders map[string]*folder
	visited map[string]bool
}

// Resolve finds the partitions in files, partition directories, log directories
// and folders above those. stdin is read for "-", unless it is nil.
func (f *Files) Resolve(paths []string, stdin io.Reader) Found {
	r := &resolver{files: f, stdin: stdin, logDirs: map[string]*LogDir{}, folders: map[string]*folder{}}
	for _, path := range paths {
		if err := r.resolve(path); err != nil {
			r.Failures = append(r.Failures, err)
		}
	}
	return r.Found
}

// Reload lists a partition again, as it is now. It returns nil if it is gone.
func (p *Partition) Reload() *Partition {
	if found := p.Files.Resolve([]string{p.Path()}, nil); len(found.Partitions) == 1 {
		return found.Partitions[0]
	}
	return nil
}

func (r *resolver) resolve(path string) error {
	if path == Stdin {
		return r.addStdin()
	}
	if err := r.files.Tree.Enter(r.files.ctx, path); err != nil {
		return InputError(path, err)
	}
	info, err := r.files.Stat(path)
	if err != nil {
		return InputError(path, err)
	}
	if !info.IsDir() {
		r.Partitions = append(r.Partitions, r.file(path))
		return nil
	}
	contents, err := r.files.list(path)
	if err != nil {
		return InputError(path, err)
	}
	before := len(r.Partitions) + len(r.Failures)
	r.visited = map[string]bool{}
	r.descend(path, store.RealPath(path), contents)
	switch {
	case len(r.Partitions)+len(r.Failures) > before:
		return nil
	case slices.ContainsFunc(contents.files, func(name string) bool { return format.ParseFileName(name).Exact }):
		return InputError(path, errNoLiveLog)
	}
	return InputError(path, errNoKafkaFiles)
}

func (r *resolver) addStdin() error {
	if r.stdin == nil {
		return InputError(Stdin, errors.New("standard input can be read once, and only by dump and verify"))
	}
	file := File{Stdin, format.FileName{Kind: format.LogFile, Offset: -1}}
	p := &Partition{Files: r.files, Number: -1, Given: &file, Lone: true}
	p.Segments = []*Segment{{File: file, Partition: p, input: r.stdin}}
	r.Partitions, r.stdin = append(r.Partitions, p), nil
	return nil
}

// descend takes in a directory and those below it. Real paths keep a loop of
// symbolic links from being followed twice.
func (r *resolver) descend(dir, resolved string, contents listing) {
	r.visited[resolved] = true
	if contents.holdsSegments() {
		p := r.partitionAt(dir, resolved)
		assemble(p, contents.files)
		r.Partitions = append(r.Partitions, p)
		if p.Topic != "" {
			return
		}
	}
	logDir := r.logDir(dir, resolved)
	children := r.children(dir, resolved, contents, logDir)
	holdsPartitions := slices.ContainsFunc(children, func(c child) bool { return c.named && c.contents.holdsSegments() })
	if logDir.Marked || holdsPartitions {
		logDir.survey(contents)
		r.LogDirs = append(r.LogDirs, logDir)
	}
	for _, c := range children {
		switch {
		case r.visited[c.resolved]:
		case c.err == nil:
			r.descend(c.path, c.resolved, c.contents)
		case !Vanished(c.err):
			r.Failures = append(r.Failures, InputError(c.path, c.err))
		}
	}
}

type child struct {
	path, resolved string
	name           format.DirName
	named          bool
	contents       listing
	err            error
}

// children lists the folders worth entering, several at a time, in the order of
// topic and partition.
func (r *resolver) children(dir, resolved string, contents listing, logDir *LogDir) []child {
	var children []child
	for _, entry := range contents.dirs {
		c := child{path: store.Join(dir, entry.name), resolved: store.Join(resolved, entry.name)}
		if entry.link {
			c.resolved = store.RealPath(c.resolved)
		}
		c.name, c.named = format.ParseDirName(entry.name)
		if !c.named {
			c.name.Topic = entry.name
		}
		skipped := c.name.State != "" || entry.name == "lost+found" || !c.named && (logDir.Marked || entry.name[0] == '.')
		if !skipped && !r.visited[c.resolved] {
			children = append(children, c)
		}
	}
	slices.SortFunc(children, func(a, b child) int {
		return cmp.Or(strings.Compare(a.name.Topic, b.name.Topic), cmp.Compare(a.name.Partition, b.name.Partition))
	})
	const listers = 4
	var group sync.WaitGroup
	for first := range min(listers, len(children)) {
		group.Go(func() {
			for i := first; i < len(children); i += listers {
				children[i].contents, children[i].err = r.files.list(children[i].path)
			}
		})
	}
	group.Wait()
	return children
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
