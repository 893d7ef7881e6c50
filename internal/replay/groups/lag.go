package groups

import (
	"slices"

	"kseg/internal/cluster"
	"kseg/internal/kafka"
	"kseg/internal/logdir"
	"kseg/internal/replay/metadata"
	"kseg/internal/sidefile"
	"kseg/internal/walk"
)

// EndBasis says where a partition's end offset comes from.
type EndBasis string

// The sources of an end offset.
const (
	HighWatermark EndBasis = "high-watermark"
	// LogEnd is used where the checkpointed high watermark is missing, or cannot be right.
	LogEnd EndBasis = "log-end"
	// StaleReplica is the high watermark of a replica that had fallen out of sync.
	StaleReplica EndBasis = "stale-replica"
)

// End is the range of a partition that a consumer can read: from LogStart up to Offset.
type End struct {
	LogStart, Offset int64
	Basis            EndBasis

	logEnd  int64
	topicID kafka.UUID
}

// Lag is negative if the commit lies beyond the log's end.
func (c *Commit) Lag() (lag int64, known bool) {
	if c.End == nil || c.Offset < 0 || c.deliveryCompleteCount < 0 {
		return 0, false
	}
	return c.End.Offset - c.Offset - c.deliveryCompleteCount, true
}

// Totals sums up commits. Records are counted by their offsets, as Kafka counts lag.
type Totals struct {
	// Lag leaves out the commits whose lag is unknown, or that lie beyond the end. WithoutLag counts those.
	Lag, WithoutLag int64
	// DeletedUnread counts the records from a commit up to the log start offset.
	DeletedUnread int64
	// BeyondEnd counts the offsets from the log's end up to a commit. A replica
	// that is out of sync does not show where the log ends, and adds nothing.
	BeyondEnd int64
	// EarlierTopic counts the commits with EarlierTopic set.
	EarlierTopic int64
}

// Sum gives the totals of some commits.
func Sum(commits ...Commit) (t Totals) {
	for i := range commits {
		c := &commits[i]
		if lag, known := c.Lag(); known && c.Offset <= c.End.Offset {
			t.Lag += max(0, lag)
		} else {
			t.WithoutLag++
		}
		if c.EarlierTopic {
			t.EarlierTopic++
		}
		if c.End == nil || c.Offset < 0 {
			continue
		}
		t.DeletedUnread += max(0, c.End.LogStart-c.Offset)
		if c.End.Basis != StaleReplica {
			t.BeyondEnd += max(0, c.Offset-c.End.Offset)
		}
	}
	return t
}

// setEnd sets the commit's End and EarlierTopic.
func (r *reader) setEnd(c *Commit) error {
	if topic := r.image.Topic(c.Topic); topic != nil && differentIDs(topic.ID, c.topicID) {
		c.EarlierTopic = true
		return nil
	}
	if len(r.cluster.GivenCopies(c.Topic, c.Number)) == 0 {
		return nil
	}
	end, known := r.ends[c.TopicPartition]
	if !known {
		var err error
		if end, err = r.readEnd(c.Topic, c.Number); err != nil {
			return err
		}
		r.ends[c.TopicPartition] = end
	}
	switch {
	case end == nil:
	case differentIDs(end.topicID, c.topicID):
		c.EarlierTopic = true
	case c.Offset > end.Offset && end.Basis == HighWatermark:
		// A consumer reads only below the high watermark, so the checkpoint is out of date.
		c.End = &End{LogStart: end.LogStart, Offset: max(end.Offset, end.logEnd), Basis: LogEnd}
	default:
		c.End = end
	}
	return nil
}

// differentIDs is false if either id is not known.
func differentIDs(a, b kafka.UUID) bool { return a != b && a != kafka.UUID{} && b != kafka.UUID{} }

// readEnd returns nil if the paths hold no replica that gives the end.
func (r *reader) readEnd(topic string, number int32) (*End, error) {
	copies := r.cluster.GivenCopies(topic, number)
	if current := r.image.Topic(topic); current != nil {
		copies = slices.DeleteFunc(slices.Clone(copies), func(p *logdir.Partition) bool { return differentIDs(readTopicID(r.sideFiles, p), current.ID) })
	}
	if len(copies) == 0 {
		return nil, nil
	}
	choice := cluster.Rank(copies, r.image.Leader(topic, number))[0]
	p := choice.Partition
	if p.Standalone || len(p.Segments) == 0 {
		return nil, nil
	}
	if f, lost := p.HighWatermarkBeyond(choice.End().Offset); lost {
		r.findings = append(r.findings, f)
	}
	end := &End{p.LogStart(), p.Checkpointed(sidefile.HighWatermarks), HighWatermark, choice.End().Offset, readTopicID(r.sideFiles, p)}
	if first, _, tiered := p.OffsetsBelowLocal(); tiered {
		end.LogStart = first
	}
	if end.Offset < 0 || end.Offset > end.logEnd {
		end.Offset, end.Basis = end.logEnd, LogEnd
	}
	if r.image.OutOfSync(topic, number, choice.NodeID) {
		end.Basis = StaleReplica
	} else if assigned := r.image.Partition(topic, number); assigned != nil && len(assigned.Replicas) == 1 && p.RunningOrCrashed() {
		// With one replica, the high watermark is the log's end. Only its checkpoint is behind.
		end.Offset = end.logEnd
	}
	return end, r.sideFiles.CheckCheckpoints(p, sidefile.HighWatermarks, sidefile.LogStartOffsets)
}

// readTopicID is zero if partition.metadata does not give it.
func readTopicID(sideFiles *walk.SideFiles, p *logdir.Partition) kafka.UUID {
	id, _ := kafka.ParseUUID(sideFiles.TopicID(p.Whole()))
	return id
}

// topicNames turns topic ids into names: by the metadata log, or else by the
// groups' own records, or else by the partitions among the paths.
type topicNames struct {
	image     *metadata.Image
	sideFiles *walk.SideFiles
	byID      map[kafka.UUID]string
	// unread are the partitions whose ids have not been read.
	unread []*logdir.Partition
}

func (n *topicNames) add(id kafka.UUID, name string) {
	if n.image.TopicByID(id) == nil {
		n.byID[id] = name
	}
}

func (n *topicNames) nameOf(id kafka.UUID) string {
	if topic := n.image.TopicByID(id); topic != nil {
		return topic.Name
	}
	for n.byID[id] == "" && len(n.unread) > 0 {
		n.add(readTopicID(n.sideFiles, n.unread[0]), n.unread[0].Topic)
		n.unread = n.unread[1:]
	}
	if name := n.byID[id]; name != "" && id != (kafka.UUID{}) {
		return name
	}
	return id.String()
}
