package verify

import (
	"context"
	"slices"

	"kseg/decode/schema"
	"kseg/internal/cluster"
	"kseg/internal/input"
	"kseg/internal/kafka"
	"kseg/internal/logdir"
	"kseg/internal/replay/metadata"
	"kseg/internal/replay/remote"
	"kseg/internal/store"
	"kseg/internal/store/tiered"
)

// buckets is the tiered storage among what was found. A broker loads none of it at start, so it is verified separately
// from the disks, and then compared with them.
type buckets struct {
	found input.Result

	ctx     context.Context
	options Options
	// byID and byName have each partition's copy on a disk.
	byID   map[remote.Key]*logdir.Partition
	byName map[kafka.TopicPartition]*logdir.Partition
	// remoteMetadata is nil without __remote_log_metadata, and remoteMetadataComplete says that all of that topic was
	// read.
	remoteMetadata         *remote.Metadata
	remoteMetadataComplete bool
}

// AddBuckets verifies the tiered storage among what was found. Of each partition it keeps only the name, so that memory
// use depends only on the largest.
func (r *Result) AddBuckets(ctx context.Context, found input.Result) error {
	options := r.options
	// The progress total does not include the buckets' sizes.
	options.Progress = nil
	return (&buckets{found: found}).run(ctx, options, func(report *Report) error {
		kept := &Report{Totals: report.Totals, Findings: report.Findings, Failures: report.Failures}
		if p := report.Partition; p != nil {
			kept.Partition = &logdir.Partition{Dir: p.Dir, Topic: p.Topic, Number: p.Number}
		}
		r.Add(kept.Totals)
		r.Reports = append(r.Reports, kept)
		return nil
	})
}

// run verifies one partition at a time, and delivers the reports in order.
func (b *buckets) run(ctx context.Context, options Options, deliver func(*Report) error) error {
	if len(b.found.Sources) == len(b.found.Partitions) && b.found.Tiered == nil {
		return nil
	}
	b.ctx, b.options = ctx, options
	if err := b.readDisks(deliver); err != nil {
		return err
	}
	sources, withoutDir := b.pairUp()
	for found := range input.LoadEach(sources) {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := deliver(&Report{Failures: found.Failures}); err != nil {
			return err
		}
		// A directory that was only named like a bucket's holds a broker's own partitions.
		if len(found.Partitions) == 0 || found.Partitions[0].Remote == nil {
			if err := Run(ctx, options, found, deliver); err != nil {
				return err
			}
			continue
		}
		for _, p := range found.Partitions {
			if err := b.checkPartition(p, deliver); err != nil {
				return err
			}
		}
	}
	for _, p := range withoutDir {
		if err := b.checkPartition(p, deliver); err != nil {
			return err
		}
	}
	return nil
}

// readDisks finds each partition's best copy on a disk, and replays __remote_log_metadata.
func (b *buckets) readDisks(deliver func(*Report) error) error {
	b.byID, b.byName = map[remote.Key]*logdir.Partition{}, map[kafka.TopicPartition]*logdir.Partition{}
	disks, err := cluster.New(b.found.Found)
	if err != nil {
		return deliver(&Report{Failures: []error{err}})
	}
	for _, p := range b.found.Partitions {
		if name := p.Name(); p.RequestedFile == nil && p.Topic != "" && b.byName[name] == nil {
			best := cluster.Rank(disks.GivenCopies(p.Topic, p.Number), -1)[0].Partition
			// Without a topic id, only the name identifies the partition.
			id, _ := best.TopicID()
			b.byName[name], b.byID[remote.Key{TopicID: id, Number: p.Number}] = best, best
		}
	}
	ledger, err := remote.Read(b.ctx, b.options.Options, disks)
	if err != nil || ledger.LogCount == 0 {
		return err
	}
	b.remoteMetadata = ledger
	options := b.options.Options
	options.Progress = nil
	state, err := metadata.Read(b.ctx, options, disks, metadata.Request{})
	if err == nil && state != nil {
		topic := state.Topic(string(schema.RemoteLog))
		b.remoteMetadataComplete = topic != nil && topic.PartitionCount() == ledger.LogCount && !ledger.Incomplete
	}
	return err
}

// localCopyOf is a broker's copy of a bucket's partition, or nil.
func (b *buckets) localCopyOf(owner tiered.Owner) *logdir.Partition {
	if p := b.byID[remote.Key{TopicID: owner.TopicID, Number: owner.Partition}]; p != nil && owner.TopicID != "" {
		return p
	}
	p := b.byName[kafka.TopicPartition{Topic: owner.Topic, Number: owner.Partition}]
	if p != nil && owner.TopicID != "" {
		if id, _ := p.TopicID(); id != "" {
			return nil
		}
	}
	return p
}

// pairUp returns each of the bucket's partitions once, joined to its replica on disk. It also returns
// the partitions that should have remote segments under --remote, but have no directory there.
func (b *buckets) pairUp() (sources []input.Source, withoutDir []*logdir.Partition) {
	all := slices.DeleteFunc(slices.Clone(b.found.Sources), input.Source.OnDisk)
	if b.found.Tiered != nil {
		all = append(all, b.found.Tiered.Sources...)
	}
	seen, paired, inBucket := map[string]bool{}, map[*logdir.Partition]bool{}, map[remote.Key]bool{}
	for _, s := range all {
		path, bucket := s.Dir(), s.Bucket
		if bucket == nil {
			path, bucket = checkedPath(s.Partition), input.BucketOf(s.Partition)
		}
		if path = store.Absolute(path); seen[path] {
			continue
		}
		seen[path], inBucket[remote.Key{TopicID: bucket.TopicID, Number: bucket.Partition}] = true, true
		if disk := b.localCopyOf(bucket.Owner); disk != nil && s.Bucket != nil {
			s, paired[disk] = bucket.SourceBelow(disk), true
		}
		sources = append(sources, s)
	}
	if b.found.Tiered == nil {
		return sources, nil
	}
	expect := func(owner tiered.Owner) {
		paired[b.localCopyOf(owner)] = true
		bucket := &input.Bucket{Owner: owner, Plan: new(tiered.Plan)}
		withoutDir = append(withoutDir, &logdir.Partition{Dir: b.found.Tiered.Paths[0], Topic: owner.Topic, Number: owner.Partition, Remote: bucket})
	}
	if b.remoteMetadata != nil {
		for _, p := range b.remoteMetadata.Partitions() {
			owner := tiered.Owner{Topic: p.Topic, Partition: p.Number, TopicID: p.TopicID}
			asked := b.localCopyOf(owner) != nil || len(b.found.LogDirs) > 0
			if asked && !inBucket[p.Key] && len(p.ServedSegments()) > 0 {
				expect(owner)
			}
		}
	}
	for _, p := range b.found.Partitions {
		if _, _, lacks := p.OffsetsBelowLocal(); lacks && !paired[p] && b.byName[p.Name()] == p {
			id, _ := p.TopicID()
			expect(tiered.Owner{Topic: p.Topic, Partition: p.Number, TopicID: id})
		}
	}
	return sources, withoutDir
}
