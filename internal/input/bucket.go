package input

import (
	"cmp"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"kseg/format"
	"kseg/internal/epoch"
	"kseg/internal/logdir"
	"kseg/internal/sidefile"
	"kseg/internal/store"
	"kseg/internal/store/tiered"
)

// Bucket is one partition's objects in tiered storage.
type Bucket struct {
	tiered.Owner
	// Dirs are its directories. There is one, or for a bucket joined to Local, one for each key prefix that has it.
	Dirs []string
	// Local is the partition in a log directory that it is joined to, or nil.
	Local *logdir.Partition

	// These are set once the partition is loaded. OtherObjects are the objects that belong to no remote segment.
	Segments     []*tiered.RemoteSegment
	OtherObjects []tiered.Object
	Plan         *tiered.Plan

	resolver     *resolver
	segmentStore *tiered.Store
	// entries is the listing of Dirs[0], if that was kept.
	entries []store.Entry
	// limitingLocal, unless nil, is a broker's partition: only the offsets that it lacks are loaded.
	limitingLocal *logdir.Partition
}

// BucketOf is the tiered storage that a loaded partition is read from, or nil.
func BucketOf(p *logdir.Partition) *Bucket {
	b, _ := p.Remote.(*Bucket)
	return b
}

// RemoteSegmentOf is the remote segment that s is read from, or nil. s may be nil too.
func RemoteSegmentOf(s *logdir.Segment) *tiered.RemoteSegment {
	if s == nil || !s.Remote {
		return nil
	}
	return BucketOf(s.Partition).Plan.SegmentOf(s.Offset)
}

func (r *resolver) newBucket(dir string, entries []store.Entry) *Bucket {
	absolute := store.Absolute(dir)
	owner, _ := tiered.ParseOwner(filepath.Base(store.Parent(absolute)), filepath.Base(absolute))
	return &Bucket{Owner: owner, Dirs: []string{dir}, resolver: r, entries: entries}
}

func (r *resolver) addBucket(dir string, entries []store.Entry) {
	if r.keptListing {
		entries = nil
	}
	r.keptListing = r.keptListing || entries != nil
	if b := r.newBucket(dir, entries); r.options.Filter.mayKeep(b.Owner) {
		r.Sources = append(r.Sources, Source{Bucket: b})
	} else {
		r.filteredOut++
	}
}

func (b *Bucket) initSegmentStore() {
	b.segmentStore = tiered.NewStore(b.resolver.files.Tree, b.resolver.cache, b.Segments)
	b.segmentStore.Options, b.segmentStore.Keys = b.resolver.files.Options, b.resolver.options.Keys
}

// inputError names the object that err is about, or else the bucket's directory.
func (b *Bucket) inputError(err error) error {
	if pathErr, named := errors.AsType[*fs.PathError](err); named {
		return logdir.InputError(pathErr.Path, err)
	}
	return logdir.InputError(b.Dirs[0], err)
}

func byBase(a, b *tiered.RemoteSegment) int { return cmp.Compare(a.Base, b.Base) }

// load plans which of Segments to read, and makes a partition of them, joined to Local if there is one.
func (b *Bucket) load() (*logdir.Partition, error) {
	slices.SortStableFunc(b.Segments, byBase)
	b.entries = nil
	if b.initSegmentStore(); b.Local != nil {
		return b.joinToLocal()
	}
	p := b.newPartition()
	known, from, until, err := b.limitsOf(b.limitingLocal)
	if err == nil {
		err = b.makePlan(b.Segments, known, from)
	}
	if err != nil {
		return nil, err
	}
	b.Plan.Trim(from, until)
	b.addChosenSegments(p)
	b.addOrphanedIndexes(p, from, until)
	// Each remote segment's epochs stop at its end, so only the last segment has them all.
	if n := len(b.Plan.Chosen); n > 0 && !b.Plan.Chosen[n-1].IsCut() {
		p.EpochsFile = b.Plan.Chosen[n-1].Path(tiered.Epochs)
	}
	var names []string
	for _, other := range b.OtherObjects {
		names = append(names, filepath.Base(other.Path))
	}
	p.FindMisnamedLogs(names)
	return p, nil
}

func (b *Bucket) newPartition() *logdir.Partition {
	return &logdir.Partition{Files: b.filesWithSegmentStore(b.Dirs[0]), Dir: b.Dirs[0], Remote: b}
}

// filesWithSegmentStore gives the command's files, with segmentStore mounted at dir.
func (b *Bucket) filesWithSegmentStore(dir string) *logdir.Files {
	tree := store.NewTree(b.segmentStore)
	tree.Meter = b.resolver.files.Tree.Meter
	tree.Mount(dir, b.segmentStore)
	return b.resolver.files.WithTree(tree)
}

// makePlan sets b.Plan. known is the leader epochs in a broker's log directory, if any.
func (b *Bucket) makePlan(remoteSegments []*tiered.RemoteSegment, known epoch.History, logStart int64) (err error) {
	planner := tiered.Planner{Store: b.segmentStore, Segments: remoteSegments, LocalEpochs: known}
	target := b.resolver.options.Target
	if target != nil {
		target = &tiered.Target{Value: target.Value, ByTime: target.ByTime, LogStart: logStart, ReadAll: target.ReadAll}
	}
	// Skip manifests only over a network, where each costs a request.
	if target != nil && !target.ReadAll && !target.ByTime && len(remoteSegments) > 0 && store.IsURL(b.Dirs[0]) {
		if b.Plan, err = planner.PlanLookup(b.resolver.files.Context(), target.Value); b.Plan != nil || err != nil {
			return err
		}
	}
	if b.Plan, err = planner.Plan(b.resolver.files.Context()); err == nil && target != nil && target.ByTime {
		b.Plan.SetSearchFrom(*target)
	}
	return err
}

// addChosenSegments makes the chosen remote segments the partition's files. Without Local, it also gives the partition
// its name and topic id.
func (b *Bucket) addChosenSegments(p *logdir.Partition) {
	for _, rs := range b.Plan.Chosen {
		file := fileAt(rs.Path(tiered.Log))
		file.Offset = rs.Base
		p.AppendSegment(&logdir.Segment{
			File: file, Index: rs.Path(tiered.OffsetIndex), TimeIndex: rs.Path(tiered.TimeIndex), TxnIndex: rs.Path(tiered.TxnIndex),
			Remote: !rs.OnDisk, RemoteID: rs.ID,
		})
		if offset, known := rs.SnapshotOffset(); known {
			p.Snapshots = append(p.Snapshots, logdir.File{Path: rs.Path(tiered.Snapshot), FileName: format.ParseFileName(format.SegmentFileName(offset, format.SnapshotFile))})
		}
	}
	if p.SearchFrom = b.Plan.SearchFrom; b.Local != nil {
		return
	}
	for _, rs := range b.Segments {
		if d := rs.Metadata(); d != nil && d.Topic != "" && (b.TopicID == "" || d.TopicID == b.TopicID && d.Partition == b.Partition && strings.HasSuffix(b.Topic, d.Topic)) {
			b.Owner = d.Owner
			break
		}
	}
	if p.Topic, p.Number = b.Topic, b.Partition; b.TopicID != "" {
		p.TopicIDFile = p.FilePath(sidefile.TopicIDName)
		b.segmentStore.AddFile(p.TopicIDFile, sidefile.EncodeTopicID(b.TopicID))
	}
}

// addOrphanedIndexes adds to p.OrphanedIndexes the remote segments that have lost their log, unless another segment has their
// offsets.
func (b *Bucket) addOrphanedIndexes(p *logdir.Partition, from, until int64) {
	for _, rs := range b.Segments {
		if !rs.Has(tiered.Log) && max(rs.Base, rs.End) >= from && rs.Base < until && b.Plan.SegmentOf(rs.Base) == nil {
			object := cmp.Or(rs.Object(tiered.Indexes), rs.Object(tiered.OffsetIndex), &rs.Objects[0])
			p.OrphanedIndexes = append(p.OrphanedIndexes, logdir.File{Path: object.Path, FileName: format.FileName{Kind: format.IndexFile, Offset: rs.Base}})
		}
	}
}

// StoredSize is what an object takes in the bucket.
func (b *Bucket) StoredSize(object *tiered.Object) (int64, error) {
	info, err := b.segmentStore.StatObject(b.resolver.files.Context(), object)
	if err != nil {
		return 0, logdir.InputError(object.Path, err)
	}
	return info.Size(), nil
}

func fileAt(path string) logdir.File {
	return logdir.File{Path: path, FileName: format.ParseFileName(filepath.Base(path))}
}
