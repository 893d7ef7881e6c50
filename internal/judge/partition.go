package judge

import (
	"slices"

	"kseg/internal/cluster"
	"kseg/internal/inventory"
	"kseg/internal/kafka"
	"kseg/internal/replay/metadata"
)

// Partition is the copies of one partition, compared.
type Partition struct {
	kafka.TopicPartition
	TopicID string
	// Deleted says that the copies are what a deleted topic has left.
	Deleted bool
	Verdict Verdict
	// Replicas has the best first. It includes the nodes that were given and should have a copy, but have none.
	Replicas []*Replica
	// Candidates are the nodes that may become its leader, given or not.
	Candidates []int32
	// Start and End are the offsets that it is known to have had, less those that were deleted on purpose.
	Start, End int64
	// Losses has the worst first.
	Losses []Loss

	// assignment is from the newest metadata, or nil.
	assignment *inventory.Assignment
	// readableOffsets is the offsets that at least one copy has.
	readableOffsets cluster.Ranges
}

// Replica is one copy, compared with the others.
type Replica struct {
	inventory.Copy
	// Node is Copy.Node, with what the comparison has added.
	Node *Node
	// LackedOffsets is the offsets that only other copies can serve.
	LackedOffsets cluster.Ranges
	// Electable says that this copy may become the leader.
	Electable bool
}

// worstLossSize counts the offsets of the worst loss.
func (p *Partition) worstLossSize() int64 {
	if len(p.Losses) == 0 {
		return 0
	}
	return p.Losses[0].Offsets.Count()
}

// gatherPartitions lists the partitions that the newest metadata or any disk has.
func (c *Cluster) gatherPartitions() {
	byKey, currentID := map[partitionKey]*Partition{}, map[string]string{cluster.MetadataPartition.Topic: kafka.MetadataTopicID}
	get := func(key partitionKey) *Partition {
		if byKey[key] == nil {
			byKey[key] = &Partition{TopicPartition: key.TopicPartition, TopicID: key.topicID}
			c.Partitions = append(c.Partitions, byKey[key])
		}
		return byKey[key]
	}
	for _, t := range c.newestMetadata.Topics {
		currentID[t.Name] = t.ID
		for i, a := range t.Partitions {
			get(partitionKey{kafka.TopicPartition{Topic: t.Name, Number: a.Number}, t.ID}).assignment = &t.Partitions[i]
		}
	}
	for _, n := range c.Nodes {
		for _, r := range n.Replicas {
			key := partitionKey{r.Name(), r.TopicID}
			if key.topicID == "" {
				key.topicID = currentID[r.Topic]
			}
			p := get(key)
			p.Replicas = append(p.Replicas, &Replica{Copy: inventory.NewCopy(n.Node, r), Node: n})
		}
	}
	for _, p := range c.Partitions {
		if p.assignment != nil {
			c.addAbsentReplicas(p, p.assignment.Replicas)
		} else if p.TopicPartition == cluster.MetadataPartition {
			c.addAbsentReplicas(p, c.Voters)
		}
	}
}

// addAbsentReplicas adds an empty replica for each of these nodes that was given and has no directory for the
// partition.
func (c *Cluster) addAbsentReplicas(p *Partition, ids []int32) {
	for _, id := range ids {
		if n := c.nodesByID[id]; n != nil && !slices.ContainsFunc(p.Replicas, func(r *Replica) bool { return r.Node == n && !r.Stray }) {
			p.Replicas = append(p.Replicas, &Replica{Copy: inventory.NewCopy(n.Node, inventory.AbsentReplica(p.Topic, p.Number)), Node: n})
		}
	}
}

// compareReplicas ranks the copies, and finds what each lacks.
func (p *Partition) compareReplicas() {
	p.markGapsAsHoles()
	leader := int32(metadata.NoLeader)
	if p.assignment != nil {
		leader = p.assignment.Leader
	}
	standing := func(r *Replica) cluster.Standing {
		s := r.Standing(leader)
		if r.Stray {
			// No broker serves a -stray directory until a plan restores it.
			s.UnreadableOffsets++
		}
		return s
	}
	slices.SortStableFunc(p.Replicas, func(a, b *Replica) int { return standing(a).Compare(standing(b)) })
	var held []cluster.Range
	committed := int64(0)
	for _, r := range p.Replicas {
		if at, diverged := inventory.DivergingOffset(r.Replica, p.Replicas[0].Replica); diverged {
			r.DivergesAt = at
		} else {
			committed = max(committed, r.HighWatermark)
			if p.End = max(p.End, r.End.Offset); len(r.Holes) > 0 {
				p.End = max(p.End, r.Holes[len(r.Holes)-1].End)
			}
		}
		p.Start, held = max(p.Start, min(r.Start, r.AgreedEnd())), append(held, r.ReadableOffsets()...)
		if r.Missing {
			p.End = max(p.End, r.HighWatermark)
		}
	}
	p.readableOffsets = cluster.Union(held...).Within(p.Start, p.End)
	for _, r := range p.Replicas {
		r.LackedOffsets = p.readableOffsets.Minus(r.ReadableOffsets())
		if p.assignment != nil && !r.Stray && !r.Node.Running && r.End.Offset < committed && slices.Contains(p.assignment.ISR, r.Node.ID) {
			r.Node.lacksCommitted = true
		}
	}
}

// markGapsAsHoles treats the gaps above every replica's cleaner offset as lost offsets. A follower copies its leader's
// gaps, so its own cleaner offset is not enough.
func (p *Partition) markGapsAsHoles() {
	cleanedUpTo := int64(0)
	for _, r := range p.Replicas {
		cleanedUpTo = max(cleanedUpTo, r.CleanedUpTo)
	}
	for _, r := range p.Replicas {
		for _, gap := range r.Gaps {
			if cleanedUpTo > 0 && gap.First >= cleanedUpTo {
				r.AddUnconfirmedHole(gap)
			}
		}
	}
}
