package groups

import (
	"context"
	"maps"
	"slices"
	"strings"

	"kseg/decode/schema"
	"kseg/internal/cluster"
	"kseg/internal/finding"
	"kseg/internal/kafka"
	"kseg/internal/logdir"
	"kseg/internal/replay/metadata"
	"kseg/internal/walk"
)

// Load replays one replica of a partition of __consumer_offsets, and gives its groups with their commits. These
// include the open transactions of the producers for which commits is true. cannotLoad is the finding
// for a record that the coordinator fails on. Damage is not reported.
func Load(ctx context.Context, options walk.Options, p *logdir.Partition, image *metadata.Image, commits func(producer int64) bool) (groups []*Group, cannotLoad []finding.Finding, err error) {
	r := newReplay(&Request{}, cluster.Replica{Partition: p}, &topicNames{image: image, byID: map[kafka.UUID]string{}})
	if err := r.run(ctx, options); err != nil {
		return nil, nil, err
	}
	if len(r.failures) > 0 {
		return nil, nil, r.failures[0]
	}
	for _, producer := range slices.Sorted(maps.Keys(r.pending)) {
		if commits(producer) {
			r.endTransaction(&item{producer: producer, kind: commitMarker})
		}
	}
	for _, g := range r.result(r.source()) {
		slices.SortFunc(g.Commits, func(a, b Commit) int { return a.Compare(b.TopicPartition) })
		for i, c := range g.Commits {
			topic := image.Topic(c.Topic)
			g.Commits[i].EarlierTopic = topic != nil && differentIDs(topic.ID, c.topicID)
		}
		groups = append(groups, &g.Group)
	}
	slices.SortFunc(groups, func(a, b *Group) int { return strings.Compare(a.Name, b.Name) })
	cannotLoad = slices.DeleteFunc(append(r.findings, r.undecodable...), func(f finding.Finding) bool { return f.Code != finding.CoordinatorCannotLoad })
	return groups, cannotLoad, nil
}

// MovedTo makes the record that gives a group's commit another offset. Each Kafka from 2.1 on reads it.
func (c *Commit) MovedTo(group string, offset int64) schema.Record {
	return schema.Record{
		Key: schema.NewMessage("OffsetCommitKey", 0, schema.Fields{
			"group": schema.StringOf(group), "topic": schema.StringOf(c.Topic), "partition": schema.IntOf(c.Number),
		}),
		Value: schema.NewMessage("OffsetCommitValue", 3, schema.Fields{
			"offset": schema.IntOf(offset), "metadata": schema.StringOf(c.Metadata), "commitTimestamp": schema.IntOf(c.Timestamp),
		}),
	}
}
