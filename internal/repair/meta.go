package repair

import (
	"fmt"
	"slices"
	"strings"

	"kseg/decode/schema"
	"kseg/internal/finding"
	"kseg/internal/kafka"
	"kseg/internal/logdir"
	"kseg/internal/replay/metadata"
	"kseg/internal/sidefile"
	"kseg/internal/store"
)

// fixMeta writes the meta.properties at fault, and any other that --cluster-id contradicts: of two files that disagree,
// the one that the finding names may be the correct one.
func (p *planner) fixMeta(f finding.Finding) {
	for _, dir := range p.found.LogDirs {
		meta, wanted := dir.ReadMeta(), p.options.Identity.ClusterID
		if samePath(meta.Path, f.Target) || wanted != "" && meta.ClusterID != "" && meta.ClusterID != wanted {
			p.writeMeta(f, dir, meta)
		}
	}
}

// writeMeta takes the ids from the flags, then the metadata log, the node's other disks, and what is left of the file.
func (p *planner) writeMeta(f finding.Finding, dir *logdir.LogDir, meta logdir.MetaFile) {
	others, taken := sidefile.Identity{NodeID: -1}, []string(nil)
	for _, other := range p.found.LogDirs {
		if meta := other.ReadMeta(); meta.Exists && meta.Err == nil && other != dir {
			others, taken = others.Or(sidefile.Identity{ClusterID: strings.TrimSpace(meta.ClusterID), NodeID: meta.NodeID}), append(taken, meta.DirectoryID)
		}
	}
	// A file that cannot be read has nothing to add.
	text, _ := p.files.ReadFile(meta.Path)
	own := sidefile.ParseMetaLenient(text).Identity
	if slices.Contains(taken, own.DirectoryID) {
		own.DirectoryID = ""
	}
	if meta.Err == nil && own.ClusterID != "" && own.ClusterID != others.ClusterID && others.ClusterID != "" {
		// The disk may be another cluster's.
		own.ClusterID, others.ClusterID = "", ""
	}
	identity := p.options.Identity.Or(sidefile.Identity{NodeID: p.brokerOfDirectory(own.DirectoryID)}).Or(others).Or(sidefile.Identity{ClusterID: own.ClusterID, NodeID: own.NodeID})
	// server.properties may give the node's id.
	identity = identity.Or(sidefile.Identity{NodeID: p.nodeID})
	// A controller's disk holds no partition, and has the same metadata log.
	if brokers := p.image.Brokers(); identity.NodeID < 0 && len(brokers) == 1 && len(p.found.Partitions) > 1 {
		identity.NodeID = brokers[0].ID
	}
	if identity.DirectoryID == "" && p.brokerOfDirectory(own.DirectoryID) < 0 {
		identity.DirectoryID = p.registeredDirectoryID(dir.Path, identity.NodeID, taken)
	}
	identity = identity.Or(own)

	if identity.ClusterID == "" || identity.NodeID < 0 {
		if identity.ClusterID == "" {
			f.Message += " These disks do not determine the cluster's id: give --cluster-id."
		}
		if identity.NodeID < 0 {
			f.Message += " They do not give the node's id: give --node-id."
		}
		p.addBlocker(f, finding.IdentityUnknown)
		return
	}
	made := sidefile.Meta{Identity: identity, Version: 1}
	if p.underZooKeeper(dir.Path) {
		made.Version = 0
	}
	before := p.changeCount
	p.writeFile(meta.Path, sidefile.EncodeMeta(made), fmt.Sprintf("%s The new one is for node %d of the cluster %s.", f.Message, identity.NodeID, identity.ClusterID))
	if p.changeCount > before {
		p.markStale(meta.Path)
		// The directory id from the flag can be used for only one disk.
		p.options.Identity.DirectoryID = ""
	}
}

// brokerOfDirectory is the broker that has registered a log directory, or -1.
func (p *planner) brokerOfDirectory(directoryID string) int32 {
	for _, broker := range p.image.Brokers() {
		if slices.ContainsFunc(broker.Directories, func(id kafka.UUID) bool { return id.String() == directoryID }) {
			return broker.ID
		}
	}
	return -1
}

// registeredDirectoryID is the id that the metadata log has for a log directory, or empty. taken are the ids of the node's other
// log directories.
func (p *planner) registeredDirectoryID(dir string, nodeID int32, taken []string) string {
	broker := p.image.Broker(nodeID)
	if broker == nil {
		return ""
	}
	free := slices.DeleteFunc(slices.Clone(broker.Directories), func(id kafka.UUID) bool { return slices.Contains(taken, id.String()) })
	if len(free) == 1 && len(p.found.LogDirs) == len(broker.Directories) {
		return free[0].String()
	}
	for _, partition := range p.found.Partitions {
		state := p.image.Partition(partition.Topic, partition.Number)
		if state == nil || !samePath(store.Parent(partition.Dir), dir) {
			continue
		}
		if id, assigned := state.Directory(nodeID); assigned && slices.Contains(free, id) {
			return id.String()
		}
	}
	return ""
}

// underZooKeeper reports whether a log directory is from before KRaft, as far as the node's files show.
func (p *planner) underZooKeeper(dir string) bool {
	if slices.ContainsFunc(p.found.Partitions, func(other *logdir.Partition) bool { return schema.Topic(other.Topic) == schema.Metadata }) {
		return false
	}
	for _, other := range p.found.LogDirs {
		if meta := other.ReadMeta(); meta.Exists && meta.Err == nil {
			return meta.Version == 0
		}
	}
	text, _ := p.files.ReadFile(store.Join(dir, sidefile.MetaName))
	return sidefile.ParseMetaLenient(text).Version == 0
}

// resetQuorumState has the node forget its vote, unless it could then vote twice in one election.
func (p *planner) resetQuorumState(f fault) error {
	if f.report == nil {
		return nil
	}
	state, err := metadata.ReadLog(p.ctx, p.options.WalkOptions(), f.report.Partition, metadata.Request{})
	if err != nil {
		return err
	}
	voters := state.KnownVoters()
	if len(voters) > 1 && (p.nodeID < 0 || slices.Contains(voters, p.nodeID)) {
		f.Message += fmt.Sprintf(" The node is one of %d voters.", len(voters))
		p.blockers = append(p.blockers, f.Finding)
		return nil
	}
	p.moveAside(f.Target, f.Message+" The node takes its epoch from the log.")
	return nil
}
