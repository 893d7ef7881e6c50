package repair

import (
	"errors"
	"fmt"
	"slices"

	"kseg/decode/schema"
	"kseg/internal/cluster"
	"kseg/internal/finding"
	"kseg/internal/input"
	"kseg/internal/inventory"
	"kseg/internal/judge"
	"kseg/internal/kafka"
	"kseg/internal/logdir"
	"kseg/internal/recovery"
)

// clusterPlanner has the decision on a cluster: one metadata log for every node, in which the best replicas lead.
type clusterPlanner struct {
	*planner
	// verdictBefore is the verdict on the cluster as it is, and nodes are its nodes that are not lost.
	verdictBefore *judge.Cluster
	nodes         []*inventory.Node
	// decision is nil if the cluster needs no plan.
	decision *recovery.Decision
	shared   sharedFiles
}

// decideCluster compares the nodes that are given as disks or as inventories.
func (p *planner) decideCluster(disks logdir.Found, inventories []*inventory.Node) (c *clusterPlanner, err error) {
	c = &clusterPlanner{planner: p}
	if c.nodes, err = judge.ClusterInventories(p.ctx, p.options.Options.Options, disks, inventories); err != nil {
		return nil, err
	}
	all := slices.Clone(c.nodes)
	for _, id := range p.options.LostNodes {
		if at, given := slices.BinarySearchFunc(all, id, inventory.CompareID); !given {
			all = slices.Insert(all, at, inventory.LostNode(id, all[0].ClusterID))
		}
	}
	for _, n := range c.nodes {
		if p.Add(n.Totals); n.Running {
			f := finding.New(finding.NoClusterPlan, n.Dirs[0].Path, fmt.Sprintf("Node %d is running.", n.ID))
			return nil, &NoSafePlan{[]finding.Finding{f.With(finding.NodeRunning)}}
		}
	}
	if c.verdictBefore, err = judge.New(all); err != nil {
		return nil, err
	}
	if p.Nodes, p.LostNodes = len(c.nodes), p.options.LostNodes; c.verdictBefore.Verdict <= judge.Doubtful && !p.options.AnyChosen() {
		return c, nil
	}
	options := recovery.Options{Options: p.options.WalkOptions(), Choices: p.options.Choices, Release: p.options.Startup.Release, Now: p.options.Now, GivenFiles: p.original}
	c.decision, err = recovery.Decide(p.ctx, options, c.nodes)
	if refusal, refused := errors.AsType[*recovery.Refusal](err); refused {
		return nil, &NoSafePlan{[]finding.Finding{refusal.Finding}}
	} else if err != nil {
		return nil, err
	}
	if c.decision.AssignFixes(p.fixesWithOutcomes(c.decision.Disagreements)); len(p.blockers) > 0 {
		return nil, &NoSafePlan{p.blockers}
	}
	return c, c.shared.setMetadata(c.decision, p.startedAt)
}

// planCluster plans every node's part on one overlay, and judges the cluster as that leaves it.
func (p *planner) planCluster(disks []*cluster.Node) error {
	c, err := p.decideCluster(p.original, nil)
	if err != nil || c.decision == nil {
		return err
	}
	c.shared.donors = map[kafka.TopicPartition][]donor{}
	for _, partition := range c.decision.Partitions {
		for _, replica := range partition.Copies {
			c.shared.donors[partition.TopicPartition] = append(c.shared.donors[partition.TopicPartition], donor{replica.Source, replica.DivergesAt >= 0})
		}
	}
	p.Starts = true
	for _, part := range c.decision.Parts {
		n := disks[slices.IndexFunc(disks, func(n *cluster.Node) bool { return n.ID == part.NodeID })]
		if err := p.planPart(n, part, &c.shared); err != nil {
			return err
		}
	}
	options := p.options.Options.Options
	options.Progress = nil
	after, err := judge.AsOneCluster(p.ctx, options, input.Resolve(p.files, p.dirs...), nil)
	if err != nil {
		return err
	}
	// Once the leaders are pinned, the metadata no longer shows which replicas may be outdated.
	return c.acceptOrRefuse(after, finding.EndUnknown)
}

// acceptOrRefuse accepts the plan only if starting every node after it loses nothing more. fromBefore are the
// losses that only the verdict on the cluster as it is can show.
func (c *clusterPlanner) acceptOrRefuse(after *judge.Cluster, fromBefore ...finding.Code) error {
	type loss struct {
		kafka.TopicPartition
		code finding.Code
	}
	reported := map[loss]bool{}
	// A node's own repair reports its losses more exactly, and so does the finding for a partition that starts empty.
	for _, f := range append(slices.Clip(c.Findings), slices.DeleteFunc(slices.Clone(c.decision.Findings), func(f finding.Finding) bool { return f.FirstOffset >= 0 })...) {
		reported[loss{f.TopicPartition(), f.Code}] = true
	}
	c.Findings = slices.Concat(c.decision.Findings, c.Findings)
	earlier := slices.DeleteFunc(c.verdictBefore.AllFindings(), func(f finding.Finding) bool {
		return !slices.Contains(fromBefore, f.Code) || schema.Topic(f.Topic) == schema.Metadata
	})
	for _, f := range append(earlier, after.AllFindings()...) {
		switch {
		case f.Code == finding.EndUnknown || f.Code == finding.OffsetsLost || f.Code == finding.PartitionLost:
			if !reported[loss{f.TopicPartition(), finding.RecordsLost}] && !reported[loss{f.TopicPartition(), f.Code}] {
				reported[loss{f.TopicPartition(), f.Code}], c.Findings, c.MayBeLost = true, append(c.Findings, f), c.MayBeLost || f.Code == finding.EndUnknown
			}
		case f.Code == finding.TopicSetAside && !c.options.RebuildMetadata:
			c.addBlocker(f, finding.TopicNotInLog)
		// The nodes that are missing were declared lost.
		case f.Severity == finding.Error && f.Code != finding.NodeMissing:
			c.addBlocker(f, finding.NotRepaired)
		}
	}
	if len(c.blockers) > 0 {
		return &NoSafePlan{c.blockers}
	}
	for _, d := range c.decision.Disagreements {
		c.reportFixed(d)
	}
	c.Lost = slices.ContainsFunc(c.Findings, isLoss)
	return nil
}

func isLoss(f finding.Finding) bool { return f.Severity == finding.Error && f.Effect == finding.Lost }
