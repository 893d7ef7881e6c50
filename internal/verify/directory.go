package verify

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"kseg/format"
	"kseg/internal/finding"
	"kseg/internal/logdir"
	"kseg/internal/walk"
)

func checkLogDir(ctx context.Context, options Options, dir *logdir.LogDir) (*Report, error) {
	report := &Report{}
	for _, path := range dir.Strangers {
		report.Findings = append(report.Findings,
			finding.New(finding.Stranger, path, "A broker refuses to start on a log directory with a folder that is not named TOPIC-PARTITION."))
	}
	for _, path := range dir.Leftovers {
		report.Findings = append(report.Findings,
			finding.New(finding.Leftover, path, "This directory is not part of the live log, and was not checked. Name it to check it."))
	}
	for _, which := range logdir.Checkpoints {
		switch file := dir.Checkpoint(which); {
		case isMalformed(file.Err):
			report.Findings = append(report.Findings, malformed(finding.New(finding.CheckpointMalformed, file.Path, ""), file.Err, file.Offsets != nil))
		case file.Err != nil:
			report.Failures = append(report.Failures, logdir.InputError(file.Path, file.Err))
		}
	}
	if dir.Bootstrap == "" {
		return report, nil
	}
	return report, report.checkKRaftSnapshot(ctx, options, dir.Files, dir.Bootstrap)
}

// checkKRaftSnapshot adds a snapshot's findings, but not its totals: it is not log.
func (r *Report) checkKRaftSnapshot(ctx context.Context, options Options, files *logdir.Files, path string) error {
	check, err := lookAt(ctx, options, files.KRaftSnapshot(path, r.Partition))
	if err == nil {
		r.Findings, r.Failures = append(r.Findings, check.Findings...), append(r.Failures, check.Failures...)
	}
	return err
}

func (c *partitionCheck) checkDirectory(offsets *walk.Offsets) {
	p := c.Partition
	for _, path := range p.Strangers {
		c.add(p.Finding(finding.Stranger, path, "A broker refuses to start on a partition with such a file that is not named by an offset."))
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
	for _, open := range c.ledger.Open() {
		// Its marker may be among the offsets that are lost.
		if open.LastOffset >= c.lastDamage && !offsets.EndsInDamage {
			message := fmt.Sprintf("Producer %d has had a transaction open since offset %d.", open.ProducerID, open.FirstOffset)
			c.add(p.Finding(finding.OpenTransaction, p.Dir, message).Offsets(open.FirstOffset, open.LastOffset))
		}
	}
	for _, which := range logdir.Checkpoints {
		if offset := p.Checkpointed(which); offset > offsets.End && !c.endIsExplained(offsets) {
			path := p.LogDir.Checkpoint(which).Path
			message := fmt.Sprintf("%s gives %s the offset %d, but its log ends at %d.", filepath.Base(path), filepath.Base(p.Dir), offset, offsets.End)
			c.add(p.Finding(finding.CheckpointAhead, path, message).Offsets(max(0, offsets.End), offset-1))
		}
	}
}

// endIsExplained reports whether a finding already says that the log's end is missing.
func (c *partitionCheck) endIsExplained(offsets *walk.Offsets) bool {
	return offsets.EndsInDamage || slices.ContainsFunc(c.cutShort, func(f finding.Finding) bool { return f.FirstOffset == offsets.End })
}

func (c *partitionCheck) checkSnapshots(offsets *walk.Offsets) {
	p := c.Partition
	reported := p.Given != nil || c.endIsExplained(offsets) || len(c.Failures) > 0
	for _, file := range slices.Backward(p.Snapshots) {
		_, size, corrupt, err := p.Files.ReadSnapshot(file.Path)
		switch {
		case err != nil:
			c.fail(file.Path, err)
		case corrupt != nil:
			c.add(p.CorruptSnapshot(file.Path, size, corrupt))
		case file.Offset > offsets.End && !reported:
			reported = true
			message := fmt.Sprintf("The snapshot was taken at offset %d, but the log ends at %d.", file.Offset, max(0, offsets.End))
			f := p.Finding(finding.SnapshotBeyondEnd, file.Path, message).Offsets(max(0, offsets.End), file.Offset-1)
			if c.active {
				f = f.As(finding.Warning, finding.CopyAgain)
			}
			c.add(f)
		}
	}
}

func (c *partitionCheck) checkTopicID() {
	p := c.Partition
	if _, err := p.TopicID(); isMalformed(err) {
		f := malformed(p.Finding(finding.CheckpointMalformed, p.Metadata, ""), err, false)
		c.add(f.As(finding.Error, finding.RestorePartitionMetadata))
	} else if err != nil {
		c.fail(p.Metadata, err)
	}
}

// malformed completes a finding about a text file. One that kseg could still
// make out is a warning: it may have been spoilt only in copying.
func malformed(f finding.Finding, err error, understood bool) finding.Finding {
	if f.Message = "The broker cannot read the file: " + err.Error() + "."; understood && isMalformed(err) {
		f.Severity = finding.Warning
	}
	return f
}

func isMalformed(err error) bool {
	_, ok := errors.AsType[*logdir.MalformedError](err)
	return ok
}
