package judge

import (
	"fmt"
	"slices"

	"kseg/internal/epoch"
	"kseg/internal/finding"
	"kseg/internal/inventory"
	"kseg/internal/kafka"
)

// nodeMetadata is the cluster's metadata if one node's log wins.
type nodeMetadata struct {
	*inventory.Metadata
	node *Node
	// end is the end of the log after the node's start, and truncatedAtStart says that the start shortens it.
	end              epoch.OffsetAndEpoch
	truncatedAtStart bool
	// needsEmptyVoter says that the log wins only with the vote of a node that has lost its own.
	needsEmptyVoter bool

	// topics are by topic id, and brokers by node id.
	topics          map[string]*inventory.Topic
	brokers         map[int32]inventory.Broker
	deletedTopicIDs map[string]bool
}

// metadataEnd is the end of the metadata log with which the node enters the election.
func (n *Node) metadataEnd() epoch.OffsetAndEpoch {
	log := n.metadataLog
	if log == nil {
		return epoch.OffsetAndEpoch{Epoch: epoch.None}
	}
	if d, cut := n.discards[log.Dir]; cut {
		return epoch.OffsetAndEpoch{Offset: d.LogEndOffset, Epoch: log.Epochs.At(d.LogEndOffset - 1)}
	}
	return log.End
}

func readNodeMetadata(n *Node) (*nodeMetadata, error) {
	state, err := n.Metadata()
	if state == nil {
		state = &inventory.Metadata{LastChangeOffset: -1}
	}
	v := &nodeMetadata{Metadata: state, node: n, end: n.metadataEnd(), topics: map[string]*inventory.Topic{}, brokers: map[int32]inventory.Broker{}, deletedTopicIDs: map[string]bool{}}
	v.truncatedAtStart = n.metadataLog != nil && v.end != n.metadataLog.End
	for i, t := range v.Topics {
		v.topics[t.ID] = &v.Topics[i]
	}
	for _, b := range v.Brokers {
		v.brokers[b.ID] = b
	}
	for _, id := range v.DeletedTopicIDs {
		v.deletedTopicIDs[id] = true
	}
	return v, err
}

// path is the metadata log's directory, or else the node's first log directory.
func (v *nodeMetadata) path() string {
	if v.node.metadataLog != nil {
		return v.node.metadataLog.Dir
	}
	return v.node.Dirs[0].Path
}

// assignmentOf gives a partition's assignment, or nil if the log does not have it after the start.
func (v *nodeMetadata) assignmentOf(name kafka.TopicPartition, topicID string) (*inventory.Topic, *inventory.Assignment) {
	t := v.topics[topicID]
	if t == nil || t.Name != name.Topic || v.truncatedAtStart && t.CreatedAtOffset >= v.end.Offset {
		return nil, nil
	}
	if i, found := slices.BinarySearchFunc(t.Partitions, name.Number, func(a inventory.Assignment, number int32) int { return int(a.Number) - int(number) }); found {
		return t, &t.Partitions[i]
	}
	return nil, nil
}

// predictQuorumElection finds the newest metadata log and those that may win the election, and reports a lost quorum.
// As in KafkaRaftClient, a voter grants its vote to a log that is not behind its own.
func (c *Cluster) predictQuorumElection() (err error) {
	best := slices.MaxFunc(c.Nodes, func(a, b *Node) int { return a.metadataEnd().Compare(b.metadataEnd()) })
	if c.newestMetadata, err = readNodeMetadata(best); err != nil {
		return err
	}
	able, absent := c.gatherVoters()
	majority := len(c.Voters)/2 + 1
	if len(able)+absent < majority && len(c.Voters) > 0 {
		unable := slices.DeleteFunc(slices.Clone(c.Voters), func(id int32) bool { return c.nodesByID[id] == nil || slices.Contains(able, c.nodesByID[id]) })
		message := fmt.Sprintf("The quorum needs %d of its %d voters. These do not start, or have another directory id than the quorum knows them by: %s.",
			majority, len(c.Voters), nodeNames(unable))
		c.addFinding(NoQuorum, finding.New(finding.QuorumLost, c.newestMetadata.path(), message))
	}
	// A quorum that is running holds no election, and its leader has every committed record.
	running := len(slices.DeleteFunc(slices.Clone(able), func(n *Node) bool { return !n.Running })) >= majority
	for _, n := range able {
		votes := slices.DeleteFunc(slices.Clone(able), func(other *Node) bool { return other.metadataEnd().Compare(n.metadataEnd()) > 0 })
		if running && !n.Running || !running && len(votes) < majority {
			continue
		}
		if c.QuorumCandidates = append(c.QuorumCandidates, n.ID); running || slices.ContainsFunc(c.possibleMetadata, func(v *nodeMetadata) bool { return v.end == n.metadataEnd() }) {
			continue
		}
		v := c.newestMetadata
		if n.metadataEnd() != v.end {
			if v, err = readNodeMetadata(n); err != nil {
				return err
			}
		}
		v.needsEmptyVoter = v != c.newestMetadata && len(slices.DeleteFunc(votes, func(voter *Node) bool { return voter.metadataEnd().Offset == 0 })) < majority
		c.possibleMetadata = append(c.possibleMetadata, v)
	}
	if len(c.possibleMetadata) == 0 {
		c.possibleMetadata = []*nodeMetadata{c.newestMetadata}
	}
	c.checkMetadataTruncation()
	for _, n := range c.Nodes {
		if n.metadataLog == nil && c.newestMetadata.end.Offset > 0 && len(n.Dirs) >= len(c.newestMetadata.brokers[n.ID].Directories) {
			n.dropLostMetadataFindings()
		}
	}
	return nil
}

// gatherVoters sets Voters, gives those that can vote, and counts those that were not given. In a dynamic
// quorum, a voter can vote only with the directory id that the metadata has for it.
func (c *Cluster) gatherVoters() (able []*Node, absent int) {
	for _, voter := range c.newestMetadata.Voters {
		c.Voters = append(c.Voters, voter.ID)
		switch n := c.nodesByID[voter.ID]; {
		case n == nil:
			absent++
		case !n.Starts && !n.Running:
		case voter.DirectoryID == "" || n.HasDirectory(voter.DirectoryID):
			able = append(able, n)
		}
	}
	return able, absent
}

// checkMetadataTruncation reports the worst log that may win, if it lacks more than the last elections and heartbeats.
func (c *Cluster) checkMetadataTruncation() {
	worst := slices.MinFunc(c.possibleMetadata, func(a, b *nodeMetadata) int { return a.end.Compare(b.end) })
	newest, kept := c.newestMetadata, worst.end.Offset
	if newest.node.metadataLog == nil {
		return
	}
	if worst.node.metadataLog != nil {
		if at, diverged := inventory.DivergingOffset(worst.node.metadataLog, newest.node.metadataLog); diverged {
			kept = min(kept, at)
		}
	}
	certain := kept < newest.SnapshotEnd || kept == 0 && newest.end.Offset > 0 || worst.truncatedAtStart || worst.Incomplete
	if !certain && kept > newest.LastChangeOffset {
		return
	}
	message := fmt.Sprintf("The metadata log of node %d may win the election, and every node then drops its own from offset %d on. Node %d has it up to offset %d.",
		worst.node.ID, kept, newest.node.ID, newest.node.metadataLog.End.Offset-1)
	switch {
	case worst.Incomplete && !worst.truncatedAtStart:
		message = fmt.Sprintf("The metadata log of node %d may win the election, and records are missing from it.", worst.node.ID)
	case !certain:
		message += " The changes in between may never have been committed."
	}
	c.addFinding(MayLose, finding.New(finding.MetadataTruncated, newest.path(), message).WithIf(!certain, finding.Unconfirmed))
}
