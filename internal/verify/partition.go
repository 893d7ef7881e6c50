package verify

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"kseg/decode"
	"kseg/decode/schema"
	"kseg/format"
	"kseg/internal/broker/load"
	"kseg/internal/finding"
	"kseg/internal/logdir"
	"kseg/internal/replay/txn"
	"kseg/internal/walk"
)

// Findings are kept to the end, to give the worst first. maxLogFindings bounds the
// memory that one badly damaged partition takes. Once there are that many in all, each
// further partition lists fewLogFindings.
const maxLogFindings, fewLogFindings = 50_000, 100

// partitionCheck visits one partition and gathers its report.
type partitionCheck struct {
	*run
	Report

	segment     segmentCheck
	ongoingTxns txn.OngoingTxns
	// remoteOpenTxns has, by producer, the first offsets of the open transactions that began in tiered storage.
	remoteOpenTxns map[int64]int64
	epochs         EpochTracker
	// noGapSinceZero says that every offset from 0 has been seen, up to nextOffset, which follows the last usable
	// batch.
	noGapSinceZero bool
	nextOffset     int64
	// afterLastGap is the offset after the latest missing offset, and afterLastDamage after the latest one that compaction cannot
	// account for.
	afterLastGap, afterLastDamage int64
	// beingWritten says that the broker was running or has crashed, or that the last segment is padded as it then is.
	beingWritten bool
	// cutShortFindings has the findings about logs whose indexes go on beyond their end.
	cutShortFindings []finding.Finding
	// unlistedFindings counts the findings that were dropped for being too many.
	unlistedFindings int64
	// segmentsDone counts the segments that have been read, or whose stored results were reused.
	segmentsDone int
	// logs are closed, and kept to tell whether their files have changed since.
	logs []*logdir.Reader
	// lastTime is the timestamp of the last usable batch.
	lastTime int64
}

// pauseMs is the time without a batch that counts as a pause.
const pauseMs = 1000

func (r *run) newPartitionCheck(p *logdir.Partition) walk.Visitor {
	check := &partitionCheck{run: r, Report: Report{Partition: p}, noGapSinceZero: p.LogStart() == 0, beingWritten: p.RunningOrCrashed()}
	check.Partitions, check.forecastInput = 1, &load.PartitionCheck{Partition: p}
	return check
}

// Finding takes what the walk finds in the logs.
func (c *partitionCheck) Finding(f finding.Finding) error {
	switch {
	case f.Code == finding.FileChanged:
		f = f.With(finding.BrokerRunning)
	case f.Code == finding.OffsetGap && slices.ContainsFunc(c.cutShortFindings, func(cut finding.Finding) bool { return cut.FirstOffset == f.FirstOffset }):
		return nil
	case f.Code == finding.ZeroPadding && f.Severity == finding.Note:
		c.beingWritten = true
	case f.Has(finding.NotChecked):
		c.segment.unread = true
	case f.Severity == finding.Error && c.segment.log != nil:
		c.segment.damaged = true
	}
	if c.hasMaxFindings() {
		c.unlistedFindings++
		return nil
	}
	c.add(f)
	return nil
}

func (c *partitionCheck) hasMaxFindings() bool {
	return len(c.Findings) >= max(fewLogFindings, maxLogFindings-c.listedFindings)
}

func (c *partitionCheck) add(f finding.Finding) {
	c.Findings = append(c.Findings, f.WithIf(schema.Topic(f.Topic) == schema.Metadata, finding.InMetadataLog))
}

func (c *partitionCheck) Failure(err error) {
	c.segment.unread, c.segment.readFailed = true, true
	c.Failures = append(c.Failures, err)
}

// addReadFailure reports a file beside the log that cannot be read, unless a broker has just removed it.
func (c *partitionCheck) addReadFailure(path string, err error) {
	if !logdir.IsAbsent(err) || c.Partition.RequestedFile != nil {
		c.Failures = append(c.Failures, logdir.InputError(path, err))
	}
}

func (c *partitionCheck) BeginSegment(log *logdir.Reader) error {
	c.reuseSegmentsBefore(log.Segment)
	c.logs = append(c.logs, log)
	c.segment.begin(c, log)
	c.readRemoteOpenTxns(log.Segment)
	return nil
}

func (c *partitionCheck) Batch(b *walk.Batch) error {
	if b.Kind <= decode.OverLimit {
		c.Batches++
	}
	c.segment.countBatch(b)
	if !b.Usable() {
		c.segment.skip(b)
		return nil
	}
	c.Records += int64(max(0, b.Count))
	if b.BaseOffset != c.nextOffset {
		c.noGapSinceZero, c.afterLastGap = false, b.BaseOffset
		if c.segment.endsInDamage || b.Position == 0 && c.segment.log.Base != c.nextOffset {
			c.afterLastDamage = b.BaseOffset
		}
	}
	if c.nextOffset = b.LastOffset + 1; b.Count == 0 {
		// An empty batch covers records that were compacted away or lost.
		c.noGapSinceZero, c.afterLastGap = false, c.nextOffset
	}
	c.epochs.Add(c.segment.log.Segment, b)
	c.segment.add(b)
	c.EndState.Add(b)
	if b.MaxTimestamp > c.lastTime+pauseMs {
		c.AfterLastPause = OffsetAndTime{b.BaseOffset, b.MaxTimestamp}
	}
	c.lastTime = b.MaxTimestamp
	if b.Transactional() {
		ended := c.ongoingTxns.Add(b)
		c.noteTransactional(b)
		c.keepEndedTransaction(ended)
		if b.ControlType == format.Abort {
			c.segment.aborts.add(b, ended)
		}
		if b.Control() {
			delete(c.remoteOpenTxns, b.ProducerID)
		}
	}
	return nil
}

func (c *partitionCheck) EndSegment(_ *logdir.Reader, end int64) error {
	if !c.segment.readFailed {
		c.Segments++
		c.Bytes += end
		c.segment.end(end)
		c.storeSegmentResult(end)
	}
	c.recycleIndexes(c.segment.files)
	c.segment = segmentCheck{}
	return nil
}

func (c *partitionCheck) End(offsets *walk.Offsets) error {
	p := c.Partition
	c.noteFlushed(offsets)
	if c.unlistedFindings > 0 {
		c.add(p.Finding(finding.DamagedBytes, p.Path(), fmt.Sprintf("There are %d more findings in this partition's logs, too many to list.", c.unlistedFindings)))
	}
	if p.RequestedFile != nil && len(p.Segments) == 0 {
		c.checkLoneIndex()
	}
	c.checkEpochs()
	c.checkProducerSnapshots(offsets)
	c.checkTopicID()
	if p.RequestedFile == nil {
		c.checkDirectory(offsets)
		for _, snapshot := range p.KRaftSnapshots {
			if err := c.checkKRaftSnapshot(c.ctx, c.options, p.Files, snapshot.Path, finding.InKRaftSnapshot); err != nil {
				return err
			}
		}
	}
	c.fillForecastInput(offsets)
	c.LastTransactions = append(c.LastTransactions, c.ongoingTxns.Open()...)
	c.listedFindings += len(c.Findings)
	c.sortFindings()
	return c.deliver(c)
}

// sortFindings orders by file and position. A log comes before its indexes, since their advice depends on it.
func (r *Report) sortFindings() {
	name := func(f finding.Finding) string { return strings.TrimSuffix(f.File, format.LogFile.Extension()) }
	slices.SortStableFunc(r.Findings, func(a, b finding.Finding) int {
		return cmp.Or(strings.Compare(name(a), name(b)), cmp.Compare(uint64(a.Position), uint64(b.Position)))
	})
}
