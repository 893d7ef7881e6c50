// Package load is a model of what a KRaft node does with its files when it starts.
//
// It follows Kafka's KafkaRaftServer, KafkaRaftLog, LogManager, LogLoader and LogSegment step by step, reads what
// they would read, and changes nothing. The caller passes in the results of its own checks, so a valid partition
// is not read again, and a damaged one only around the damage.
package load

import (
	"context"
	"path/filepath"
	"slices"
	"time"

	"kseg/internal/broker/release"
	"kseg/internal/cluster"
	"kseg/internal/epoch"
	"kseg/internal/finding"
	"kseg/internal/logdir"
	"kseg/internal/replay/metadata"
	"kseg/internal/walk"
)

// Startup is the Kafka release and the server.properties files that the user has given for the start. Each may be
// empty.
type Startup struct {
	// Release is the release that will be started, instead of the one that last ran.
	Release    *release.Release
	Properties []Properties
}

// Options are the inputs of a forecast besides the files.
type Options struct {
	walk.Options
	Startup
	// Now is the time of the start.
	Now time.Time
	// EmptyDirs were given as log directories, and hold nothing.
	EmptyDirs []string
}

// Forecast is what starting one node would do.
type Forecast struct {
	// NodeID is -1 if no meta.properties gives it.
	NodeID int32
	Dirs   []string
	// Release is the release that the forecast is for.
	Release       *release.Release
	ReleaseSource ReleaseSource
	// Starts is false if the broker would exit or take a log directory offline.
	Starts   bool
	Blockers []Blocker
	Discards []Discard
	Expiries []Expiry
	// Consequences are what the start does about each file that it does not simply load.
	Consequences []Consequence
	// HasAllLogDirs says that no file refers to a log directory that was not given.
	HasAllLogDirs bool `json:"Whole"`
	// NotChecked says, in sentences, what the forecast leaves out.
	NotChecked []string
	// Failures are the files that kseg could not read.
	Failures []error

	// Image is the metadata that the broker would compare its logs with, or nil.
	Image *metadata.Image
	// SoleVoter says that no other controller has a copy of the metadata log.
	SoleVoter bool
	// Peers are the other nodes that have a replica of any of its partitions, and ClusterID is set if there are any.
	Peers     []int32 `json:",omitempty"`
	ClusterID string  `json:",omitempty"`
}

// WorthPrinting reports whether the forecast has anything certain to say. For part of a node, only a failed start or a
// loss is certain.
func (f *Forecast) WorthPrinting() bool { return f.HasAllLogDirs || !f.Starts || len(f.Discards) > 0 }

// StartsGivenRoom reports whether nothing but a full disk stops the start.
func (f *Forecast) StartsGivenRoom() bool {
	return !slices.ContainsFunc(f.Blockers, func(b Blocker) bool { return b.Code != finding.NoRoom })
}

// Blocker is a fault that stops the start.
type Blocker = finding.Finding

// Discard is the readable records of one partition that the start would cut, delete or set aside.
type Discard struct {
	Topic     string
	Partition int32
	Dir       string
	// Records includes control records.
	Records, FirstOffset int64
	// LogStartOffset and LogEndOffset are what the broker would then report. They
	// are -1 if it would not have the partition.
	LogStartOffset, LogEndOffset int64
}

// Consequence is what the start does about a fault, which the caller may have found already.
type Consequence struct {
	// Finding reports the fault if nothing else does. It has no code if no report is needed.
	finding.Finding
	// Condition is applied to the finding that the caller has made of the same fault, and Sentence is appended to its
	// message.
	Condition finding.Condition
	Sentence  string
	// CauseFiles are the files in which the cause may have been found under another
	// code, likeliest first.
	CauseFiles []string
}

// PartitionCheck is the result of the caller's check of a whole partition.
type PartitionCheck struct {
	Partition *logdir.Partition
	// LogDir is the log directory that was given, even if the partition was listed again since.
	LogDir *logdir.LogDir
	// Valid says that the check found nothing above a note.
	Valid bool
	// Incomplete says that it could not read every file, or that the files kept changing.
	Incomplete bool
	TopicID    string
	Epochs     epoch.History
	// End is the offset after the last valid batch.
	End int64
	// UnreadBelow is the offset up to which the caller has left the flushed segments unread, or 0.
	UnreadBelow int64
	// SegmentChecks are in order of path.
	SegmentChecks []SegmentCheck
	// OpenTxnStarts has the first offset of each producer's open transaction, and LastMarker
	// the offset of its last marker.
	OpenTxnStarts, LastMarker map[int64]int64
	// SnapshotHasOpenTxn says that a producer snapshot has a transaction open.
	SnapshotHasOpenTxn bool
}

// SegmentCheck is the result of the caller's check of one segment's log.
type SegmentCheck struct {
	Path string
	Size int64
	// ValidBytes is the position after the valid batches that the log begins with,
	// and ValidEndOffset the offset.
	ValidBytes, ValidEndOffset int64
	// BeforeDamage is those batches, and AfterDamage the valid ones after them.
	BeforeDamage, AfterDamage RecordRun
	// MaxTimestamp is the largest in BeforeDamage, or 0 if that is not known.
	MaxTimestamp int64
}

// RecordRun counts readable records.
type RecordRun struct {
	Records int64
	// First is the offset of the first record, and Next the offset after the last.
	First, Next int64
}

// Add counts records that follow the run's own.
func (r *RecordRun) Add(more RecordRun) {
	if more.Records <= 0 {
		return
	}
	if r.Records == 0 {
		r.First = more.First
	}
	r.Records, r.Next = r.Records+more.Records, more.Next
}

// Predict groups log directories into nodes, and gives the forecast for each.
func Predict(ctx context.Context, options Options, dirs []*logdir.LogDir, checks []*PartitionCheck) ([]*Forecast, error) {
	options.Progress = nil
	shared := &inputs{
		ctx: ctx, options: options.Options, startup: options.Startup, now: options.Now, emptyDirs: options.EmptyDirs,
		checks: make(map[partitionDirKey]*PartitionCheck, len(checks)),
	}
	for _, check := range checks {
		shared.checks[partitionDirKey{check.LogDir, filepath.Base(check.Partition.Dir)}] = check
	}
	var nodes []*node
	for _, of := range cluster.Nodes(dirs) {
		n := shared.newNode(of)
		if nodes = append(nodes, n); n.isKRaft && !n.inIncompleteArchive() {
			n.loadMetadata()
		}
	}
	if err := assignProperties(options.Properties, nodes); err != nil {
		return nil, err
	}
	var forecasts []*Forecast
	notKRaft := &Forecast{NodeID: -1, Starts: true}
	for _, n := range nodes {
		zooKeeper := n.underZooKeeper()
		switch {
		case zooKeeper && options.Release != nil && n.Release.IsKnown() && !n.Release.ZooKeeper:
			n.resetForecast()
			n.ReleaseSource = FromFlag
			n.addBlocker(finding.New(finding.ReleaseUnsupported, n.logDirs[0].meta.Path, "The broker is in ZooKeeper mode, which Kafka "+n.Release.Name+" does not have."))
		case zooKeeper && n.isKRaft:
			n.abandonForecast("the forecast is for KRaft, and " + joinFirstFew(n.Dirs) + " is of a broker that is still in ZooKeeper mode")
		case !n.isKRaft:
			notKRaft.Dirs, notKRaft.Consequences = append(notKRaft.Dirs, n.Dirs...), append(notKRaft.Consequences, n.loadWithoutIdentity()...)
			continue
		case !n.inIncompleteArchive():
			n.predictStart(nodes)
		}
		// After a failed read, a file that seemed to be absent may exist.
		if n.inIncompleteArchive() || n.logDirs[0].Files.Failure() != nil {
			n.abandonForecast("not all of " + joinFirstFew(n.Dirs) + " could be read")
		}
		n.Starts, forecasts = len(n.Blockers) == 0, append(forecasts, &n.Forecast)
	}
	if len(notKRaft.Dirs) > 0 {
		notKRaft.NotChecked = []string{"whether the broker will start: the forecast is for KRaft, and nothing in " + joinFirstFew(notKRaft.Dirs) + " is of a KRaft node."}
		forecasts = append(forecasts, notKRaft)
	}
	return forecasts, ctx.Err()
}

// predictStart models the part of the start that follows the loading of the metadata log.
func (n *node) predictStart(nodes []*node) {
	n.useOtherNodesImage(nodes)
	if whyNot := n.chooseRelease(); whyNot != "" {
		n.abandonForecast(whyNot)
		// Another release or distribution may have directories of its own.
		for _, d := range n.logDirs {
			for _, path := range d.UnexpectedEntries {
				n.Consequences = append(n.Consequences, Consequence{Finding: finding.Finding{File: path}, Condition: finding.FileIgnored})
			}
		}
		return
	}
	n.checkIdentity()
	n.checkProperties()
	if len(nodes) == 1 {
		for _, path := range n.emptyDirs {
			n.blockEmptyDir(path)
		}
	}
	n.checkBootstrap()
	n.checkRelease()
	n.loadLogs()
	n.checkCompressed()
	for _, d := range n.logDirs {
		n.checkMachine(d)
	}
}

// resetForecast drops what the model has concluded so far.
func (n *node) resetForecast() {
	n.Forecast = Forecast{NodeID: n.NodeID, Dirs: n.Dirs, Release: n.Release, Failures: n.Failures}
}

func (n *node) abandonForecast(reason string) {
	n.resetForecast()
	n.addNotChecked("whether the broker will start: " + reason + ".")
}
