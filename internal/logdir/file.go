package logdir

import (
	"cmp"
	"path/filepath"
	"slices"

	"kseg/format"
	"kseg/internal/store"
	"kseg/internal/store/tiered"
)

// folder is the directory around a file that was asked for by name.
type folder struct {
	whole  *Partition
	byStem map[string][]File
	// uploads is the listing of a folder of tiered storage, and otherwise nil.
	uploads []store.Entry
}

func (r *resolver) folder(dir string) *folder {
	if known := r.folders[dir]; known != nil {
		return known
	}
	// A folder that cannot be listed only costs the file its context.
	contents, _ := r.files.list(dir)
	if tiered.HoldsUploads(contents.files) {
		r.folders[dir] = &folder{whole: r.pendingAt(dir, contents.entries), uploads: contents.entries}
		return r.folders[dir]
	}
	f := &folder{whole: r.partitionAt(dir, store.RealPath(dir)), byStem: map[string][]File{}}
	for _, name := range contents.files {
		if parsed := format.ParseFileName(name); parsed.Offset >= 0 {
			f.byStem[parsed.Stem] = append(f.byStem[parsed.Stem], File{store.Join(dir, name), parsed})
		}
	}
	if f.whole.Topic != "" {
		assemble(f.whole, contents.files)
	}
	r.folders[dir] = f
	return f
}

func (r *resolver) addFile(path string) error {
	dir, name := filepath.Split(path)
	if err := r.foreignFile(path); err != nil {
		return err
	}
	around := r.folder(cmp.Or(dir, "."))
	if _, isObject := tiered.ParseObjectName(name); isObject && around.uploads != nil {
		return r.addUpload(path, "", around)
	}
	r.add(r.file(path, around))
	return nil
}

// foreignFile knows another product's object by its name or, unless a broker could have named it, by its bytes.
func (r *resolver) foreignFile(path string) error {
	if err := tiered.ForeignName(lastElements(path)); err != nil || format.ParseFileName(filepath.Base(path)).Offset >= 0 {
		return err
	}
	// A pipe's bytes can be read only once. Whatever reads the file reports why it cannot.
	if info, _ := r.files.Stat(path); info != nil && info.Mode().IsRegular() {
		if file, _ := r.files.Tree.Open(r.files.ctx, path); file != nil {
			defer file.Close() //nolint:errcheck // It was only read.
			return tiered.ForeignBytes(file, info.Size())
		}
	}
	return nil
}

func lastElements(path string) []string {
	path = store.Absolute(path)
	dir := store.Parent(path)
	return []string{filepath.Base(store.Parent(dir)), filepath.Base(dir), filepath.Base(path)}
}

// file makes a partition of one file. An index brings its log along, if that is there.
func (r *resolver) file(path string, around *folder) *Partition {
	_, name := filepath.Split(path)
	given := File{path, format.ParseFileName(name)}
	whole := around.whole
	p := &Partition{Files: r.files, Dir: whole.Dir, Topic: whole.Topic, Number: whole.Number, Given: &given, Lone: true}

	log := given
	switch {
	case name == EpochCheckpointName:
		p.EpochCheckpoint = path
		return p
	case name == metadataName:
		p.Metadata = path
		return p
	case given.Kind == format.UnknownFile:
		given.Kind, log.Kind = format.LogFile, format.LogFile
	case given.Kind == format.SnapshotFile:
		p.Snapshots = []File{given}
		return p
	case given.Kind != format.LogFile && given.Kind != format.KRaftSnapshotFile:
		siblings := around.byStem[given.Stem]
		i := slices.IndexFunc(siblings, func(f File) bool { return f.Kind == format.LogFile && f.State == given.State })
		if i < 0 {
			return p
		}
		log = siblings[i]
	}

	segment := &Segment{File: log, Partition: p}
	p.Segments = []*Segment{segment}
	if log.Kind == format.LogFile {
		segment.findIndexes(around.byStem[log.Stem])
	}
	i, found := slices.BinarySearchFunc(whole.Segments, log.Offset, func(s *Segment, offset int64) int { return cmp.Compare(s.Offset, offset) })
	if found && filepath.Base(whole.Segments[i].Path) == filepath.Base(log.Path) {
		p.Lone, p.LogDir, p.whole, segment.Next = false, whole.LogDir, whole, whole.Segments[i].Next
	}
	return p
}

// KRaftSnapshot makes a partition of one snapshot, which belongs to owner unless that is nil.
func (f *Files) KRaftSnapshot(path string, owner *Partition) *Partition {
	file := File{path, format.ParseFileName(filepath.Base(path))}
	p := &Partition{Files: f, Dir: store.Parent(path), Number: -1, Given: &file, Lone: true}
	if owner != nil {
		p.Topic, p.Number = owner.Topic, owner.Number
	}
	p.Segments = []*Segment{{File: file, Partition: p}}
	return p
}
