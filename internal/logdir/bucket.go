package logdir

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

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
	return &Partition{Files: b.viewed(b.Dirs[0]), Dir: b.Dirs[0], Bucket: b}
}

// viewed is the command's files with the view before them, for a partition at dir.
func (b *Bucket) viewed(dir string) *Files {
	tree := store.NewTree(b.view)
	tree.Meter = b.files.Tree.Meter
	tree.Mount(dir, b.view)
	return NewFiles(b.files.ctx, tree)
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
