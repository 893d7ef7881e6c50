package judge

import (
	"errors"
	"slices"
	"time"

	"kseg/decode/schema"
	"kseg/internal/cluster"
	"kseg/internal/finding"
	"kseg/internal/inventory"
	"kseg/internal/kafka"
)

// compareLogs finds where the best replicas disagree with each other. Its findings take the place of those that each
// node has by itself.
func (c *Cluster) compareLogs() error {
	if len(c.Nodes) < 2 || len(c.newestMetadata.Topics) == 0 {
		return nil
	}
	var leaders []inventory.Leader
	byName, coordinators := map[kafka.TopicPartition]*Partition{}, int32(0)
	for _, p := range c.Partitions {
		if p.assignment == nil {
			continue
		}
		if schema.Topic(p.Topic) == schema.Transactions {
			coordinators++
		}
		if l, known := c.leaderOf(p); known {
			leaders, byName[p.TopicPartition] = append(leaders, l), p
		}
	}
	var nodes []*inventory.Node
	for _, n := range c.Nodes {
		nodes = append(nodes, n.Node)
	}
	// The fixes are not used, so their time does not matter.
	compared, err := inventory.Compare(time.Time{}, nodes, leaders, coordinators, false)
	if errors.Is(err, inventory.ErrNoLogSummary) {
		c.NotChecked = append(c.NotChecked, "whether the logs of different nodes agree: "+err.Error()+".")
		return nil
	} else if err != nil {
		return err
	}
	c.NotChecked = append(c.NotChecked, compared.NotChecked...)
	var found []finding.Finding
	if !slices.ContainsFunc(c.Nodes, func(n *Node) bool { return n.Running }) {
		if f, reused := compared.HighestProducer.CheckReuse(c.newestMetadata.NextProducerID, c.newestMetadata.path()); reused {
			mayBeLonger := slices.ContainsFunc(c.Voters, c.notGiven)
			found = append(found, f.With(finding.NeedsAllNodes).WithIf(mayBeLonger, finding.OtherReplicas))
		}
	}
	for _, d := range compared.Disagreements {
		found = append(found, d.Findings...)
	}
	c.addDisagreements(found, byName)
	return nil
}

// leaderOf gives the best replica. known is false if only nodes that were not given are in sync.
func (c *Cluster) leaderOf(p *Partition) (l inventory.Leader, known bool) {
	a := p.assignment
	inSync := slices.Concat(a.ISR, a.ELR)
	if len(inSync) == 0 {
		inSync = a.Replicas
	}
	l = inventory.Leader{TopicPartition: p.TopicPartition, MayBeBehind: slices.ContainsFunc(inSync, c.notGiven)}
	for _, r := range p.Replicas {
		if r.Dir != "" && !r.Missing && r.DivergesAt < 0 {
			// Files copied from a running broker disagree in the same way as files read on a running broker.
			if c.followersOnlyLag && (l.RunningAt == 0 || r.Node.LastWrite < l.RunningAt) {
				l.RunningAt = r.Node.LastWrite
			}
			l.Copies, l.End = append(l.Copies, r.Copy), max(l.End, r.End.Offset, r.CheckpointedStart)
		}
	}
	// A running node may have made the directory since.
	if len(l.Copies) == 0 && slices.ContainsFunc(p.Replicas, func(r *Replica) bool { return r.Node.Running }) {
		return l, false
	}
	return l, !l.MayBeBehind || len(l.Copies) > 0 && slices.Contains(inSync, l.Copies[0].Node.ID)
}

// addDisagreements reports the findings, and removes the disagreements that each node found by itself.
func (c *Cluster) addDisagreements(found []finding.Finding, partitions map[kafka.TopicPartition]*Partition) {
	type subject struct {
		code finding.Code
		kafka.TopicPartition
	}
	subjectOf := func(f finding.Finding) subject { return subject{f.Code, f.TopicPartition()} }
	reported := map[subject]bool{}
	for _, f := range found {
		reported[subjectOf(f)] = true
		switch p := partitions[f.TopicPartition()]; {
		case p == nil:
			c.addFinding(Damaged, f)
		case f.Code == finding.CommitBeyondEnd:
			p.addLoss(Lost, f, cluster.Ranges{{First: f.FirstOffset, End: f.LastOffset + 1}})
		default:
			p.addLoss(Damaged, f, nil)
		}
	}
	for _, n := range c.Nodes {
		n.Findings = slices.DeleteFunc(n.Findings, func(f finding.Finding) bool {
			// A running node's own check has seen that its logs did not grow. Inventories cannot show that, so its
			// finding stays.
			return f.Code.IsDisagreement() && (!n.Running || reported[subjectOf(f)])
		})
	}
}
