package load

import (
	"fmt"
	"maps"
	"slices"

	"kseg/decode/schema"
	"kseg/internal/finding"
	"kseg/internal/kafka"
	"kseg/internal/replay/metadata"
	"kseg/internal/sidefile"
	"kseg/internal/store"
)

// inMissingLogDir reports whether the image puts this node's replica in a log directory that was not given.
func (m *placement) inMissingLogDir(p *metadata.Partition) bool {
	id, known := p.Directory(m.NodeID)
	return known && !slices.ContainsFunc(m.logDirs, func(d *logDir) bool { return d.directoryID == id })
}

// findPeers sets Peers to the other nodes that share a partition with this one.
func (n *node) findPeers() {
	peers := map[int32]bool{}
	for _, topic := range n.Image.Topics() {
		for _, p := range topic.Partitions() {
			if slices.Contains(p.Replicas, n.NodeID) {
				for _, id := range p.Replicas {
					peers[id] = true
				}
			}
		}
	}
	if delete(peers, n.NodeID); len(peers) > 0 {
		n.Peers, n.ClusterID = slices.Sorted(maps.Keys(peers)), n.clusterID
	}
}

// checkMissingPartitions reports the partitions that the node should have, and would create empty.
func (m *placement) checkMissingPartitions() {
	var inMissingDir, unlisted []string
	for _, topic := range m.Image.Topics() {
		for _, p := range topic.Partitions() {
			key := kafka.TopicPartition{Topic: topic.Name, Number: p.Number}
			r := m.current[key]
			if m.NodeID < 0 || m.assignedPartition(topic, p.Number) == nil || m.absenceExplained[key] || r != nil && (!r.didLoad || r.check != nil || r.end > 0) {
				continue
			}
			d, reached := m.lastCheckpointed(key, p)
			if reached >= 0 && !d.CleanShutdown && m.justRecreated(topic) {
				reached = -1
			}
			switch emptied := r != nil || m.emptyStrays[key]; {
			case !emptied && slices.ContainsFunc(m.logDirs, func(d *logDir) bool { return m.blockIfNameTaken(d, key.String()) }):
			case reached > 0 || !emptied && (reached == 0 || m.logDirWiped(d, p)):
				m.reportMissingPartition(d, key, reached, emptied)
			case emptied:
			case m.inMissingLogDir(p):
				inMissingDir = append(inMissingDir, key.String())
			default:
				unlisted = append(unlisted, key.String())
			}
		}
	}
	if len(unlisted) > 0 {
		m.addNotChecked(fmt.Sprintf("whether %s ever had records on node %d. No directory or checkpoint shows any, "+
			"and the broker creates them empty.", joinFirstFew(unlisted), m.NodeID))
	}
	switch broker := m.Image.Broker(m.NodeID); {
	case len(inMissingDir) > 0:
		m.reportMissingLogDir(fmt.Sprintf("Node %d has %s in a log directory that is gone, or was not given.", m.NodeID, joinFirstFew(inMissingDir)))
	case broker != nil && len(broker.Directories) > len(m.logDirs):
		m.reportMissingLogDir(fmt.Sprintf("Node %d has registered %d log directories, and only %d of them are here.", m.NodeID, len(broker.Directories), len(m.logDirs)))
	default:
		m.HasAllLogDirs = true
	}
}

func (m *placement) reportMissingLogDir(message string) {
	for _, path := range m.emptyDirs {
		m.blockEmptyDir(path)
	}
	if slices.ContainsFunc(m.Blockers, func(b Blocker) bool {
		return b.Code == finding.LogDirEmpty || b.Topic == string(schema.Metadata) && b.Code == finding.NotADirectory
	}) {
		return
	}
	m.report(finding.New(finding.LogDirMissing, m.logDirs[0].meta.Path, message))
	m.addNotChecked("whether the broker will start: it has more log directories than " + joinFirstFew(m.Dirs) + ".")
}

// logDirWiped reports whether a partition's log directory is empty, or has been replaced by a new one.
func (m *placement) logDirWiped(dir *logDir, p *metadata.Partition) bool {
	id, known := p.Directory(m.NodeID)
	if !m.inMissingLogDir(p) {
		return known && dir.directoryID == id && len(dir.PartitionDirs) == 0
	}
	broker := m.Image.Broker(m.NodeID)
	isNew := func(d *logDir) bool {
		return len(d.PartitionDirs) == 0 && !slices.Contains(broker.Directories, d.directoryID)
	}
	return broker != nil && len(m.logDirs) >= len(broker.Directories) && slices.ContainsFunc(m.logDirs, isNew)
}

// lastCheckpointed gives the log directory that had a partition, and the highest offset that its checkpoints have for it,
// or -1.
func (m *placement) lastCheckpointed(key kafka.TopicPartition, p *metadata.Partition) (*logDir, int64) {
	dir, reached := m.logDirs[0], int64(-1)
	id, _ := p.Directory(m.NodeID)
	for _, d := range m.logDirs {
		if d.directoryID == id && reached < 0 {
			dir = d
		}
		for _, which := range sidefile.Checkpoints {
			if offset, listed := d.Checkpoint(which).Offsets[key]; listed && offset > reached {
				dir, reached = d, offset
			}
		}
	}
	return dir, reached
}

func (m *placement) reportMissingPartition(d *logDir, key kafka.TopicPartition, reached int64, emptied bool) {
	path := store.Join(d.Path, key.String())
	// A running broker may have created the partition since the log directory was listed.
	if _, err := d.Files.Stat(path); err == nil && !emptied {
		return
	}
	f := finding.New(finding.PartitionMissing, path, "The metadata log gives this node the partition, but it has no log of it. The broker makes an empty one.").InPartition(key)
	if reached > 0 {
		f.Message += fmt.Sprintf(" Its checkpoints show that it had reached offset %d.", reached)
		f = f.Offsets(finding.Unknown, reached-1)
	}
	m.report(f.WithIf(reached == 0 && d.CleanShutdown, finding.Harmless).WithIf(reached == 0 && !d.CleanShutdown, finding.Unconfirmed))
}
