package logdir

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"kseg/format"
	"kseg/internal/store"
	"kseg/internal/store/tiered"
)

// Bucket is a partition's share of tiered storage.
type Bucket struct {
	tiered.Owner
	// Dirs are its folders: one, unless a join has found it under several key prefixes, or none.
	Dirs []string
	// Local is the partition on a broker's disk that it is joined to, or nil.
	Local *Partition

	// These are set once the partition is loaded. Others are the objects that belong to no upload.
	Uploads []*tiered.Upload
	Others  []tiered.Object
	Plan    *tiered.Plan

	resolver *resolver
	// files are those of the command, without the view.
	files *Files
	view  *tiered.View
	// entries is the listing of Dirs[0], if that was kept.
	entries []store.Entry
	// disk is the broker's partition that an unjoined one is read beside, or nil.
	disk *Partition
}

// Pending reports whether only the name of the partition is known. A bucket can
// have more objects than memory has room for, so Load takes one partition at a time.
func (p *Partition) Pending() bool { return p.Bucket != nil && p.Bucket.Plan == nil }

func (r *resolver) pendingAt(dir string, entries []store.Entry) *Partition {
	absolute := store.Absolute(dir)
	owner, _ := tiered.ParseOwner(filepath.Base(store.Parent(absolute)), filepath.Base(absolute))
	bucket := &Bucket{Owner: owner, Dirs: []string{dir}, resolver: r, files: r.files, entries: entries}
	return &Partition{Files: r.files, Dir: dir, Topic: owner.Topic, Number: owner.Partition, Bucket: bucket}
}

func (r *resolver) addPending(dir string, entries []store.Entry) {
	if r.keptListing {
		entries = nil
	}
	r.keptListing = r.keptListing || entries != nil
	r.add(r.pendingAt(dir, entries))
}

// InTurn gives each run of ordinary partitions, and each pending one loaded, which
// it says. It loads one ahead, to hide the wait for a listing.
func InTurn(partitions []*Partition) iter.Seq2[Found, bool] {
	return func(yield func(Found, bool) bool) {
		var loading sync.WaitGroup
		defer loading.Wait()
		var ahead *Found
		for rest := partitions; len(rest) > 0; {
			n := slices.IndexFunc(rest, (*Partition).Pending)
			if n < 0 {
				n = len(rest)
			}
			found := Found{Partitions: rest[:n]}
			if loading.Wait(); n == 0 && ahead == nil {
				found = rest[0].Load()
			} else if n == 0 {
				found = *ahead
			}
			if rest, ahead = rest[max(1, n):], nil; len(rest) > 0 {
				next, result := rest[0], new(Found)
				ahead = result
				loading.Go(func() { *result = next.Load() })
			}
			if !yield(found, n == 0) {
				return
			}
		}
	}
}

// Loaded is what was found, with no partition Pending.
func (f Found) Loaded() Found {
	all := f.Partitions
	f.Partitions, f.Failures = nil, slices.Clone(f.Failures)
	for _, p := range all {
		loaded := p.Load().Readable()
		f.Partitions, f.Failures = append(f.Partitions, loaded.Partitions...), append(f.Failures, loaded.Failures...)
		f.LogDirs = append(f.LogDirs, loaded.LogDirs...)
	}
	return f
}

// Readable makes one failure of each bucket in which every log is refused.
func (f Found) Readable() Found {
	all := f.Partitions
	f.Partitions = make([]*Partition, 0, len(all))
	for _, p := range all {
		if err := p.Refusal(); err != nil {
			if f.Failures, p = append(f.Failures, err), p.Bucket.Local; p == nil {
				continue
			}
		}
		f.Partitions = append(f.Partitions, p)
	}
	return f
}

// Refusal is why none of a partition's uploads can be read, though they may be sound.
func (p *Partition) Refusal() error {
	b := p.Bucket
	if b == nil || p.Pending() || len(b.Plan.Chosen) == 0 || slices.ContainsFunc(b.Plan.Chosen, func(u *tiered.Upload) bool { return u.Refusal == nil }) {
		return nil
	}
	if p.Given != nil {
		return InputError(p.Given.Path, b.Plan.Chosen[0].Refusal)
	}
	return InputError(b.Dirs[0], b.Plan.Chosen[0].Refusal)
}

// Load gives the partition with its segments, and leaves p as it is. A folder
// that was only named like a bucket's gives whatever it holds.
func (p *Partition) Load() Found {
	if !p.Pending() {
		return Found{Partitions: []*Partition{p}}
	}
	b, r := new(*p.Bucket), p.Bucket.resolver
	for i, dir := range b.Dirs {
		contents, err := newListing(b.entries), error(nil)
		if i > 0 || b.entries == nil {
			contents, err = b.files.list(dir)
		}
		if err != nil {
			return Found{Failures: []error{InputError(dir, err)}}
		}
		if b.Local == nil && !r.inBucket && !tiered.HoldsUploads(contents.files) {
			other := b.files.newResolver(r.scope, r.cache)
			other.visited = map[string]bool{}
			other.descend(dir, store.RealPath(dir), contents)
			return other.Loaded()
		}
		uploads, others := tiered.Group(dir, contents.entries)
		b.Uploads, b.Others = append(b.Uploads, uploads...), append(b.Others, others...)
	}
	loaded, err := b.load()
	switch {
	case err != nil:
		return Found{Failures: []error{b.failure(err)}}
	case !r.scope.Pick.keeps(loaded.Topic, loaded.Number) && !r.inBucket:
		return Found{}
	}
	return Found{Partitions: []*Partition{loaded}}
}

func (b *Bucket) failure(err error) error {
	if pathErr, named := errors.AsType[*fs.PathError](err); named {
		return InputError(pathErr.Path, err)
	}
	return InputError(b.Dirs[0], err)
}

func byBase(a, b *tiered.Upload) int { return cmp.Compare(a.Base, b.Base) }

func (b *Bucket) load() (*Partition, error) {
	slices.SortStableFunc(b.Uploads, byBase)
	b.entries, b.view = nil, tiered.NewView(b.files.Tree, b.resolver.cache, b.Uploads)
	if b.Local != nil {
		return b.join()
	}
	p := b.newPartition()
	known, from, until, err := b.limitsOf(b.disk)
	if err == nil {
		err = b.plan(p, b.Uploads, known, from)
	}
	if err != nil {
		return nil, err
	}
	b.Plan.Trim(from, until)
	b.fill(p)
	b.findOrphans(p, from, until)
	// Each upload's epochs stop at its end, so only the last one's will do.
	if n := len(b.Plan.Chosen); n > 0 && !b.Plan.Chosen[n-1].Cut() {
		p.EpochCheckpoint = b.Plan.Chosen[n-1].Path(tiered.Epochs)
	}
	for _, other := range b.Others {
		p.names = append(p.names, filepath.Base(other.Path))
	}
	p.findUnread()
	p.names = nil
	return p, nil
}

func (b *Bucket) newPartition() *Partition {
	return &Partition{Files: NewFiles(b.files.ctx, store.NewTree(b.view)), Dir: b.Dirs[0], Bucket: b}
}

func (b *Bucket) plan(p *Partition, uploads []*tiered.Upload, known tiered.Lineage, logStart int64) (err error) {
	planner := tiered.Planner{View: b.view, Uploads: uploads, Known: known, ReadEpochs: p.Files.readLineage}
	target := b.resolver.scope.Target
	if target != nil {
		target = &tiered.Target{Value: target.Value, ByTime: target.ByTime, Floor: logStart, Thorough: target.Thorough}
	}
	// Only a request costs enough to be worth a presumption.
	if target != nil && !target.Thorough && len(uploads) > 0 && store.IsURL(b.Dirs[0]) {
		if b.Plan, err = planner.Sketch(b.files.ctx, *target); b.Plan != nil || err != nil {
			return err
		}
	}
	if b.Plan, err = planner.Plan(b.files.ctx); err == nil && target != nil {
		b.Plan.Aim(*target)
	}
	return err
}

// readLineage gives nothing for a checkpoint that cannot be read, which verify reports.
func (f *Files) readLineage(path string) (lineage tiered.Lineage) {
	if path == "" {
		return nil
	}
	text, _ := f.ReadFile(path)
	entries, _ := ParseEpochs(string(text))
	for _, entry := range entries {
		lineage = append(lineage, tiered.Epoch(entry))
	}
	return lineage
}

// fill makes the chosen uploads the partition's files.
func (b *Bucket) fill(p *Partition) {
	for _, u := range b.Plan.Chosen {
		file := File{u.Path(tiered.Log), format.ParseFileName(filepath.Base(u.Path(tiered.Log)))}
		file.Offset = u.Base
		p.appendSegment(&Segment{File: file, Index: u.Path(tiered.OffsetIndex), TimeIndex: u.Path(tiered.TimeIndex), TxnIndex: u.Path(tiered.TxnIndex)})
		if offset, known := u.SnapshotOffset(); known {
			p.Snapshots = append(p.Snapshots, File{u.Path(tiered.Snapshot), format.ParseFileName(format.SegmentFileName(offset, format.SnapshotFile))})
		}
	}
	if b.Local != nil {
		return
	}
	for _, u := range b.Uploads {
		if d := u.Description(); d != nil && d.Topic != "" && (b.TopicID == "" || d.TopicID == b.TopicID && d.Partition == b.Partition && strings.HasSuffix(b.Topic, d.Topic)) {
			b.Owner = d.Owner
			break
		}
	}
	if p.Topic, p.Number = b.Topic, b.Partition; b.TopicID != "" {
		p.Metadata = store.Join(p.Dir, metadataName)
		b.view.Make(p.Metadata, fmt.Appendf(nil, "version: 0\ntopic_id: %s", b.TopicID))
	}
}

func (p *Partition) appendSegment(s *Segment) {
	if n := len(p.Segments); n > 0 {
		p.Segments[n-1].Next = s.Offset
	}
	s.Partition, p.Segments = p, append(p.Segments, s)
}

// findOrphans lists the uploads that have lost their log, where no other stands in.
func (b *Bucket) findOrphans(p *Partition, from, until int64) {
	for _, u := range b.Uploads {
		if !u.Has(tiered.Log) && max(u.Base, u.End) >= from && u.Base < until && b.Plan.Holder(u.Base) == nil {
			object := cmp.Or(u.Object(tiered.Indexes), u.Object(tiered.OffsetIndex), &u.Objects[0])
			p.Orphans = append(p.Orphans, File{object.Path, format.FileName{Kind: format.IndexFile, Offset: u.Base}})
		}
	}
}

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

// Upload is the one that a segment is read from, or nil for a segment on a broker's disk.
func (s *Segment) Upload() *tiered.Upload {
	if b := s.Partition.Bucket; b != nil && b.Plan != nil {
		if u := b.Plan.Holder(s.Offset); u != nil && !u.OnDisk && u.Path(tiered.Log) == s.Path {
			return u
		}
	}
	return nil
}

// Remote reports whether the segment is read from tiered storage.
func (s *Segment) Remote() bool { return s.Upload() != nil }

// SearchFrom is an offset below which no record is as late as Scope.Target, or -1.
func (p *Partition) SearchFrom() int64 {
	if p.Bucket == nil || p.Pending() {
		return -1
	}
	return p.Bucket.Plan.SearchFrom
}

// StoredSize is what an object takes in the bucket.
func (b *Bucket) StoredSize(object *tiered.Object) (int64, error) {
	info, err := b.view.StatObject(b.files.ctx, object)
	if err != nil {
		return 0, InputError(object.Path, err)
	}
	return info.Size(), nil
}
