package load

import (
	"fmt"
	"strings"

	"kseg/format"
	"kseg/index"
	"kseg/internal/cluster"
	"kseg/internal/finding"
	"kseg/internal/kafka"
	"kseg/internal/logdir"
	"kseg/internal/replay/metadata"
	"kseg/internal/sidefile"
	"kseg/internal/store"
)

// raftLog is Kafka's KafkaRaftLog, and the replay of it into an image.
type raftLog struct {
	*loader
	// snapshotPath is the newest snapshot, if any, and snapshotEnd the offset after it.
	snapshotPath string
	snapshotEnd  int64
	// imageIncomplete says that the image lacks records, though that causes no failure.
	imageIncomplete bool
	metadataLoader  *metadata.Loader
	// lastBatchFile is the file of the last batch that was replayed, and lastControlType the control type of that batch, or
	// -1.
	lastBatchFile   *logdir.Segment
	lastControlType format.ControlType
}

// loadMetadata opens the metadata log, which the broker recovers in full at every start.
func (n *node) loadMetadata() {
	d := n.metadataDir()
	if d == nil {
		if len(n.logDirs) == 1 {
			n.readBootstrap(n.logDirs[0])
		}
		for _, d := range n.logDirs {
			n.blockIfNameTaken(d, cluster.MetadataDirName)
		}
		return
	}
	n.readBootstrap(d)
	p, check := n.partitionDir(d, cluster.MetadataDirName)
	if p == nil || check != nil && check.Incomplete {
		n.uncheckedPaths = append(n.uncheckedPaths, store.Join(d.Path, cluster.MetadataDirName))
		return
	}
	r := &raftLog{loader: n.newLoader(p, check, loadConfig{indexInterval: index.DefaultIntervalBytes}), metadataLoader: metadata.NewLoader()}
	quorum, err := p.QuorumState()
	if sidefile.IsMalformed(err) {
		err = &fatalError{finding: p.Finding(finding.QuorumStateMalformed, p.QuorumStateFile, logdir.MalformedMessage(err))}
	} else if err != nil {
		err = logdir.InputError(p.QuorumStateFile, err)
	}
	n.okOrReport(p, err, markInMetadataLog)
	opened := n.okOrReport(p, r.open(), markInMetadataLog) && n.okOrReport(p, r.replay(), markInMetadataLog)
	n.SoleVoter, n.metadataEnd, n.metadataLog, n.metadataLoader = n.isSoleVoter(quorum, r.metadataLoader), r.end, p, r.metadataLoader
	if !opened {
		return
	}
	if id, listed := r.metadataLoader.VoterDirectories[n.NodeID]; listed && n.SoleVoter && id != d.directoryID && !id.Reserved() && n.identityFault(d, nil) == "" {
		message := fmt.Sprintf("The quorum knows its only voter by the directory.id %s. With another, or none, the node waits for a leader for ever.", id)
		n.addBlocker(finding.New(finding.MetaProperties, d.meta.Path, message))
	}
	n.Consequences = append(n.Consequences, r.otherEffects...)
	// What the snapshot holds is not lost with the log.
	r.logStart = r.snapshotEnd
	n.metadataDamaged = n.reportLosses(r.loader, markInMetadataLog) || r.imageIncomplete || check == nil || check.End > r.end || r.damaged()
	if n.SoleVoter || !n.metadataDamaged {
		n.Image = r.metadataLoader.Image
		n.checkNodeID()
	}
}

func markInMetadataLog(f finding.Finding) finding.Finding { return f.With(finding.InMetadataLog) }

// damaged reports whether recovery cut off more than the zeros of a preallocated log would explain.
func (r *raftLog) damaged() bool { return len(r.lossCauses) > 0 && !r.check.Valid }

func (n *node) isSoleVoter(quorum sidefile.QuorumState, replayed *metadata.Loader) bool {
	voters := quorum.Voters
	if len(voters) == 0 {
		voters = replayed.KnownVoters()
	}
	if len(voters) == 0 {
		return quorum.Leader < 0 || quorum.Leader == n.NodeID
	}
	// In a cluster with one controller, a broker has a copy of that controller's log, but another node id.
	return len(voters) == 1 && (voters[0] == n.NodeID || replayed.Broker(n.NodeID) == nil && len(replayed.Brokers()) == 1)
}

// useOtherNodesImage uses another node's image in place of the one that this node would fetch from the controllers.
func (n *node) useOtherNodesImage(nodes []*node) {
	if n.Image != nil || n.SoleVoter {
		return
	}
	end := int64(-1)
	for _, other := range nodes {
		if other.Image != nil && !other.metadataDamaged && other.clusterID == n.clusterID && other.NodeID != n.NodeID && other.metadataEnd > end {
			n.Image, end = other.Image, other.metadataEnd
		}
	}
}

// open follows KafkaRaftLog.createLog.
func (r *raftLog) open() error {
	if err := r.load(); err != nil {
		return err
	}
	p := r.partition
	if r.topicID != "" && r.topicID != kafka.MetadataTopicID {
		return &fatalError{finding: p.Finding(finding.TopicIDWrong, p.TopicIDFile, "The metadata log must have the topic id "+kafka.MetadataTopicID+".")}
	}
	for _, name := range p.FileNames() {
		if !strings.HasSuffix(name, ".checkpoint") && !strings.HasSuffix(name, ".checkpoint.part") && !strings.HasSuffix(name, ".checkpoint.deleted") {
			continue
		}
		end, _, named := kafka.ParseSnapshotName(name)
		if !named {
			message := "The broker treats this as a snapshot of the metadata log, but it is not named OFFSET-EPOCH."
			return &fatalError{finding: p.Finding(finding.Stranger, store.Join(p.Dir, name), message)}
		}
		if strings.HasSuffix(name, ".checkpoint") && end >= r.start {
			r.snapshotPath, r.snapshotEnd = store.Join(p.Dir, name), end
		}
	}
	if r.snapshotPath == "" && r.start > 0 {
		message := fmt.Sprintf("The metadata log starts at offset %d, and no snapshot holds what came before.", r.start)
		return &fatalError{finding: p.Finding(finding.MetadataUnusable, p.Dir, message)}
	}
	if r.snapshotEnd > r.end {
		r.segments, r.start, r.end = []*segment{{base: r.snapshotEnd}}, r.snapshotEnd, r.snapshotEnd
	}
	return nil
}
