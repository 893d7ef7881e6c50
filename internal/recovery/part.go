package recovery

import (
	"path/filepath"
	"slices"

	"kseg/internal/agree"
	"kseg/internal/epoch"
	"kseg/internal/inventory"
	"kseg/internal/kafka"
	"kseg/internal/logdir"
	"kseg/internal/union"
)

// Part is what one node must know of a Decision. The JSON names are the format of a plan's parts.
type Part struct {
	NodeID int32 `json:"nodeId"`
	// LogDirs are the node's log directories, as its inventory has them. LogDirs[MetadataDirIndex] gets the metadata
	// log.
	LogDirs          []LogDir `json:"logDirs"`
	MetadataDirIndex int      `json:"metadataDir"`
	// MetadataEnd is the end of the node's own metadata log, or nil. If the node has run since then, its log has
	// another end.
	MetadataEnd *epoch.OffsetAndEpoch `json:"metadataEnd"`
	Replicas    []Replica             `json:"replicas"`
	// DeletedTopics are the topic ids in the node's directories that the old metadata log shows as deleted. A rebuilt
	// log does not show that.
	DeletedTopics []string `json:"deletedTopics,omitempty"`
	// Fixes are appended to the replicas that the node leads.
	Fixes []agree.Fix `json:"fixes,omitempty"`
}

// LogDir is a path on the node's machine, and the directory.id in it, if there is one.
type LogDir struct {
	Path string `json:"path"`
	ID   string `json:"id"`
}

// Replica is a partition's directory on the node.
type Replica struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	// DirName is the directory's name, which may end in -stray.
	DirName string               `json:"name"`
	End     epoch.OffsetAndEpoch `json:"end"`
	// Start is the partition's log start offset, or 0.
	Start int64 `json:"start"`
	// Leader is the node that will lead the partition, and LeaderEnd its log end offset.
	Leader    int32 `json:"leader"`
	LeaderEnd int64 `json:"leaderEnd"`
	// Incomplete says that it lacks batches which another replica may have.
	Incomplete bool `json:"incomplete,omitempty"`
	// DivergesAt is set for a follower that differs from its leader.
	DivergesAt *int64 `json:"divergesAt,omitempty"`
	// MustEmpty says that a follower is to fetch its whole log again.
	MustEmpty bool `json:"emptied,omitempty"`
	// LossReported says that the plan has reported a loss in the partition.
	LossReported bool `json:"lossForeseen,omitempty"`
}

// TopicPartition is the partition's name.
func (r *Replica) TopicPartition() kafka.TopicPartition {
	return kafka.TopicPartition{Topic: r.Topic, Number: r.Partition}
}

// FillRequest says how union.Fill changes the replica, which is the directory p on node. The caller adds the Others,
// unless MustEmpty is set.
func (r *Replica) FillRequest(node int32, p *logdir.Partition) union.Request {
	request := union.Request{Replica: p, Follower: r.Leader != node, CutAt: r.DivergesAt, Start: r.Start}
	if r.MustEmpty {
		request.CutAt = new(int64)
	}
	return request
}

func (d *decider) addParts() {
	parts := map[*inventory.Node]*Part{}
	for _, n := range d.nodes {
		part := &Part{NodeID: n.ID, MetadataDirIndex: slices.Index(n.Dirs, n.MetadataDir())}
		for _, dir := range n.Dirs {
			part.LogDirs = append(part.LogDirs, LogDir{n.LocalPath(dir.Path), dir.ID})
		}
		if at := slices.IndexFunc(n.Replicas, (*inventory.Replica).IsMetadataLog); at >= 0 {
			part.MetadataEnd = &n.Replicas[at].End
		}
		for _, r := range n.Replicas {
			if id, valid := kafka.ParseUUID(r.TopicID); valid && d.topicHistory.WasDeleted(id) && !slices.Contains(part.DeletedTopics, r.TopicID) {
				part.DeletedTopics = append(part.DeletedTopics, r.TopicID)
			}
		}
		parts[n], d.Parts = part, append(d.Parts, part)
	}
	for _, p := range d.Partitions {
		for _, c := range p.Copies {
			r := Replica{Topic: p.Topic, Partition: p.Number, DirName: filepath.Base(c.LocalDir()), End: c.End, Start: p.logStart(), Leader: p.Leader, LeaderEnd: p.Copies[0].End.Offset}
			r.MustEmpty = p.mustEmpty(c)
			if r.Incomplete = len(p.Copies) > 1 && c.isDamaged() || p.canBeFilled(c); c.DivergesAt >= 0 {
				r.DivergesAt = &c.DivergesAt
			}
			parts[c.Node].Replicas = append(parts[c.Node].Replicas, r)
		}
	}
}

// canBeFilled reports whether a replica has a hole where another has none.
func (p *Partition) canBeFilled(c *Copy) bool {
	holes := c.Holes.Within(p.logStart(), c.End.Offset)
	return len(holes) > 0 && slices.ContainsFunc(p.Copies, func(other *Copy) bool { return len(holes.Intersect(other.ReadableOffsets())) > 0 })
}

// followerEnd is where a follower's log ends if none of its holes is filled.
func (p *Partition) followerEnd(c *Copy) int64 {
	end := c.AgreedEnd()
	if holes := c.Holes.Within(p.logStart(), end); len(holes) > 0 && (c.isDamaged() || p.canBeFilled(c)) {
		return holes[0].First
	}
	return end
}

// mustEmpty reports whether the follower of a compacted log must fetch it all again. If it ends below the leader's
// cleaner offset, it keeps keys whose tombstones the leader no longer has. And if it ends inside a hole that the leader
// cannot fill, it could not append the batch that covers it.
func (p *Partition) mustEmpty(c *Copy) bool {
	leader, end := p.Copies[0], p.followerEnd(c)
	if c == leader || !leader.Compacted && !c.Compacted {
		return false
	}
	return end < leader.CleanedUpTo || leader.Holes.Within(end-1, end+1).Count() == 2
}

// InventoriesAfter gives the inventories that the nodes will have, once each has the new metadata log and has repaired
// its own files.
func (d *Decision) InventoriesAfter(nodes []*inventory.Node, log *inventory.Replica, state *inventory.Metadata) []*inventory.Node {
	changed := map[*inventory.Replica]*inventory.Replica{}
	for _, p := range d.Partitions {
		for _, c := range p.Copies {
			changed[c.Replica] = p.replicaAfterPlan(c)
		}
	}
	after := make([]*inventory.Node, len(nodes))
	for i, n := range nodes {
		after[i] = &inventory.Node{
			ID: n.ID, ClusterID: n.ClusterID, KRaft: true, TakenAt: n.TakenAt, Dirs: n.Dirs, Replicas: []*inventory.Replica{log},
			Metadata: func() (*inventory.Metadata, error) { return state, nil }, Clients: n.Clients,
			// The fixes leave nothing for the logs to disagree on.
			Logs: func() (*agree.Summary, error) { return new(agree.Summary), nil },
		}
		for _, r := range n.Replicas {
			if c := changed[r]; c != nil {
				after[i].Replicas = append(after[i].Replicas, c)
			} else if !r.Missing && !r.IsMetadataLog() {
				after[i].Replicas = append(after[i].Replicas, r)
			}
		}
	}
	return after
}

// replicaAfterPlan fills the leader's holes from the others, and cuts a follower at its first hole or where it has diverged.
// It predicts union.Fill, which may keep more of a follower if other replicas are at hand. A property test compares the two.
func (p *Partition) replicaAfterPlan(c *Copy) *inventory.Replica {
	r := *c.Replica
	r.TopicID, r.Stray, r.TopicInMetadata, r.Damaged = p.TopicID.String(), false, true, false
	if c == p.Copies[0] {
		for _, other := range p.Copies[1:] {
			r.Holes = r.Holes.Minus(other.ReadableOffsets())
		}
		// The replica may then have another first segment.
		r.Segments = nil
		return &r
	}
	end := p.followerEnd(c)
	if p.mustEmpty(c) {
		end = r.Start
	}
	if r.Holes = r.Holes.Within(0, end); end < r.End.Offset {
		r.End, r.LastTime = epoch.OffsetAndEpoch{Offset: end, Epoch: r.Epochs.At(end - 1)}, -1
		r.Start, r.HighWatermark = min(r.Start, end), min(r.HighWatermark, end)
	}
	return &r
}
