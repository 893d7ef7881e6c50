// Package logdir has the partitions and segments of a log directory, and opens their files
// through store. Package input finds the directories, and package sidefile parses the text files.
package logdir

import (
	"path/filepath"
	"slices"
	"sync"

	"kseg/format"
	"kseg/internal/finding"
	"kseg/internal/plan"
	"kseg/internal/sidefile"
	"kseg/internal/store"
)

// IndexCacheName is the directory in which a broker keeps indexes that it has fetched from tiered storage.
const IndexCacheName = "remote-log-index-cache"

// The values of format.DirName.State: the endings of the directories that a broker does not serve.
const (
	DeleteDir = "delete"
	FutureDir = "future"
	StrayDir  = "stray"
)

// Found is the result of searching the paths that the user typed.
type Found struct {
	// Partitions are those that a path names, or that lie below one.
	Partitions []*Partition
	// LogDirs are the log directories that a path names, or that lie below one.
	LogDirs []*LogDir
	// SiblingDirs are the log directories of which only some partitions were asked for.
	SiblingDirs []*LogDir
	// Failures has an error for each path that could not be read or used.
	Failures []error
}

// LogDir is a directory that holds partitions.
type LogDir struct {
	Files *Files
	Path  string
	// HasBrokerFiles says that meta.properties or a checkpoint is there.
	HasBrokerFiles bool
	// CleanShutdown says that the broker left its marker of a clean shutdown.
	CleanShutdown bool
	// Meta reads meta.properties, once.
	Meta func() MetaFile

	// These are set by List, which has been called for each of Found.LogDirs.
	// PartitionDirs are the names that a broker takes for partitions. Leftovers are the paths of
	// those that end in -delete, -future or -stray, and UnexpectedEntries of the other directories.
	PartitionDirs, Leftovers, UnexpectedEntries []string
	// Bootstrap is the path of bootstrap.checkpoint, or empty.
	Bootstrap string

	hasUnfinishedPlan bool
	listed            sync.Once
	listErr           error
	checkpoints       [len(sidefile.Checkpoints)]func() *OffsetFile
}

func (f *Files) newLogDir(path string) *LogDir {
	d := &LogDir{Files: f, Path: path, HasBrokerFiles: f.IsLogDir(path), CleanShutdown: f.Exists(store.Join(path, sidefile.CleanShutdownName))}
	d.Meta = sync.OnceValue(d.ReadMeta)
	for _, which := range sidefile.Checkpoints {
		d.checkpoints[which] = sync.OnceValue(func() *OffsetFile { return f.readOffsetFile(store.Join(path, which.Name())) })
	}
	return d
}

// IsLogDir reports whether a broker has left its own files in dir.
func (f *Files) IsLogDir(dir string) bool {
	has := func(name string) bool { return f.Exists(store.Join(dir, name)) }
	return has(sidefile.MetaName) || has(sidefile.CleanShutdownName) ||
		slices.ContainsFunc(sidefile.Checkpoints[:], func(c sidefile.Checkpoint) bool { return has(c.Name()) })
}

// Device is the same for the directories of one file system. It is 0 if that is not known, as for a nil d.
func (d *LogDir) Device() uint64 {
	if d == nil {
		return 0
	}
	return d.Files.Tree.Device(d.Files.ctx, d.Path)
}

// UsesTiering reports whether the broker has tiered storage turned on.
func (d *LogDir) UsesTiering() bool { return d.Files.Exists(store.Join(d.Path, IndexCacheName)) }

// List lists the directory, once.
func (d *LogDir) List() error {
	d.listed.Do(func() {
		contents, err := d.Files.List(d.Path)
		if d.classifyEntries(contents); err != nil {
			d.listErr = InputError(d.Path, err)
		}
	})
	return d.listErr
}

// SetListing supplies a listing that the caller has, so that List need not read the directory.
func (d *LogDir) SetListing(contents Listing) { d.listed.Do(func() { d.classifyEntries(contents) }) }

func (d *LogDir) classifyEntries(contents Listing) {
	for _, entry := range contents.Dirs {
		name, named := format.ParseDirName(entry.Name)
		if named {
			d.PartitionDirs = append(d.PartitionDirs, entry.Name)
		}
		switch {
		case name.State != "":
			d.Leftovers = append(d.Leftovers, store.Join(d.Path, entry.Name))
		case entry.Name == plan.UnfinishedName:
			d.hasUnfinishedPlan = true
		case !named && entry.Name != IndexCacheName:
			d.UnexpectedEntries = append(d.UnexpectedEntries, store.Join(d.Path, entry.Name))
		}
	}
	if slices.Contains(contents.Files, sidefile.BootstrapName) {
		d.Bootstrap = store.Join(d.Path, sidefile.BootstrapName)
	}
}

// Partition lists one of PartitionDirs, even one that holds no log or is not live.
func (d *LogDir) Partition(name string) (*Partition, error) {
	parsed, _ := format.ParseDirName(name)
	p := &Partition{Files: d.Files, Dir: store.Join(d.Path, name), Topic: parsed.Topic, Number: parsed.Partition, LogDir: d}
	contents, err := d.Files.List(p.Dir)
	if err != nil {
		return nil, InputError(p.Dir, err)
	}
	assemble(p, contents.Files)
	return p, nil
}

// PartitionsEndingIn lists the Leftovers with one ending, such as StrayDir. It goes on after one that cannot be listed.
func (d *LogDir) PartitionsEndingIn(state string) (partitions []*Partition, firstErr error) {
	for _, path := range d.Leftovers {
		if name, _ := format.ParseDirName(filepath.Base(path)); name.State != state {
			continue
		}
		if p, err := d.Partition(filepath.Base(path)); err == nil {
			partitions = append(partitions, p)
		} else if firstErr == nil {
			firstErr = err
		}
	}
	return partitions, firstErr
}

// UnfinishedPlan reports a listed directory in which apply or undo was cut off.
func (d *LogDir) UnfinishedPlan() (finding.Finding, bool) {
	if !d.hasUnfinishedPlan {
		return finding.Finding{}, false
	}
	path, which := store.Join(d.Path, plan.UnfinishedName), "A repair plan"
	// The file is not there if the disk was full, or if the plan is a shell script.
	if location, _ := d.Files.ReadFile(store.Join(path, plan.PlanPathName)); len(location) > 0 {
		which = "The repair plan in " + string(location)
	}
	return finding.New(finding.PlanUnfinished, path, which+" is only partly applied to this log directory."), true
}
