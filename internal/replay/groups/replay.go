package groups

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"kseg/decode/schema"
	"kseg/internal/cluster"
	"kseg/internal/finding"
	"kseg/internal/kafka"
	"kseg/internal/logdir"
	"kseg/internal/replay/metadata"
	"kseg/internal/replay/txn"
	"kseg/internal/sidefile"
	"kseg/internal/walk"
)

var (
	errCommitKey   = errors.New("its key is not a group, a topic and a partition")
	errCommitValue = errors.New("its value is not a commit")
)

// concerns keeps what is wrong with a log until it is known whether the answer rests on it.
type concerns struct {
	findings []finding.Finding
	failures []error
	// hole says that records are missing from the answer.
	hole    bool
	skipped bool
}

func (c *concerns) Finding(f finding.Finding) error {
	if f.Severity > finding.Note {
		c.findings, c.hole = append(c.findings, f), c.hole || walk.Shortens(f)
	}
	return nil
}

func (c *concerns) Failure(err error) { c.failures, c.hole = append(c.failures, err), true }

// skip tells of the first record that cannot be decoded. Kafka too passes over a type that it does not know.
func (c *concerns) skip(segment *logdir.Segment, offset int64, cause error) {
	unknown, isUnknown := errors.AsType[*schema.UnknownError](cause)
	if c.hole = c.hole || !isUnknown || unknown.Type != ""; !c.skipped {
		message := fmt.Sprintf("The answer does without this record, and any like it: %v.", cause)
		c.findings, c.skipped = append(c.findings, segment.Finding(finding.RecordSkipped, message).Offsets(offset, offset)), true
	}
}

// replay is one pass over one copy of a partition of __consumer_offsets.
type replay struct {
	walk.Passive
	concerns
	request   *Request
	choice    cluster.Replica
	partition *logdir.Partition
	names     *topicNames
	at        int64
	// lost holds, by producer, the transactions whose markers are lost.
	lost map[int64][]*txn.Transaction

	table   *table
	groups  map[string]*group
	pending map[int64][]*slot
	decoder schema.Decoder
	changes []Change
	// transactional says that a commit was part of a transaction.
	transactional bool
	// clock is the time of the last record, and lastTime that of the last that was applied.
	clock, lastTime, lastOffset int64

	segment *logdir.Segment
	// batchOffset and batchTime are those of the last batch, whichever groups it is of.
	batchOffset, batchTime int64
	// next is the offset that is due, and losing says that damage lies before it.
	next   int64
	losing bool
	// lastGap is the offset after the last that is missing, and lastCleaned after
	// the last that the cleaner may have removed, at the time historyFrom.
	lastGap, lastCleaned, historyFrom int64
	// cleanedTime is the latest time below cleanedUntil, where the cleaner has
	// stopped, and closedTime the latest outside the last segment.
	cleanedUntil, cleanedTime, closedTime int64
	// straddling holds the producers with a transaction open that began below cleanedUntil.
	straddling map[int64]bool
}

func newReplay(request *Request, choice cluster.Replica, names *topicNames) *replay {
	p := choice.Partition
	r := &replay{
		request: request, choice: choice, partition: p, names: names, at: math.MaxInt64,
		table: newTable(), groups: map[string]*group{}, pending: map[int64][]*slot{}, decoder: schema.Decoder{Lenient: true},
		clock: -1, lastTime: -1, lastOffset: -1, historyFrom: -1, cleanedTime: -1, closedTime: -1,
		cleanedUntil: p.Checkpointed(sidefile.CleanerOffsets), straddling: map[int64]bool{},
	}
	if request.At != nil {
		r.at = *request.At
	}
	return r
}

func (r *replay) run(ctx context.Context, options walk.Options) error {
	start := r.partition.LogStart()
	pass := walk.Partitions{
		Visit: func(*logdir.Partition) walk.Visitor { return r },
		NewExtractor: func(flush func() error) walk.Extractor {
			return &extractor{replay: r, flush: flush, table: r.table, group: r.request.Group, from: start}
		},
	}
	if r.next = max(0, start); start > 0 {
		r.lastGap, r.lastCleaned, r.hole = start, start, true
		message := fmt.Sprintf("The log starts at offset %d, though the cleaner never moves its start. Groups and commits that were last written before that are missing.", start)
		r.findings = append(r.findings, r.partition.Finding(finding.CoordinatorLogTrimmed, r.partition.Path(), message).Offsets(0, start-1))
	}
	return pass.Run(ctx, options, []*logdir.Partition{r.partition})
}

func (r *replay) BeginSegment(log *logdir.Reader) error {
	r.segment, r.closedTime = log.Segment, max(r.closedTime, r.clock)
	return nil
}

func (r *replay) Finding(f finding.Finding) error {
	r.losing = r.losing || walk.Shortens(f)
	return r.concerns.Finding(f)
}

// Batch follows the gaps. It may run ahead of apply.
func (r *replay) Batch(b *walk.Batch) error {
	if !b.Usable() {
		r.losing = true
		return nil
	}
	if b.LastOffset < r.next {
		return nil
	}
	r.reach(b.BaseOffset)
	if int64(b.Count) <= b.LastOffset-b.BaseOffset {
		r.lastGap, r.lastCleaned = b.LastOffset+1, b.LastOffset+1
	}
	if b.BaseOffset <= r.lastCleaned && r.lastCleaned > 0 {
		r.historyFrom = b.MaxTimestamp
	}
	if b.BaseOffset < r.cleanedUntil {
		r.cleanedTime = max(r.cleanedTime, b.MaxTimestamp)
	}
	if r.segment.Closed() {
		r.closedTime = max(r.closedTime, b.MaxTimestamp)
	}
	if r.request.Group != nil && b.MaxTimestamp <= r.at {
		r.batchOffset, r.batchTime = b.LastOffset, b.MaxTimestamp
	}
	r.next, r.losing = b.LastOffset+1, false
	return nil
}

func (r *replay) reach(offset int64) {
	if offset <= r.next {
		return
	}
	switch r.lastGap = offset; {
	case r.losing:
	case r.cleanedUntil >= 0 && offset > r.cleanedUntil:
		first := max(r.next, r.cleanedUntil)
		message := fmt.Sprintf("%d offsets are missing beyond offset %d, where the log cleaner has stopped.", offset-first, r.cleanedUntil)
		_ = r.concerns.Finding(r.segment.Finding(finding.OffsetGap, message).Offsets(first, offset-1).Given(finding.NeverCompacted))
	default:
		r.lastCleaned = offset
	}
}

func (r *replay) End(offsets *walk.Offsets) error {
	if !offsets.EndsInDamage {
		r.reach(offsets.End)
	}
	r.findings = append(r.findings, r.partition.Doubts(sidefile.LogStartOffsets, sidefile.CleanerOffsets)...)
	return nil
}

// source says what the replay holds for.
func (r *replay) source() *Source {
	s := &Source{Choice: r.choice, Offset: r.lastOffset, Timestamp: r.lastTime, Earliest: -1, HistoryFrom: r.historyFrom, Hole: r.hole}
	if r.request.Group != nil && r.batchTime > 0 && r.batchOffset > s.Offset {
		s.Offset, s.Timestamp = r.batchOffset, r.batchTime
	}
	// The cleaner removes a record for a later one, so no state before the last that it saw is sure.
	if r.lastCleaned > 0 {
		if s.Earliest = r.cleanedTime; r.cleanedUntil < r.lastCleaned {
			s.Earliest = max(r.closedTime, r.historyFrom)
		}
	}
	return s
}

// result lists the groups. The members' assignments are named later, when all names are known.
func (r *replay) result(source *Source) map[*Group]*group {
	byName, found := map[string]*Group{}, map[*Group]*group{}
	add := func(g *group) *Group {
		shown := &Group{
			Name: g.name, Type: g.kind, State: g.state(), Epoch: g.epoch, ProtocolType: g.protocolType, Assignor: g.assignor,
			LastRebalance: g.rebalanced, Source: source,
		}
		byName[g.name], found[shown] = shown, g
		return shown
	}
	for _, g := range r.groups {
		add(g)
	}
	for e := range r.table.all {
		s := e.slot
		if !s.present && len(s.pending) == 0 {
			continue
		}
		name, topic, number, _ := splitKey(s.key)
		g := byName[name]
		if g == nil {
			g = add(newGroup(name, Classic))
		}
		if g.Pending += len(s.pending); s.present {
			g.Commits = append(g.Commits, Commit{
				TopicPartition: kafka.TopicPartition{Topic: topic, Number: number},
				Offset:         s.offset, Timestamp: s.timestamp, Metadata: s.metadata, topicID: s.topicID,
			})
			if s.topicID != (metadata.ID{}) {
				r.names.learn(s.topicID, topic)
			}
		}
	}
	return found
}

func sortedKeys[K cmp.Ordered, V any](m map[K]V) []K { return slices.Sorted(maps.Keys(m)) }

func comparePartitions(a, b kafka.TopicPartition) int {
	return cmp.Or(strings.Compare(a.Topic, b.Topic), cmp.Compare(a.Number, b.Number))
}

func sortedPartitions(all []kafka.TopicPartition) []kafka.TopicPartition {
	slices.SortFunc(all, comparePartitions)
	return slices.Compact(all)
}
