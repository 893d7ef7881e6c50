package cluster

import (
	"slices"

	"kseg/decode/schema"
	"kseg/internal/kafka"
	"kseg/internal/logdir"
	"kseg/internal/store"
)

// MetadataDirName is the directory of the metadata log.
const MetadataDirName = string(schema.Metadata) + "-0"

// MetadataPartition is the one partition of the metadata log.
var MetadataPartition = kafka.TopicPartition{Topic: string(schema.Metadata)}

// Node is the log directories of one broker or controller.
type Node struct {
	// ID is -1, and ClusterID empty, if no meta.properties gives them.
	ID        int32
	ClusterID string
	Dirs      []*logdir.LogDir
}

// Nodes groups listed log directories into nodes. A damaged meta.properties does not separate a directory from its
// node, and two copies of one directory are two nodes.
func Nodes(dirs []*logdir.LogDir) []*Node {
	var nodes []*Node
	for i, dir := range dirs {
		if slices.Contains(dirs[:i], dir) || !dir.HasBrokerFiles && dir.Bootstrap == "" {
			continue
		}
		at := slices.IndexFunc(nodes, func(n *Node) bool { return n.mayOwn(dir) })
		if at < 0 {
			at, nodes = len(nodes), append(nodes, &Node{ID: dir.Meta().NodeID, ClusterID: IDOfDir(dir)})
		}
		nodes[at].Dirs = append(nodes[at].Dirs, dir)
	}
	for _, part := range slices.Clone(nodes) {
		if whole := part.owningNode(nodes); whole != nil {
			whole.ID, whole.Dirs = max(whole.ID, part.ID), append(whole.Dirs, part.Dirs...)
			nodes = slices.DeleteFunc(nodes, func(n *Node) bool { return n == part })
		}
	}
	return nodes
}

// mayOwn reports whether dir has the node's ids, and is not a copy of the node's directory with the metadata log.
func (n *Node) mayOwn(dir *logdir.LogDir) bool {
	isCopy := func(own *logdir.LogDir) bool {
		return own.Meta().DirectoryID == dir.Meta().DirectoryID && HasMetadataLog(own) && HasMetadataLog(dir)
	}
	return n.ID >= 0 && n.ID == dir.Meta().NodeID && n.ClusterID == IDOfDir(dir) && !slices.ContainsFunc(n.Dirs, isCopy)
}

// owningNode finds the one node that directories without a metadata log can belong to, unless they are a ZooKeeper-era
// broker's.
func (n *Node) owningNode(nodes []*Node) *Node {
	if n.MetadataDir() != nil || !n.IsKRaft() && n.ID >= 0 {
		return nil
	}
	var possible, siblings []*Node
	for _, other := range nodes {
		if dir := other.MetadataDir(); dir != nil && (n.ID == other.ID || n.ID < 0 || other.ID < 0) {
			if possible = append(possible, other); store.Parent(dir.Path) == store.Parent(n.Dirs[0].Path) {
				siblings = append(siblings, other)
			}
		}
	}
	for _, candidates := range [][]*Node{possible, siblings} {
		if len(candidates) == 1 {
			return candidates[0]
		}
	}
	return nil
}

// HasMetadataLog reports whether a listed log directory has __cluster_metadata-0.
func HasMetadataLog(dir *logdir.LogDir) bool {
	return slices.Contains(dir.PartitionDirs, MetadataDirName)
}

// MetadataDir is the first log directory that has a metadata log, or nil.
func (n *Node) MetadataDir() *logdir.LogDir {
	if i := slices.IndexFunc(n.Dirs, HasMetadataLog); i >= 0 {
		return n.Dirs[i]
	}
	return nil
}

// IsKRaft reports whether any file shows that the node is not of a ZooKeeper cluster.
func (n *Node) IsKRaft() bool {
	return slices.ContainsFunc(n.Dirs, func(d *logdir.LogDir) bool { return d.Meta().Version == 1 || HasMetadataLog(d) || d.Bootstrap != "" })
}

// Paths lists the paths of the log directories.
func (n *Node) Paths() (paths []string) {
	for _, dir := range n.Dirs {
		paths = append(paths, dir.Path)
	}
	return paths
}
