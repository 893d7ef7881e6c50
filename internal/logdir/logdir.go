package logdir

import (
	"slices"
	"sync"

	"kseg/format"
	"kseg/internal/store"
)

// Checkpoint is one of a log directory's files of offsets.
type Checkpoint int

// The checkpoints.
const (
	LogStartOffsets Checkpoint = iota
	CleanerOffsets
	RecoveryPoints
	HighWatermarks
)

var checkpointNames = [...]string{
	"log-start-offset-checkpoint", "cleaner-offset-checkpoint", "recovery-point-offset-checkpoint", "replication-offset-checkpoint",
}

// Checkpoints lists them all.
var Checkpoints = []Checkpoint{LogStartOffsets, CleanerOffsets, RecoveryPoints, HighWatermarks}

const (
	cleanShutdownName = ".kafka_cleanshutdown"
	// BootstrapName is the KRaft snapshot that a new cluster starts from.
	BootstrapName = "bootstrap.checkpoint"
)

// LogDir is a directory that holds partitions.
type LogDir struct {
	Files *Files
	Path  string
	// Marked says that a broker's own files are there.
	Marked bool
	// Folders are the names that a broker takes for partitions. Leftovers are the
	// paths of those that end in -delete, -future or -stray, and Strangers of the
	// folders that would stop it. They and Bootstrap are set only in Found.LogDirs.
	Folders, Strangers, Leftovers []string
	Bootstrap                     string

	clean       bool
	checkpoints [len(checkpointNames)]func() *OffsetFile
}

func (f *Files) newLogDir(path string) *LogDir {
	d := &LogDir{Files: f, Path: path, Marked: f.IsLogDir(path), clean: f.exists(store.Join(path, cleanShutdownName))}
	for i, name := range checkpointNames {
		d.checkpoints[i] = sync.OnceValue(func() *OffsetFile { return f.readOffsetFile(store.Join(path, name)) })
	}
	return d
}

// IsLogDir reports whether a broker has left its own files in dir.
func (f *Files) IsLogDir(dir string) bool {
	markers := append([]string{"meta.properties", cleanShutdownName}, checkpointNames[:]...)
	return slices.ContainsFunc(markers, func(name string) bool { return f.exists(store.Join(dir, name)) })
}

// Checkpoint reads a checkpoint, once. A missing one is empty.
func (d *LogDir) Checkpoint(which Checkpoint) *OffsetFile { return d.checkpoints[which]() }

func (d *LogDir) survey(contents listing) {
	d.Folders, d.Strangers, d.Leftovers = make([]string, 0, len(contents.dirs)), nil, nil
	for _, entry := range contents.dirs {
		name, named := format.ParseDirName(entry.name)
		if named {
			d.Folders = append(d.Folders, entry.name)
		}
		switch {
		case name.State != "":
			d.Leftovers = append(d.Leftovers, store.Join(d.Path, entry.name))
		case !named && entry.name != "remote-log-index-cache":
			d.Strangers = append(d.Strangers, store.Join(d.Path, entry.name))
		}
	}
	if slices.Contains(contents.files, BootstrapName) {
		d.Bootstrap = store.Join(d.Path, BootstrapName)
	}
}

// Folder lists one of the directory's Folders, even one that holds no log or is not live.
func (d *LogDir) Folder(name string) (*Partition, error) {
	parsed, _ := format.ParseDirName(name)
	p := &Partition{Files: d.Files, Dir: store.Join(d.Path, name), Topic: parsed.Topic, Number: parsed.Partition, LogDir: d}
	contents, err := d.Files.list(p.Dir)
	if err != nil {
		return nil, err
	}
	assemble(p, contents.files)
	return p, nil
}

// Clean reports whether the broker left its marker of a clean shutdown.
func (d *LogDir) Clean() bool { return d.clean }
