package repair

import (
	"fmt"
	"path/filepath"
	"slices"

	"kseg/internal/cluster"
	"kseg/internal/epoch"
	"kseg/internal/finding"
	"kseg/internal/input"
	"kseg/internal/kafka"
	"kseg/internal/logdir"
	"kseg/internal/rebuild"
	"kseg/internal/recovery"
	"kseg/internal/replay/txn"
	"kseg/internal/store/overlay"
)

// sharedFiles is what every node's part draws on.
type sharedFiles struct {
	// metadata is the files of the new metadata log, by name, and reason says what that log is.
	metadata map[string]*overlay.Content
	reason   string
	// donors has the replicas that may fill holes, by partition.
	donors map[kafka.TopicPartition][]donor
}

// donor is a replica, or some segments of one, that may fill holes. A donor that has diverged is used only for the
// leader, whose log shows where they diverge.
type donor struct {
	*logdir.Partition
	diverged bool
}

// planPart makes one node agree with the decision on its cluster, and then repairs it by itself.
func (p *planner) planPart(n *cluster.Node, part *recovery.Part, from *sharedFiles) error {
	own := *p
	own.Plan, own.round, own.dirs, own.cachedTopicHistory, own.cachedRemoteLog, own.misnamedCopies = Plan{}, round{stalePaths: map[string]bool{}}, n.Paths(), nil, nil, nil
	own.losses, own.options.Startup = map[kafka.TopicPartition][]rebuild.Loss{}, p.options.Startup.OfNode(n.ID)
	own.possiblyOpenTxns, own.options.Progress, own.options.LeadersPinned = map[kafka.TopicPartition][]*txn.Transaction{}, nil, true
	own.givenFixes, own.deletedTopics = part.Fixes, part.DeletedTopics
	for _, dir := range n.Dirs {
		p.nodeIDByDir[pathKey(dir.Path)] = n.ID
	}
	own.original = input.Resolve(p.inputs, own.dirs...)
	metadataDir, replicas, err := own.matchPart(n, part)
	if err != nil {
		return err
	}
	if err := own.alignReplicas(part, replicas, from.donors); err != nil {
		return err
	}
	if err := own.installMetadata(metadataDir, from); err != nil {
		return err
	}
	p.Findings, own.Findings, own.round = append(p.Findings, own.Findings...), nil, round{}
	if err := own.repairInRounds(); err != nil {
		return err
	}
	leads := map[kafka.TopicPartition]bool{}
	for _, r := range part.Replicas {
		leads[r.TopicPartition()] = r.Leader == n.ID
	}
	for _, f := range own.Findings {
		// What a follower lacks is no loss, since it fetches that.
		if f.Code != finding.RecordsLost || f.Severity < finding.Error || leads[f.TopicPartition()] {
			p.Findings = append(p.Findings, f)
		}
	}
	p.Starts, p.KafkaVersion, p.RetentionDeletes = p.Starts && own.Starts, own.KafkaVersion, p.RetentionDeletes || own.RetentionDeletes
	p.ErrorsRemain = p.ErrorsRemain || slices.ContainsFunc(own.Findings, func(f finding.Finding) bool { return f.Severity == finding.Error && !isLoss(f) })
	return nil
}

// matchPart finds the directory for the metadata log, and each replica of the part. It refuses a node that has changed.
func (p *planner) matchPart(n *cluster.Node, part *recovery.Part) (metadataDir *logdir.LogDir, replicas []*logdir.Partition, err error) {
	if len(n.Dirs) != len(part.LogDirs) {
		return nil, nil, fmt.Errorf("%s: node %d has %d log directories in its inventory, and %d were given; give them all, and no more", n.Dirs[0].Path, n.ID, len(part.LogDirs), len(n.Dirs))
	}
	changed := func(path string) error {
		return fmt.Errorf("%s: is not as the inventory of node %d has it. Check the path; if a broker has run since, take the inventories again, and make a new plan", path, n.ID)
	}
	for _, dir := range n.Dirs {
		at := slices.IndexFunc(part.LogDirs, func(want recovery.LogDir) bool { return want.ID == dir.Meta().DirectoryID })
		if at < 0 {
			return nil, nil, changed(dir.Path)
		}
		if metadataDir == nil && part.LogDirs[part.MetadataDirIndex].ID == dir.Meta().DirectoryID || dir == n.MetadataDir() {
			metadataDir = dir
		}
	}
	byName := map[string][]*logdir.Partition{}
	partitions := slices.Clip(p.original.Partitions)
	for _, dir := range n.Dirs {
		// A directory that cannot be listed counts as not found below.
		strays, _ := dir.PartitionsEndingIn(logdir.StrayDir)
		partitions = append(partitions, strays...)
	}
	for _, partition := range partitions {
		byName[filepath.Base(partition.Dir)] = append(byName[filepath.Base(partition.Dir)], partition)
	}
	if logs := byName[cluster.MetadataDirName]; metadataDir == nil || len(logs) > 0 && (part.MetadataEnd == nil || !endsAt(logs[0], *part.MetadataEnd)) {
		return nil, nil, changed(filepath.Join(n.Dirs[0].Path, cluster.MetadataDirName))
	}
	for _, r := range part.Replicas {
		candidates := byName[r.DirName]
		at := slices.IndexFunc(candidates, func(c *logdir.Partition) bool { return len(c.Segments) > 0 && endsAt(c, r.End) })
		if at < 0 {
			return nil, nil, changed(filepath.Join(n.Dirs[0].Path, r.DirName))
		}
		replicas = append(replicas, candidates[at])
	}
	return metadataDir, replicas, nil
}

func endsAt(p *logdir.Partition, end epoch.OffsetAndEpoch) bool {
	own := p.LogEnd()
	return max(0, own.Offset) == end.Offset && own.Epoch == end.Epoch
}
