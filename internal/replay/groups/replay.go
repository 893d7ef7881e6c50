package groups

import (
	"context"
	"errors"
	"fmt"
	"math"

	"kseg/decode/schema"
	"kseg/internal/cluster"
	"kseg/internal/finding"
	"kseg/internal/kafka"
	"kseg/internal/logdir"
	"kseg/internal/replay/txn"
	"kseg/internal/sidefile"
	"kseg/internal/walk"
)

var (
	errCommitKey   = errors.New("its key is not a group, a topic and a partition")
	errCommitValue = errors.New("its value is not a commit")
)

// pendingFindings holds a log's findings and failures until it is known whether the answer uses that log.
type pendingFindings struct {
	findings []finding.Finding
	failures []error
	// incomplete says that records are missing from the answer.
	incomplete bool
	// skipped says that a record was reported as skipped.
	skipped bool
	// cannotLoad has the finding for the first record that CoordinatorLoaderImpl fails to decode, if there is one.
	cannotLoad []finding.Finding
}

func (c *pendingFindings) Finding(f finding.Finding) error {
	if f.Severity > finding.Note {
		c.findings, c.incomplete = append(c.findings, f), c.incomplete || walk.MakesIncomplete(f)
	}
	return nil
}

func (c *pendingFindings) Failure(err error) {
	c.failures, c.incomplete = append(c.failures, err), true
}

// noteSkippedRecord reports the first record that cannot be decoded. An unknown type leaves the
// answer complete, since CoordinatorLoaderImpl skips it too.
func (c *pendingFindings) noteSkippedRecord(segment *logdir.Segment, offset int64, cause error) {
	unknown, isUnknown := errors.AsType[*schema.UnknownError](cause)
	if !isUnknown && c.cannotLoad == nil {
		message := fmt.Sprintf("The coordinator fails at this record, and serves none of this partition's groups: %v.", cause)
		c.cannotLoad = append(c.cannotLoad, segment.Finding(finding.CoordinatorCannotLoad, message).Offsets(offset, offset))
	}
	if c.incomplete = c.incomplete || !isUnknown || unknown.Type != ""; !c.skipped {
		message := fmt.Sprintf("Ignored this record, and any others that cannot be decoded: %v.", cause)
		c.findings, c.skipped = append(c.findings, segment.Finding(finding.RecordSkipped, message).Offsets(offset, offset)), true
	}
}

// replay is one pass over one replica of a partition of __consumer_offsets.
type replay struct {
	walk.NopVisitor
	pendingFindings
	request   *Request
	replica   cluster.Replica
	partition *logdir.Partition
	names     *topicNames
	// untilTime is the time of the last record to apply.
	untilTime int64
	// lostMarkers holds, by producer, the transactions whose markers are lost.
	lostMarkers map[int64][]*txn.Transaction

	// table holds the commits, by group and partition.
	table  *table
	groups map[string]*group
	// pendingByProducer holds, by producer, the slots with a commit in an open transaction.
	pendingByProducer map[int64][]*slot
	decoder           schema.Decoder
	changes           []Change
	// sawTransactionalCommit says that a commit was part of a transaction.
	sawTransactionalCommit bool
	// loadFails says that a record was reported which the coordinator refuses.
	loadFails bool
	// lastRecordTime is the time of the last record that was read, even if that is after untilTime.
	lastRecordTime, lastAppliedTime, lastAppliedOffset int64

	segment *logdir.Segment
	// lastBatchOffset and lastBatchTime are those of the last batch up to untilTime, whichever groups it belongs to.
	// They are set only if one group is wanted.
	lastBatchOffset, lastBatchTime int64
	// nextOffset is the offset that should come next. afterDamage says that damage explains a gap there.
	nextOffset  int64
	afterDamage bool
	// afterLastGap is the offset after the last missing one. afterLastCleaned is the offset after the
	// last that the cleaner may have removed, and allRecordsSince the time of the batch there.
	afterLastGap, afterLastCleaned, allRecordsSince int64
	// firstDirty is the cleaner's checkpoint. cleanedTime is the latest timestamp below
	// it, and closedTime the latest before the active segment.
	firstDirty, cleanedTime, closedTime int64
	// openBelowFirstDirty holds the producers with a transaction open that began below firstDirty.
	openBelowFirstDirty map[int64]bool
}

func newReplay(request *Request, choice cluster.Replica, names *topicNames) *replay {
	p := choice.Partition
	r := &replay{
		request: request, replica: choice, partition: p, names: names, untilTime: math.MaxInt64,
		table: newTable(), groups: map[string]*group{}, pendingByProducer: map[int64][]*slot{}, decoder: schema.Decoder{Lenient: true},
		lastRecordTime: -1, lastAppliedTime: -1, lastAppliedOffset: -1, allRecordsSince: -1, cleanedTime: -1, closedTime: -1,
		firstDirty: p.Checkpointed(sidefile.CleanerOffsets), openBelowFirstDirty: map[int64]bool{},
	}
	if request.At != nil {
		r.untilTime = *request.At
	}
	return r
}

func (r *replay) run(ctx context.Context, options walk.Options) error {
	start := r.partition.LogStart()
	pass := walk.Partitions{
		NewVisitor: func(*logdir.Partition) walk.Visitor { return r },
		NewExtractor: func(flush func() error) walk.Extractor {
			return &extractor{replay: r, flush: flush, table: r.table, onlyGroup: r.request.Group, logStart: start}
		},
	}
	if r.nextOffset = max(0, start); start > 0 {
		r.afterLastGap, r.afterLastCleaned, r.incomplete = start, start, true
		message := fmt.Sprintf("The log starts at offset %d, though compaction never moves the log start offset. Groups and commits that were last written before that offset are missing.", start)
		r.findings = append(r.findings, r.partition.Finding(finding.CoordinatorLogTrimmed, r.partition.Path(), message).Offsets(0, start-1))
	}
	return pass.Run(ctx, options, []*logdir.Partition{r.partition})
}

func (r *replay) BeginSegment(log *logdir.Reader) error {
	r.segment, r.closedTime = log.Segment, max(r.closedTime, r.lastRecordTime)
	return nil
}

func (r *replay) Finding(f finding.Finding) error {
	r.afterDamage = r.afterDamage || walk.MakesIncomplete(f)
	return r.pendingFindings.Finding(f)
}

// Batch notes the gaps between offsets. It may be called before apply has had the earlier records.
func (r *replay) Batch(b *walk.Batch) error {
	if !b.Usable() {
		r.afterDamage = true
		return nil
	}
	if b.LastOffset < r.nextOffset {
		return nil
	}
	r.noteGapBefore(b.BaseOffset)
	if int64(b.Count) <= b.LastOffset-b.BaseOffset {
		r.afterLastGap, r.afterLastCleaned = b.LastOffset+1, b.LastOffset+1
	}
	if b.BaseOffset <= r.afterLastCleaned && r.afterLastCleaned > 0 {
		r.allRecordsSince = b.MaxTimestamp
	}
	if b.BaseOffset < r.firstDirty {
		r.cleanedTime = max(r.cleanedTime, b.MaxTimestamp)
	}
	if r.segment.Closed() {
		r.closedTime = max(r.closedTime, b.MaxTimestamp)
	}
	if r.request.Group != nil && b.MaxTimestamp <= r.untilTime {
		r.lastBatchOffset, r.lastBatchTime = b.LastOffset, b.MaxTimestamp
	}
	r.nextOffset, r.afterDamage = b.LastOffset+1, false
	return nil
}

func (r *replay) noteGapBefore(offset int64) {
	if offset <= r.nextOffset {
		return
	}
	switch r.afterLastGap = offset; {
	case r.afterDamage:
	case r.firstDirty >= 0 && offset > r.firstDirty:
		first := max(r.nextOffset, r.firstDirty)
		message := fmt.Sprintf("%d offsets are missing beyond offset %d, where the log cleaner has stopped.", offset-first, r.firstDirty)
		_ = r.pendingFindings.Finding(r.segment.Finding(finding.OffsetGap, message).Offsets(first, offset-1).With(finding.NeverCompacted))
	default:
		r.afterLastCleaned = offset
	}
}

func (r *replay) End(offsets *walk.Offsets) error {
	if !offsets.EndsInDamage {
		r.noteGapBefore(offsets.End)
	}
	return nil
}

// source gives the offsets and times that the replay covers.
func (r *replay) source() *Source {
	s := &Source{Replica: r.replica, Offset: r.lastAppliedOffset, Timestamp: r.lastAppliedTime, EarliestStateTime: -1, AllRecordsSince: r.allRecordsSince}
	if r.request.Group != nil && r.lastBatchTime > 0 && r.lastBatchOffset > s.Offset {
		s.Offset, s.Timestamp = r.lastBatchOffset, r.lastBatchTime
	}
	// The cleaner removes a record once a later one has its key. So the state is
	// right only from the last record that the cleaner has seen.
	if r.afterLastCleaned > 0 {
		if s.EarliestStateTime = r.cleanedTime; r.firstDirty < r.afterLastCleaned {
			s.EarliestStateTime = max(r.closedTime, r.allRecordsSince)
		}
	}
	return s
}

// wantedGroups lists the wanted groups. Their assignments are named later, when all topic names are known.
func (r *replay) wantedGroups(source *Source) (found []*group) {
	for e := range r.table.all {
		s := e.slot
		if !s.hasCommit && len(s.pending) == 0 {
			continue
		}
		name, topic, number, _ := splitKey(s.key)
		g := r.groups[name]
		if g == nil {
			g = r.addGroup(name, Classic)
		}
		if g.PendingCommits += len(s.pending); s.hasCommit {
			g.Commits = append(g.Commits, Commit{
				TopicPartition: kafka.TopicPartition{Topic: topic, Number: number},
				Offset:         s.offset, Timestamp: s.timestamp, Metadata: s.metadata, topicID: s.topicID,
			})
			if s.topicID != (kafka.UUID{}) {
				r.names.add(s.topicID, topic)
			}
		}
	}
	for name, g := range r.groups {
		if r.request.wants(name) {
			g.State, g.Source = g.state(), source
			found = append(found, g)
		}
	}
	return found
}
