// Package remote replays __remote_log_metadata, the cluster's record of which
// segments tiered storage holds.
package remote

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"kseg/decode/schema"
	"kseg/internal/cluster"
	"kseg/internal/epoch"
	"kseg/internal/finding"
	"kseg/internal/kafka"
	"kseg/internal/logdir"
	"kseg/internal/walk"
)

// State is Kafka's RemoteLogSegmentState. It never decreases.
type State int8

// The states, by Kafka's numbers.
const (
	CopyStarted State = iota
	CopyFinished
	DeleteStarted
	DeleteFinished
)

// Segment is Kafka's RemoteLogSegmentMetadata.
type Segment struct {
	ID string
	// Base and End are its first and last offsets. Both are -1 if the metadata record that announced the segment is
	// gone.
	Base, End int64
	// Size is the log's, before the plug-in has transformed it.
	Size         int64
	MaxTimestamp int64
	State        State
	// Epochs are those of its records, in order. The first starts at Base.
	Epochs epoch.History

	// copyFinished says that the segment reached CopyFinished, even if it was deleted later.
	copyFinished bool
}

// Key names a partition by its topic's id, since another topic may have had the same name.
type Key struct {
	TopicID string
	Number  int32
}

// Partition is the segments of one partition, deleted ones included.
type Partition struct {
	Key
	Topic string
	// Deleted says that the whole partition is being deleted, or has been.
	Deleted  bool
	segments map[string]*Segment
}

// Segment is the remote segment with this id, or nil.
func (p *Partition) Segment(id string) *Segment { return p.segments[id] }

// ServedSegments lists, in order, the segments that a broker would fetch.
func (p *Partition) ServedSegments() []*Segment {
	served := slices.DeleteFunc(slices.Collect(maps.Values(p.segments)), func(s *Segment) bool {
		return p.Deleted || s.State != CopyFinished || s.Base < 0
	})
	slices.SortFunc(served, func(a, b *Segment) int { return cmp.Or(cmp.Compare(a.Base, b.Base), cmp.Compare(a.ID, b.ID)) })
	return served
}

// Metadata is the state from some partitions of __remote_log_metadata, like Kafka's RemoteLogMetadataCache.
type Metadata struct {
	// LogCount counts the partitions of __remote_log_metadata that were read.
	LogCount int
	// Incomplete says that some of their records are gone, or were not understood.
	Incomplete bool

	partitions map[Key]*Partition
	decoder    schema.Decoder
}

// Partition is nil if no record refers to the partition.
func (l *Metadata) Partition(topicID string, number int32) *Partition {
	return l.partitions[Key{topicID, number}]
}

// Partitions lists the partitions that the records refer to, by topic and number.
func (l *Metadata) Partitions() []*Partition {
	return slices.SortedFunc(maps.Values(l.partitions), func(a, b *Partition) int {
		return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Number, b.Number), cmp.Compare(a.TopicID, b.TopicID))
	})
}

// HighestCopied is the last offset that a finished copy has reached, or -1. known
// is false if no record refers to the partition.
func (l *Metadata) HighestCopied(topicID string, number int32) (offset int64, known bool) {
	offset, p := -1, l.Partition(topicID, number)
	if p == nil {
		return offset, false
	}
	for _, s := range p.segments {
		if s.copyFinished {
			offset = max(offset, s.End)
		}
	}
	return offset, true
}

// Read replays the most advanced copy of each partition of __remote_log_metadata that is among
// the cluster's paths or beside them. It reports no damage: verify does.
func Read(ctx context.Context, options walk.Options, nodes *cluster.Cluster) (*Metadata, error) {
	l := &Metadata{partitions: map[Key]*Partition{}}
	options.Progress = nil
	partitions, err := nodes.CopiesOfTopic(string(schema.RemoteLog))
	if err != nil {
		return nil, err
	}
	for _, copies := range partitions {
		p := cluster.Rank(copies, -1)[0].Partition
		replayed, err := walk.Replay(ctx, options, p, walk.Unbounded, finding.Discard{}, l.Apply)
		if err != nil {
			return nil, err
		}
		l.LogCount++
		l.Incomplete = l.Incomplete || replayed.Incomplete || p.LogStart() > 0
	}
	return l, nil
}

// ReadFound is Read for the partitions and log directories of one cluster.
func ReadFound(ctx context.Context, options walk.Options, found logdir.Found) (*Metadata, error) {
	disks, err := cluster.New(found)
	if err != nil {
		return nil, err
	}
	return Read(ctx, options, disks)
}

// Apply takes the next record of a partition of __remote_log_metadata.
func (l *Metadata) Apply(record *walk.Record) error {
	if record.Batch.Control() || record.Value == nil {
		return nil
	}
	decoded, unknown := l.decoder.Decode(schema.RemoteLog, record.Key, record.Value)
	if l.Incomplete = l.Incomplete || unknown != nil; unknown == nil {
		l.applyDecoded(decoded.Value.Type, &decoded.Value.Data)
	}
	return nil
}

func (l *Metadata) applyDecoded(kind string, data *schema.Value) {
	switch kind {
	case "RemotePartitionDeleteMetadataRecord":
		l.findOrAddPartition(data.Field("topicIdPartition")).Deleted = true
	case "RemoteLogSegmentMetadataRecord":
		s := l.updateSegmentState(data)
		s.Base, s.End, s.Size = data.Field("startOffset").Int, data.Field("endOffset").Int, data.Field("segmentSizeInBytes").Int
		s.MaxTimestamp, s.Epochs = data.Field("maxTimestampMs").Int, nil
		for _, entry := range data.Field("segmentLeaderEpochs").Items {
			s.Epochs = append(s.Epochs, epoch.Entry{Epoch: int32(entry.Field("leaderEpoch").Int), Start: entry.Field("offset").Int})
		}
		slices.SortFunc(s.Epochs, func(a, b epoch.Entry) int { return cmp.Compare(a.Epoch, b.Epoch) })
	case "RemoteLogSegmentMetadataUpdateRecord":
		l.updateSegmentState(data)
	default:
		l.Incomplete = true
	}
}

func (l *Metadata) findOrAddPartition(name *schema.Value) *Partition {
	key := Key{idOf(name), int32(name.Field("partition").Int)}
	if l.partitions[key] == nil {
		l.partitions[key] = &Partition{Key: key, Topic: string(name.Field("name").Bytes), segments: map[string]*Segment{}}
	}
	return l.partitions[key]
}

// updateSegmentState finds or adds the segment that a record is about, advances it to the record's state, and returns
// it.
func (l *Metadata) updateSegmentState(record *schema.Value) *Segment {
	name := record.Field("remoteLogSegmentId")
	p, id := l.findOrAddPartition(name.Field("topicIdPartition")), idOf(name)
	if p.segments[id] == nil {
		p.segments[id] = &Segment{ID: id, Base: -1, End: -1}
	}
	s, state := p.segments[id], State(record.Field("remoteLogSegmentState").Int)
	if state > s.State {
		s.State, s.copyFinished = state, s.copyFinished || state == CopyFinished
	}
	return s
}

func idOf(v *schema.Value) string {
	var id kafka.UUID
	copy(id[:], v.Field("id").Bytes)
	return id.String()
}
