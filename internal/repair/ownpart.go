package repair

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"kseg/internal/broker/release"
	"kseg/internal/cluster"
	"kseg/internal/finding"
	"kseg/internal/input"
	"kseg/internal/kafka"
	"kseg/internal/logdir"
	"kseg/internal/plan"
	"kseg/internal/rebuild"
	"kseg/internal/recovery"
	"kseg/internal/replay/txn"
	"kseg/internal/store/overlay"
)

// Parts is a plan that was made from inventories.
type Parts struct {
	// Dir is the plan's directory.
	Dir string
	*plan.Cluster
}

func (ps Parts) readPart(ctx context.Context, node int32) (*recovery.Part, error) {
	data, err := ps.ReadPart(ctx, ps.Dir, node)
	if err != nil {
		return nil, err
	}
	part := &recovery.Part{}
	if err := json.Unmarshal(data, part); err != nil || part.MetadataDirIndex < 0 || part.MetadataDirIndex >= len(part.LogDirs) {
		return nil, fmt.Errorf("%s: is not a node's part of a plan", filepath.Join(ps.Dir, plan.PartFile(node)))
	}
	return part, nil
}

// FindNodes groups log directories by node. With none given, it finds the nodes that are where their inventories were taken.
func (ps Parts) FindNodes(ctx context.Context, inputs *logdir.Files, logDirs []string) ([]*cluster.Node, error) {
	var searched []int32
	if len(logDirs) == 0 {
		searched = ps.NodeIDs()
	}
	for _, id := range searched {
		part, err := ps.readPart(ctx, id)
		if err != nil {
			return nil, err
		}
		for _, dir := range part.LogDirs {
			if !slices.Contains(logDirs, dir.Path) && logdir.LocalFiles(ctx).IsLogDir(dir.Path) {
				logDirs = append(logDirs, dir.Path)
			}
		}
	}
	if len(logDirs) == 0 {
		return nil, fmt.Errorf("%s: none of the log directories that it is for is here; give the broker's", ps.Dir)
	}
	found := input.Resolve(inputs, logDirs...)
	if _, err := requireLogDirs(found); err != nil {
		return nil, err
	}
	nodes := cluster.Nodes(found.LogDirs)
	for _, n := range nodes {
		if n.ClusterID != ps.ID || ps.Files[plan.PartFile(n.ID)] == nil {
			return nil, fmt.Errorf("%s: has the meta.properties of no node that the plan is for", n.Dirs[0].Path)
		}
	}
	if len(nodes) == 0 {
		return nil, fmt.Errorf("%s: has the meta.properties of no node that the plan is for", logDirs[0])
	}
	return nodes, nil
}

// StepsDir is where a node's plan of steps is written.
func (ps Parts) StepsDir(node int32) string { return filepath.Join(ps.Dir, plan.StepsDirName(node)) }

// PlanNode works out a node's steps from its part. Of the losses, the findings have only those that the inventories did not show.
func (ps Parts) PlanNode(ctx context.Context, options Options, inputs *logdir.Files, n *cluster.Node) (*Plan, error) {
	part, err := ps.readPart(ctx, n.ID)
	if err != nil {
		return nil, err
	}
	from, err := ps.openSharedFiles(ctx, inputs, part)
	if err != nil {
		return nil, err
	}
	options.Dir, options.StartupOnly, options.GivenOutcomes = ps.StepsDir(n.ID), ps.StartupOnly, rebuild.GivenOutcomes{}
	for name, state := range ps.LostMarkers {
		options.GivenOutcomes[name] = txn.State(state)
	}
	if ps.KafkaVersion != "" {
		if options.Startup.Release, err = release.Parse(ps.KafkaVersion); err != nil {
			return nil, logdir.InputError(ps.Dir, err)
		}
	}
	found := input.Resolve(inputs, n.Paths()...)
	options.Coordinator = txn.NewCoordinator(options.WalkOptions(), found, nil)
	foreseen := map[kafka.TopicPartition]bool{}
	for _, r := range part.Replicas {
		foreseen[r.TopicPartition()] = r.LossReported
	}
	return planAndWrite(ctx, options, inputs, found, func(p *planner) error {
		p.Starts = true
		err := p.planPart(n, part, from)
		p.Findings = slices.DeleteFunc(p.Findings, func(f finding.Finding) bool {
			return isLoss(f) && foreseen[f.TopicPartition()]
		})
		p.Lost = slices.ContainsFunc(p.Findings, isLoss)
		return err
	})
}

// openSharedFiles checks and opens the metadata log, and the segments for the replicas that the node leads.
func (ps Parts) openSharedFiles(ctx context.Context, inputs *logdir.Files, part *recovery.Part) (*sharedFiles, error) {
	from := &sharedFiles{metadata: map[string]*overlay.Content{}, reason: ps.MetadataReason, donors: map[kafka.TopicPartition][]donor{}}
	wanted, donorDirs := map[string]bool{}, []string(nil)
	for _, r := range part.Replicas {
		wanted[r.TopicPartition().String()] = r.Incomplete
	}
	for _, name := range slices.Sorted(maps.Keys(ps.Files)) {
		dir, isDonor := path.Dir(name), strings.HasPrefix(name, plan.DonorsDirName+"/")
		if dir != plan.MetadataDirName && (!isDonor || path.Dir(dir) != plan.DonorsDirName && !wanted[path.Base(dir)]) {
			continue
		}
		err := ps.CheckFile(ctx, ps.Dir, name)
		if err == nil && !isDonor {
			from.metadata[path.Base(name)], err = copyOfFile(inputs, filepath.Join(ps.Dir, name))
		}
		if err != nil {
			return nil, err
		}
		if isDonor && wanted[path.Base(dir)] {
			donorDirs = append(donorDirs, filepath.Join(ps.Dir, dir))
		}
	}
	for _, dir := range slices.Compact(donorDirs) {
		found := input.Resolve(inputs, dir)
		if len(found.Failures) > 0 {
			return nil, found.Failures[0]
		}
		for _, p := range found.Partitions {
			from.donors[p.Name()] = append(from.donors[p.Name()], donor{Partition: p})
		}
	}
	return from, nil
}
