package verify

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"kseg/format"
	"kseg/index"
	"kseg/internal/finding"
	"kseg/internal/logdir"
	"kseg/internal/sidefile"
	"kseg/internal/walk"
)

func checkLogDir(ctx context.Context, options Options, dir *logdir.LogDir) (*Report, error) {
	report := &Report{}
	if f, unfinished := dir.UnfinishedPlan(); unfinished {
		report.Findings = append(report.Findings, f)
	}
	for _, path := range dir.UnexpectedEntries {
		f := finding.New(finding.Stranger, path, "A broker refuses to start on a log directory with a subdirectory that is not named TOPIC-PARTITION.")
		report.Findings = append(report.Findings, f.WithIf(dir.HasBrokerFiles, finding.StopsBroker))
	}
	for _, path := range dir.Leftovers {
		report.Findings = append(report.Findings, leftoverFinding(path))
	}
	for _, which := range sidefile.Checkpoints {
		switch file := dir.Checkpoint(which); {
		case sidefile.IsMalformed(file.Err):
			report.Findings = append(report.Findings, malformedCheckpointFinding(which, file))
		case file.Err != nil:
			report.Failures = append(report.Failures, logdir.InputError(file.Path, file.Err))
		}
	}
	if dir.Bootstrap == "" {
		return report, nil
	}
	return report, report.checkKRaftSnapshot(ctx, options, dir.Files, dir.Bootstrap, finding.InBootstrap)
}

func leftoverFinding(path string) finding.Finding {
	name, _ := format.ParseDirName(filepath.Base(path))
	f := finding.New(finding.Leftover, path, "The broker will delete this directory. Its records were not checked; name it to check them.")
	switch f.Topic, f.Partition = name.Topic, name.Partition; name.State {
	case logdir.FutureDir:
		f.Message = "The partition was being moved to this log directory. The broker goes on with the move, or finishes it at start."
	case logdir.StrayDir:
		f.Message = "The broker has set this directory aside. Its records were not checked; name it to check them."
		return f.With(finding.SetAside)
	}
	return f
}

func malformedCheckpointFinding(which sidefile.Checkpoint, file *logdir.OffsetFile) finding.Finding {
	f := finding.New(finding.CheckpointMalformed, file.Path, logdir.MalformedMessage(file.Err))
	var consequence string
	condition := finding.FailsAfterStart
	switch _, badNumber := errors.AsType[*sidefile.NumberError](file.Err); {
	case which == sidefile.CleanerOffsets && !badNumber:
		consequence = "It comes up, but takes the log directory offline as soon as its log cleaner runs."
	case !badNumber:
		return f
	case which == sidefile.CleanerOffsets:
		consequence, condition = "Its log cleaner ignores it, and cleans every partition from the start.", finding.Harmless
	case which == sidefile.RecoveryPoints:
		consequence, condition = "It ignores it, and after a crash recovers every segment.", finding.Harmless
	case which == sidefile.LogStartOffsets:
		consequence, condition = "It ignores it, and serves deleted records again.", finding.IgnoredAtStart
	default:
		consequence = "It comes up, but fails to become leader or follower for the partitions of this log directory."
	}
	f.Message += " " + consequence
	return f.With(condition)
}

// checkKRaftSnapshot adds a snapshot's findings, but not its totals: it is not part of the log.
func (r *Report) checkKRaftSnapshot(ctx context.Context, options Options, files *logdir.Files, path string, which finding.Condition) error {
	check, err := checkOne(ctx, options, files.KRaftSnapshot(path, r.Partition))
	if err != nil {
		return err
	}
	for _, f := range check.Findings {
		r.Findings = append(r.Findings, f.WithIf(f.IsDamage(), which))
	}
	r.Failures = append(r.Failures, check.Failures...)
	return nil
}

// checkDirectory reports a partition's unexpected and leftover files, its open transactions, and checkpoints beyond its
// end.
func (c *partitionCheck) checkDirectory(offsets *walk.Offsets) {
	p := c.Partition
	for _, path := range p.UnexpectedEntries {
		f := p.Finding(finding.Stranger, path, "A broker refuses to start on a partition with such a file that is not named by an offset.")
		// The broker reads an offset up to the first dot.
		digits, _, _ := strings.Cut(filepath.Base(path), ".")
		c.add(f.WithIf(p.LogDir != nil && p.LogDir.HasBrokerFiles && (digits == "" || strings.Trim(digits, "0123456789") != ""), finding.StopsBroker))
	}
	if len(p.Leftovers) > 0 {
		message := "This file is not part of the live log; the broker will delete it."
		if len(p.Leftovers) > 1 {
			message = fmt.Sprintf("This file and %d more are not part of the live log; the broker will delete them.", len(p.Leftovers)-1)
		}
		c.add(p.Finding(finding.Leftover, p.Leftovers[0], message))
	}
	for _, segment := range p.Segments {
		if segment.State == format.Swap {
			c.add(segment.Finding(finding.SwapPending, "Compaction was interrupted. This file was read in place of the segments that it replaces."))
		}
	}
	for _, open := range c.ongoingTxns.Open() {
		// Its marker may be among the offsets that are lost.
		if open.LastOffset >= c.afterLastDamage && !offsets.EndsInDamage {
			message := fmt.Sprintf("Producer %d has had a transaction open since offset %d.", open.ProducerID, open.FirstOffset)
			c.add(p.Finding(finding.OpenTransaction, p.Dir, message).Offsets(open.FirstOffset, open.LastOffset))
		}
	}
	if c.endIsExplained(offsets) {
		return
	}
	if f, lost := p.HighWatermarkBeyond(offsets.End); lost {
		c.add(f)
		return
	}
	for _, which := range sidefile.Checkpoints {
		if offset := p.Checkpointed(which); offset > offsets.End {
			message := fmt.Sprintf("%s gives %s the offset %d, but its log ends at %d.", which.Name(), p.Name(), offset, offsets.End)
			c.add(p.Finding(finding.CheckpointAhead, p.LogDir.Checkpoint(which).Path, message).Offsets(max(0, offsets.End), offset-1))
		}
	}
}

// endIsExplained reports whether an error already says that the log's end is missing.
func (c *partitionCheck) endIsExplained(offsets *walk.Offsets) bool {
	return offsets.EndsInDamage || slices.ContainsFunc(c.cutShortFindings, func(f finding.Finding) bool {
		return f.FirstOffset == offsets.End && f.Severity == finding.Error
	})
}

func (c *partitionCheck) checkProducerSnapshots(offsets *walk.Offsets) {
	p := c.Partition
	reported := p.RequestedFile != nil || c.endIsExplained(offsets) || len(c.Failures) > 0
	for _, file := range slices.Backward(p.Snapshots) {
		producers, size, corrupt, err := p.Files.ReadSnapshot(file.Path)
		if slices.ContainsFunc(producers, func(p index.Producer) bool { return p.OpenTransactionStart >= 0 }) {
			c.forecastInput.SnapshotHasOpenTxn = true
		}
		switch {
		case err != nil:
			c.addReadFailure(file.Path, err)
		case corrupt != nil:
			// A kill between the file's creation and its one write leaves it empty.
			unflushed := size == 0 && p.RunningOrCrashed() && file.Offset >= p.Checkpointed(sidefile.RecoveryPoints)
			c.add(p.CorruptSnapshotFinding(file.Path, size, corrupt).WithIf(unflushed, finding.Unflushed))
		case file.Offset <= offsets.End:
			c.EndState.AddSnapshot(file.Offset, producers)
		case !reported:
			reported = true
			c.add(p.SnapshotBeyond(file, offsets.End))
		}
	}
}

func (c *partitionCheck) checkTopicID() {
	p := c.Partition
	var err error
	if c.forecastInput.TopicID, err = p.TopicID(); sidefile.IsMalformed(err) {
		c.add(p.Finding(finding.CheckpointMalformed, p.TopicIDFile, logdir.MalformedMessage(err)).With(finding.PartitionMetadata))
	} else if err != nil {
		c.addReadFailure(p.TopicIDFile, err)
	}
}
