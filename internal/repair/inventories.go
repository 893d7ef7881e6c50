package repair

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strconv"

	"kseg/internal/cluster"
	"kseg/internal/finding"
	"kseg/internal/input"
	"kseg/internal/inventory"
	"kseg/internal/judge"
	"kseg/internal/kafka"
	"kseg/internal/logdir"
	"kseg/internal/plan"
	"kseg/internal/recovery"
	"kseg/internal/sidefile"
	"kseg/internal/store"
	"kseg/internal/store/overlay"
)

// FromInventories plans for a cluster whose disks stay on their machines. Directories of a node that also has an
// inventory are copies of some of its files. The error may be a recovery.NeededFilesError, which names more files to
// copy.
func FromInventories(ctx context.Context, options Options, inputs *logdir.Files, found logdir.Found, inventories []*inventory.Node) (*Plan, error) {
	if len(found.Failures) > 0 {
		return nil, found.Failures[0]
	}
	var disks logdir.Found
	for _, dir := range found.LogDirs {
		if id := cluster.IDOfDir(dir); id != "" && id != inventories[0].ClusterID {
			return nil, fmt.Errorf("%s: is of cluster %q, but the inventories are of cluster %q; give the files of one cluster", dir.Path, id, inventories[0].ClusterID)
		}
		if id := dir.Meta().NodeID; id >= 0 && !slices.ContainsFunc(inventories, func(n *inventory.Node) bool { return n.ID == id }) {
			disks.LogDirs = append(disks.LogDirs, dir)
		}
	}
	if err := options.Check(ctx, logDirEntries(found)...); err != nil {
		return nil, err
	}
	p := newPlanner(ctx, options, inputs, nil)
	p.original, p.FromInventories, disks.Partitions = found, true, found.Partitions
	c, err := p.decideCluster(disks, inventories)
	if err == nil && c.decision != nil {
		err = c.planParts()
	}
	if err != nil || inputs.Failure() != nil {
		return nil, cmp.Or(inputs.Failure(), err)
	}
	return &p.Plan, nil
}

// planParts judges the inventories as the plan will leave them, and writes the plan.
func (c *clusterPlanner) planParts() error {
	// The overlay shows the new metadata log in a directory that no disk has.
	const place = "the plan"
	c.overlay.Mkdir(place)
	c.installMetadataAt(store.Join(place, cluster.MetadataDirName), &c.shared)
	found := input.Resolve(c.files, store.Join(place, cluster.MetadataDirName))
	if len(found.Failures) > 0 {
		return found.Failures[0]
	}
	replica, state, err := inventory.SummariseMetadataLog(c.ctx, c.options.WalkOptions(), found.Partitions[0])
	if err != nil {
		return err
	}
	after, err := judge.New(c.decision.InventoriesAfter(c.nodes, replica, state))
	if err != nil {
		return err
	}
	if err := c.acceptOrRefuse(after, finding.EndUnknown, finding.OffsetsLost, finding.PartitionLost); err != nil {
		return err
	}
	c.reportTornEnds()
	c.reportCompactedHoles()
	files, err := c.partFiles()
	if err != nil {
		return err
	}
	c.addSummarySteps()
	return c.writeParts(files)
}

// reportTornEnds reports each leader's last batch if it is incomplete, as that node's own repair will.
func (c *clusterPlanner) reportTornEnds() {
	ends := map[string]int64{}
	for _, p := range c.decision.Partitions {
		if len(p.Copies) > 0 {
			ends[pathKey(p.Copies[0].Dir)] = p.Copies[0].End.Offset
		}
	}
	for _, n := range c.nodes {
		for _, f := range n.Findings {
			end, leads := ends[pathKey(store.Parent(f.File))]
			if leads && f.Severity == finding.Error && f.Code == finding.TornTail && (f.LastOffset >= end || f.LastOffset == finding.Unknown) {
				lost := finding.New(finding.RecordsLost, store.Parent(f.File), "The best replica ends in an incomplete batch, and no other has it whole.").Offsets(end, f.LastOffset)
				c.Findings, c.Lost = append(c.Findings, lost.InPartition(f.TopicPartition())), true
			}
		}
	}
}

// reportCompactedHoles warns of the holes that a leader's own node may find it cannot fill.
func (c *clusterPlanner) reportCompactedHoles() {
	for _, p := range c.decision.Partitions {
		if !slices.ContainsFunc(p.Copies, func(r *recovery.Copy) bool { return len(r.DonorSegments) > 0 && (r.Compacted || p.Copies[0].Compacted) }) {
			continue
		}
		holes := p.Copies[0].Holes
		f := finding.New(finding.ReplicaIncomplete, p.Copies[0].Dir, "Another replica has these offsets, but may be compacted differently. Its batches are taken only if they fit.")
		c.Findings, c.MayBeLost = append(c.Findings, f.InPartition(p.TopicPartition).Offsets(holes[0].First, holes[len(holes)-1].End-1).With(finding.CompactedApart)), true
	}
}

// addSummarySteps gives a step for each directory that the decision changes. A node finds its other steps itself.
func (c *clusterPlanner) addSummarySteps() {
	for _, part := range c.decision.Parts {
		node := fmt.Sprintf("node %d", part.NodeID)
		c.Steps = append(c.Steps, Step{Action: string(plan.Replace), Path: path.Join(node, cluster.MetadataDirName), Reason: c.shared.reason})
		for _, r := range part.Replicas {
			name := r.TopicPartition().String()
			if r.DirName != name {
				c.Steps = append(c.Steps, Step{Action: string(plan.Rename), Path: path.Join(node, r.DirName), To: path.Join(node, name), Reason: strayReason})
			}
			if reason := alignReason(part.NodeID, r); reason != "" {
				c.Steps = append(c.Steps, Step{Action: string(plan.Replace), Path: path.Join(node, name), Reason: reason})
			}
		}
	}
}

// partFiles gives the files of the plan, by their paths in it.
func (c *clusterPlanner) partFiles() (map[string]*overlay.Content, error) {
	files, foreseen := map[string]*overlay.Content{}, map[kafka.TopicPartition]bool{}
	for name, content := range c.shared.metadata {
		files[path.Join(plan.MetadataDirName, name)] = content
	}
	for _, f := range c.Findings {
		if isLoss(f) {
			foreseen[f.TopicPartition()] = true
		}
	}
	for _, part := range c.decision.Parts {
		for i := range part.Replicas {
			part.Replicas[i].LossReported = foreseen[part.Replicas[i].TopicPartition()]
		}
		data, err := json.Marshal(part)
		if err != nil {
			return nil, err
		}
		files[plan.PartFile(part.NodeID)] = contentOf(data, c.startedAt)
	}
	return files, c.addDonors(files)
}

// addDonors makes a log directory of the segments that each node gives, with a checkpoint of how far they are compacted.
func (c *clusterPlanner) addDonors(files map[string]*overlay.Content) (err error) {
	cleaned := map[string]sidefile.Offsets{}
	for _, partition := range c.decision.Partitions {
		for _, replica := range partition.Copies {
			for _, segment := range replica.DonorSegments {
				dir := path.Join(plan.DonorsDirName, strconv.Itoa(int(replica.Node.ID)))
				if files[path.Join(dir, partition.String(), filepath.Base(segment.Path))], err = copyUpTo(segment, replica.AgreedEnd()); err != nil {
					return err
				}
				if cleaned[dir] == nil {
					cleaned[dir] = sidefile.Offsets{}
				}
				if offset := segment.Partition.Checkpointed(sidefile.CleanerOffsets); offset >= 0 {
					cleaned[dir][partition.TopicPartition] = offset
				}
			}
		}
	}
	for dir, offsets := range cleaned {
		files[path.Join(dir, sidefile.CleanerOffsets.Name())] = contentOf(sidefile.EncodeOffsets(offsets), c.startedAt)
	}
	return nil
}

func (c *clusterPlanner) writeParts(files map[string]*overlay.Content) error {
	file := &plan.Cluster{
		ID: c.verdictBefore.ID, MetadataReason: c.shared.reason, StartupOnly: c.options.StartupOnly, LostMarkers: map[string]string{}, Files: map[string]*plan.Content{},
	}
	if release := c.options.Startup.Release; release != nil {
		file.KafkaVersion = release.Name
	}
	for name, state := range c.options.GivenOutcomes {
		file.LostMarkers[name] = string(state)
	}
	d := &draft{planner: c.planner, planFile: plan.Plan{Version: plan.ClusterVersion, Cluster: file}}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		file.Files[name] = &plan.Content{Kind: plan.File, Size: files[name].Size()}
		d.newFiles, d.NewBytes = append(d.newFiles, newFile{filepath.FromSlash(name), name, files[name], file.Files[name]}), d.NewBytes+files[name].Size()
	}
	return d.writeDir()
}
