// Package recovery decides how a stopped cluster comes back: which metadata log wins, which replica leads
// each partition, and the metadata records that say so. It changes nothing; package repair makes the plan.
package recovery

import (
	"context"
	"fmt"
	"slices"
	"time"

	"kseg/internal/agree"
	"kseg/internal/broker/release"
	"kseg/internal/finding"
	"kseg/internal/inventory"
	"kseg/internal/logdir"
	"kseg/internal/replay/metadata"
	"kseg/internal/union"
	"kseg/internal/walk"
)

// Choices are what only the operator can say.
type Choices struct {
	// LostNodes are gone permanently.
	LostNodes []int32
	// RebuildMetadata allows topics to be taken from the partition directories.
	RebuildMetadata bool
	// Voters, if set, are the voters of a dynamic quorum.
	Voters []Voter
}

// AnyChosen reports whether any choice was made.
func (c Choices) AnyChosen() bool { return len(c.LostNodes)+len(c.Voters) > 0 || c.RebuildMetadata }

// Options are the inputs besides the inventories.
type Options struct {
	walk.Options
	Choices
	// Release is the release that will be started, or nil.
	Release *release.Release
	Now     time.Time
	// GivenFiles is the disks that were given, and the copies of files from the nodes that were given as inventories.
	GivenFiles logdir.Found
}

// Decision is how the cluster comes back.
type Decision struct {
	// MetadataLog is the metadata log that every node gets. It is nil if MetadataBytes is a snapshot that replaces the
	// log.
	MetadataLog *logdir.Partition
	// MetadataBytes is a segment that starts at MetadataOffset, or a snapshot that ends there. MetadataEpoch is above
	// any epoch on the disks, so that no empty or older controller can win the election.
	MetadataBytes  []byte
	MetadataOffset int64
	MetadataEpoch  int32

	Partitions    []*Partition
	Disagreements []agree.Disagreement
	// Parts has one part for each node, in order of id.
	Parts []*Part
	// Findings say what was assumed, and what is lost.
	Findings []finding.Finding
}

// Refusal says what is needed before the cluster can be brought back.
type Refusal struct{ finding.Finding }

func (r *Refusal) Error() string { return r.Message }

// decider works out a Decision.
type decider struct {
	Decision
	Options
	ctx         context.Context
	nodes       []*inventory.Node
	neededFiles NeededFilesError
	// image is what the metadata log says, or what is left of that. metadataPath names it in findings.
	image        *metadata.Image
	metadataPath string
	surviving    *survivingRecords
	// knownVoters are the voters of a static quorum, as far as the log shows.
	knownVoters  []int32
	topicHistory metadata.TopicHistory
	// records are those that the plan adds to the metadata log.
	records newRecords

	// highestProducerID is the highest in any log, or the metadata log's next one if that is higher.
	highestProducerID int64
}

// epochMargin keeps the new epoch above that of a lost node, which may have held some more elections.
const epochMargin = 1000

// Decide takes the nodes of one cluster, in order of id. Its error may be a *Refusal, or a NeededFilesError.
func Decide(ctx context.Context, options Options, nodes []*inventory.Node) (*Decision, error) {
	options.Progress = nil
	d := &decider{Options: options, ctx: ctx, nodes: nodes, image: metadata.NewImage(), metadataPath: nodes[0].Dirs[0].Path, surviving: newSurvivingRecords(), topicHistory: metadata.NewTopicHistory()}
	if err := d.chooseMetadataLog(); len(d.neededFiles) > 0 {
		// The directories alone show nearly which segments are needed too, so the user need not fetch files twice.
		d.RebuildMetadata, d.MetadataLog, d.image = true, nil, metadata.NewImage()
		_ = d.choosePartitions() // The next run refuses, if the metadata log does not settle it.
		return nil, d.findDonors()
	} else if err != nil {
		return nil, err
	}
	for _, step := range []func() error{d.checkNodes, d.choosePartitions, d.ensureQuorum, d.compareLeaders, d.addMetadataRecords, d.findDonors} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	d.addParts()
	var err error
	d.MetadataBytes, err = d.records.encode(d.MetadataLog == nil, d.MetadataOffset, d.MetadataEpoch, d.Now.UnixMilli())
	return &d.Decision, err
}

func (d *decider) refusal(why finding.Condition, format string, values ...any) error {
	return &Refusal{finding.New(finding.NoClusterPlan, d.metadataPath, fmt.Sprintf(format, values...)).With(why)}
}

func (d *decider) reportAssumption(format string, values ...any) {
	d.Findings = append(d.Findings, finding.New(finding.MetadataAssumed, d.metadataPath, fmt.Sprintf(format, values...)))
}

func (d *decider) node(id int32) *inventory.Node {
	if i, given := slices.BinarySearchFunc(d.nodes, id, inventory.CompareID); given {
		return d.nodes[i]
	}
	return nil
}

// chooseMetadataLog joins the copies of the metadata log, and checks whether records can be appended to the result.
func (d *decider) chooseMetadataLog() error {
	var logs []*Copy
	for _, n := range d.nodes {
		d.MetadataOffset, d.MetadataEpoch = max(d.MetadataOffset, n.Quorum.Offset), max(d.MetadataEpoch, n.Quorum.Epoch)
		d.surviving.dynamicQuorum = d.surviving.dynamicQuorum || n.Quorum.Dynamic
		for _, r := range n.Replicas {
			if r.IsMetadataLog() {
				logs = append(logs, newCopy(n, r))
				d.MetadataOffset, d.MetadataEpoch = max(d.MetadataOffset, r.End.Offset), max(d.MetadataEpoch, lastEpoch(r))
			}
		}
	}
	d.MetadataEpoch += epochMargin
	copies, err := d.findMetadataLogs(logs)
	if err != nil || len(d.neededFiles) > 0 {
		return err
	}
	whole, err := d.replayJoinedLog(copies)
	switch {
	case err != nil || whole:
		return err
	case !d.RebuildMetadata:
		return d.refusal(finding.NoWholeMetadata, "No disk has a whole metadata log, nor do the copies together.")
	}
	d.MetadataOffset += 1_000_000
	return d.readBootstrap()
}

// replayJoinedLog joins the copies of the metadata log and replays the result. If that is whole, it becomes
// MetadataLog.
func (d *decider) replayJoinedLog(copies []*logdir.Partition) (whole bool, err error) {
	if len(copies) == 0 {
		return false, nil
	}
	log := copies[0]
	if copies = slices.DeleteFunc(copies, func(p *logdir.Partition) bool { return len(p.Segments) == 0 }); len(copies) > 0 {
		joined, err := union.Join(d.ctx, d.Options.Options, copies)
		if err != nil {
			return false, err
		}
		log = joined.Partition
	}
	state, err := metadata.ReadLog(d.ctx, d.Options.Options, log, metadata.Request{OnChange: d.topicHistory.Add})
	if err != nil {
		return false, err
	}
	d.image, d.knownVoters, d.metadataPath = state.Image, state.KnownVoters(), log.Dir
	if err := d.surviving.readLog(log, state.Snapshot); err != nil {
		return false, err
	}
	if state.Incomplete || len(log.Segments) == 0 || len(d.image.Features()) == 0 || state.Offset+1 != log.LogEnd().Offset && state.OpenTransactionStart < 0 {
		return false, nil
	}
	if d.MetadataLog, d.MetadataOffset = log, log.LogEnd().Offset; state.OpenTransactionStart >= 0 {
		d.records.add("AbortTransactionRecord", 0, nil)
	}
	return true, nil
}

// lastEpoch is the highest leader epoch that a log has begun.
func lastEpoch(r *inventory.Replica) int32 { return max(r.End.Epoch, r.Epochs.Last()) }

// checkNodes asks for every node and log directory that the metadata names.
func (d *decider) checkNodes() error {
	named := map[int32]bool{}
	for _, id := range d.knownVoters {
		named[id] = true
	}
	for _, topic := range d.image.Topics() {
		for _, p := range topic.Partitions() {
			for _, id := range p.Replicas {
				named[id] = true
			}
		}
	}
	for _, id := range d.LostNodes {
		if delete(named, id); d.node(id) != nil {
			return fmt.Errorf("--lost-node %d: its directory %s was given; leave out one of the two", id, d.node(id).Dirs[0].Path)
		}
	}
	for _, n := range d.nodes {
		if broker := d.image.Broker(n.ID); broker != nil && len(broker.Directories) > len(n.Dirs) {
			return d.refusal(finding.NodeNotGiven, "Node %d has registered %d log directories, and only %d of them were given.", n.ID, len(broker.Directories), len(n.Dirs))
		}
		delete(named, n.ID)
	}
	if len(named) > 0 {
		return d.refusal(finding.NodeNotGiven, "The metadata log names nodes that were not given: %s.", metadata.JoinNodes(sortedKeys(named)))
	}
	return nil
}
