package groups

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"kseg/decode/schema"
	"kseg/internal/cluster"
	"kseg/internal/finding"
	"kseg/internal/kafka"
	"kseg/internal/logdir"
	"kseg/internal/replay/metadata"
	"kseg/internal/walk"
)

// Position is a group's commit for one partition, as __consumer_offsets holds it. Its JSON is part of an inventory's
// format.
type Position struct {
	Group string `json:"group"`
	kafka.TopicPartition
	// Offset is the committed offset.
	Offset int64 `json:"offset"`
	// Producer is set for a commit that counts only if that producer's open transaction commits.
	Producer *int64 `json:"producerId,omitempty"`
	// Timestamp is 0 if it is not known.
	Timestamp int64  `json:"-"`
	Metadata  string `json:"-"`
}

// Load replays one replica of a partition of __consumer_offsets, and gives its commits in topics that exist, those of open
// transactions last. cannotLoad is the finding for a record that the coordinator fails on. Damage is not reported.
func Load(ctx context.Context, options walk.Options, p *logdir.Partition, image *metadata.Image) (commits []Position, cannotLoad []finding.Finding, err error) {
	r := newReplay(&Request{}, cluster.Replica{Partition: p}, &topicNames{image: image, byID: map[kafka.UUID]string{}})
	if err := r.run(ctx, options); err != nil {
		return nil, nil, err
	}
	if len(r.failures) > 0 {
		return nil, nil, r.failures[0]
	}
	add := func(s *slot, producer *int64) {
		group, name, number, _ := splitKey(s.key)
		if topic := image.Topic(name); topic == nil || !differentIDs(topic.ID, s.topicID) {
			commits = append(commits, Position{group, kafka.TopicPartition{Topic: name, Number: number}, s.offset, producer, s.timestamp, s.metadata})
		}
	}
	for e := range r.table.all {
		if e.slot.hasCommit {
			add(e.slot, nil)
		}
	}
	slices.SortFunc(commits, func(a, b Position) int { return cmp.Or(strings.Compare(a.Group, b.Group), a.Compare(b.TopicPartition)) })
	for _, producer := range slices.Sorted(maps.Keys(r.pendingByProducer)) {
		for _, s := range r.pendingByProducer[producer] {
			if i := s.pendingIndexOf(producer); i >= 0 && s.pending[i].replacesStored(s) {
				add(&slot{key: s.key, commitValue: s.pending[i].commitValue, metadata: s.pending[i].metadata}, &producer)
			}
		}
	}
	cannotLoad = slices.DeleteFunc(append(r.findings, r.cannotLoad...), func(f finding.Finding) bool { return f.Code != finding.CoordinatorCannotLoad })
	return commits, cannotLoad, nil
}

// RecordMovingTo makes the record that gives the commit another offset. Each Kafka from 2.1 on reads it.
func (c *Position) RecordMovingTo(offset int64, now time.Time) schema.Record {
	return schema.Record{
		Key: schema.NewMessage("OffsetCommitKey", 0, schema.Fields{
			"group": schema.StringOf(c.Group), "topic": schema.StringOf(c.Topic), "partition": schema.IntOf(c.Number),
		}),
		Value: schema.NewMessage("OffsetCommitValue", 3, schema.Fields{
			"offset": schema.IntOf(offset), "metadata": schema.StringOf(c.Metadata), "commitTimestamp": schema.IntOf(cmp.Or(c.Timestamp, now.UnixMilli())),
		}),
	}
}
