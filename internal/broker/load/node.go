package load

import (
	"context"
	"fmt"
	"slices"

	"kseg/decode/schema"
	"kseg/internal/finding"
	"kseg/internal/logdir"
	"kseg/internal/replay/metadata"
	"kseg/internal/store"
	"kseg/internal/walk"
)

const metadataFolder = string(schema.Metadata) + "-0"

// inputs is what the forecasts of all nodes share.
type inputs struct {
	ctx     context.Context
	options walk.Options
	surveys map[folderKey]*Survey
}

type folderKey struct {
	dir  *logdir.LogDir
	name string
}

// disk is one log directory.
type disk struct {
	*logdir.LogDir
	meta          logdir.Meta
	id            metadata.ID
	holdsMetadata bool
}

// node is a forecast in the making.
type node struct {
	*inputs
	Forecast
	disks     []*disk
	clusterID string
	// metadataEnd is where the log ends that Image is of. metadataDamaged says that
	// the image lacks something that the node once knew.
	metadataEnd     int64
	metadataDamaged bool
	// unsettled are the partition directories that could not be judged.
	unsettled []string
}

// group sorts log directories into nodes. A damaged meta.properties must not
// part a disk from its node, nor two copies of one disk be taken for a node.
func (in *inputs) group(dirs []*logdir.LogDir) []*node {
	var nodes []*node
	for i, dir := range dirs {
		if slices.Contains(dirs[:i], dir) || !dir.Marked && dir.Bootstrap == "" {
			continue
		}
		d := &disk{LogDir: dir, meta: dir.ReadMeta(), holdsMetadata: slices.Contains(dir.Folders, metadataFolder)}
		d.id, _ = metadata.ParseID(d.meta.DirectoryID)
		at := slices.IndexFunc(nodes, func(n *node) bool { return n.owns(d) })
		if at < 0 {
			at, nodes = len(nodes), append(nodes, &node{inputs: in, clusterID: d.meta.ClusterID, Forecast: Forecast{NodeID: d.meta.NodeID}})
		}
		nodes[at].add(d)
	}
	for _, part := range slices.Clone(nodes) {
		if whole := part.restOf(nodes); whole != nil {
			whole.add(part.disks...)
			whole.NodeID = max(whole.NodeID, part.NodeID)
			nodes = slices.DeleteFunc(nodes, func(n *node) bool { return n == part })
		}
	}
	return nodes
}

func (n *node) add(disks ...*disk) {
	for _, d := range disks {
		n.disks, n.Dirs = append(n.disks, d), append(n.Dirs, d.Path)
	}
}

func (n *node) owns(d *disk) bool {
	isCopy := func(own *disk) bool { return own.id == d.id && own.holdsMetadata && d.holdsMetadata }
	return n.NodeID >= 0 && n.NodeID == d.meta.NodeID && n.clusterID == d.meta.ClusterID && !slices.ContainsFunc(n.disks, isCopy)
}

// restOf finds the one node that a disk without a metadata log can belong to, unless it is a ZooKeeper-era broker's.
func (n *node) restOf(nodes []*node) *node {
	if n.metadataDisk() != nil || !n.kraft() && n.NodeID >= 0 {
		return nil
	}
	var fitting, beside []*node
	for _, other := range nodes {
		if d := other.metadataDisk(); d != nil && (n.NodeID == other.NodeID || n.NodeID < 0 || other.NodeID < 0) {
			if fitting = append(fitting, other); store.Parent(d.Path) == store.Parent(n.Dirs[0]) {
				beside = append(beside, other)
			}
		}
	}
	for _, candidates := range [][]*node{fitting, beside} {
		if len(candidates) == 1 {
			return candidates[0]
		}
	}
	return nil
}

func (n *node) metadataDisk() *disk {
	if i := slices.IndexFunc(n.disks, func(d *disk) bool { return d.holdsMetadata }); i >= 0 {
		return n.disks[i]
	}
	return nil
}

func (n *node) kraft() bool {
	return slices.ContainsFunc(n.disks, func(d *disk) bool { return d.meta.Version == 1 || d.holdsMetadata || d.Bootstrap != "" })
}

func (n *node) inCutArchive() bool {
	return slices.ContainsFunc(n.disks, func(d *disk) bool { return d.Files.Tree.Incomplete(d.Path) })
}

// checkIdentity follows KafkaRaftServer.initializeLogDirs.
func (n *node) checkIdentity() {
	var sound []*disk
	for _, d := range n.disks {
		if err := d.meta.Err; err != nil && !logdir.IsMalformed(err) {
			n.fail(d.meta.Path, err)
			n.unsettled = append(n.unsettled, d.meta.Path)
		} else if reason := d.identityFault(sound); reason != "" {
			n.block(finding.New(finding.MetaProperties, d.meta.Path, reason))
		} else {
			sound = append(sound, d)
		}
		if d.holdsMetadata && d != n.metadataDisk() {
			message := fmt.Sprintf("The node has its metadata log in %s too.", n.metadataDisk().Path)
			n.block(finding.New(finding.MetadataUnusable, store.Join(d.Path, metadataFolder), message))
		}
		for _, path := range d.Strangers {
			n.block(finding.New(finding.Stranger, path, "The folder is not named TOPIC-PARTITION."))
		}
	}
}

func (d *disk) identityFault(others []*disk) string {
	switch meta := d.meta; {
	case !meta.Exists:
		return "The file is missing, so the broker takes the directory for one that was never formatted."
	case meta.Err != nil:
		return logdir.Refusal(meta.Err)
	case meta.NodeID < 0:
		return "The file gives no node id."
	case meta.Version == 0 && meta.ClusterID == "":
		return "The file gives no cluster id."
	case meta.DirectoryID != "" && d.id.Reserved():
		return "Its directory.id is a reserved one."
	}
	for _, other := range others {
		switch {
		case other.meta.ClusterID != d.meta.ClusterID:
			return fmt.Sprintf("Its cluster.id is not that of %s.", other.meta.Path)
		case other.id == d.id && d.meta.DirectoryID != "":
			return fmt.Sprintf("Its directory.id is that of %s too.", other.meta.Path)
		}
	}
	return ""
}

// checkNodeID holds meta.properties against the node that registered these disks,
// which stands in for the node.id of server.properties.
func (n *node) checkNodeID() {
	for _, broker := range n.Image.Brokers() {
		for _, d := range n.disks {
			if d.id.Reserved() || !slices.Contains(broker.Directories, d.id) {
				continue
			}
			if d.meta.NodeID >= 0 && d.meta.NodeID != broker.ID && d.meta.Err == nil {
				message := fmt.Sprintf("It gives the node id %d, but the metadata log knows this disk as node %d's.", d.meta.NodeID, broker.ID)
				n.block(finding.New(finding.MetaProperties, d.meta.Path, message))
			}
			n.NodeID = broker.ID
		}
	}
}

// block records a fault that stops the start, whose cause lies in f's own file or else in a suspect.
func (n *node) block(f finding.Finding, suspects ...string) {
	n.Blockers = append(n.Blockers, Blocker{f.File, f.Message})
	c := Consequence{Finding: f.Given(finding.StopsBroker), Circumstance: finding.StopsBroker, Suspects: suspects}
	if len(suspects) > 0 {
		c.Sentence = f.Message
	}
	n.Consequences = append(n.Consequences, c)
}

// report records a fault that only the model can see.
func (n *node) report(f finding.Finding) {
	n.Consequences = append(n.Consequences, Consequence{Finding: f})
}

func (n *node) unjudged(sentence string) { n.Unjudged = append(n.Unjudged, sentence) }

// fail records a file that kseg could not read, where the broker perhaps can.
func (n *node) fail(path string, err error) {
	if !logdir.Vanished(err) && n.ctx.Err() == nil {
		n.Failures = append(n.Failures, logdir.InputError(path, err))
	}
}

// some lists the first few names.
func some(names []string) string { return finding.FirstOf(names, 3) }
