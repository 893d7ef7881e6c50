// Package repair answers one question: how do I get this broker back with the
// least loss? It applies each remedy of verify on an overlay of the node's files,
// until the forecast for that overlay is clean, and then writes the difference as
// a plan. It uses rebuild and verify.
package repair

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"kseg/decode/schema"
	"kseg/internal/agree"
	"kseg/internal/broker/load"
	"kseg/internal/cluster"
	"kseg/internal/finding"
	"kseg/internal/input"
	"kseg/internal/kafka"
	"kseg/internal/logdir"
	"kseg/internal/rebuild"
	"kseg/internal/recovery"
	"kseg/internal/replay/metadata"
	"kseg/internal/replay/remote"
	"kseg/internal/replay/txn"
	"kseg/internal/sidefile"
	"kseg/internal/store"
	"kseg/internal/store/overlay"
	"kseg/internal/verify"
)

// maxRounds is more than any chain of remedies, where one reveals the next fault.
const maxRounds = 12

// Options say where to write, and give what the disks do not show.
type Options struct {
	rebuild.Options
	rebuild.Target
	recovery.Choices
	// Identity has the ids that the user gave for a meta.properties that must be written.
	Identity sidefile.Identity
	// Executable is this program's path, which the plan's scripts run if they find no other kseg.
	Executable string
}

// Step is one change.
type Step struct {
	// Action is add, replace, set-aside or rename, and To the new path for the last.
	Action, Path, To string
	Reason           string
}

// Plan is what was planned. With no Steps there is nothing to do, and no directory.
type Plan struct {
	// Totals describe the node before the plan.
	verify.Totals
	// Nodes counts the nodes in a plan for a cluster, and is otherwise 0.
	Nodes     int
	LostNodes []int32
	// HasOtherReplicas says that the plan is for one node, and that other nodes have replicas of its partitions.
	HasOtherReplicas bool
	// FromInventories says that Steps are only those that the nodes must agree on. Each node finds its other steps when
	// it applies its part.
	FromInventories bool
	Steps           []Step
	// Findings are the losses, the markers that are restored, and the faults that kseg cannot repair.
	Findings []finding.Finding
	// Lost says that Findings has records which are lost for good.
	Lost bool
	// MayBeLost says that the given files do not show whether a partition has all its records.
	MayBeLost bool
	// ErrorsRemain says that Findings has faults which no step removes, such as a full disk.
	ErrorsRemain bool
	// NewBytes is the size of the new files.
	NewBytes int64
	// LocalDirs are the real paths of the log directories, unless they are in an archive or a bucket.
	LocalDirs []string
	// Starts is the forecast for the node as the plan leaves it, for the release KafkaVersion. It is false only for
	// what NotChecked says.
	Starts       bool
	KafkaVersion string
	// RetentionDeletes says that retention deletes records right after that start.
	RetentionDeletes bool
	// NotChecked says, in sentences, what the forecast has left out.
	NotChecked []string
}

// OK reports whether the plan loses nothing, and leaves no error.
func (p *Plan) OK() bool { return !p.Lost && !p.MayBeLost && !p.ErrorsRemain }

// NoSafePlan means that something is needed which these disks do not have. Each
// finding's advice says what.
type NoSafePlan struct{ Findings []finding.Finding }

func (e *NoSafePlan) Error() string {
	f := e.Findings[0]
	return fmt.Sprintf("there is no safe plan, and nothing was written: %s: %s %s", f.File, f.Message, f.Advice)
}

// planner holds the changes so far.
type planner struct {
	Plan
	ctx       context.Context
	options   Options
	startedAt time.Time
	// dirs are the paths of the log directories that are repaired.
	dirs []string

	// inputs reads the node as it is, and overlay has it as it will be. files reads the overlay.
	inputs  *logdir.Files
	overlay *overlay.Store
	files   *logdir.Files
	// original is the node before the plan. Evidence comes from it, since the holes no longer show in a repaired log.
	original logdir.Found
	// changeReasons has the reason for each changed path, and logsOfNewIndexes has the logs that new indexes are made
	// from.
	changeReasons    map[string]string
	logsOfNewIndexes map[string]bool
	// reported has the findings that reportOnce has added.
	reported map[finding.Finding]bool

	// nodeIDByDir has the node of each log directory, in a plan for a cluster.
	nodeIDByDir map[string]int32
	// possiblyOpenTxns are the transactions that were left open though their markers may be lost.
	possiblyOpenTxns map[kafka.TopicPartition][]*txn.Transaction
	// givenFixes are what a comparison of the whole cluster has found for this node. They are dropped once appended.
	givenFixes []agree.Fix
	// deletedTopics are topic ids whose deletion the node's metadata log may no longer show.
	deletedTopics []string
	// cachedTopicHistory and cachedRemoteLog are nil until they are needed.
	cachedTopicHistory *topicHistory
	cachedRemoteLog    *remote.Metadata

	// These tell checkRecordsKept why records may be missing. losses are the reported ones. obsoleteReasons says, by
	// path, why Kafka had deleted or compacted away a log's or a directory's records, and keptElsewhere that a snapshot
	// or another node has them.
	losses          map[kafka.TopicPartition][]rebuild.Loss
	obsoleteReasons map[string]string
	keptElsewhere   map[string]bool
	// copyOf gives the partition that a directory was a copy of, and misnamedCopies are the copies that are not named
	// like a partition.
	copyOf         map[string]kafka.TopicPartition
	misnamedCopies []*logdir.Partition

	round
}

// round is the result of one check of the overlay, and the changes made for it.
type round struct {
	// found is the listing of the overlay, and result what verify says of it.
	found  logdir.Found
	result *verify.Result
	// image is empty, and nodeID -1, if no metadata log gives them.
	image  *metadata.Image
	nodeID int32
	// stalePaths are the files and directories whose findings wait for the next round, mostly since a name in them has
	// changed.
	stalePaths map[string]bool
	// nameChecked has the logs whose names have been compared with their batches.
	nameChecked map[string]bool
	// checkpoints are those being changed, by path.
	checkpoints map[string]*checkpoint
	// changeCount counts the round's changes to the overlay.
	changeCount int
	// blockers are the reasons why there is no safe plan.
	blockers []finding.Finding
}

// Run plans the repair of one node's log directories, or of a cluster's. After an error, options.Dir has not been made.
func Run(ctx context.Context, options Options, inputs *logdir.Files, found logdir.Found) (*Plan, error) {
	return planAndWrite(ctx, options, inputs, found, func(p *planner) error {
		if nodes := cluster.Nodes(found.LogDirs); options.AnyChosen() || ofSeveralNodes(nodes) {
			return p.planCluster(nodes)
		}
		err := p.repairInRounds()
		p.HasOtherReplicas = err == nil && slices.ContainsFunc(p.found.Partitions, func(own *logdir.Partition) bool {
			state := p.image.Partition(own.Topic, own.Number)
			return state != nil && len(state.Replicas) > 1
		})
		return err
	})
}

// planAndWrite checks the directories, calls change on an overlay of them, and writes the difference.
func planAndWrite(ctx context.Context, options Options, inputs *logdir.Files, found logdir.Found, change func(*planner) error) (*Plan, error) {
	dirs, err := requireLogDirs(found)
	if err != nil {
		return nil, err
	}
	for _, dir := range found.LogDirs {
		if f, unfinished := dir.UnfinishedPlan(); unfinished {
			return nil, &NoSafePlan{[]finding.Finding{f}}
		}
	}
	if err := options.Check(ctx, slices.Concat(dirs, logDirEntries(found))...); err != nil {
		return nil, err
	}
	if at := slices.IndexFunc(dirs, inputs.Tree.Incomplete); at >= 0 {
		return nil, fmt.Errorf("%s: may lack files, since its archive is cut off or damaged; a plan needs the whole directory", dirs[at])
	}
	p := newPlanner(ctx, options, inputs, dirs)
	p.original = found
	err = change(p)
	// A fault of the store explains whatever else has gone wrong.
	if err != nil || inputs.Failure() != nil {
		return nil, cmp.Or(inputs.Failure(), err)
	}
	if err := p.writePlan(); err != nil {
		return nil, err
	}
	return &p.Plan, nil
}

func ofSeveralNodes(nodes []*cluster.Node) bool {
	return slices.ContainsFunc(nodes, func(n *cluster.Node) bool { return n.ID >= 0 && nodes[0].ID >= 0 && n.ID != nodes[0].ID })
}

// logDirEntries lists the entries of the log directories, any of which may be a link to another disk.
func logDirEntries(found logdir.Found) (dirs []string) {
	for _, dir := range found.LogDirs {
		dirs = append(dirs, dir.UnexpectedEntries...)
		for _, name := range dir.PartitionDirs {
			dirs = append(dirs, store.Join(dir.Path, name))
		}
	}
	return dirs
}

// requireLogDirs refuses anything but log directories, and gives each once.
func requireLogDirs(found logdir.Found) (dirs []string, err error) {
	if len(found.Failures) > 0 {
		return nil, found.Failures[0]
	}
	given := map[string]bool{}
	for _, dir := range found.LogDirs {
		if resolved := store.RealPath(dir.Path); !given[resolved] {
			given[resolved], dirs = true, append(dirs, dir.Path)
		}
		given[pathKey(dir.Path)] = true
	}
	for _, p := range found.Partitions {
		if p.RequestedFile != nil || !given[pathKey(store.Parent(p.Dir))] {
			return nil, fmt.Errorf("%s: is not a log directory; give repair those of a whole node, or use salvage for one partition", p.Path())
		}
	}
	if len(dirs) == 0 {
		return nil, errors.New("no log directory was given")
	}
	return dirs, nil
}

func newPlanner(ctx context.Context, options Options, inputs *logdir.Files, dirs []string) *planner {
	p := &planner{
		ctx: ctx, options: options, startedAt: time.Now(), dirs: dirs, inputs: inputs, overlay: overlay.New(inputs.Tree),
		nodeIDByDir: map[string]int32{}, changeReasons: map[string]string{}, logsOfNewIndexes: map[string]bool{}, reported: map[finding.Finding]bool{},
		possiblyOpenTxns: map[kafka.TopicPartition][]*txn.Transaction{},
		losses:           map[kafka.TopicPartition][]rebuild.Loss{}, obsoleteReasons: map[string]string{}, keptElsewhere: map[string]bool{}, copyOf: map[string]kafka.TopicPartition{},
	}
	p.files = inputs.WithTree(store.NewTree(p.overlay))
	return p
}

// repairInRounds verifies the overlay and applies the remedies, until a round changes nothing.
func (p *planner) repairInRounds() error {
	for n := 0; ; n++ {
		if err := p.reverify(); err != nil {
			return err
		}
		if err := p.inputs.Failure(); err != nil {
			return err
		}
		faults, err := p.listFaults()
		if err == nil && n < maxRounds {
			err = p.applyRemedies(faults)
		}
		switch {
		case err != nil:
			return err
		case len(p.blockers) > 0 && p.changeCount == 0:
			return &NoSafePlan{p.blockers}
		case p.changeCount == 0:
			return p.acceptOrRefuse(faults)
		}
	}
}

// reverify runs the forecast on the overlay. After the first time, it reads only what has changed.
func (p *planner) reverify() (err error) {
	before := p.result
	p.round = round{
		found: input.Resolve(p.files, p.dirs...), image: metadata.NewImage(), nodeID: -1,
		stalePaths: map[string]bool{}, nameChecked: map[string]bool{}, checkpoints: map[string]*checkpoint{},
	}
	if before != nil {
		p.result, err = before.Recheck(p.ctx, p.found, p.overlay.Changed)
	} else if p.result, err = verify.Check(p.ctx, p.options.Options.Options, p.found); err == nil {
		p.Totals = p.result.Totals
	}
	if err != nil {
		return err
	}
	p.Starts, p.NotChecked = false, p.result.NotChecked
	for _, forecast := range p.result.Forecasts {
		for _, dir := range p.found.LogDirs {
			if !slices.Contains(forecast.Dirs, dir.Path) {
				return fmt.Errorf("%s and %s are not of one node, by their meta.properties; correct the one that is wrong", forecast.Dirs[0], dir.Path)
			}
		}
		p.RetentionDeletes = len(forecast.Expiries) > 0
		if p.Starts, p.KafkaVersion, p.nodeID = forecast.HasAllLogDirs && forecast.Starts, forecast.Release.Name, forecast.NodeID; forecast.Image != nil {
			p.image = forecast.Image
		}
	}
	return nil
}

// fault is an error, or a warning about a file that can be rebuilt, with the partition's report if it is about one.
type fault struct {
	finding.Finding
	report *verify.Report
}

func (p *planner) listFaults() ([]fault, error) {
	var faults []fault
	if len(p.found.Failures) > 0 {
		return nil, p.found.Failures[0]
	}
	for _, report := range p.result.Reports {
		for _, f := range report.Findings {
			// A new index would take the evidence away.
			if f.Code == finding.OffsetInDoubt {
				p.reportOnce(f)
			}
			rebuilt := f.Action == finding.WriteIndexes || f.Action == finding.WriteSnapshots
			if f.Severity == finding.Error || f.Severity == finding.Warning && rebuilt {
				faults = append(faults, fault{f, p.partitionReportOf(f, report)})
			}
		}
		for _, err := range report.Failures {
			f, repairable := unreadableFileFinding(report, err)
			if !repairable {
				return nil, err
			}
			faults = append(faults, fault{f, report})
		}
	}
	return faults, nil
}

// partitionReportOf is the report of the partition that a finding is about, or nil. from is the report that has the
// finding.
func (p *planner) partitionReportOf(f finding.Finding, from *verify.Report) *verify.Report {
	if from.Partition != nil {
		return from
	}
	var named *verify.Report
	for _, report := range p.result.Reports {
		switch partition := report.Partition; {
		case partition == nil || partition.Topic != f.Topic || partition.Number != f.Partition:
		case samePath(partition.Dir, f.Target) || samePath(partition.Dir, store.Parent(f.Target)):
			return report
		case partition.LogDir != nil && samePath(partition.LogDir.Path, store.Parent(f.Target)):
			named = report
		}
	}
	return named
}

// acceptOrRefuse accepts the overlay, unless a fault is left that its remedy should have removed.
func (p *planner) acceptOrRefuse(left []fault) error {
	for _, f := range left {
		switch {
		case f.Severity < finding.Error, f.Action == finding.NoAction && f.Effect < finding.Discards, f.Code == finding.NoRoom:
			p.Findings, p.Lost = append(p.Findings, f.Finding), p.Lost || f.Effect == finding.Lost && schema.Topic(f.Topic) != schema.Metadata
			p.ErrorsRemain = p.ErrorsRemain || f.Severity == finding.Error && (f.Effect != finding.Lost || schema.Topic(f.Topic) != schema.Metadata)
		case f.Action == finding.NoAction:
			p.blockers = append(p.blockers, f.Finding)
		default:
			p.addBlocker(f.Finding, finding.NotRepaired)
		}
	}
	if err := p.refuseAbandonedTxns(); err != nil {
		return err
	}
	if err := p.reportUnknownStrays(); err != nil {
		return err
	}
	if len(p.blockers) > 0 {
		return &NoSafePlan{p.blockers}
	}
	if err := p.checkRecordsKept(); err != nil {
		return err
	}
	slices.SortStableFunc(p.Findings, func(a, b finding.Finding) int {
		return cmp.Or(strings.Compare(a.File, b.File), cmp.Compare(b.Severity, a.Severity))
	})
	if slices.ContainsFunc(p.result.Forecasts, func(f *load.Forecast) bool { return !f.StartsGivenRoom() || len(f.Discards) > 0 }) {
		return fmt.Errorf("%s: there is no safe plan, and nothing was written: the broker would still not start and keep its records; kseg verify tells more", p.dirs[0])
	}
	return nil
}
