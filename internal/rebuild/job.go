// Package rebuild rebuilds a partition's files from the valid batches in its logs:
// segments, indexes, producer snapshots and leader epochs. It also holds the one
// way to write a new directory. salvage and repair use it.
package rebuild

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"kseg/index"
	"kseg/internal/finding"
	"kseg/internal/logdir"
	"kseg/internal/replay/txn"
	"kseg/internal/verify"
	"kseg/internal/walk"
)

// Options are what the user says about rebuilding.
type Options struct {
	verify.Options
	// IndexInterval is the topic's index.interval.bytes.
	IndexInterval int64
	// Coordinator, if set, helps to decide the transactions whose markers are lost, and GivenOutcomes decides those
	// that no file does.
	Coordinator   *txn.Coordinator
	GivenOutcomes GivenOutcomes
	// WithRemote, if set, joins a partition to its segments in tiered storage.
	WithRemote func(*logdir.Partition) (*logdir.Partition, error)
}

// WalkOptions is the options for an additional read, which does not count towards the progress.
func (o Options) WalkOptions() walk.Options {
	options := o.Options.Options
	options.Progress = nil
	return options
}

// Job is the rebuilding of some adjacent segments of a partition.
type Job struct {
	Options
	Partition *logdir.Partition
	// The job rebuilds Partition.Segments[From:Until]. Markers are restored, and leader epochs checked, only if that is
	// all segments.
	From, Until int
	// LostOffsetFaults are findings of offsets that are lost, though no damaged byte shows it.
	LostOffsetFaults []finding.Finding
	// FillOffsetGaps covers the offsets lost from a segment's end, or before the log's last batch, with an empty batch,
	// as the cleaner does. It also corrects a wrong leader epoch in a run of several batches, and not only in a single
	// one.
	FillOffsetGaps bool
	// ResetEpochs gives every batch the leader epoch 0, since no leader of any topic has a lower one.
	ResetEpochs bool
	// RecordsValid says that the records of every batch with a good CRC are known to be valid.
	RecordsValid bool
	// KeepStart asks for an empty batch even where nothing is left before it, so that the log keeps its first offset.
	KeepStart bool
	// Tiered says that a broker may serve offsets below the first segment from tiered storage.
	Tiered bool
	// SplitAt, unless 0, is an offset at which a segment begins, even if that divides a batch.
	SplitAt int64

	// The first read finds these corrections, and the next applies them. lostMarkers are the transactions whose marker
	// is or may be lost, and markersToRestore those of them that get a new one, in order of its offset.
	wrongEpochs      map[batchPosition]epochMismatch
	markersToRestore []*txn.Transaction
	lostMarkers      []*txn.Transaction
	// producersAtStart are the producers where the local log starts, if tiered storage has given them.
	producersAtStart *[]index.Producer
}

type batchPosition struct {
	segment  *logdir.Segment
	position int64
}

// Sink gets the new files, in order. It may keep what it is given.
type Sink interface {
	// Reporter gets what is wrong with the logs.
	finding.Reporter
	// Begin and End surround a segment's log, which comes as ranges of the
	// source, in rising order, and as new bytes.
	Begin(*Segment) error
	CopyRange(position, size int64) error
	Append(data []byte) error
	End(*Segment) error
	// Source is called before Begin with the log that CopyRange reads from, and with nil when that log is closed.
	Source(*logdir.Reader) error
	// Snapshot gets each producer snapshot, in order of offset.
	Snapshot(Snapshot) error
}

// Result is what a job has learnt. What is not known is -1.
type Result struct {
	verify.Totals
	// Start and End are the first offset of the new segments, and the one after their last.
	Start, End int64
	// SourceEnd is End, less the new markers after the last batch that was kept.
	SourceEnd int64
	// Losses are the ranges of offsets that are gone. One that reaches the log's end has no Last.
	Losses []Loss
	// LostMarkers are the transactions whose marker was lost, or may have been.
	LostMarkers []*txn.Transaction
	// OpenTransactions are those that are open at the log's end.
	OpenTransactions []*txn.Transaction
	// UnknownAborts has a finding for the first abort, if any, for which no right entry of .txnindex can be made.
	UnknownAborts []finding.Finding
	// Epochs are the batches' leader epochs in rising order, and OutOfOrderEpochs the rest.
	Epochs, OutOfOrderEpochs []verify.EpochRun
	// LastTimestamp is the timestamp of the last data batch.
	LastTimestamp int64
}

// Loss is lost offsets, with the timestamps of the records on either side. What is not known is -1.
type Loss struct {
	First, Last                      int64
	PreviousTimestamp, NextTimestamp int64
}

// Reaches reports whether the loss includes offset or a later one.
func (l Loss) Reaches(offset int64) bool { return l.Last == finding.Unknown || l.Last >= offset }

// RemoteMetadataHole is the finding for a loss in __remote_log_metadata.
func RemoteMetadataHole(p *logdir.Partition, loss Loss) finding.Finding {
	return p.Finding(finding.RemoteMetadataHole, p.Path(), "__remote_log_metadata, which lists the remote segments, has lost records.").Offsets(loss.First, loss.Last)
}

// errNeedsEarlierSegment means that a new batch needs the time and epoch of a batch before the job's first segment.
var errNeedsEarlierSegment = errors.New("the job starts too late")

// ErrChanged means that an input changed between two passes.
var ErrChanged = errors.New("changed while it was being read; stop the broker, or work on a copy")

// Run does the job. Some faults show only after everything has been read. Run then starts again with a new sink, and
// the previous sink must be discarded.
func (j *Job) Run(ctx context.Context, newSink func() (Sink, error)) (*Result, error) {
	for reviewed := false; ; {
		sink, err := newSink()
		if err != nil {
			return nil, err
		}
		r := newRewriter(j, sink)
		scan := walk.Partitions{
			Depth:      walk.Records,
			Segments:   func(p *logdir.Partition) []*logdir.Segment { return p.Segments[j.From:j.Until] },
			NewVisitor: func(*logdir.Partition) walk.Visitor { return visitor{r} },
		}
		if j.RecordsValid {
			scan.Depth = walk.Headers
		}
		switch err := scan.Run(ctx, j.Options.Options.Options, []*logdir.Partition{j.Partition}); {
		case errors.Is(err, errNeedsEarlierSegment):
			j.From--
			continue
		case err != nil:
			return nil, err
		case !reviewed && j.coversAllSegments():
			reviewed = true
			if err := j.findCorrections(ctx, r); err != nil {
				return nil, err
			}
			if len(j.wrongEpochs)+len(j.markersToRestore) > 0 {
				continue
			}
		}
		if len(r.UnknownAborts) > 0 && j.WithRemote != nil && j.producersAtStart == nil {
			if err := j.readRemoteProducers(ctx, r.Start); err != nil {
				return nil, err
			}
			if j.producersAtStart != nil {
				continue
			}
		}
		r.LostMarkers, r.OpenTransactions = j.lostMarkers, r.producers.Open()
		return &r.Result, nil
	}
}

func (j *Job) coversAllSegments() bool { return j.From == 0 && j.Until == len(j.Partition.Segments) }

// findCorrections finds the batches with a wrong epoch, and the markers to restore.
func (j *Job) findCorrections(ctx context.Context, r *rewriter) (err error) {
	j.wrongEpochs = r.validator.wrongEpochs(r.OutOfOrderEpochs, r.epochCheckpoint, r.End, j.FillOffsetGaps)
	// In a copy, a run of several batches stays as it is: consumers do not need the leader epoch.
	maps.DeleteFunc(j.wrongEpochs, func(_ batchPosition, wrong epochMismatch) bool { return wrong.Batches > 1 && !j.FillOffsetGaps })
	if !r.sawTransaction || !r.sawDamageOrGap {
		return nil
	}
	if j.lostMarkers, err = txn.LostMarkers(ctx, j.WalkOptions(), j.Partition, j.Coordinator); err != nil {
		return fmt.Errorf("the transactions of %s cannot be followed: %w", j.Partition.Path(), err)
	}
	for _, t := range j.lostMarkers {
		j.GivenOutcomes.decide(j.Partition, t)
	}
	txn.AssignMarkerOffsets(j.lostMarkers)
	for _, t := range j.lostMarkers {
		// The files may give an outcome and yet leave no offset for its marker.
		if !getsMarker(t) && j.GivenOutcomes[TransactionName(j.Partition, t)] == txn.Open {
			t.State = txn.Open
		}
	}
	j.lostMarkers = slices.DeleteFunc(j.lostMarkers, func(t *txn.Transaction) bool { return t.LostMarker.NotNeeded })
	for _, t := range j.lostMarkers {
		if getsMarker(t) {
			j.markersToRestore = append(j.markersToRestore, t)
		}
	}
	slices.SortFunc(j.markersToRestore, func(a, b *txn.Transaction) int { return cmp.Compare(a.LostMarker.Offset, b.LostMarker.Offset) })
	return nil
}
