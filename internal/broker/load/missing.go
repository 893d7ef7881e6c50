package load

import (
	"fmt"
	"slices"

	"kseg/internal/finding"
	"kseg/internal/kafka"
	"kseg/internal/replay/metadata"
	"kseg/internal/sidefile"
	"kseg/internal/store"
)

// elsewhere reports whether the image puts this node's replica on a disk that was not given.
func (m *placement) elsewhere(p *metadata.Partition) bool {
	id, known := p.Directory(m.NodeID)
	return known && !slices.ContainsFunc(m.disks, func(d *disk) bool { return d.id == id })
}

// findMissing reports the partitions that the node should have, and would make anew.
func (m *placement) findMissing() {
	var away, unseen []string
	for _, topic := range m.Image.Topics() {
		for _, p := range topic.Partitions() {
			key := kafka.TopicPartition{Topic: topic.Name, Number: p.Number}
			r := m.current[key]
			if m.NodeID < 0 || m.assigned(topic, p.Number) == nil || m.accounted[key] || r != nil && (!r.ok || r.survey != nil || r.end > 0) {
				continue
			}
			d, reached := m.lastSeen(key, p)
			switch emptied := r != nil || m.emptied[key]; {
			case reached > 0 || !emptied && (reached == 0 || m.wiped(d, p)):
				m.reportMissing(d, key, reached, emptied)
			case emptied:
			case m.elsewhere(p):
				away = append(away, key.String())
			default:
				unseen = append(unseen, key.String())
			}
		}
	}
	if len(unseen) > 0 {
		m.notChecked(fmt.Sprintf("whether %s ever had records on node %d. No directory or checkpoint speaks of them, "+
			"and the broker makes them anew.", some(unseen), m.NodeID))
	}
	switch broker := m.Image.Broker(m.NodeID); {
	case len(away) > 0:
		m.reportMissingLogDir(fmt.Sprintf("Node %d has %s in a log directory that is gone, or was not given.", m.NodeID, some(away)))
	case broker != nil && len(broker.Directories) > len(m.disks):
		m.reportMissingLogDir(fmt.Sprintf("Node %d has registered %d log directories, and only %d of them are here.", m.NodeID, len(broker.Directories), len(m.disks)))
	default:
		m.Whole = true
	}
}

func (m *placement) reportMissingLogDir(message string) {
	m.report(finding.New(finding.LogDirMissing, m.disks[0].meta.Path, message))
	m.notChecked("whether the broker will start: it has more log directories than " + some(m.Dirs) + ".")
}

// wiped reports whether a partition's disk is given but holds nothing, or a new disk stands in its place.
func (m *placement) wiped(home *disk, p *metadata.Partition) bool {
	id, known := p.Directory(m.NodeID)
	if !m.elsewhere(p) {
		return known && home.id == id && len(home.PartitionDirs) == 0
	}
	broker := m.Image.Broker(m.NodeID)
	isNew := func(d *disk) bool { return len(d.PartitionDirs) == 0 && !slices.Contains(broker.Directories, d.id) }
	return broker != nil && len(m.disks) >= len(broker.Directories) && slices.ContainsFunc(m.disks, isNew)
}

// lastSeen gives the disk that had a partition, and the highest offset that its checkpoints have for it, or -1.
func (m *placement) lastSeen(key kafka.TopicPartition, p *metadata.Partition) (*disk, int64) {
	home, reached := m.disks[0], int64(-1)
	id, _ := p.Directory(m.NodeID)
	for _, d := range m.disks {
		if d.id == id && reached < 0 {
			home = d
		}
		for _, which := range sidefile.Checkpoints {
			if offset, listed := d.Checkpoint(which).Offsets[key]; listed && offset > reached {
				home, reached = d, offset
			}
		}
	}
	return home, reached
}

func (m *placement) reportMissing(d *disk, key kafka.TopicPartition, reached int64, emptied bool) {
	path := store.Join(d.Path, key.String())
	// A running broker may have made it since the directory was listed.
	if _, err := d.Files.Stat(path); err == nil && !emptied {
		return
	}
	f := finding.New(finding.PartitionMissing, path, "The metadata log gives this node the partition, but it has no log of it. The broker makes an empty one.")
	f.Topic, f.Partition = key.Topic, key.Number
	if reached > 0 {
		f.Message += fmt.Sprintf(" Its checkpoints show that it had reached offset %d.", reached)
		f = f.Offsets(finding.Unknown, reached-1)
	}
	m.report(f.WithIf(reached == 0 && d.Clean, finding.Harmless).WithIf(reached == 0 && !d.Clean, finding.Unconfirmed))
}
