// Package judge compares the inventories of a cluster's nodes. It says what no disk has any more,
// and what Kafka's elections would throw away if every node were started.
package judge

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"kseg/internal/broker/load"
	"kseg/internal/finding"
	"kseg/internal/inventory"
	"kseg/internal/kafka"
	"kseg/internal/replay/metadata"
)

// Verdict says what becomes of a cluster or a partition if every node is started.
type Verdict uint8

// The verdicts, in rising order of severity.
const (
	// Safe means that starting every node loses nothing.
	Safe Verdict = iota
	// Doubtful means that there are only warnings.
	Doubtful
	// Damaged means that files have errors, though the disks together have every record.
	Damaged
	// Unknown means that the answer depends on something that was not given.
	Unknown
	// Lost means that some records are on no disk that was given.
	Lost
	// NoQuorum means that the controllers cannot elect a leader.
	NoQuorum
	// MayLose means that a race decides whether the start throws records away.
	MayLose
	// WillLose means that the start throws records away, whichever node wins.
	WillLose
)

func (o Verdict) String() string {
	return [...]string{"safe", "doubtful", "damaged", "unknown", "lost", "no-quorum", "may-lose", "will-lose"}[o]
}

// Cluster is the verdict on one cluster.
type Cluster struct {
	ID      string
	Verdict Verdict
	Nodes   []*Node
	// MissingNodes are the nodes that the metadata names and that were not given.
	MissingNodes []int32
	// OneNodeGiven says that only one node was given, so that nothing was compared.
	OneNodeGiven bool
	// Voters are the controllers, and QuorumCandidates those whose metadata log may become the cluster's.
	Voters, QuorumCandidates []int32
	// Findings are about the cluster as a whole. Each partition has its own, as Losses.
	Findings []finding.Finding
	// Partitions are in order of Verdict, the worst first, and then of size of loss and of name.
	Partitions []*Partition
	// NotChecked says, in sentences, what the comparison of the nodes has left out.
	NotChecked []string

	nodesByID map[int32]*Node
	// followersOnlyLag says that followers lack only what they were still fetching, and that the caller allows for
	// that.
	followersOnlyLag bool
	// newestMetadata is the best metadata log of any node, and possibleMetadata the logs that may win the election.
	newestMetadata   *nodeMetadata
	possibleMetadata []*nodeMetadata
}

// Node is an inventory, with what the comparison has added.
type Node struct {
	*inventory.Node
	// LastWrite is the time of its last record of the metadata log, or else of its last record in any log, or -1.
	LastWrite int64
	// Starts is the forecast that the node starts.
	Starts bool

	metadataLog *inventory.Replica
	// discards has what the node's own start throws away, by directory.
	discards map[string]load.Discard
	// lacksCommitted says that the node lacks committed offsets of a partition that it is in sync for.
	lacksCommitted bool
	// inventoryOutdated says that it was running, and that other nodes were written to and stopped after its inventory.
	inventoryOutdated bool
}

// partitionKey distinguishes a topic's partition from that of an earlier topic with the same name.
type partitionKey struct {
	kafka.TopicPartition
	topicID string
}

// New judges nodes of one cluster, which are in order of id. It removes from them the findings that the others
// disprove. It is for a repair, which keeps even records that were never acknowledged, so an election that may drop any
// gives a finding that is an error.
func New(inventories []*inventory.Node) (*Cluster, error) { return newCluster(inventories, false) }

// newCluster is New. With allowLag, it only warns of the records that followers were still fetching.
func newCluster(inventories []*inventory.Node, allowLag bool) (*Cluster, error) {
	c := &Cluster{ID: inventories[0].ClusterID, nodesByID: map[int32]*Node{}}
	for _, of := range inventories {
		n := newNode(of)
		c.Nodes, c.nodesByID[n.ID] = append(c.Nodes, n), n
	}
	if err := c.predictQuorumElection(); err != nil {
		return nil, err
	}
	c.checkOutdatedInventories()
	c.gatherPartitions()
	for _, p := range c.Partitions {
		p.compareReplicas()
		c.findLeaderCandidates(p)
	}
	c.followersOnlyLag = allowLag && c.onlyFollowerLag()
	if err := c.compareLogs(); err != nil {
		return nil, err
	}
	for _, p := range c.Partitions {
		c.findLosses(p)
		c.Verdict = max(c.Verdict, p.Verdict)
	}
	c.noteUncleanElectionRisk()
	c.checkMissingNodes()
	c.checkLostDisks()
	slices.SortFunc(c.Partitions, func(a, b *Partition) int {
		if a.Verdict != b.Verdict || a.worstLossSize() != b.worstLossSize() {
			return cmp.Or(cmp.Compare(b.Verdict, a.Verdict), cmp.Compare(b.worstLossSize(), a.worstLossSize()))
		}
		return cmp.Or(a.Compare(b.TopicPartition), strings.Compare(a.TopicID, b.TopicID))
	})
	for _, n := range c.Nodes {
		c.Verdict = max(c.Verdict, n.ownVerdict())
	}
	return c, nil
}

func newNode(of *inventory.Node) *Node {
	n := &Node{Node: of, LastWrite: -1, Starts: true, discards: map[string]load.Discard{}}
	for _, f := range n.Forecasts {
		n.Starts = n.Starts && f.Starts
		for _, d := range f.Discards {
			n.discards[d.Dir] = d
		}
	}
	for _, r := range n.Replicas {
		if n.LastWrite = max(n.LastWrite, r.LastTime); r.IsMetadataLog() {
			n.metadataLog = r
		}
	}
	// A producer may give a record any time, but the controller writes twice a second by its own clock.
	if n.metadataLog != nil && n.metadataLog.LastTime >= 0 {
		n.LastWrite = n.metadataLog.LastTime
	}
	return n
}

// CannotBeJudged reports whether some of the node's files were not read, or it ran under ZooKeeper.
func (n *Node) CannotBeJudged() bool { return len(n.Failures) > 0 || !n.KRaft }

func (n *Node) ownVerdict() Verdict {
	switch {
	case n.CannotBeJudged():
		return Unknown
	case !n.Starts || slices.ContainsFunc(n.Findings, isError):
		return Damaged
	}
	return Safe
}

// dropLostMetadataFindings removes the findings and discards that come from a missing metadata log. Checked alone, the
// node seemed to have lost that log for good, but it will fetch it.
func (n *Node) dropLostMetadataFindings() {
	n.Findings = slices.DeleteFunc(n.Findings, func(f finding.Finding) bool {
		return f.Code == finding.MetadataLogMissing || f.Code == finding.LogDirMissing
	})
	n.NotChecked = []string{fmt.Sprintf("node %d's copy of the metadata log: it is not in %s, so the node is taken to have none.", n.ID, n.Dirs[0].Path)}
	for _, f := range n.Forecasts {
		f.Discards = slices.DeleteFunc(f.Discards, func(d load.Discard) bool { return d.LogEndOffset < 0 })
	}
	maps.DeleteFunc(n.discards, func(_ string, d load.Discard) bool { return d.LogEndOffset < 0 })
}

func (c *Cluster) notGiven(id int32) bool { return c.nodesByID[id] == nil }

// addFinding adds a finding, and raises the cluster's verdict: to the given one for an error, and otherwise to
// Doubtful.
func (c *Cluster) addFinding(outcome Verdict, f finding.Finding) {
	if f.Severity < finding.Error {
		outcome = Doubtful
	}
	c.Findings, c.Verdict = append(c.Findings, f), max(c.Verdict, outcome)
}

// AllFindings lists the cluster's findings, and then each partition's.
func (c *Cluster) AllFindings() []finding.Finding {
	all := slices.Clone(c.Findings)
	for _, p := range c.Partitions {
		for _, loss := range p.Losses {
			all = append(all, loss.Finding)
		}
	}
	return all
}

// checkOutdatedInventories finds the inventories of running nodes that no longer say what those nodes hold.
func (c *Cluster) checkOutdatedInventories() {
	// A node that was stopped this soon after the others' inventories looks the same as a node with a clock that is
	// ahead.
	const toleranceMs = 1000
	var last *Node
	for _, n := range c.Nodes {
		if !n.Running && (last == nil || n.LastWrite > last.LastWrite) {
			last = n
		}
	}
	for _, n := range c.Nodes {
		if n.inventoryOutdated = n.Running && last != nil && last.LastWrite > max(n.TakenAt, n.LastWrite)+toleranceMs; n.inventoryOutdated {
			message := fmt.Sprintf("Node %d was running when its inventory was taken. Node %d was written to %d seconds later, and is stopped.",
				n.ID, last.ID, (last.LastWrite-n.TakenAt)/1000)
			c.addFinding(Unknown, finding.New(finding.InventoryOutdated, n.Dirs[0].Path, message))
		}
	}
}

// checkMissingNodes reports the nodes that were not given. A broker that is registered but has no replica does not matter.
func (c *Cluster) checkMissingNodes() {
	missing, mayLead, unseen := map[int32]bool{}, 0, []string(nil)
	note := func(ids []int32) {
		for _, id := range ids {
			if c.notGiven(id) {
				missing[id] = true
			}
		}
	}
	note(c.Voters)
	voters := len(missing)
	for _, p := range c.Partitions {
		if p.assignment != nil {
			if note(p.assignment.Replicas); len(p.Replicas) == 0 {
				unseen = append(unseen, p.String())
			}
		}
		if slices.ContainsFunc(p.Candidates, c.notGiven) {
			mayLead++
		}
	}
	if c.MissingNodes = slices.Sorted(maps.Keys(missing)); len(c.MissingNodes) == 0 {
		return
	}
	message := fmt.Sprintf("Not given, though named in the metadata log: %s. Voters among them: %d of %d. Partitions that one of them may lead: %d.",
		nodeNames(c.MissingNodes), voters, len(c.Voters), mayLead)
	if len(unseen) > 0 {
		message += " No other node has " + finding.JoinFirst(unseen, 5) + "."
	}
	c.addFinding(Unknown, finding.New(finding.NodeMissing, c.newestMetadata.path(), message).WithIf(mayLead == 0 && 2*voters < max(1, len(c.Voters)), finding.Harmless))
}

// checkLostDisks reports the nodes that have lost a disk, which to the node itself looks like a new disk.
func (c *Cluster) checkLostDisks() {
	absent := map[*Node][]string{}
	for _, p := range c.Partitions {
		for _, r := range p.Replicas {
			if r.Dir == "" && !r.Node.Running && c.hasLostDisk(r.Node) {
				absent[r.Node] = append(absent[r.Node], p.String())
			}
		}
	}
	for _, n := range c.Nodes {
		if names := absent[n]; len(names) > 0 {
			message := fmt.Sprintf("Node %d has lost a log directory, or was formatted again. It has no copy of %s.", n.ID, finding.JoinFirst(names, 2))
			c.addFinding(Doubtful, finding.New(finding.PartitionMissing, n.Dirs[0].Path, message).With(finding.Unconfirmed))
		}
	}
}

func sortedUnique(ids []int32) []int32 { return slices.Compact(slices.Sorted(slices.Values(ids))) }

func nodeNames(ids []int32) string {
	if len(ids) == 1 {
		return fmt.Sprintf("node %d", ids[0])
	}
	return "nodes " + finding.JoinFirst(strings.Split(metadata.JoinNodes(ids), ","), 10)
}
