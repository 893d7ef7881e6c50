package repair

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"kseg/internal/cluster"
	"kseg/internal/finding"
	"kseg/internal/input"
	"kseg/internal/kafka"
	"kseg/internal/logdir"
	"kseg/internal/rebuild"
	"kseg/internal/recovery"
	"kseg/internal/verify"
)

// planCluster gives every node one metadata log, in which the best replicas lead, and makes the
// replicas agree with those. Each node is then repaired by itself, on the same overlay.
func (p *planner) planCluster(nodes []*cluster.Node) (err error) {
	if err := checkIdentities(nodes); err != nil {
		return err
	}
	if p.result, err = verify.Check(p.ctx, p.options.Options.Options, p.original); err != nil {
		return err
	}
	p.Totals, p.Nodes, p.moved = p.result.Totals, len(nodes), map[string]bool{}
	damaged := map[string]bool{}
	for _, report := range p.result.Reports {
		if report.Partition != nil {
			damaged[report.Partition.Dir] = len(report.Failures) > 0 || slices.ContainsFunc(report.Findings, hasLogFault)
		}
	}
	options := recovery.Options{
		Options: p.options.Walk(), Choices: p.options.Choices, Release: p.options.Startup.Release, Now: p.options.Now,
		// A directory that a broker has set aside was not checked.
		Damaged: func(replica *logdir.Partition) bool { is, checked := damaged[replica.Dir]; return is || !checked },
	}
	options.ProducerIDsReused = slices.ContainsFunc(p.result.Findings(), func(f finding.Finding) bool { return f.Code == finding.ProducerIDsReused })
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
	p.Lost = slices.ContainsFunc(p.Findings, func(f finding.Finding) bool { return f.Severity == finding.Error && f.Effect == finding.Lost })
	return nil
}

// hasLogFault reports whether a finding shows records to be damaged or missing.
func hasLogFault(f finding.Finding) bool {
	return f.Severity == finding.Error && (f.Action == finding.RewriteSegment || f.Action == finding.AcceptLoss)
}

// checkIdentities sorts the nodes by id.
func checkIdentities(nodes []*cluster.Node) error {
	slices.SortStableFunc(nodes, func(a, b *cluster.Node) int { return cmp.Compare(a.ID, b.ID) })
	for i, n := range nodes {
		switch path, first := n.Dirs[0].Path, nodes[0].Dirs[0].Path; {
		case n.ID < 0:
			return fmt.Errorf("%s: no meta.properties says which node this is; repair that node by itself first, with --node-id and --cluster-id", path)
		case n.ClusterID != nodes[0].ClusterID:
			return fmt.Errorf("%s and %s: are of two clusters, by their meta.properties; give the nodes of one", first, path)
		case i > 0 && n.ID == nodes[i-1].ID:
			return fmt.Errorf("%s and %s: are two copies of node %d; give one", nodes[i-1].Dirs[0].Path, path, n.ID)
		}
	}
	return nil
}

// planNode repairs one node of the cluster. What a follower lacks is no loss, since it fetches that.
func (p *planner) planNode(n *cluster.Node, leaders map[kafka.TopicPartition]int32) error {
	own := *p
	own.Plan, own.round, own.dirs, own.history, own.strangerCopies = Plan{}, round{}, nil, nil, nil
	own.losses, own.options.Startup = map[kafka.TopicPartition][]rebuild.Loss{}, p.options.Startup.OfNode(n.ID)
	own.options.Progress = nil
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
	p.Starts, p.KafkaVersion = p.Starts && own.Starts, own.KafkaVersion
	return nil
}
