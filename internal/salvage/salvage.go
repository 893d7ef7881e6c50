// Package salvage answers one question: how do I get back everything that is
// still readable? It writes one partition, whole, to a new directory. It uses rebuild and verify.
package salvage

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"path/filepath"

	"kseg/internal/finding"
	"kseg/internal/input"
	"kseg/internal/logdir"
	"kseg/internal/rebuild"
	"kseg/internal/union"
	"kseg/internal/verify"
)

// Options say where and how to write.
type Options struct {
	rebuild.Options
	rebuild.Target
	// TopicID, if set, replaces the partition's own topic id.
	TopicID string
	// LogStart, if set, replaces the partition's log start offset.
	LogStart *int64
	// SiblingDirs are the log directories under the path that the partition was picked from. Their metadata log and
	// __remote_log_metadata give its topic id, settings and remote leader epochs.
	SiblingDirs []*logdir.LogDir

	// otherReplicas are the replicas that were joined to the partition.
	otherReplicas []*logdir.Partition
	// rebuildIndexes forbids copying a remote segment's indexes. It is set for a second try, if the first did not
	// verify.
	rebuildIndexes bool
}

// Result is what was copied, and what was not.
type Result struct {
	verify.Totals
	Findings []finding.Finding
	// Lost says that data was left behind or was already missing.
	Lost         bool
	LostBytes    int64
	LogEndOffset int64
	// DeletedRecords counts the records that were left out, since they lie below LogStartOffset.
	DeletedRecords, LogStartOffset int64
	// LikelyLogStart, unless it is 0, says that the records below it were copied, though they seem to have been deleted.
	LikelyLogStart int64
	// OffsetsInDoubt says that a batch was copied whose offsets may be wrong.
	OffsetsInDoubt bool
	// EpochsReset says that every batch was given the leader epoch 0, for the topic that Options.TopicID names.
	EpochsReset bool
	// TopicID is empty if the new directory has none.
	TopicID string
}

// Run writes what is readable of one partition to the new directory options.Dir. Several copies of the partition fill
// each other's holes. After an error, the directory has not been made.
func Run(ctx context.Context, options Options, copies ...*logdir.Partition) (*Result, error) {
	var inputs []string
	for _, p := range copies {
		// The directory that a lone file happens to be in is not part of the input.
		if !p.Standalone {
			inputs = append(inputs, p.Dir)
		}
	}
	if err := options.Check(ctx, inputs...); err != nil {
		return nil, err
	}
	joined, err := union.Join(ctx, options.WalkOptions(), copies)
	if err != nil {
		return nil, err
	}
	options.otherReplicas = joined.Others
	result, err := writeCopy(ctx, options, joined.Partition)
	if err != nil {
		return nil, err
	}
	for i, f := range result.Findings {
		if result.Findings[i] = joined.WithoutPositions(f); result.Findings[i].Position != f.Position {
			result.LostBytes = max(0, result.LostBytes-f.Length)
		}
	}
	result.Findings, result.Lost = append(joined.Findings, result.Findings...), result.Lost || joined.Diverged
	return result, nil
}

// writeCopy rebuilds the partition in a hidden directory, verifies that, and gives it its name.
func writeCopy(ctx context.Context, options Options, p *logdir.Partition) (*Result, error) {
	var model fs.FileInfo
	if !p.Standalone {
		model, _ = p.Files.Stat(p.Dir)
	}
	ignoreMisnamedEmptyLogs(p)
	resetEpochs, err := needsEpochReset(ctx, options, p)
	if err != nil {
		return nil, err
	}

	place, err := decideTopicAndStart(ctx, options, p)
	if err != nil {
		return nil, err
	}

	c := &copier{}
	defer func() { c.discard() }()
	job := rebuild.Job{Options: options.Options, Partition: p, Until: len(p.Segments), ResetEpochs: resetEpochs, Tiered: place.tiered, SplitAt: place.logStart}
	outcome, err := job.Run(ctx, func() (_ rebuild.Sink, err error) {
		c.discard()
		if c = (&copier{Result: Result{EpochsReset: resetEpochs, TopicID: place.topicID, LikelyLogStart: place.likelyLogStart}, options: options, partition: p, topicAndStart: place}); !options.DryRun {
			c.stage, err = options.NewStage()
		}
		return c, err
	})
	if err = cmp.Or(err, c.stopErr, p.Files.Failure()); err != nil {
		return nil, err
	}
	if outcome.Batches == 0 && c.Lost || c.lastLogInfo == nil {
		return nil, cmp.Or(c.firstReadErr, fmt.Errorf("%s: holds no valid batch, so nothing was written; kseg verify tells why", p.Path()))
	}
	if err := c.refuseIfAmbiguous(ctx, outcome); err != nil {
		return nil, err
	}
	c.Partitions, c.LogEndOffset = outcome.Partitions, outcome.End
	c.warnOfLosses(outcome)
	if err := c.writeSideFiles(ctx, outcome); err != nil {
		return nil, err
	}
	if options.DryRun {
		return &c.Result, nil
	}
	if err := c.verifyCopy(ctx); err != nil && c.copiedIndexes && ctx.Err() == nil {
		c.discard()
		options.rebuildIndexes = true
		return writeCopy(ctx, options, p)
	} else if err != nil {
		return nil, err
	}
	if err := c.stage.Publish(ctx, model); err != nil {
		return nil, err
	}
	return &c.Result, nil
}

// ignoreMisnamedEmptyLogs stops an empty log with a wrong name from limiting the offsets of the log before it.
func ignoreMisnamedEmptyLogs(p *logdir.Partition) {
	for i := len(p.Segments) - 2; i >= 0; i-- {
		empty := p.Segments[i+1]
		if info, err := p.Files.Stat(empty.Path); err == nil && info.Size() == 0 && runsPast(*p.Segments[i], empty) {
			p.Segments[i].Next = empty.Next
		}
	}
}

// runsPast reports whether a segment has batches at or above the base offset in next's name. A single batch that lies
// wholly above it does not count, since that batch's own offset may be the damaged one.
func runsPast(segment logdir.Segment, next *logdir.Segment) bool {
	segment.Next = next.Next
	beyond := 0
	for b := range segment.ValidBatches(0) {
		if b.LastOffset >= next.Offset {
			if beyond++; beyond > 1 || b.BaseOffset <= next.Offset {
				return true
			}
		}
	}
	return false
}

// verifyCopy verifies the result before it is given its name.
func (c *copier) verifyCopy(ctx context.Context) error {
	options, dir, batches := c.options, c.stage.Dir, c.Batches
	found := input.Resolve(logdir.LocalFiles(ctx), dir)
	problems, read := found.Failures, int64(0)
	err := verify.Run(ctx, options.Options.Options, found, func(report *verify.Report) error {
		read += report.Batches
		problems = append(problems, report.Failures...)
		for _, f := range report.Findings {
			switch {
			case f.Code == finding.OffsetOrder:
				// With the damage around it gone, a batch can look misplaced. The copy is still kept.
				f.File, f.Target = filepath.Join(options.Dir, filepath.Base(f.File)), ""
				f.Message += " It is in the copy: salvage that once more before a broker gets it."
				c.Lost, c.Findings = true, append(c.Findings, f)
			case f.Severity == finding.Error && !f.Has(finding.BatchIntact):
				problems = append(problems, fmt.Errorf("%s at byte %d", f.Code, f.Position))
			}
		}
		return nil
	})
	switch {
	case err != nil:
		return err
	case len(problems) == 0 && read == batches:
		return nil
	}
	problems = append(problems, fmt.Errorf("%d of %d batches", read, batches))
	return fmt.Errorf("%s: the copy did not verify (%w), and was removed; is the input still being written, or the disk failing?", options.Dir, problems[0])
}
