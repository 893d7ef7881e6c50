package repair

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"kseg/internal/cluster"
	"kseg/internal/finding"
	"kseg/internal/input"
	"kseg/internal/inventory"
	"kseg/internal/judge"
	"kseg/internal/kafka"
	"kseg/internal/logdir"
	"kseg/internal/rebuild"
	"kseg/internal/recovery"
)

// planCluster gives every node one metadata log, in which the best replicas lead, and makes the
// replicas agree with those. Each node is then repaired by itself, on the same overlay.
func (p *planner) planCluster(nodes []*cluster.Node) (err error) {
	var lost []*inventory.Node
	for _, id := range slices.Compact(slices.Sorted(slices.Values(p.options.LostNodes))) {
		if !slices.ContainsFunc(nodes, func(n *cluster.Node) bool { return n.ID == id }) {
			lost = append(lost, inventory.Lost(id, nodes[0].ClusterID))
		}
	}
	before, err := judge.Whole(p.ctx, p.options.Options.Options, p.original, lost)
	if err != nil {
		return err
	}
	type replicaKey struct {
		node      int32
		topic     string
		partition int32
	}
	damaged, reused := map[replicaKey]bool{}, false
	for _, n := range before.Nodes {
		if p.Add(n.Totals); n.Running {
			f := finding.New(finding.NoClusterPlan, n.Dirs[0].Path, fmt.Sprintf("Node %d is running.", n.ID))
			return &NoSafePlan{[]finding.Finding{f.With(finding.NodeRunning)}}
		}
		for _, f := range n.Findings {
			if reused = reused || f.Code == finding.ProducerIDsReused; hasLogFault(f) {
				damaged[replicaKey{n.ID, f.Topic, f.Partition}] = true
			}
		}
	}
	if p.Nodes, p.moved = len(nodes), map[string]bool{}; before.Outcome <= judge.Doubtful && !p.options.Given() {
		return nil
	}
	slices.SortFunc(nodes, func(a, b *cluster.Node) int { return cmp.Compare(a.ID, b.ID) })
	options := recovery.Options{
		Options: p.options.Walk(), Choices: p.options.Choices, Release: p.options.Startup.Release, Now: p.options.Now,
		ProducerIDsReused: reused, Damaged: func(replica *logdir.Partition) bool {
			// A directory that a broker has set aside was not checked.
			return damaged[replicaKey{replica.NodeID(), replica.Topic, replica.Number}] || filepath.Base(replica.Dir) != replica.Name().String()
		},
	}
	decision, err := recovery.Decide(p.ctx, options, nodes, p.original)
	if refusal, refused := errors.AsType[*recovery.Refusal](err); refused {
		return &NoSafePlan{[]finding.Finding{refusal.Finding}}
	} else if err != nil {
		return err
	}
	p.Findings = decision.Findings
	if err := p.alignReplicas(decision.Partitions, options.Damaged); err != nil {
		return err
	}
	leaders := map[kafka.TopicPartition]int32{}
	for _, partition := range decision.Partitions {
		if leaders[partition.TopicPartition] = -1; len(partition.Copies) > 0 {
			leaders[partition.TopicPartition] = partition.Leader
		}
	}
	p.Starts = true
	for _, n := range nodes {
		if err := p.installMetadata(n, decision); err != nil {
			return err
		}
		if err := p.planNode(n, leaders); err != nil {
			return err
		}
	}
	return p.concludeCluster(before)
}

// concludeCluster accepts the overlay only if starting every node on it loses nothing more.
func (p *planner) concludeCluster(before *judge.Cluster) error {
	options := p.options.Options.Options
	options.Progress = nil
	after, err := judge.Whole(p.ctx, options, input.Resolve(p.files, p.dirs...), nil)
	if err != nil {
		return err
	}
	reported := map[kafka.TopicPartition]bool{}
	for _, f := range p.Findings {
		if f.Code == finding.RecordsLost {
			reported[kafka.TopicPartition{Topic: f.Topic, Number: f.Partition}] = true
		}
	}
	// Once the leaders are pinned, the metadata no longer shows which replicas may be outdated.
	unknownEnds := slices.DeleteFunc(before.AllFindings(), func(f finding.Finding) bool { return f.Code != finding.EndUnknown })
	for _, f := range append(unknownEnds, after.AllFindings()...) {
		switch {
		case f.Code == finding.EndUnknown || f.Code == finding.OffsetsLost || f.Code == finding.PartitionLost:
			if name := (kafka.TopicPartition{Topic: f.Topic, Number: f.Partition}); !reported[name] {
				reported[name], p.Findings, p.EndUnknown = true, append(p.Findings, f), p.EndUnknown || f.Code == finding.EndUnknown
			}
		// The nodes that are missing were declared lost.
		case f.Severity == finding.Error && f.Code != finding.NodeMissing:
			p.block(f, finding.NotRepaired)
		}
	}
	if len(p.blockers) > 0 {
		return &NoSafePlan{p.blockers}
	}
	p.Lost = slices.ContainsFunc(p.Findings, func(f finding.Finding) bool { return f.Severity == finding.Error && f.Effect == finding.Lost })
	return nil
}

// hasLogFault reports whether a finding shows records to be damaged or missing.
func hasLogFault(f finding.Finding) bool {
	return f.Severity == finding.Error && (f.Action == finding.RewriteSegment || f.Action == finding.AcceptLoss)
}

// planNode repairs one node of the cluster. What a follower lacks is no loss, since it fetches that.
func (p *planner) planNode(n *cluster.Node, leaders map[kafka.TopicPartition]int32) error {
	own := *p
	own.Plan, own.round, own.dirs, own.history, own.strangerCopies = Plan{}, round{}, nil, nil, nil
	own.losses, own.options.Startup = map[kafka.TopicPartition][]rebuild.Loss{}, p.options.Startup.OfNode(n.ID)
	own.options.Progress, own.options.LeadersPinned = nil, true
	for _, dir := range n.Dirs {
		own.dirs, p.nodeOf[key(dir.Path)] = append(own.dirs, dir.Path), n.ID
	}
	own.original = input.Resolve(p.inputs, own.dirs...)
	if err := own.plan(); err != nil {
		return err
	}
	for _, f := range own.Findings {
		if leader, known := leaders[kafka.TopicPartition{Topic: f.Topic, Number: f.Partition}]; f.Code != finding.RecordsLost || f.Severity < finding.Error || known && leader == n.ID {
			p.Findings = append(p.Findings, f)
		}
	}
	p.Starts, p.KafkaVersion, p.Expires = p.Starts && own.Starts, own.KafkaVersion, p.Expires || own.Expires
	return nil
}
