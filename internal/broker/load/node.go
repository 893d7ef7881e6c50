package load

import (
	"context"
	"fmt"
	"slices"

	"kseg/internal/cluster"
	"kseg/internal/finding"
	"kseg/internal/kafka"
	"kseg/internal/logdir"
	"kseg/internal/sidefile"
	"kseg/internal/store"
	"kseg/internal/walk"
)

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
	meta          logdir.MetaFile
	id            kafka.UUID
	holdsMetadata bool
}

// node is a forecast in the making.
type node struct {
	*inputs
	Forecast
	disks     []*disk
	clusterID string
	kraft     bool
	// metadataEnd is where the log ends that Image is of. metadataDamaged says that
	// the image lacks something that the node once knew.
	metadataEnd     int64
	metadataDamaged bool
	// unsettled are the partition directories that could not be judged.
	unsettled []string
}

func (in *inputs) newNode(of *cluster.Node) *node {
	n := &node{inputs: in, kraft: of.KRaft(), clusterID: of.ClusterID, Forecast: Forecast{NodeID: of.ID}}
	for _, dir := range of.Dirs {
		d := &disk{LogDir: dir, meta: dir.Meta(), holdsMetadata: cluster.HasMetadataLog(dir)}
		d.id, _ = kafka.ParseUUID(d.meta.DirectoryID)
		n.disks, n.Dirs = append(n.disks, d), append(n.Dirs, d.Path)
	}
	return n
}

func (n *node) metadataDisk() *disk {
	if i := slices.IndexFunc(n.disks, func(d *disk) bool { return d.holdsMetadata }); i >= 0 {
		return n.disks[i]
	}
	return nil
}

func (n *node) inCutArchive() bool {
	return slices.ContainsFunc(n.disks, func(d *disk) bool { return d.Files.Tree.Incomplete(d.Path) })
}

// checkIdentity follows KafkaRaftServer.initializeLogDirs.
func (n *node) checkIdentity() {
	var sound []*disk
	for _, d := range n.disks {
		if err := d.meta.Err; err != nil && !sidefile.IsMalformed(err) {
			n.fail(d.meta.Path, err)
			n.unsettled = append(n.unsettled, d.meta.Path)
		} else if reason := d.identityFault(sound); reason != "" {
			n.block(finding.New(finding.MetaProperties, d.meta.Path, reason))
		} else {
			sound = append(sound, d)
		}
		if d.holdsMetadata && d != n.metadataDisk() {
			message := fmt.Sprintf("The node has its metadata log in %s too.", n.metadataDisk().Path)
			n.block(finding.New(finding.MetadataUnusable, store.Join(d.Path, cluster.MetadataDirName), message))
		}
		for _, path := range d.UnexpectedEntries {
			n.block(finding.New(finding.Stranger, path, "The folder is not named TOPIC-PARTITION."))
		}
	}
}

func (d *disk) identityFault(others []*disk) string {
	switch meta := d.meta; {
	case !meta.Exists:
		return "The file is missing, so the broker takes the directory for one that was never formatted."
	case meta.Err != nil:
		return logdir.MalformedMessage(meta.Err)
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
	c := Consequence{Finding: f.With(finding.StopsBroker), Circumstance: finding.StopsBroker, Suspects: suspects}
	if len(suspects) > 0 {
		c.Sentence = f.Message
	}
	n.Consequences = append(n.Consequences, c)
}

// report records a fault that only the model can see.
func (n *node) report(f finding.Finding) {
	n.Consequences = append(n.Consequences, Consequence{Finding: f})
}

func (n *node) notChecked(sentence string) { n.NotChecked = append(n.NotChecked, sentence) }

// fail records a file that kseg could not read, where the broker perhaps can.
func (n *node) fail(path string, err error) {
	if !logdir.IsAbsent(err) && n.ctx.Err() == nil {
		n.Failures = append(n.Failures, logdir.InputError(path, err))
	}
}

// some lists the first few names.
func some(names []string) string { return finding.FirstOf(names, 3) }
