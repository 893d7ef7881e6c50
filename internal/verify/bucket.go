package verify

import (
	"cmp"
	"context"
	"slices"

	"kseg/decode/schema"
	"kseg/internal/finding"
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
			path = cmp.Or(p.Bucket.Uploads[0].Path(tiered.Log), p.Given.Path)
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

// bucketCheck gathers the report on one partition in a bucket.
type bucketCheck struct {
	*Buckets
	Report
	bucket *logdir.Bucket
	// disk is a broker's copy of the partition, and recorded the ledger's account of it. Each may be nil.
	disk     *logdir.Partition
	recorded *remote.Partition
	listed   map[place]bool
}

type place struct {
	code             finding.Code
	file             string
	position, offset int64
}

func (b *Buckets) check(p *logdir.Partition, deliver func(*Report) error) error {
	c := &bucketCheck{Buckets: b, Report: Report{Partition: p}, bucket: p.Bucket, listed: map[place]bool{}}
	if p.Given == nil {
		if c.disk = b.disk(p.Bucket.Owner); b.ledger != nil {
			c.recorded = b.ledger.Partition(p.Bucket.TopicID, p.Number)
		}
		c.checkMissing()
		c.checkUnreferenced()
	}
	for _, u := range c.bucket.Uploads {
		c.checkObjects(u)
	}
	if err := p.Refusal(); err != nil {
		c.Failures = append(c.Failures, err)
	} else if err := c.checkLogs(); err != nil {
		return err
	}
	if c.disk != nil {
		// The disk's report has counted it.
		c.Partitions = 0
	}
	slices.SortStableFunc(c.Findings, func(a, b finding.Finding) int {
		return cmp.Or(cmp.Compare(sortName(a.File), sortName(b.File)), cmp.Compare(uint64(a.Position), uint64(b.Position)))
	})
	return cmp.Or(b.ctx.Err(), deliver(&c.Report))
}

// checkLogs verifies the log that the plan gives, and then the rest of what a broker may fetch.
func (c *bucketCheck) checkLogs() error {
	p := c.Partition
	var logs []*logdir.Partition
	if len(p.Segments)+len(p.Orphans)+len(p.Unread) > 0 || p.Given != nil {
		logs = append(logs, p)
	}
	for _, u := range c.bucket.Uploads {
		if c.bucket.Plan.Holder(u.Base) == u && !u.Cut() || !c.served(u) || !u.Has(tiered.Log) {
			continue
		}
		if spare, err := p.OneUpload(u); err != nil {
			c.Failures = append(c.Failures, logdir.InputError(u.Path(tiered.Log), err))
		} else {
			logs = append(logs, spare)
		}
	}
	for _, f := range p.UploadFindings() {
		c.add(f)
	}
	return Run(c.ctx, c.options, logdir.Found{Partitions: logs}, func(report *Report) error {
		if report.Partition == p {
			c.Totals = report.Totals
		}
		c.Failures = append(c.Failures, report.Failures...)
		for _, f := range slices.Concat(report.Findings, report.Partition.UploadFindings()) {
			if f, applies := c.review(report.Partition, f); applies {
				c.add(f)
			}
		}
		return nil
	})
}

// served reports whether a broker may fetch an upload, as far as anything tells.
func (c *bucketCheck) served(u *tiered.Upload) bool {
	if c.disk != nil && u.End >= u.Base && u.End < c.disk.Checkpointed(logdir.LogStartOffsets) {
		return false
	}
	if slices.ContainsFunc(c.bucket.Plan.Stale, func(s tiered.Stale) bool { return s.Upload == u }) {
		return false
	}
	if c.recorded != nil && u.ID != "" {
		segment := c.recorded.Segment(u.ID)
		return segment != nil && segment.State == remote.CopyFinished && !c.recorded.Deleted
	}
	return u.Finished()
}

func (c *bucketCheck) add(f finding.Finding) {
	if at := (place{f.Code, f.File, f.Position, f.FirstOffset}); !c.listed[at] {
		c.listed[at], c.Findings = true, append(c.Findings, f)
	}
}

// review takes a finding that was made as if of a broker's partition.
func (c *bucketCheck) review(p *logdir.Partition, f finding.Finding) (_ finding.Finding, applies bool) {
	var u *tiered.Upload
	if segment := p.SegmentAfter(f.FirstOffset); f.Code == finding.TimeIndexShort || f.Code == finding.AbortNotIndexed || f.Code == finding.OffsetGap {
		u = cmp.Or(p.Bucket.Plan.Holder(f.FirstOffset), uploadOf(segment))
	}
	switch f.Code {
	case finding.IndexMissing, finding.OpenTransaction:
		// checkObjects says what an upload lacks, and a transaction may end on the disk.
		return f, false
	case finding.TimeIndexShort:
		return f.OfObject(), u == nil || !u.Cut()
	case finding.AbortNotIndexed:
		// Pinterest's uploader leaves .txnindex behind.
		return f.OfObject(), u == nil || u.ID != "" && u.Finished() && u.Corrupt == nil && u.Path(tiered.OffsetIndex) != ""
	case finding.OffsetGap, finding.LogMissing:
		if slices.ContainsFunc(c.Findings, func(missing finding.Finding) bool {
			return missing.Code == finding.UploadMissing && missing.FirstOffset <= f.FirstOffset && f.FirstOffset <= missing.LastOffset
		}) {
			return f, false
		}
		// Kafka tiers no compacted topic.
		f = f.GivenIf(f.Code == finding.OffsetGap && f.Severity > finding.Note && u != nil && u.ID != "", finding.NeverCompacted)
	}
	return f.OfObject(), true
}

func uploadOf(segment *logdir.Segment) *tiered.Upload {
	if segment == nil {
		return nil
	}
	return segment.Upload()
}
