package load

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"kseg/internal/broker/release"
	"kseg/internal/cluster"
	"kseg/internal/finding"
	"kseg/internal/kafka"
	"kseg/internal/logdir"
	"kseg/internal/replay/metadata"
	"kseg/internal/replay/remote"
	"kseg/internal/sidefile"
	"kseg/internal/store"
	"kseg/internal/walk"
)

// inputs is what the forecasts of all nodes share.
type inputs struct {
	ctx     context.Context
	options walk.Options
	startup Startup
	now     time.Time
	// emptyDirs were given as log directories, and hold nothing.
	emptyDirs []string
	checks    map[partitionDirKey]*PartitionCheck
}

type partitionDirKey struct {
	dir  *logdir.LogDir
	name string
}

// logDir is one of a node's log directories, with its meta.properties.
type logDir struct {
	*logdir.LogDir
	meta        logdir.MetaFile
	directoryID kafka.UUID
	// nonDirectories lists the names that are not directories, in order.
	nonDirectories func() []string
	// notServed says that server.properties has the broker load no partition from here.
	notServed bool
}

// node is one broker or controller, with its forecast so far.
type node struct {
	*inputs
	Forecast
	logDirs   []*logDir
	clusterID string
	isKRaft   bool
	// properties is empty if the user gave none.
	properties Properties
	bootstrap  bootstrap
	// metadataLog and metadataLoader are nil if the node has no such log.
	metadataLog    *logdir.Partition
	metadataLoader *metadata.Loader
	// movedAwayAt has the offset of the metadata record that moved a replica off the node, and lastRecordTime is the
	// timestamp of that log's last record. They and topicHistory are unset until they are needed.
	movedAwayAt    map[replicaID]int64
	topicHistory   metadata.TopicHistory
	lastRecordTime int64
	// metadataEnd is the end offset of the log that Image was built from. metadataDamaged says that
	// the image lacks something that the node once knew.
	metadataEnd     int64
	metadataDamaged bool
	// uncheckedPaths are the paths that could not be read, or kept changing.
	uncheckedPaths []string
	// missingDirs are in server.properties, and were not given. unknownTieredPartitions are the partitions whose remote segments
	// are not known.
	missingDirs, unknownTieredPartitions []string
	// remoteMetadata is nil until it is needed.
	remoteMetadata *remote.Metadata
}

func (in *inputs) newNode(of *cluster.Node) *node {
	n := &node{inputs: in, isKRaft: of.IsKRaft(), clusterID: of.ClusterID, Forecast: Forecast{NodeID: of.ID, Release: cmp.Or(in.startup.Release, release.Default())}}
	for _, dir := range of.Dirs {
		d := &logDir{LogDir: dir, meta: dir.Meta()}
		d.nonDirectories = sync.OnceValue(func() []string {
			// The directory was listed before, and Files.Failure has any new error.
			contents, _ := dir.Files.List(dir.Path)
			return contents.Files
		})
		d.directoryID, _ = kafka.ParseUUID(d.meta.DirectoryID)
		n.logDirs, n.Dirs = append(n.logDirs, d), append(n.Dirs, d.Path)
	}
	return n
}

// metadataDir is the first log directory that has a metadata log, or nil.
func (n *node) metadataDir() *logDir {
	if i := slices.IndexFunc(n.logDirs, func(d *logDir) bool { return cluster.HasMetadataLog(d.LogDir) }); i >= 0 {
		return n.logDirs[i]
	}
	return nil
}

func (n *node) inIncompleteArchive() bool {
	return slices.ContainsFunc(n.logDirs, func(d *logDir) bool { return d.Files.Tree.Incomplete(d.Path) })
}

// checkIdentity follows KafkaRaftServer.initializeLogDirs.
func (n *node) checkIdentity() {
	var valid []*logDir
	for _, d := range n.logDirs {
		if err := d.meta.Err; err != nil && !sidefile.IsMalformed(err) {
			n.addFailure(d.meta.Path, err)
			n.uncheckedPaths = append(n.uncheckedPaths, d.meta.Path)
		} else if reason := n.identityFault(d, valid); reason != "" {
			n.addBlocker(finding.New(finding.MetaProperties, d.meta.Path, reason))
		} else {
			valid = append(valid, d)
		}
		if cluster.HasMetadataLog(d.LogDir) && d != n.metadataDir() {
			message := fmt.Sprintf("The node has its metadata log in %s too.", n.metadataDir().Path)
			n.addBlocker(finding.New(finding.MetadataUnusable, store.Join(d.Path, cluster.MetadataDirName), message))
		}
		if f, unfinished := d.UnfinishedPlan(); unfinished {
			n.addBlocker(f)
		}
		for _, path := range d.UnexpectedEntries {
			n.addBlocker(finding.New(finding.Stranger, path, "The directory is not named TOPIC-PARTITION."))
		}
		for _, path := range d.Leftovers {
			if n.Release.RefusesStrayNames && strings.HasSuffix(path, "-"+logdir.StrayDir) {
				n.addBlocker(finding.New(finding.Stranger, path, "Kafka "+n.Release.Name+" does not know the ending -stray."))
			}
		}
	}
}

// identityFault says what is wrong with d's meta.properties, alone or beside those of others. It is empty if nothing
// is.
func (n *node) identityFault(d *logDir, others []*logDir) string {
	switch meta := d.meta; {
	case !meta.Exists:
		return "The file is missing, so the broker treats the directory as not formatted."
	case meta.Err != nil:
		return logdir.MalformedMessage(meta.Err)
	case meta.NodeID < 0:
		return "The file gives no node id."
	case meta.Version == 0 && meta.ClusterID == "":
		return "The file gives no cluster id."
	case n.Release.ReadsDirectoryIDs && meta.DirectoryID != "" && d.directoryID.Reserved():
		return "Its directory.id is a reserved one."
	}
	for _, other := range others {
		switch {
		case other.meta.ClusterID != d.meta.ClusterID:
			return fmt.Sprintf("Its cluster.id is not that of %s.", other.meta.Path)
		case n.Release.ReadsDirectoryIDs && other.directoryID == d.directoryID && d.meta.DirectoryID != "":
			return fmt.Sprintf("Its directory.id is that of %s too.", other.meta.Path)
		}
	}
	return ""
}

// checkNodeID compares meta.properties with the id of the broker that registered these log directories. That id
// is the node's from here on.
func (n *node) checkNodeID() {
	for _, broker := range n.Image.Brokers() {
		for _, d := range n.logDirs {
			if d.directoryID.Reserved() || !slices.Contains(broker.Directories, d.directoryID) {
				continue
			}
			if d.meta.NodeID >= 0 && d.meta.NodeID != broker.ID && d.meta.Err == nil {
				message := fmt.Sprintf("It gives the node id %d, but the metadata log has this log directory on node %d.", d.meta.NodeID, broker.ID)
				n.addBlocker(finding.New(finding.MetaProperties, d.meta.Path, message))
			}
			n.NodeID = broker.ID
		}
	}
}

// addBlocker records a fault that stops the start, whose cause lies in f's own file or else in one of causeFiles.
func (n *node) addBlocker(f finding.Finding, causeFiles ...string) {
	n.Blockers = append(n.Blockers, f)
	c := Consequence{Finding: f.With(finding.StopsBroker), Condition: finding.StopsBroker, CauseFiles: causeFiles}
	if len(causeFiles) > 0 {
		c.Sentence = f.Message
	}
	n.Consequences = append(n.Consequences, c)
}

// report records a fault that only the model can see.
func (n *node) report(f finding.Finding) {
	n.Consequences = append(n.Consequences, Consequence{Finding: f})
}

func (n *node) addNotChecked(sentence string) { n.NotChecked = append(n.NotChecked, sentence) }

// addFailure records a file that kseg could not read, where the broker perhaps can.
func (n *node) addFailure(path string, err error) {
	if !logdir.IsAbsent(err) && n.ctx.Err() == nil {
		n.Failures = append(n.Failures, logdir.InputError(path, err))
	}
}

func joinFirstFew(names []string) string { return finding.JoinFirst(names, 3) }
