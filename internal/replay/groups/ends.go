package groups

import (
	"slices"

	"kseg/internal/cluster"
	"kseg/internal/kafka"
	"kseg/internal/logdir"
	"kseg/internal/replay/metadata"
	"kseg/internal/sidefile"
)

// EndBasis says where a partition's end offset comes from.
type EndBasis string

// The bases.
const (
	HighWatermark EndBasis = "high-watermark"
	// LogEnd stands in where no checkpoint gives the high watermark.
	LogEnd EndBasis = "log-end"
	// StaleReplica is the high watermark of a replica that had fallen out of sync.
	StaleReplica EndBasis = "stale-replica"
)

// End is the offset that a consumer of a partition can read up to.
type End struct {
	Offset int64
	Basis  EndBasis

	topicID metadata.ID
}

// ends finds each partition's End once.
type ends struct {
	cluster *cluster.Cluster
	image   *metadata.Image
	known   map[kafka.TopicPartition]*End
}

// of is nil if the partition is not among the paths, or is of a later topic than the commit.
func (e *ends) of(c *Commit) *End {
	if len(e.cluster.Given(c.Topic, c.Number)) == 0 {
		return nil
	}
	end, known := e.known[c.TopicPartition]
	if !known {
		end = e.find(c.Topic, c.Number)
		e.known[c.TopicPartition] = end
	}
	if end == nil || differ(end.topicID, c.topicID) {
		return nil
	}
	return end
}

func differ(a, b metadata.ID) bool { return a != b && a != metadata.ID{} && b != metadata.ID{} }

func (e *ends) find(topic string, number int32) *End {
	copies := e.cluster.Given(topic, number)
	if current := e.image.Topic(topic); current != nil {
		copies = slices.DeleteFunc(slices.Clone(copies), func(p *logdir.Partition) bool { return differ(topicID(p), current.ID) })
	}
	choice := e.cluster.Choose(copies, e.image.Leader(topic, number))
	p := choice.Partition
	if p == nil || p.Lone {
		return nil
	}
	end := &End{p.Checkpointed(sidefile.HighWatermarks), HighWatermark, topicID(p)}
	switch placed := e.image.Partition(topic, number); {
	case end.Offset < 0:
		end.Offset, end.Basis = p.Whole().Tip().End, LogEnd
	case placed != nil && len(placed.Replicas) == 1 && p.Running():
		// The checkpoint lags, and a sole replica waits for no other.
		end.Offset = max(end.Offset, p.Whole().Tip().End)
	case e.image.OutOfSync(topic, number, choice.NodeID):
		end.Basis = StaleReplica
	}
	if end.Offset < 0 {
		return nil
	}
	return end
}

// topicID is zero if partition.metadata does not give it.
func topicID(p *logdir.Partition) metadata.ID {
	text, _ := p.Whole().TopicID()
	id, _ := metadata.ParseID(text)
	return id
}

// topicNames turns topic ids into names: by the metadata log, or else by the
// groups' own records, or else by the partitions among the paths.
type topicNames struct {
	image  *metadata.Image
	learnt map[metadata.ID]string
	// unread are the partitions whose ids have not been looked at.
	unread []*logdir.Partition
}

func (n *topicNames) learn(id metadata.ID, name string) {
	if n.image.TopicByID(id) == nil {
		n.learnt[id] = name
	}
}

func (n *topicNames) of(id metadata.ID) string {
	if topic := n.image.TopicByID(id); topic != nil {
		return topic.Name
	}
	for n.learnt[id] == "" && len(n.unread) > 0 {
		n.learn(topicID(n.unread[0]), n.unread[0].Topic)
		n.unread = n.unread[1:]
	}
	if name := n.learnt[id]; name != "" && id != (metadata.ID{}) {
		return name
	}
	return id.String()
}
