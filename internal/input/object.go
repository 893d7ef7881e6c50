package input

import (
	"cmp"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"

	"kseg/format"
	"kseg/internal/logdir"
	"kseg/internal/sidefile"
	"kseg/internal/store"
	"kseg/internal/store/tiered"
)

// addInsideIndexes takes a path that goes on inside an .indexes object.
func (r *resolver) addInsideIndexes(path string) error {
	object := store.Parent(path)
	parentDir := r.parentAt(store.Parent(object))
	if parentDir.remote == nil {
		return fs.ErrNotExist
	}
	return r.addObject(object, filepath.Base(path), parentDir.remote)
}

// addObject makes a partition of the remote segment that an object is part of. part, if
// not empty, names a part inside the object.
func (r *resolver) addObject(path, part string, source *Source) error {
	if source.Bucket != nil {
		loaded := source.Load()
		if len(loaded.Partitions) == 0 {
			r.Failures, r.filteredOut = append(r.Failures, loaded.Failures...), r.filteredOut+1
			return nil
		}
		*source = Source{Partition: loaded.Partitions[0]}
	}
	name, _ := tiered.ParseObjectName(filepath.Base(path))
	bucket := BucketOf(source.Partition)
	remoteSegments := bucket.Segments
	at, _ := slices.BinarySearchFunc(remoteSegments, &tiered.RemoteSegment{Base: name.Base}, byBase)
	i := slices.IndexFunc(remoteSegments[at:], func(rs *tiered.RemoteSegment) bool { return rs.Base == name.Base && rs.ID == name.ID })
	if i < 0 {
		return fs.ErrNotExist
	}
	p, err := bucket.OneSegment(remoteSegments[at+i])
	if err != nil {
		return err
	}
	if part != "" {
		path = store.Join(BucketOf(p).Segments[0].Path(tiered.Indexes), part)
		if _, err := p.Files.Stat(path); err != nil {
			return fs.ErrNotExist
		}
	}
	// The manifest and the .indexes object stand for the log.
	switch given := fileAt(path); {
	case given.Kind == format.SnapshotFile:
		p.RequestedFile, p.Segments, p.Snapshots = &given, nil, []logdir.File{given}
	case part == sidefile.EpochsName || name.Part == tiered.Epochs:
		p.RequestedFile, p.Segments, p.Snapshots, p.EpochsFile = &given, nil, nil, path
	case given.Kind != format.UnknownFile:
		p.RequestedFile = &given
	}
	if bucket.Plan.SegmentOf(name.Base) == remoteSegments[at+i] {
		p.SetWhole(source.Partition)
	}
	r.add(p)
	return nil
}

var errNoLogObject = errors.New("is part of a remote segment whose .log is not in the same directory")

// OneSegment makes a partition of the whole of one remote segment, even if the plan cuts it or leaves it out.
func (b *Bucket) OneSegment(planned *tiered.RemoteSegment) (*logdir.Partition, error) {
	if !planned.Has(tiered.Log) {
		return nil, errNoLogObject
	}
	rs := tiered.NewRemoteSegment(planned.Base, planned.ID)
	rs.Objects = planned.Objects
	remoteSegments := []*tiered.RemoteSegment{rs}
	b = &Bucket{Owner: b.Owner, Dirs: b.Dirs[:1], Segments: remoteSegments, Plan: &tiered.Plan{Chosen: remoteSegments}, resolver: b.resolver}
	b.initSegmentStore()
	if err := b.segmentStore.Inspect(b.resolver.files.Context(), rs); err != nil {
		return nil, err
	}
	rs.Unsupported = cmp.Or(rs.Unsupported, planned.Unsupported)
	one := b.newPartition()
	b.addChosenSegments(one)
	one.RequestedFile, one.Standalone = &one.Segments[0].File, true
	return one, nil
}
