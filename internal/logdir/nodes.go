package logdir

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"kseg/format"
	"kseg/internal/store"
)

// Node is the log directories of one broker or controller.
type Node struct {
	// ID is -1, and ClusterID empty, if meta.properties does not give them.
	ID        int32
	ClusterID string
	// Metas[i] is that of Dirs[i].
	Dirs  []*LogDir
	Metas []Meta
}

// Nodes groups log directories by their cluster and node id, in the order given.
// One that has no node id is a node by itself.
func Nodes(dirs []*LogDir) []*Node {
	var nodes []*Node
	for _, dir := range dirs {
		meta := dir.ReadMeta()
		cluster := strings.TrimSpace(meta.ClusterID)
		i := slices.IndexFunc(nodes, func(n *Node) bool { return n.ID >= 0 && n.ID == meta.NodeID && n.ClusterID == cluster })
		if i < 0 {
			i, nodes = len(nodes), append(nodes, &Node{ID: meta.NodeID, ClusterID: cluster})
		}
		nodes[i].Dirs, nodes[i].Metas = append(nodes[i].Dirs, dir), append(nodes[i].Metas, meta)
	}
	return nodes
}

// Cluster is the disks of one cluster, as far as they were given. It is not for
// use on several goroutines at once.
type Cluster struct {
	// ID is empty if no meta.properties gives it.
	ID string
	// Nodes are those of the given partitions too, whose log directories may not
	// have been given whole.
	Nodes []*Node

	nodeOf map[*LogDir]*Node
	given  map[TopicPartition][]*Partition
	copies map[TopicPartition][]*Partition
}

// NewCluster groups what was found into nodes. It refuses the disks of two clusters.
func NewCluster(found Found) (*Cluster, error) {
	c := &Cluster{nodeOf: map[*LogDir]*Node{}, given: map[TopicPartition][]*Partition{}, copies: map[TopicPartition][]*Partition{}}
	var dirs []*LogDir
	addDir := func(dir *LogDir) {
		if _, seen := c.nodeOf[dir]; dir != nil && !seen {
			c.nodeOf[dir], dirs = nil, append(dirs, dir)
		}
	}
	for _, dir := range slices.Concat(found.LogDirs, found.Beside) {
		addDir(dir)
	}
	for _, p := range found.Partitions {
		p = p.Whole()
		addDir(p.LogDir)
		name := TopicPartition{p.Topic, p.Number}
		if !slices.ContainsFunc(c.given[name], func(q *Partition) bool { return q.Path() == p.Path() }) {
			c.given[name] = append(c.given[name], p)
		}
	}
	c.Nodes = Nodes(dirs)
	var first *Node
	for _, node := range c.Nodes {
		for _, dir := range node.Dirs {
			c.nodeOf[dir] = node
		}
		if node.ClusterID == "" {
			continue
		}
		if first = cmp.Or(first, node); node.ClusterID != first.ClusterID {
			return nil, fmt.Errorf("%s is of cluster %s, but %s is of cluster %s; give the disks of one cluster",
				first.Dirs[0].Path, strconv.Quote(first.ClusterID), node.Dirs[0].Path, strconv.Quote(node.ClusterID))
		}
		c.ID = node.ClusterID
	}
	return c, nil
}

// NodeID is the id of the node that holds p, or -1.
func (c *Cluster) NodeID(p *Partition) int32 {
	if node := c.nodeOf[p.LogDir]; node != nil {
		return node.ID
	}
	return -1
}

// Given lists the copies of a partition that are among the paths. One of its
// files stands for the whole.
func (c *Cluster) Given(topic string, number int32) []*Partition {
	return c.given[TopicPartition{topic, number}]
}

// Copies lists the copies of a partition that are among the paths or beside
// them, in the same log directory.
func (c *Cluster) Copies(topic string, number int32) []*Partition {
	name := TopicPartition{topic, number}
	if copies, known := c.copies[name]; known {
		return copies
	}
	copies := slices.Clone(c.given[name])
	for _, node := range c.Nodes {
		for _, dir := range node.Dirs {
			if slices.ContainsFunc(copies, func(p *Partition) bool { return p.LogDir == dir }) {
				continue
			}
			if p := dir.Partition(topic, number); p != nil {
				copies = append(copies, p)
			}
		}
	}
	c.copies[name] = copies
	return copies
}

// Numbers lists, in order, the partitions of a topic that have Copies.
func (c *Cluster) Numbers(topic string) []int32 {
	var numbers []int32
	for name := range c.given {
		if name.Topic == topic {
			numbers = append(numbers, name.Number)
		}
	}
	for dir := range c.nodeOf {
		// A directory that cannot be listed has nothing to offer beside what was given.
		contents, _ := dir.Files.list(dir.Path)
		for _, entry := range contents.dirs {
			if name, named := format.ParseDirName(entry.name); named && name.Topic == topic && name.State == "" {
				numbers = append(numbers, name.Partition)
			}
		}
	}
	slices.Sort(numbers)
	return slices.DeleteFunc(slices.Compact(numbers), func(number int32) bool { return len(c.Copies(topic, number)) == 0 })
}

// Partition lists one of the directory's partitions. It returns nil if that is
// not there, or holds no log.
func (d *LogDir) Partition(topic string, number int32) *Partition {
	name := topic + "-" + strconv.Itoa(int(number))
	// A topic's name may come from a record, and must not lead out of the directory.
	if name != filepath.Base(name) {
		return nil
	}
	p := &Partition{Files: d.Files, Dir: store.Join(d.Path, name), Topic: topic, Number: number, LogDir: d}
	contents, err := d.Files.list(p.Dir)
	if err != nil || !contents.holdsSegments() {
		return nil
	}
	assemble(p, contents.files)
	return p
}
