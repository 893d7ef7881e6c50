package judge

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"kseg/internal/cluster"
	"kseg/internal/finding"
	"kseg/internal/inventory"
)

// Loss is records of a partition that are gone or at risk. With a race, it is the worst case.
type Loss struct {
	finding.Finding
	Verdict Verdict
	// Offsets is empty if they are not known.
	Offsets cluster.Ranges
	// FirstTime and LastTime are the timestamps of the nearest batches before and after the offsets, as far as an
	// inventory has them, or -1.
	FirstTime, LastTime int64
}

// findLosses sets a partition's Losses, Verdict and Deleted.
func (c *Cluster) findLosses(p *Partition) {
	if p.TopicPartition == cluster.MetadataPartition {
		// checkMetadataTruncation covers the election, and the snapshot has the records below its end.
		p.reportLostOffsets(c.newestMetadata.SnapshotEnd)
	} else if p.Deleted = !c.topicStillExists(p); !p.Deleted {
		c.reportStrayTopic(p)
		c.reportUnknownEnd(p)
		p.reportLostOffsets(p.Start)
		p.reportTruncation(c.followersOnlyLag)
		p.reportIncompleteReplicas()
		p.reportDiverged()
	}
	slices.SortStableFunc(p.Losses, func(a, b Loss) int { return cmp.Compare(b.Verdict, a.Verdict) })
	if len(p.Losses) > 0 {
		p.Verdict = p.Losses[0].Verdict
	} else if slices.ContainsFunc(p.Candidates, c.notGiven) {
		p.Verdict = Unknown
	}
}

// topicStillExists is false for the directories that a deleted topic has left.
func (c *Cluster) topicStillExists(p *Partition) bool {
	v := c.newestMetadata
	if p.assignment != nil || v.topics[p.TopicID] != nil {
		return true
	}
	// The deletion is in the log, or lies between a node's older log and the newest snapshot.
	return !v.deletedTopicIDs[p.TopicID] && slices.ContainsFunc(p.Replicas, func(r *Replica) bool {
		log := r.Node.metadataLog
		if r.Stray {
			return v.SnapshotEnd == 0 || len(v.Topics) == 0
		}
		if !r.TopicInMetadata || log == nil || v.node.metadataLog == nil || log.End.Offset > v.SnapshotEnd {
			return true
		}
		_, diverged := inventory.DivergingOffset(log, v.node.metadataLog)
		return diverged
	})
}

func (p *Partition) addLoss(outcome Verdict, f finding.Finding, offsets cluster.Ranges) {
	loss := Loss{f.InPartition(p.TopicPartition), outcome, offsets, -1, -1}
	if f.Severity < finding.Error {
		loss.Verdict = Doubtful
	}
	if len(offsets) > 0 {
		first, end := offsets[0].First, offsets[len(offsets)-1].End
		loss.Finding = loss.Finding.Offsets(first, end-1)
		loss.FirstTime, loss.LastTime = p.timesAround(first, end, f.Code == finding.ReplicaDiverged)
	}
	p.Losses = append(p.Losses, loss)
}

// timesAround gives the times of the last known batch at or before first, and of the first at or after end-1.
// ofDiverged asks for those of the diverged history.
func (p *Partition) timesAround(first, end int64, ofDiverged bool) (firstTime, lastTime int64) {
	before, after := int64(-1), int64(math.MaxInt64)
	firstTime, lastTime = -1, -1
	for _, r := range p.Replicas {
		mark := func(offset, time int64) {
			if time < 0 || offset >= first && ofDiverged != (offset >= r.AgreedEnd()) {
				return
			}
			if offset <= first && offset > before {
				before, firstTime = offset, time
			}
			if offset >= end-1 && offset < after {
				after, lastTime = offset, time
			}
		}
		for _, s := range r.Segments {
			mark(s.Base, s.Time)
		}
		mark(r.End.Offset-1, r.LastTime)
	}
	return firstTime, lastTime
}

// path is the best copy's directory, or else the partition's name.
func (p *Partition) path() string {
	if len(p.Replicas) > 0 && p.Replicas[0].Dir != "" {
		return p.Replicas[0].Dir
	}
	return p.String()
}

// reportStrayTopic reports records whose topic the winning metadata log lacks.
func (c *Cluster) reportStrayTopic(p *Partition) {
	var without []int32
	for _, v := range c.possibleMetadata {
		if _, a := v.assignmentOf(p.TopicPartition, p.TopicID); a == nil {
			without = append(without, v.node.ID)
		}
	}
	// A running broker makes a directory only after the controller has committed the topic. Without the
	// controllers' disks, a log that is not there at all may just not have been given.
	isOnRunning := slices.ContainsFunc(p.Replicas, func(r *Replica) bool { return r.Node.Running && !r.Stray })
	if len(without) == 0 || len(p.readableOffsets) == 0 || isOnRunning || !c.newestMetadata.node.KRaft {
		return
	}
	outcome, message := WillLose, "No metadata log that may win the election has this topic, so every broker sets its directory aside."
	switch {
	case !slices.ContainsFunc(p.Replicas, func(r *Replica) bool { return !r.Stray }):
		outcome, message = Damaged, "The metadata log neither has this topic nor shows its deletion. Its records are only in -stray directories, which no broker serves."
	case c.newestMetadata.node.metadataLog == nil:
		message = "No node that was given has a metadata log. Unless it is elsewhere, every broker sets this directory aside."
	case len(without) < len(c.possibleMetadata):
		outcome = MayLose
		message = fmt.Sprintf("If the metadata log of %s wins the election, every broker sets this topic aside: that log does not have it.", nodeNames(without))
	}
	p.addLoss(outcome, finding.New(finding.TopicSetAside, p.path(), message), p.readableOffsets)
}

// reportUnknownEnd reports a partition whose former end offset no disk shows.
func (c *Cluster) reportUnknownEnd(p *Partition) {
	a := p.assignment
	if a == nil || len(p.Replicas) == 0 {
		return
	}
	has := func(test func(*Replica) bool) bool { return slices.ContainsFunc(p.Replicas, test) }
	isGone := func(r *Replica) bool { return r.Missing || r.Dir == "" && c.hasLostDisk(r.Node) }
	inSync := slices.Concat(a.ISR, a.ELR)
	if len(inSync) == 0 {
		inSync = a.LastKnownELR
	}
	switch {
	case slices.ContainsFunc(inSync, c.notGiven):
	case has(isGone) && !has(func(r *Replica) bool { return r.Dir != "" && !r.Missing }) && p.End == 0:
		p.addLoss(Lost, finding.New(finding.PartitionLost, p.path(), fmt.Sprintf("No replica is left. It was on %s.", nodeNames(sortedUnique(a.Replicas)))), nil)
	case len(inSync) > 0 && !has(func(r *Replica) bool {
		return slices.Contains(inSync, r.Node.ID) && !r.Node.lacksCommitted && !isGone(r)
	}):
		message := fmt.Sprintf("It may have had records from offset %d on. It was in sync only on %s, and each such disk is gone or lacks committed records.",
			p.End, nodeNames(sortedUnique(inSync)))
		f := finding.New(finding.EndUnknown, p.path(), message).Offsets(p.End, finding.Unknown)
		f.Brief = fmt.Sprintf("from offset %d on; in sync only on %s", p.End, nodeNames(sortedUnique(inSync)))
		p.addLoss(Doubtful, f, nil)
		p.Losses[len(p.Losses)-1].FirstTime = p.Replicas[0].LastTime
	}
}

// hasLostDisk reports whether the node is without a log directory that it had registered, or has no partition at all.
func (c *Cluster) hasLostDisk(n *Node) bool {
	lacksOne := slices.ContainsFunc(c.newestMetadata.brokers[n.ID].Directories, func(id string) bool { return !n.HasDirectory(id) })
	// Formatting with --initial-controllers gives the old directory id again, and a metadata log with no record.
	return lacksOne || !slices.ContainsFunc(n.Replicas, func(r *inventory.Replica) bool { return r != n.metadataLog || r.End.Offset > 0 })
}

// reportLostOffsets reports the offsets at or above from that no copy has.
func (p *Partition) reportLostOffsets(from int64) {
	lost := cluster.Union(cluster.Range{First: max(from, p.Start), End: p.End}).Minus(p.readableOffsets)
	for _, r := range p.Replicas {
		lost = lost.Minus(r.UnconfirmedHoles)
	}
	if len(lost) > 0 {
		p.addLoss(Lost, finding.New(finding.OffsetsLost, p.path(), fmt.Sprintf("No disk that was given has %s.", describeOffsets(lost))), lost)
	}
}

// droppedIfLeader is what the followers drop if a replica leads.
func (p *Partition) droppedIfLeader(r *Replica) cluster.Ranges {
	kept, limit := r.AgreedEnd(), p.End
	if d, discards := r.Node.discards[r.Dir]; discards && !r.Node.Running {
		kept = min(kept, max(0, d.LogEndOffset))
	} else if r.TopicID == "" {
		kept = 0
	}
	// A running replica goes on fetching from the others that run, whose inventories were taken at other times.
	if r.Node.Running {
		limit = 0
		for _, other := range p.Replicas {
			if !other.Node.Running && !r.Node.inventoryOutdated {
				limit = max(limit, other.AgreedEnd())
			}
		}
	}
	// The followers also delete what lies below the leader's first segment.
	var below cluster.Ranges
	if len(r.Segments) > 0 {
		below = p.readableOffsets.Within(0, min(r.Segments[0].Base, r.End.Offset))
	}
	return cluster.Union(slices.Concat(below, p.readableOffsets.Within(kept, limit))...)
}

// reportTruncation reports what the replicas drop if a candidate that lacks records is elected. lagging says that the
// followers were only still fetching.
func (p *Partition) reportTruncation(lagging bool) {
	var worst cluster.Ranges
	var cases []string
	for _, r := range p.Replicas {
		if !r.Electable {
			continue
		}
		if lost := p.droppedIfLeader(r); len(lost) > 0 {
			cases = append(cases, fmt.Sprintf("If node %d leads, every replica drops %s.", r.Node.ID, describeOffsets(lost)))
			worst = cluster.Union(slices.Concat(worst, lost)...)
		}
	}
	if len(cases) == 0 {
		return
	}
	outcome, who := MayLose, "A race decides which of "+nodeNames(p.Candidates)+" leads."
	if len(cases) == len(p.Candidates) {
		outcome = WillLose
	}
	if len(p.Candidates) == 1 {
		who = "Only " + nodeNames(p.Candidates) + " can be elected."
	}
	message := fmt.Sprintf("%s %s The best replica is on node %d.", who, strings.Join(cases, " "), p.Replicas[0].Node.ID)
	// A start may drop more than a replica lacks.
	if lagging = lagging && !slices.ContainsFunc(p.Replicas, func(r *Replica) bool { return r.Electable && len(p.droppedIfLeader(r).Minus(r.LackedOffsets)) > 0 }); lagging {
		message += " These were still being fetched, and no checkpoint shows them as acknowledged."
	}
	p.addLoss(outcome, finding.New(finding.ElectionTruncates, p.path(), message).WithIf(lagging, finding.Unconfirmed), worst)
}

// reportIncompleteReplicas reports the damage for which other copies have the records.
func (p *Partition) reportIncompleteReplicas() {
	var all cluster.Ranges
	var cases []string
	mayLead := false
	for _, r := range p.Replicas {
		holes := r.LackedOffsets.Within(0, r.AgreedEnd())
		if len(holes) == 0 || r.Stray {
			continue
		}
		var donors []int32
		for _, other := range p.Replicas {
			if len(holes.Intersect(other.ReadableOffsets())) > 0 {
				donors = append(donors, other.Node.ID)
			}
		}
		cases = append(cases, fmt.Sprintf("Node %d cannot read %s; see %s.", r.Node.ID, describeOffsets(holes), nodeNames(sortedUnique(donors))))
		all, mayLead = cluster.Union(slices.Concat(all, holes)...), mayLead || r.Electable
	}
	if len(cases) == 0 {
		return
	}
	message := "Other replicas make up for the damage. " + strings.Join(cases, " ")
	if mayLead {
		message += " While such a node leads, consumers stop at its first damaged batch, or miss the records."
	}
	p.addLoss(Damaged, finding.New(finding.ReplicaIncomplete, p.path(), message).WithIf(!mayLead, finding.Harmless), all)
}

func (p *Partition) reportDiverged() {
	for _, r := range p.Replicas {
		if r.DivergesAt < 0 || r.Stray {
			continue
		}
		own := cluster.Union(cluster.Range{First: r.DivergesAt, End: r.End.Offset})
		message := fmt.Sprintf("Node %d has other records than node %d at %s, and drops them as soon as it follows.", r.Node.ID, p.Replicas[0].Node.ID, describeOffsets(own))
		committed := r.HighWatermark > r.DivergesAt
		if !committed {
			message += " They lie above its high watermark, so they may never have been acknowledged."
		}
		p.addLoss(WillLose, finding.New(finding.ReplicaDiverged, r.Dir, message).WithIf(!committed, finding.Unconfirmed), own)
	}
}

func describeOffsets(offsets cluster.Ranges) string {
	if offsets.Count() == 1 {
		return fmt.Sprintf("offset %d", offsets[0].First)
	}
	var parts []string
	for _, r := range offsets {
		parts = append(parts, fmt.Sprintf("%d-%d", r.First, r.End-1))
	}
	return "offsets " + finding.JoinFirst(parts, 4)
}
