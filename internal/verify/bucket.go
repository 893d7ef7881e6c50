package verify

import (
	"cmp"
	"context"
	"slices"

	"kseg/decode/schema"
	"kseg/internal/logdir"
	"kseg/internal/replay/metadata"
	"kseg/internal/replay/remote"
	"kseg/internal/store"
	"kseg/internal/store/tiered"
)

// Buckets is the tiered storage among what was found. A broker loads none of it
// at start, so it is verified apart from the disks, and then held against them.
type Buckets struct {
	partitions []*logdir.Partition
	remote     *logdir.Remote
	disks      logdir.Found

	ctx     context.Context
	options Options
	// byID and byName have each partition's copy on a disk.
	byID   map[remote.Key]*logdir.Partition
	byName map[logdir.TopicPartition]*logdir.Partition
	// ledger is nil without __remote_log_metadata, and complete says that it has read all of that.
	ledger   *remote.Ledger
	complete bool
}

// Split takes tiered storage out of what was found, and leaves the disks as they are.
func Split(found logdir.Found) (logdir.Found, *Buckets) {
	b, all := &Buckets{remote: found.Remote}, found.Partitions
	found.Partitions = make([]*logdir.Partition, 0, len(all))
	for _, p := range all {
		switch {
		case p.Bucket == nil:
			found.Partitions = append(found.Partitions, p)
		case p.Bucket.Local != nil:
			found.Partitions = append(found.Partitions, p.Bucket.Local)
		default:
			b.partitions = append(b.partitions, p)
		}
	}
	b.disks = found
	return found, b
}

// AddBuckets verifies them too. Of each partition it keeps only the name, so that memory goes by the largest.
func (r *Result) AddBuckets(ctx context.Context, buckets *Buckets) error {
	options := r.options
	// Their size was not known when the count began.
	options.Progress = nil
	return buckets.Run(ctx, options, func(report *Report) error {
		kept := &Report{Totals: report.Totals, Findings: report.Findings, Failures: report.Failures}
		if p := report.Partition; p != nil {
			kept.Partition = &logdir.Partition{Dir: p.Dir, Topic: p.Topic, Number: p.Number}
		}
		r.Add(kept.Totals)
		r.Reports = append(r.Reports, kept)
		return nil
	})
}

// Run verifies one partition at a time, and delivers the reports in order.
func (b *Buckets) Run(ctx context.Context, options Options, deliver func(*Report) error) error {
	if len(b.partitions) == 0 && b.remote == nil {
		return nil
	}
	b.ctx, b.options = ctx, options
	if err := b.readDisks(deliver); err != nil {
		return err
	}
	partitions, withoutFolder := b.pairUp()
	for found := range logdir.InTurn(partitions) {
		others, buckets := Split(found)
		if len(others.Failures) > 0 {
			if err := cmp.Or(ctx.Err(), deliver(&Report{Failures: others.Failures})); err != nil {
				return err
			}
		}
		if err := Run(ctx, options, logdir.Found{Partitions: others.Partitions, LogDirs: others.LogDirs}, deliver); err != nil {
			return err
		}
		for _, p := range buckets.partitions {
			if err := b.check(p, deliver); err != nil {
				return err
			}
		}
	}
	for _, p := range withoutFolder {
		if err := b.check(p, deliver); err != nil {
			return err
		}
	}
	return nil
}

func (b *Buckets) readDisks(deliver func(*Report) error) error {
	b.byID, b.byName = map[remote.Key]*logdir.Partition{}, map[logdir.TopicPartition]*logdir.Partition{}
	cluster, twoClusters := logdir.NewCluster(logdir.Found{Partitions: b.disks.Partitions, LogDirs: slices.Concat(b.disks.LogDirs, b.disks.Beside)})
	if twoClusters != nil {
		return deliver(&Report{Failures: []error{twoClusters}})
	}
	for _, p := range b.disks.Partitions {
		if name := (logdir.TopicPartition{Topic: p.Topic, Number: p.Number}); p.Given == nil && p.Topic != "" && b.byName[name] == nil {
			best := cluster.Choose(cluster.Given(p.Topic, p.Number), -1).Partition
			// Without an id there is only the name to go by.
			id, _ := best.TopicID()
			b.byName[name], b.byID[remote.Key{TopicID: id, Number: p.Number}] = best, best
		}
	}
	ledger, err := remote.Read(b.ctx, b.options.Options, cluster)
	if err != nil || ledger.Logs == 0 {
		return err
	}
	b.ledger = ledger
	options := b.options.Options
	options.Progress = nil
	state, err := metadata.Read(b.ctx, options, cluster, metadata.Request{})
	if err == nil && state != nil {
		topic := state.Topic(string(schema.RemoteLog))
		b.complete = topic != nil && topic.PartitionCount() == ledger.Logs && !ledger.Doubtful
	}
	return err
}

// disk is a broker's copy of a bucket's partition, or nil.
func (b *Buckets) disk(owner tiered.Owner) *logdir.Partition {
	if p := b.byID[remote.Key{TopicID: owner.TopicID, Number: owner.Partition}]; p != nil && owner.TopicID != "" {
		return p
	}
	p := b.byName[logdir.TopicPartition{Topic: owner.Topic, Number: owner.Partition}]
	if p != nil && owner.TopicID != "" {
		if id, _ := p.TopicID(); id != "" {
			return nil
		}
	}
	return p
}

// pairUp gives each of the bucket's partitions once, beside its disk; and those
// that the disks lead one to expect under --remote, and that have no folder there.
func (b *Buckets) pairUp() (partitions, withoutFolder []*logdir.Partition) {
	all := b.partitions
	if b.remote != nil {
		all = slices.Concat(all, b.remote.Partitions)
	}
	seen, paired, folders := map[string]bool{}, map[*logdir.Partition]bool{}, map[remote.Key]bool{}
	for _, p := range all {
		path := p.Dir
		if p.Given != nil {
			if path = p.Given.Path; len(p.Segments) > 0 {
				path = p.Segments[0].Path
			}
		}
		if path = store.Absolute(path); seen[path] {
			continue
		}
		seen[path], folders[remote.Key{TopicID: p.Bucket.TopicID, Number: p.Number}] = true, true
		if disk := b.disk(p.Bucket.Owner); disk != nil && p.Pending() {
			p, paired[disk] = p.Beside(disk), true
		}
		partitions = append(partitions, p)
	}
	if b.remote == nil {
		return partitions, nil
	}
	expect := func(owner tiered.Owner) {
		paired[b.disk(owner)] = true
		bucket := &logdir.Bucket{Owner: owner, Plan: new(tiered.Plan)}
		withoutFolder = append(withoutFolder, &logdir.Partition{Dir: b.remote.Paths[0], Topic: owner.Topic, Number: owner.Partition, Bucket: bucket})
	}
	if b.ledger != nil {
		for _, p := range b.ledger.Partitions() {
			owner := tiered.Owner{Topic: p.Topic, Partition: p.Number, TopicID: p.TopicID}
			asked := b.disk(owner) != nil || len(b.disks.LogDirs) > 0
			if asked && !folders[p.Key] && len(p.Served()) > 0 {
				expect(owner)
			}
		}
	}
	for _, p := range b.disks.Partitions {
		if _, _, lacks := p.OnlyRemote(); lacks && !paired[p] && b.byName[logdir.TopicPartition{Topic: p.Topic, Number: p.Number}] == p {
			id, _ := p.TopicID()
			expect(tiered.Owner{Topic: p.Topic, Partition: p.Number, TopicID: id})
		}
	}
	return partitions, withoutFolder
}
