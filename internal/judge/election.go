package judge

import (
	"fmt"
	"slices"

	"kseg/internal/cluster"
	"kseg/internal/finding"
	"kseg/internal/inventory"
)

// findLeaderCandidates finds the replicas that may lead, under each metadata log that may win.
func (c *Cluster) findLeaderCandidates(p *Partition) {
	for _, v := range c.possibleMetadata {
		t, a := v.assignmentOf(p.TopicPartition, p.TopicID)
		if a == nil {
			continue
		}
		for _, id := range c.possibleLeaders(v, t, a) {
			// A metadata log that wins only with the vote of a controller without a log is unlikely to win. So of its
			// candidates, only those count whose election would lose records.
			if !v.needsEmptyVoter || !slices.ContainsFunc(p.Replicas, func(r *Replica) bool { return r.Node.ID == id && !r.Stray && len(r.LackedOffsets) == 0 }) {
				p.Candidates = append(p.Candidates, id)
			}
		}
	}
	if p.Candidates = sortedUnique(p.Candidates); p.TopicPartition == cluster.MetadataPartition {
		p.Candidates = c.QuorumCandidates
	}
	for _, r := range p.Replicas {
		r.Electable = !r.Stray && slices.Contains(p.Candidates, r.Node.ID)
	}
}

// possibleLeaders lists the nodes that may be elected if every stopped node is started. It follows
// PartitionChangeBuilder. The controller drops the old brokers from the ISR one by one, in an order that no file gives,
// and never looks at a log.
func (c *Cluster) possibleLeaders(v *nodeMetadata, t *inventory.Topic, a *inventory.Assignment) []int32 {
	only := func(ids []int32, wanted func(int32) bool) []int32 {
		return slices.DeleteFunc(slices.Clone(ids), func(id int32) bool { return !wanted(id) })
	}
	isClean := func(id int32) bool { return c.stoppedCleanly(v, id) }
	if running := only(a.ISR, c.isRunning); len(running) > 0 {
		return running
	}
	// If the metadata log is truncated or has a hole, the ISR is not known.
	if t.UncleanElection || v.truncatedAtStart || v.Incomplete {
		return a.Replicas
	}
	// A member of the ELR stays there unless it reports an unclean shutdown, and then wins as soon as it is back.
	// A member of the ISR joins the ELR if its removal shrinks the ISR below min.insync.replicas.
	eligible := a.ELR
	if v.TracksELR && len(a.ISR) <= min(t.MinISR, len(a.Replicas)) {
		eligible = slices.Concat(a.ISR, a.ELR)
	}
	mayWin := only(eligible, func(id int32) bool { return c.nodesByID[id] == nil || isClean(id) })
	if slices.ContainsFunc(eligible, isClean) {
		return mayWin
	}
	// Otherwise the last leader is elected again, whatever it holds.
	if len(a.ISR) > 0 {
		return slices.Concat(mayWin, a.ISR)
	}
	if len(a.LastKnownELR) == 1 {
		return slices.Concat(mayWin, a.LastKnownELR)
	}
	return mayWin
}

// noteUncleanElectionRisk names the partitions that would lose records if a server.properties allows an unclean election.
func (c *Cluster) noteUncleanElectionRisk() {
	var names []string
	for _, p := range c.Partitions {
		topic, _ := c.newestMetadata.assignmentOf(p.TopicPartition, p.TopicID)
		if p.assignment == nil || topic == nil || !topic.CleanElectionAssumed || slices.ContainsFunc(p.assignment.ISR, c.isRunning) {
			continue
		}
		if slices.ContainsFunc(p.Replicas, func(r *Replica) bool {
			return !r.Electable && !r.Stray && slices.Contains(p.assignment.Replicas, r.Node.ID) && len(p.droppedIfLeader(r)) > 0
		}) {
			names = append(names, p.String())
		}
	}
	if len(names) > 0 {
		c.NotChecked = append(c.NotChecked, fmt.Sprintf("whether the controllers' server.properties has unclean.leader.election.enable=true. "+
			"Then a replica that lacks records may come to lead %s. Give the files with --server-properties.", finding.JoinFirst(names, 3)))
	}
}

func (c *Cluster) isRunning(id int32) bool { return c.nodesByID[id] != nil && c.nodesByID[id].Running }

// stoppedCleanly reports whether the controller will count a broker's last shutdown as clean. It follows
// ClusterControlManager.registerBroker and LogManager.readBrokerEpochFromCleanShutdownFiles.
func (c *Cluster) stoppedCleanly(v *nodeMetadata, id int32) bool {
	n := c.nodesByID[id]
	broker, registered := v.brokers[id]
	if n == nil || !registered {
		return false
	}
	isUnclean := func(d inventory.Dir) bool {
		// A separate metadata.log.dir gets no clean shutdown marker.
		return d.CleanShutdownEpoch != broker.Epoch && (!d.HasMetadataLog || len(n.Dirs) == 1 || slices.Contains(broker.Directories, d.ID))
	}
	return n.Running || !slices.ContainsFunc(n.Dirs, isUnclean)
}
