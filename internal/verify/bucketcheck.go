package verify

import (
	"cmp"
	"path/filepath"
	"slices"

	"kseg/internal/finding"
	"kseg/internal/input"
	"kseg/internal/logdir"
	"kseg/internal/replay/remote"
	"kseg/internal/sidefile"
	"kseg/internal/store/tiered"
)

// bucketCheck gathers the report on one partition in a bucket.
type bucketCheck struct {
	*buckets
	Report
	bucket *input.Bucket
	// localCopy is a broker's copy of the partition, and remotePartition is what __remote_log_metadata says of it. Each
	// may be nil.
	localCopy       *logdir.Partition
	remotePartition *remote.Partition
	reported        map[findingKey]bool
}

// findingKey identifies a finding, so that it is reported once.
type findingKey struct {
	code             finding.Code
	file             string
	position, offset int64
}

func (b *buckets) checkPartition(p *logdir.Partition, deliver func(*Report) error) error {
	c := &bucketCheck{buckets: b, Report: Report{Partition: p}, bucket: input.BucketOf(p), reported: map[findingKey]bool{}}
	if p.RequestedFile == nil {
		if c.localCopy = b.localCopyOf(c.bucket.Owner); b.remoteMetadata != nil {
			c.remotePartition = b.remoteMetadata.Partition(c.bucket.TopicID, p.Number)
		}
		c.checkMissing()
		c.checkUnreferenced()
	}
	for _, u := range c.bucket.Segments {
		c.checkObjects(u)
	}
	if err := input.UnsupportedError(p); err != nil {
		c.Failures = append(c.Failures, err)
	} else if err := c.checkLogs(); err != nil {
		return err
	}
	if c.localCopy != nil {
		// The disk's report has counted the partition.
		c.Partitions = 0
	}
	c.sortFindings()
	if err := b.ctx.Err(); err != nil {
		return err
	}
	return deliver(&c.Report)
}

// checkLogs verifies the remote segments that were chosen to make up the log, and then the others that a broker may
// fetch.
func (c *bucketCheck) checkLogs() error {
	p := c.Partition
	var logs []*logdir.Partition
	if len(p.Segments)+len(p.OrphanedIndexes)+len(p.MisnamedLogs) > 0 || p.RequestedFile != nil {
		logs = append(logs, p)
	}
	for _, u := range c.bucket.Segments {
		if c.bucket.Plan.SegmentOf(u.Base) == u && !u.IsCut() || !c.mayBeFetched(u) || !u.Has(tiered.Log) {
			continue
		}
		if spare, err := c.bucket.OneSegment(u); err != nil {
			c.Failures = append(c.Failures, logdir.InputError(u.Path(tiered.Log), err))
		} else {
			logs = append(logs, spare)
		}
	}
	for _, f := range c.bucket.Findings(p) {
		c.addOnce(f)
	}
	return Run(c.ctx, c.options, logdir.Found{Partitions: logs}, func(report *Report) error {
		if report.Partition == p {
			c.Totals = report.Totals
		}
		c.Failures = append(c.Failures, report.Failures...)
		for _, f := range slices.Concat(report.Findings, report.Partition.Remote.Findings(report.Partition)) {
			if f, applies := c.adaptToBucket(report.Partition, f); applies {
				c.addOnce(f)
			}
		}
		return nil
	})
}

// mayBeFetched reports whether a broker may fetch a remote segment, as far as the files show.
func (c *bucketCheck) mayBeFetched(u *tiered.RemoteSegment) bool {
	if c.localCopy != nil && u.End >= u.Base && u.End < c.localCopy.Checkpointed(sidefile.LogStartOffsets) {
		return false
	}
	if slices.ContainsFunc(c.bucket.Plan.Stale, func(s tiered.StaleSegment) bool { return s.RemoteSegment == u }) {
		return false
	}
	if c.remotePartition != nil && u.ID != "" {
		segment := c.remotePartition.Segment(u.ID)
		return segment != nil && segment.State == remote.CopyFinished && !c.remotePartition.Deleted
	}
	return u.Finished()
}

func (c *bucketCheck) addOnce(f finding.Finding) {
	if at := (findingKey{f.Code, f.File, f.Position, f.FirstOffset}); !c.reported[at] {
		c.reported[at], c.Findings = true, append(c.Findings, f)
	}
}

// adaptToBucket adapts a finding that was made as if the partition were on a broker's disk.
func (c *bucketCheck) adaptToBucket(p *logdir.Partition, f finding.Finding) (_ finding.Finding, applies bool) {
	// checkObjects reports a remote segment's missing indexes, and an open transaction may end on the disk.
	if f.Has(finding.LocalOnly) || f.Has(finding.Gap) && c.reportedMissing(f.FirstOffset, f.FirstOffset) {
		return f, false
	}
	u := cmp.Or(input.BucketOf(p).Plan.SegmentOf(f.FirstOffset), input.RemoteSegmentOf(p.SegmentAfter(f.FirstOffset)))
	switch f.Code {
	case finding.TimeIndexShort:
		return f.InBucket(), u == nil || !u.IsCut()
	case finding.AbortNotIndexed:
		// Pinterest's uploader does not copy .txnindex.
		return f.InBucket(), u == nil || u.ID != "" && u.Finished() && u.ManifestErr == nil && u.Path(tiered.OffsetIndex) != ""
	case finding.OffsetGap:
		// Kafka puts no compacted topic in tiered storage.
		f = f.WithIf(f.Severity > finding.Note && u != nil && u.ID != "", finding.NeverCompacted)
	}
	if f.Severity == finding.Error && f.Action == finding.RewriteSegment {
		f.Message += c.otherCopySentence(f)
	}
	return f.InBucket(), true
}

// reportedMissing reports whether a finding about a missing object has any of these offsets.
func (c *bucketCheck) reportedMissing(first, last int64) bool {
	return slices.ContainsFunc(c.Findings, func(f finding.Finding) bool {
		return f.Code == finding.UploadMissing && f.FirstOffset <= last && first <= f.LastOffset
	})
}

func (c *bucketCheck) isOnLocalDisk(offset int64) bool {
	return c.localCopy != nil && len(c.localCopy.Segments) > 0 && offset >= c.localCopy.Segments[0].Offset
}

// otherCopySentence is a sentence on where else the offsets of a finding can be read, or empty.
func (c *bucketCheck) otherCopySentence(f finding.Finding) string {
	if c.isOnLocalDisk(f.FirstOffset) {
		return " The disk has these offsets too."
	}
	for _, u := range c.bucket.Segments {
		if u.Base <= f.FirstOffset && f.FirstOffset <= f.LastOffset && f.LastOffset <= u.End && u.Has(tiered.Log) && u.Path(tiered.Log) != f.File && c.mayBeFetched(u) {
			return " " + filepath.Base(u.Path(tiered.Log)) + " has these offsets too."
		}
	}
	return ""
}
