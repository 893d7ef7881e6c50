// Package load is a model of what a KRaft node does with its files when it starts.
//
// It follows Kafka's KafkaRaftServer, KafkaRaftLog, LogManager, LogLoader and LogSegment step by step, reads what
// they would read, and changes nothing. The caller passes in the results of its own checks, so a valid partition
// is not read again, and a damaged one only around the damage.
package load

import (
	"context"
	"path/filepath"

	"kseg/internal/cluster"
	"kseg/internal/epoch"
	"kseg/internal/finding"
	"kseg/internal/logdir"
	"kseg/internal/replay/metadata"
	"kseg/internal/walk"
)

// KafkaVersion is the release that the model follows.
const KafkaVersion = "4.3.1"

// Forecast is what starting one node would do.
type Forecast struct {
	// NodeID is -1 if no meta.properties gives it.
	NodeID int32
	Dirs   []string
	// Starts is false if the broker would exit or take a log directory offline.
	Starts   bool
	Blockers []Blocker
	Discards []Discard
	// Consequences are what the start does about each file that it does not simply load.
	Consequences []Consequence
	// Whole says that no file refers to a log directory that was not given.
	Whole bool
	// NotChecked says, in sentences, what the forecast leaves out.
	NotChecked []string
	Failures   []error

	// Image is the metadata that the broker would compare its logs with, or nil.
	Image *metadata.Image
	// SoleVoter says that no other controller has a copy of the metadata log.
	SoleVoter bool
}

// WorthPrinting reports whether the forecast is worth printing. For part of a node, only a failed start or a loss is
// certain.
func (f *Forecast) WorthPrinting() bool { return f.Whole || !f.Starts || len(f.Discards) > 0 }

// Blocker is a file that stops the start.
type Blocker struct{ File, Reason string }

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
	// Finding reports the fault if nothing else does. It has no code if there is no need.
	finding.Finding
	Condition finding.Condition
	// Sentence is for the message of the finding that the caller has.
	Sentence string
	// Suspects are the files in which the cause may have been found under another
	// code, likeliest first.
	Suspects []string
}

// PartitionCheck is the result of the caller's check of a whole partition.
type PartitionCheck struct {
	Partition *logdir.Partition
	// LogDir is the one that was given, even if the partition was listed again since.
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
	// Logs are in order of path.
	Logs []SegmentCheck
	// Open has the first offset of each producer's open transaction, and LastMarker
	// the offset of its last marker.
	Open, LastMarker map[int64]int64
	// SnapshotsHoldOpen says that a producer snapshot has a transaction open.
	SnapshotsHoldOpen bool
}

// SegmentCheck is the result of the caller's check of one segment's log.
type SegmentCheck struct {
	Path string
	Size int64
	// ValidBytes is the position after the valid batches that the log begins with,
	// and ValidEndOffset the offset.
	ValidBytes, ValidEndOffset int64
	// Before is those batches, and After the valid ones after them.
	Before, After Run
}

// Run counts readable records.
type Run struct {
	Records int64
	// First and Next are the offsets around them.
	First, Next int64
}

// Add counts records that follow the run's own.
func (r *Run) Add(more Run) {
	if more.Records <= 0 {
		return
	}
	if r.Records == 0 {
		r.First = more.First
	}
	r.Records, r.Next = r.Records+more.Records, more.Next
}

// Predict groups log directories into nodes, and gives the forecast for each.
func Predict(ctx context.Context, options walk.Options, dirs []*logdir.LogDir, checks []*PartitionCheck) ([]*Forecast, error) {
	options.Progress = nil
	shared := &inputs{ctx: ctx, options: options, checks: make(map[partitionDirKey]*PartitionCheck, len(checks))}
	for _, check := range checks {
		shared.checks[partitionDirKey{check.LogDir, filepath.Base(check.Partition.Dir)}] = check
	}
	var nodes []*node
	for _, of := range cluster.Nodes(dirs) {
		n := shared.newNode(of)
		if nodes = append(nodes, n); n.kraft && !n.inIncompleteArchive() {
			n.checkIdentity()
			n.loadMetadata()
		}
	}
	var forecasts []*Forecast
	var notKRaft []string
	var consequences []Consequence
	for _, n := range nodes {
		if !n.kraft {
			notKRaft, consequences = append(notKRaft, n.Dirs...), append(consequences, n.loadWithoutIdentity()...)
			continue
		}
		if !n.inIncompleteArchive() {
			n.borrowImage(nodes)
			n.loadLogs()
			n.checkCompressed()
		}
		// After a failed read, a file that seemed to be absent may exist.
		if n.inIncompleteArchive() || n.logDirs[0].Files.Failure() != nil {
			n.Forecast = Forecast{NodeID: n.NodeID, Dirs: n.Dirs, Failures: n.Failures}
			n.notChecked("whether the broker will start: not all of " + firstFew(n.Dirs) + " could be read.")
		}
		n.Starts, forecasts = len(n.Blockers) == 0, append(forecasts, &n.Forecast)
	}
	if len(notKRaft) > 0 {
		sentence := "whether the broker will start: the forecast is for KRaft, and nothing in " + firstFew(notKRaft) + " is of a KRaft node."
		forecasts = append(forecasts, &Forecast{NodeID: -1, Dirs: notKRaft, Starts: true, NotChecked: []string{sentence}, Consequences: consequences})
	}
	return forecasts, ctx.Err()
}
