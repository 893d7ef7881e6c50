package repair

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"kseg/decode/schema"
	"kseg/internal/finding"
	"kseg/internal/logdir"
	"kseg/internal/replay/metadata"
	"kseg/internal/store"
)

// Identity is what meta.properties says. What is not known is empty, or -1.
type Identity struct {
	ClusterID, DirectoryID string
	NodeID                 int32
}

func (i Identity) or(other Identity) Identity {
	if i.NodeID < 0 {
		i.NodeID = other.NodeID
	}
	return Identity{cmp.Or(i.ClusterID, other.ClusterID), cmp.Or(i.DirectoryID, other.DirectoryID), i.NodeID}
}

// gleanIdentity takes the whole lines of a damaged meta.properties: one that is cut off may have lost a digit.
func gleanIdentity(text []byte) Identity {
	identity := Identity{NodeID: -1}
	lines := regexp.MustCompile(`(?m)^(?:\x{feff})?[ \t]*(cluster|directory|node|broker)\.id[ \t]*[=:][ \t]*([\w-]+)[ \t]*\r?\n`)
	for _, match := range lines.FindAllSubmatch(text, -1) {
		value := string(match[2])
		_, isID := metadata.ParseID(value)
		number, err := strconv.ParseUint(value, 10, 31)
		switch name := string(match[1]); {
		case name == "cluster" && isID:
			identity.ClusterID = value
		case name == "directory" && isID:
			identity.DirectoryID = value
		case (name == "node" || name == "broker") && err == nil:
			identity.NodeID = int32(number)
		}
	}
	return identity
}

// writeMeta goes by the flags, then the node's other disks, what is left of the file, and the metadata log.
func (p *planner) writeMeta(f finding.Finding) error {
	dir := store.Parent(f.Target)
	identity, taken := p.options.Identity, []string(nil)
	for _, other := range p.found.LogDirs {
		if meta := other.ReadMeta(); meta.Exists && meta.Err == nil && !samePath(other.Path, dir) {
			identity, taken = identity.or(Identity{ClusterID: strings.TrimSpace(meta.ClusterID), NodeID: meta.NodeID}), append(taken, meta.DirectoryID)
		}
	}
	// A file that cannot be read has nothing to add.
	text, _ := p.files.ReadFile(f.Target)
	own := gleanIdentity(text)
	if slices.Contains(taken, own.DirectoryID) {
		own.DirectoryID = ""
	}
	identity = identity.or(own)
	identity = identity.or(p.registered(dir, identity, taken))

	if identity.ClusterID == "" || identity.NodeID < 0 {
		if identity.ClusterID == "" {
			f.Message += " No disk here gives the cluster's id: give --cluster-id."
		}
		if identity.NodeID < 0 {
			f.Message += " No disk here gives the node's id: give --node-id."
		}
		p.block(f, finding.IdentityUnknown)
		return nil
	}
	made := fmt.Sprintf("version=1\ncluster.id=%s\nnode.id=%d\n", identity.ClusterID, identity.NodeID)
	if p.underZooKeeper(dir) {
		made = fmt.Sprintf("version=0\ncluster.id=%s\nbroker.id=%d\n", identity.ClusterID, identity.NodeID)
	}
	if identity.DirectoryID != "" {
		made += "directory.id=" + identity.DirectoryID + "\n"
	}
	before := p.changes
	p.put(f.Target, []byte(made), fmt.Sprintf("%s The new one is for node %d of the cluster %s.", f.Message, identity.NodeID, identity.ClusterID))
	if p.changes > before {
		p.noteMoved(f.Target)
		// A flag can be for one disk only.
		p.options.Identity.DirectoryID = ""
	}
	return nil
}

// registered is what the metadata log says of a log directory. taken are the ids of the node's others.
func (p *planner) registered(dir string, known Identity, taken []string) Identity {
	found := Identity{NodeID: known.NodeID}
	brokers := p.image.Brokers()
	for _, broker := range brokers {
		owns := slices.ContainsFunc(broker.Directories, func(id metadata.ID) bool { return id.String() == known.DirectoryID })
		// A controller's disk holds no partition, and has the same metadata log.
		alone := len(brokers) == 1 && len(p.found.Partitions) > 1
		if found.NodeID < 0 && (owns || alone) {
			found.NodeID = broker.ID
		}
	}
	broker := p.image.Broker(found.NodeID)
	if broker == nil {
		return found
	}
	free := slices.DeleteFunc(slices.Clone(broker.Directories), func(id metadata.ID) bool { return slices.Contains(taken, id.String()) })
	if len(free) == 1 && len(p.found.LogDirs) == len(broker.Directories) {
		found.DirectoryID = free[0].String()
		return found
	}
	for _, partition := range p.found.Partitions {
		state := p.image.Partition(partition.Topic, partition.Number)
		if state == nil || !samePath(store.Parent(partition.Dir), dir) {
			continue
		}
		if id, assigned := state.Directory(found.NodeID); assigned && slices.Contains(free, id) {
			found.DirectoryID = id.String()
		}
	}
	return found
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
	text, _ := p.files.ReadFile(store.Join(dir, logdir.MetaName))
	return strings.Contains(string(text), "broker.id") || strings.Contains(string(text), "version=0")
}
