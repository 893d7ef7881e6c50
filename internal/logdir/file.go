package logdir

import (
	"path/filepath"
	"slices"

	"kseg/format"
	"kseg/internal/sidefile"
	"kseg/internal/store"
)

// Siblings is the directory around files that are asked for by name.
type Siblings struct {
	partition *Partition
	byStem    map[string][]File
}

// Siblings sorts a directory's files, so that each that is asked for costs no more listing.
func (l *Lister) Siblings(dir string, contents Listing) *Siblings {
	s := &Siblings{partition: l.newPartition(dir, store.RealPath(dir)), byStem: map[string][]File{}}
	for _, name := range contents.Files {
		if parsed := format.ParseFileName(name); parsed.Offset >= 0 {
			s.byStem[parsed.Stem] = append(s.byStem[parsed.Stem], File{store.Join(dir, name), parsed})
		}
	}
	if s.partition.Topic != "" {
		assemble(s.partition, contents.Files)
	}
	return s
}

// File makes a partition of one file. An index brings its log along, if that is there.
func (s *Siblings) File(path string) *Partition {
	_, name := filepath.Split(path)
	given := File{path, format.ParseFileName(name)}
	whole := s.partition
	p := &Partition{Files: whole.Files, Dir: whole.Dir, Topic: whole.Topic, Number: whole.Number, RequestedFile: &given, Standalone: true}

	log := given
	switch {
	case name == sidefile.EpochsName:
		p.EpochsFile = path
		return p
	case name == sidefile.TopicIDName:
		p.TopicIDFile = path
		return p
	case given.Kind == format.UnknownFile:
		given.Kind, log.Kind = format.LogFile, format.LogFile
	case given.Kind == format.SnapshotFile:
		p.Snapshots = []File{given}
		return p
	case given.Kind != format.LogFile && given.Kind != format.KRaftSnapshotFile:
		siblings := s.byStem[given.Stem]
		i := slices.IndexFunc(siblings, func(f File) bool { return f.Kind == format.LogFile && f.State == given.State })
		if i < 0 {
			return p
		}
		log = siblings[i]
	}

	segment := &Segment{File: log, Partition: p}
	p.Segments = []*Segment{segment}
	if log.Kind == format.LogFile {
		segment.findIndexes(s.byStem[log.Stem])
	}
	if live := whole.SegmentWithBase(log.Offset); live != nil && filepath.Base(live.Path) == filepath.Base(log.Path) {
		p.SetWhole(whole)
		segment.Next = live.Next
	}
	return p
}

// Standalone makes a partition of one log or KRaft snapshot, without looking at its directory.
func (f *Files) Standalone(path string, name format.FileName) *Partition {
	p := &Partition{Files: f, Dir: store.Parent(path), Number: -1, RequestedFile: &File{path, name}, Standalone: true}
	p.AppendSegment(&Segment{File: *p.RequestedFile})
	return p
}

// UnnamedLog is the name of a log whose base offset is not known.
var UnnamedLog = format.FileName{Kind: format.LogFile, Offset: -1}

// KRaftSnapshot makes a partition of one snapshot, which belongs to owner unless that is nil.
func (f *Files) KRaftSnapshot(path string, owner *Partition) *Partition {
	p := f.Standalone(path, format.ParseFileName(filepath.Base(path)))
	if owner != nil {
		p.Topic, p.Number = owner.Topic, owner.Number
	}
	return p
}
