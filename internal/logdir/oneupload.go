package logdir

import (
	"cmp"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"

	"kseg/format"
	"kseg/internal/store/tiered"
)

// addUpload makes a partition of the upload that an object is part of.
func (r *resolver) addUpload(path string, around *folder) error {
	if around.whole.Pending() {
		loaded := around.whole.Load()
		if len(loaded.Partitions) == 0 {
			r.Failures, r.unpicked = append(r.Failures, loaded.Failures...), r.unpicked+1
			return nil
		}
		around.whole = loaded.Partitions[0]
	}
	name, _ := tiered.ParseObjectName(filepath.Base(path))
	whole := around.whole
	at, _ := slices.BinarySearchFunc(whole.Bucket.Uploads, &tiered.Upload{Base: name.Base}, byBase)
	for ; at < len(whole.Bucket.Uploads); at++ {
		if u := whole.Bucket.Uploads[at]; u.Base == name.Base && u.ID == name.ID {
			p, err := whole.OneUpload(u)
			if err != nil {
				return err
			}
			if name.Part >= tiered.OffsetIndex && name.Part != tiered.Epochs {
				p.Given = &File{path, format.ParseFileName(filepath.Base(path))}
			}
			if name.Part == tiered.Snapshot {
				p.Segments, p.Snapshots = nil, []File{*p.Given}
			}
			if whole.Bucket.Plan.Holder(u.Base) == u {
				p.Lone, p.whole = false, whole
			}
			r.add(p)
			return nil
		}
	}
	return fs.ErrNotExist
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
