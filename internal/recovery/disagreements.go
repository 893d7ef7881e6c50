package recovery

import (
	"kseg/decode/schema"
	"kseg/internal/agree"
	"kseg/internal/inventory"
	"kseg/internal/kafka"
	"kseg/internal/replay/metadata"
)

// compareLeaders finds where the chosen logs disagree with each other. Each was cut off at a different moment.
func (d *decider) compareLeaders() error {
	var leaders []inventory.Leader
	coordinators := int32(0)
	for _, p := range d.Partitions {
		if schema.Topic(p.Topic) == schema.Transactions {
			coordinators++
		}
		// Nothing can be appended to a partition that stays offline.
		if p.Leader == metadata.NoLeader {
			continue
		}
		leader := inventory.Leader{TopicPartition: p.TopicPartition}
		for _, c := range p.Copies {
			if leader.End = max(p.Copies[0].End.Offset, p.logStart()); c.DivergesAt < 0 {
				leader.Copies = append(leader.Copies, c.Copy)
			}
		}
		leaders = append(leaders, leader)
	}
	result, err := inventory.Compare(d.Now, d.nodes, leaders, coordinators, true)
	if err != nil {
		return err
	}
	if d.Disagreements, d.highestProducerID = result.Disagreements, d.image.NextProducerID; result.HighestProducer != nil {
		d.highestProducerID = max(d.highestProducerID, result.HighestProducer.ID)
	}
	return nil
}

// AssignFixes puts each fix into the part of its partition's leader. The followers fetch what the leader appends.
func (d *Decision) AssignFixes(fixes []agree.Fix) {
	parts, partitions := map[int32]*Part{}, map[kafka.TopicPartition]*Partition{}
	for _, part := range d.Parts {
		parts[part.NodeID] = part
	}
	for _, p := range d.Partitions {
		partitions[p.TopicPartition] = p
	}
	for _, fix := range fixes {
		if p := partitions[fix.TopicPartition]; p != nil && parts[p.Leader] != nil {
			// In the old epoch, a lost node that comes back would keep its own records at these offsets.
			fix.LeaderEpoch = p.newLeaderEpoch
			parts[p.Leader].Fixes = append(parts[p.Leader].Fixes, fix)
		}
	}
}
