package input

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"sort"
	"strings"

	"kseg/internal/epoch"
	"kseg/internal/kafka"
	"kseg/internal/logdir"
	"kseg/internal/sidefile"
	"kseg/internal/store/tiered"
)

var errNoRemoteSegments = errors.New("holds no remote segments; --remote takes the bucket, or a copy of it")

// Tiered is the tiered storage behind some log directories.
type Tiered struct {
	// Paths are those given with --remote.
	Paths []string
	// Sources each have only a Bucket, which is joined to nothing.
	Sources []Source
}

// joinRemote finds Options.Remote, and gives each partition its Bucket.
func (r *resolver) joinRemote() {
	options := *r.options
	if len(r.LogDirs) == 0 {
		options.Filter = filterOf(r.Sources)
	}
	if len(r.LogDirs) == 0 && !options.Filter.Narrows() {
		if len(r.Failures) == 0 && !r.options.Filter.KeepInternal {
			r.Failures = append(r.Failures, errors.New("--remote joins a bucket to a broker's partitions, and there is none among the paths"))
		}
		return
	}
	remote := newResolver(r.files, &options, r.cache)
	remote.inBucket = true
	remote.resolveAll(options.Remote)
	remote.Sources = slices.DeleteFunc(remote.Sources, func(s Source) bool { return s.Bucket == nil })
	for i, err := range remote.Failures {
		if path, cause := logdir.SplitInputError(err); errors.Is(cause, errNoKafkaFiles) {
			remote.Failures[i] = logdir.InputError(path, errNoRemoteSegments)
		}
	}
	if len(remote.Sources)+len(remote.Failures)+remote.filteredOut == 0 {
		remote.addFailure(strings.Join(options.Remote, ", "), errNoRemoteSegments)
	}
	if len(remote.Failures) > 0 {
		// The local segments alone would be an incomplete answer.
		r.Sources, r.LogDirs, r.Failures = nil, nil, append(r.Failures, remote.Failures...)
		return
	}
	r.Tiered = &Tiered{options.Remote, remote.Sources}
	byID, byName := map[tiered.Owner][]*Bucket{}, map[kafka.TopicPartition][]*Bucket{}
	for _, s := range remote.Sources {
		b := s.Bucket
		id, name := tiered.Owner{TopicID: b.TopicID, Partition: b.Partition}, kafka.TopicPartition{Topic: b.Topic, Number: b.Partition}
		byID[id], byName[name] = append(byID[id], b), append(byName[name], b)
	}
	all := r.Sources
	r.Sources = nil
	for _, s := range all {
		var err error
		if s.joinable() {
			s.Bucket, err = r.bucketFor(s.Partition, byID, byName[s.Partition.Name()])
		}
		if err != nil {
			r.addFailure(s.Dir(), err)
		} else {
			r.Sources = append(r.Sources, s)
		}
	}
}

func (s Source) joinable() bool {
	return s.OnDisk() && s.Partition.RequestedFile == nil && s.Partition.Topic != ""
}

// filterOf is a Filter for the partitions that can be joined.
func filterOf(sources []Source) (pick Filter) {
	for _, s := range sources {
		if p := s.Partition; s.joinable() {
			pick.Topics, pick.Partitions = append(pick.Topics, p.Topic), append(pick.Partitions, p.Number)
		}
	}
	slices.Sort(pick.Topics)
	slices.Sort(pick.Partitions)
	return Filter{Topics: slices.Compact(pick.Topics), Partitions: slices.Compact(pick.Partitions)}
}

// bucketFor matches by topic id if both sides have one, because a deleted topic may have had the same name.
func (r *resolver) bucketFor(p *logdir.Partition, byID map[tiered.Owner][]*Bucket, named []*Bucket) (*Bucket, error) {
	// A partition.metadata that cannot be read leaves only the name to match.
	id, _ := p.TopicID()
	buckets := byID[tiered.Owner{TopicID: id, Partition: p.Number}]
	if id == "" || len(buckets) == 0 {
		buckets = slices.DeleteFunc(slices.Clone(named), func(b *Bucket) bool { return id != "" && b.TopicID != "" })
		if len(buckets) > 1 {
			return nil, fmt.Errorf("both %s and %s may be its bucket; give --remote the one that is", buckets[0].Dirs[0], buckets[1].Dirs[0])
		}
	}
	if _, _, lacks := p.OffsetsBelowLocal(); len(buckets) == 0 && !lacks {
		return nil, nil
	}
	b := &Bucket{Owner: tiered.Owner{Topic: p.Topic, Partition: p.Number, TopicID: id}, Local: p, resolver: r}
	for _, bucket := range buckets {
		b.Dirs = append(b.Dirs, bucket.Dirs...)
	}
	if len(buckets) > 0 {
		b.entries = buckets[0].entries
	}
	return b, nil
}

// joinToLocal makes one partition of the remote segments and the broker's own segments, which are preferred.
func (b *Bucket) joinToLocal() (*logdir.Partition, error) {
	local := b.Local
	p := new(*local)
	p.Files, p.Remote, p.Segments, p.Snapshots = b.filesWithSegmentStore(local.Dir), b, nil, nil
	known, logStart, until, err := b.limitsOf(local)
	if err != nil {
		return nil, err
	}
	remoteSegments, own := b.Segments[:sort.Search(len(b.Segments), func(i int) bool { return b.Segments[i].Base >= until })], local.Segments
	if until == math.MaxInt64 {
		remoteSegments, own = b.withOwnSegments(), nil
	}
	if err := b.makePlan(remoteSegments, known, logStart); err != nil {
		return nil, err
	}
	b.Plan.Trim(logStart, until)
	b.addChosenSegments(p)
	for _, segment := range own {
		p.AppendSegment(new(*segment))
	}
	p.OrphanedIndexes = slices.DeleteFunc(slices.Clone(local.OrphanedIndexes), func(f logdir.File) bool { return b.Plan.SegmentOf(f.Offset) != nil })
	b.addOrphanedIndexes(p, logStart, until)

	// The local producer snapshots and leader epochs are valid only until the local log diverges.
	trusted := int64(math.MaxInt64)
	for _, stale := range b.Plan.Stale {
		if stale.OnDisk {
			trusted, p.EpochsFile = min(trusted, stale.From), ""
		}
	}
	snapshots := slices.Concat(slices.DeleteFunc(slices.Clone(local.Snapshots), func(f logdir.File) bool { return f.Offset > trusted }), p.Snapshots)
	slices.SortStableFunc(snapshots, func(a, b logdir.File) int { return cmp.Compare(a.Offset, b.Offset) })
	p.Snapshots = slices.CompactFunc(snapshots, func(a, b logdir.File) bool { return a.Offset == b.Offset })
	return p, nil
}

// SourceBelow gives a source that loads only the offsets which a broker's partition lacks, and uses its leader epochs.
func (b Bucket) SourceBelow(local *logdir.Partition) Source {
	b.limitingLocal = local
	return Source{Bucket: &b}
}

// limitsOf gives the leader epochs and the log start offset of a broker's partition, which may be nil, and the offset
// from which its own segments are used. They are not used if the bucket has newer records, because the log directory
// was copied earlier or its broker fell behind.
func (b *Bucket) limitsOf(local *logdir.Partition) (known epoch.History, from, until int64, err error) {
	if local == nil {
		return nil, -1, math.MaxInt64, nil
	}
	// A leader-epoch-checkpoint that cannot be read gives no epochs, and verify reports it.
	known, _ = local.Epochs()
	from, segments := local.Checkpointed(sidefile.LogStartOffsets), local.Segments
	if len(segments) == 0 {
		return known, from, math.MaxInt64, nil
	}
	for _, last := range slices.Backward(b.Segments) {
		if !last.Finished() || !last.Has(tiered.Log) {
			continue
		}
		err = b.segmentStore.Inspect(b.resolver.files.Context(), last)
		laterLeader := len(known) > 0 && last.Epochs.Last() > known.Last()
		if laterLeader || last.End >= segments[len(segments)-1].Offset && last.End >= local.LogEnd().Offset {
			return known, from, math.MaxInt64, err
		}
		break
	}
	return known, from, segments[0].Offset, err
}

// withOwnSegments gives the remote segments together with the broker's own, so that one plan chooses among all.
func (b *Bucket) withOwnSegments() []*tiered.RemoteSegment {
	remoteSegments := slices.Clone(b.Segments)
	for _, s := range b.Local.Segments {
		rs := tiered.NewRemoteSegment(s.Offset, "")
		rs.OnDisk = true
		rs.Objects = slices.DeleteFunc([]tiered.Object{
			{Part: tiered.Log, Path: s.Path}, {Part: tiered.OffsetIndex, Path: s.Index},
			{Part: tiered.TimeIndex, Path: s.TimeIndex}, {Part: tiered.TxnIndex, Path: s.TxnIndex},
		}, func(o tiered.Object) bool { return o.Path == "" })
		b.segmentStore.Add(rs)
		remoteSegments = append(remoteSegments, rs)
	}
	slices.SortStableFunc(remoteSegments, byBase)
	return remoteSegments
}

// JoinedTo is the partition that the bucket gives with other local segments, such as a repaired copy of Local.
func (b *Bucket) JoinedTo(local *logdir.Partition) (*logdir.Partition, error) {
	r := *b.resolver
	r.files = local.Files
	return b.loadAgain(&r, local)
}

// WithoutLocal is the partition that the bucket gives without Local, and so has the offsets that both hold.
func (b *Bucket) WithoutLocal() (*logdir.Partition, error) {
	r := *b.resolver
	return b.loadAgain(&r, nil)
}

// loadAgain loads a new copy of the bucket, joined to local unless that is nil.
func (b *Bucket) loadAgain(r *resolver, local *logdir.Partition) (*logdir.Partition, error) {
	r.inBucket = true
	found := Source{Bucket: &Bucket{Owner: b.Owner, Dirs: b.Dirs, Local: local, resolver: r}}.Load()
	if len(found.Failures) > 0 {
		return nil, found.Failures[0]
	}
	return found.Partitions[0], nil
}
