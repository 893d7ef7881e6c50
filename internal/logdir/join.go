package logdir

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"sort"
	"strings"

	"kseg/internal/store"
	"kseg/internal/store/tiered"
)

var errNoUploads = errors.New("holds no tiered-storage uploads; --remote takes the bucket, or a copy of it")

// Remote is the tiered storage behind some log directories.
type Remote struct {
	Paths []string
	// Partitions are all Pending, and joined to nothing.
	Partitions []*Partition
}

// join finds Scope.Remote, and gives each partition its share.
func (r *resolver) join() {
	scope := *r.scope
	if len(r.LogDirs) == 0 {
		scope.Pick = pickOf(r.Partitions)
	}
	if len(r.LogDirs) == 0 && !scope.Pick.Narrows() {
		if len(r.Failures) == 0 && !r.scope.Pick.KeepInternal {
			r.Failures = append(r.Failures, errors.New("--remote joins a bucket to a broker's partitions, and there is none among the paths"))
		}
		return
	}
	remote := r.files.newResolver(&scope, r.cache)
	remote.inBucket = true
	remote.resolveAll(scope.Remote)
	remote.Partitions = slices.DeleteFunc(remote.Partitions, func(p *Partition) bool { return !p.Pending() })
	for i, err := range remote.Failures {
		if path, cause := SplitInputError(err); errors.Is(cause, errNoKafkaFiles) {
			remote.Failures[i] = InputError(path, errNoUploads)
		}
	}
	if len(remote.Partitions)+len(remote.Failures)+remote.unpicked == 0 {
		remote.Failures = []error{InputError(strings.Join(scope.Remote, ", "), errNoUploads)}
	}
	if len(remote.Failures) > 0 {
		// The local segments alone would be a short answer.
		r.Partitions, r.LogDirs, r.Failures = nil, nil, append(r.Failures, remote.Failures...)
		return
	}
	r.Remote = &Remote{scope.Remote, remote.Partitions}
	byID, byName := map[tiered.Owner][]*Bucket{}, map[TopicPartition][]*Bucket{}
	for _, p := range remote.Partitions {
		id, name := tiered.Owner{TopicID: p.Bucket.TopicID, Partition: p.Number}, TopicPartition{p.Topic, p.Number}
		byID[id], byName[name] = append(byID[id], p.Bucket), append(byName[name], p.Bucket)
	}
	all := r.Partitions
	r.Partitions = nil
	for _, p := range all {
		joined, err := r.joined(p, byID, byName[TopicPartition{p.Topic, p.Number}])
		if err != nil {
			r.Failures = append(r.Failures, InputError(p.Dir, err))
			continue
		}
		r.Partitions = append(r.Partitions, joined)
	}
}

func joinable(p *Partition) bool { return p.Bucket == nil && p.Given == nil && p.Topic != "" }

// pickOf is a pick that takes in the partitions that can be joined.
func pickOf(partitions []*Partition) (pick Pick) {
	for _, p := range partitions {
		if joinable(p) {
			pick.Topics, pick.Partitions = append(pick.Topics, p.Topic), append(pick.Partitions, p.Number)
		}
	}
	slices.Sort(pick.Topics)
	slices.Sort(pick.Partitions)
	return Pick{Topics: slices.Compact(pick.Topics), Partitions: slices.Compact(pick.Partitions)}
}

// joined goes by the topic's id where both sides have one: a topic of the same name may be another.
func (r *resolver) joined(p *Partition, byID map[tiered.Owner][]*Bucket, named []*Bucket) (*Partition, error) {
	if !joinable(p) {
		return p, nil
	}
	// A partition.metadata that cannot be read leaves the name to go by.
	id, _ := p.TopicID()
	shares := byID[tiered.Owner{TopicID: id, Partition: p.Number}]
	if id == "" || len(shares) == 0 {
		shares = slices.DeleteFunc(slices.Clone(named), func(b *Bucket) bool { return id != "" && b.TopicID != "" })
		if len(shares) > 1 {
			return nil, fmt.Errorf("both %s and %s may be its bucket; give --remote the one that is", shares[0].Dirs[0], shares[1].Dirs[0])
		}
	}
	if _, _, lacks := p.OnlyRemote(); len(shares) == 0 && !lacks {
		return p, nil
	}
	b := &Bucket{Owner: tiered.Owner{Topic: p.Topic, Partition: p.Number, TopicID: id}, Local: p, resolver: r, files: r.files}
	for _, share := range shares {
		b.Dirs = append(b.Dirs, share.Dirs...)
	}
	if len(shares) > 0 {
		b.entries = shares[0].entries
	}
	joined := *p
	joined.Bucket = b
	return &joined, nil
}

// OnlyRemote gives the offsets that the log has, by its checkpoint, below the first segment here.
func (p *Partition) OnlyRemote() (first, last int64, some bool) {
	if len(p.Segments) == 0 || p.Given != nil || p.Pending() && p.Bucket.Local == nil {
		return 0, 0, false
	}
	first, last = p.Checkpointed(LogStartOffsets), p.Segments[0].Base()-1
	return first, last, 0 <= first && first <= last
}

// UsesTiering reports whether the broker has tiered storage turned on.
func (d *LogDir) UsesTiering() bool { return d.Files.exists(store.Join(d.Path, indexCacheName)) }

// join makes one partition of the uploads and the broker's own segments, which are preferred.
func (b *Bucket) join() (*Partition, error) {
	local := b.Local
	p := new(*local)
	p.Files, p.Bucket, p.Segments, p.Snapshots = b.viewed(local.Dir), b, nil, nil
	known, logStart, until, err := b.limitsOf(local)
	if err != nil {
		return nil, err
	}
	uploads, own := b.Uploads[:sort.Search(len(b.Uploads), func(i int) bool { return b.Uploads[i].Base >= until })], local.Segments
	if until == math.MaxInt64 {
		uploads, own = b.withOwnSegments(), nil
	}
	if err := b.plan(p, uploads, known, logStart); err != nil {
		return nil, err
	}
	b.Plan.Trim(logStart, until)
	b.fill(p)
	for _, segment := range own {
		p.appendSegment(new(*segment))
	}
	p.Orphans = slices.DeleteFunc(slices.Clone(local.Orphans), func(f File) bool { return b.Plan.Holder(f.Offset) != nil })
	b.findOrphans(p, logStart, until)

	// What the disk knows of producers and epochs holds only as far as its log does.
	trusted := int64(math.MaxInt64)
	for _, stale := range b.Plan.Stale {
		if stale.OnDisk {
			trusted, p.EpochCheckpoint = min(trusted, stale.From), ""
		}
	}
	snapshots := slices.Concat(slices.DeleteFunc(slices.Clone(local.Snapshots), func(f File) bool { return f.Offset > trusted }), p.Snapshots)
	slices.SortStableFunc(snapshots, func(a, b File) int { return cmp.Compare(a.Offset, b.Offset) })
	p.Snapshots = slices.CompactFunc(snapshots, func(a, b File) bool { return a.Offset == b.Offset })
	return p, nil
}

// Beside gives a pending partition that loads only the offsets which a broker's
// own, disk, lacks, and goes by that one's leader epochs.
func (p *Partition) Beside(disk *Partition) *Partition {
	beside := new(*p)
	beside.Bucket = new(*p.Bucket)
	beside.Bucket.disk = disk
	return beside
}

// limitsOf gives what a broker's partition, which may be nil, knows of the log,
// and where its own segments take over. They never do if the bucket has gone on
// since the disk was copied, or its broker fell behind.
func (b *Bucket) limitsOf(disk *Partition) (known tiered.Lineage, from, until int64, err error) {
	if disk == nil {
		return nil, -1, math.MaxInt64, nil
	}
	known, from, segments := disk.Files.readLineage(disk.EpochCheckpoint), disk.Checkpointed(LogStartOffsets), disk.Segments
	if len(segments) == 0 {
		return known, from, math.MaxInt64, nil
	}
	for _, last := range slices.Backward(b.Uploads) {
		if !last.Finished() || !last.Has(tiered.Log) {
			continue
		}
		err = b.view.Describe(b.files.ctx, last)
		laterLeader := len(known) > 0 && last.Epochs.Last() > known.Last()
		if laterLeader || last.End >= segments[len(segments)-1].Offset && last.End >= disk.Tip().End {
			return known, from, math.MaxInt64, err
		}
		break
	}
	return known, from, segments[0].Offset, err
}

// withOwnSegments lets the broker's segments compete as uploads.
func (b *Bucket) withOwnSegments() []*tiered.Upload {
	uploads := slices.Clone(b.Uploads)
	for _, s := range b.Local.Segments {
		u := tiered.NewUpload(s.Offset, "")
		u.OnDisk = true
		u.Objects = slices.DeleteFunc([]tiered.Object{
			{Part: tiered.Log, Path: s.Path}, {Part: tiered.OffsetIndex, Path: s.Index},
			{Part: tiered.TimeIndex, Path: s.TimeIndex}, {Part: tiered.TxnIndex, Path: s.TxnIndex},
		}, func(o tiered.Object) bool { return o.Path == "" })
		b.view.Add(u)
		uploads = append(uploads, u)
	}
	slices.SortStableFunc(uploads, byBase)
	return uploads
}
