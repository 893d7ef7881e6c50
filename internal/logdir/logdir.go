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
	// Strangers are folders that would stop a broker, and Leftovers ones that it
	// has set aside. They and Bootstrap are set only in Found.LogDirs.
	Strangers, Leftovers []string
	Bootstrap            string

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
	d.Strangers, d.Leftovers = nil, nil
	for _, entry := range contents.dirs {
		switch name, named := format.ParseDirName(entry.name); {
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
