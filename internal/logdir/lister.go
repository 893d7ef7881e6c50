package logdir

import (
	"path/filepath"
	"strings"

	"kseg/format"
	"kseg/internal/store"
)

// Lister makes partitions of directories. Those of one log directory share one LogDir.
type Lister struct {
	files   *Files
	logDirs map[string]*LogDir
}

// NewLister starts with no log directory, so it sees the checkpoints as they are now.
func (f *Files) NewLister() *Lister { return &Lister{f, map[string]*LogDir{}} }

// LogDir gives the log directory at path. resolved is that path with links followed.
func (l *Lister) LogDir(path, resolved string) *LogDir {
	if l.logDirs[resolved] == nil {
		l.logDirs[resolved] = l.files.newLogDir(path)
	}
	return l.logDirs[resolved]
}

// Partition makes a partition of a directory's files.
func (l *Lister) Partition(dir, resolved string, contents Listing) *Partition {
	p := l.newPartition(dir, resolved)
	assemble(p, contents.Files)
	return p
}

// newPartition names a partition after its directory, and finds its log directory.
func (l *Lister) newPartition(dir, resolved string) *Partition {
	reached := store.Absolute(dir)
	name, named := format.ParseDirName(filepath.Base(reached))
	parent := store.Parent(reached)
	if !named || strings.Contains(dir, "..") {
		name, named = format.ParseDirName(filepath.Base(resolved))
		parent = store.Parent(resolved)
	}
	p := &Partition{Files: l.files, Dir: dir, Topic: name.Topic, Number: name.Partition}
	if !named || name.State != "" {
		return p
	}
	typed := store.Parent(dir)
	if reached != resolved && store.Absolute(typed) != parent {
		typed = parent
	}
	if p.LogDir = l.LogDir(typed, parent); !p.LogDir.HasBrokerFiles && reached != resolved {
		p.LogDir = l.LogDir(store.Parent(resolved), store.Parent(resolved))
	}
	return p
}
