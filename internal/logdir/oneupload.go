package logdir

import (
	"cmp"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"

	"kseg/format"
	"kseg/internal/store"
	"kseg/internal/store/tiered"
)

// addPacked takes a path that goes on inside an .indexes object.
func (r *resolver) addPacked(path string) error {
	object := store.Parent(path)
	around := r.folder(store.Parent(object))
	if around.uploads == nil {
		return fs.ErrNotExist
	}
	return r.addUpload(object, filepath.Base(path), around)
}

// addUpload makes a partition of the upload that an object is part of. packed, if
// not empty, names a part inside the object.
func (r *resolver) addUpload(path, packed string, around *folder) error {
	if around.whole.Pending() {
		loaded := around.whole.Load()
		if len(loaded.Partitions) == 0 {
			r.Failures, r.unpicked = append(r.Failures, loaded.Failures...), r.unpicked+1
			return nil
		}
		around.whole = loaded.Partitions[0]
	}
	name, _ := tiered.ParseObjectName(filepath.Base(path))
	whole, uploads := around.whole, around.whole.Bucket.Uploads
	at, _ := slices.BinarySearchFunc(uploads, &tiered.Upload{Base: name.Base}, byBase)
	i := slices.IndexFunc(uploads[at:], func(u *tiered.Upload) bool { return u.Base == name.Base && u.ID == name.ID })
	if i < 0 {
		return fs.ErrNotExist
	}
	p, err := whole.OneUpload(uploads[at+i])
	if err != nil {
		return err
	}
	if packed != "" {
		path = store.Join(p.Bucket.Uploads[0].Path(tiered.Indexes), packed)
		if _, err := p.Files.Stat(path); err != nil {
			return fs.ErrNotExist
		}
	}
	// The manifest and the .indexes object stand for the log.
	switch given := (File{path, format.ParseFileName(filepath.Base(path))}); {
	case given.Kind == format.SnapshotFile:
		p.Given, p.Segments, p.Snapshots = &given, nil, []File{given}
	case packed == EpochCheckpointName || name.Part == tiered.Epochs:
		p.Given, p.Segments, p.Snapshots, p.EpochCheckpoint = &given, nil, nil, path
	case given.Kind != format.UnknownFile:
		p.Given = &given
	}
	if whole.Bucket.Plan.Holder(name.Base) == uploads[at+i] {
		p.Lone, p.whole = false, whole
	}
	r.add(p)
	return nil
}

var errNoLogObject = errors.New("is part of an upload whose .log is not beside it")

// OneUpload makes a partition of the whole of one upload, whatever the plan has made of it.
func (p *Partition) OneUpload(planned *tiered.Upload) (*Partition, error) {
	if !planned.Has(tiered.Log) {
		return nil, errNoLogObject
	}
	u := tiered.NewUpload(planned.Base, planned.ID)
	u.Objects = planned.Objects
	uploads := []*tiered.Upload{u}
	b := &Bucket{Owner: p.Bucket.Owner, Dirs: []string{p.Dir}, Uploads: uploads, files: p.Bucket.files, resolver: p.Bucket.resolver}
	b.Plan, b.view = &tiered.Plan{Chosen: uploads, SearchFrom: -1}, tiered.NewView(b.files.Tree, b.resolver.cache, uploads)
	if err := b.view.Describe(b.files.ctx, u); err != nil {
		return nil, err
	}
	u.Refusal = cmp.Or(u.Refusal, planned.Refusal)
	one := b.newPartition()
	b.fill(one)
	one.Given, one.Lone = &one.Segments[0].File, true
	return one, nil
}
