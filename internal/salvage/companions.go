package salvage

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"kseg/internal/finding"
	"kseg/internal/logdir"
	"kseg/internal/verify"
)

// writeEpochs makes leader-epoch-checkpoint from the batches, as recovery does.
func (c *copier) writeEpochs() error {
	path := c.partition.Whole().EpochCheckpoint
	// The old file only breaks ties, so it does not matter why it might be unreadable.
	text, _ := c.partition.Files.ReadFile(path)
	old, _ := logdir.ParseEpochs(string(text))
	rising, strays := c.epochs.Split(old)
	for _, run := range strays {
		if run.Batches == 1 && len(c.drop) == 0 {
			c.strays = append(c.strays, run)
			continue
		}
		f := run.Finding()
		f.Message += " They were copied all the same."
		c.Findings = append(c.Findings, f.As(finding.Warning, finding.CompareWithReplica))
	}
	if at := slices.IndexFunc(rising, func(run verify.EpochRun) bool { return run.Contradicts(old) }); at >= 0 {
		message := fmt.Sprintf("The batches from offset %d on have leader epoch %d, which this file does not give them. The new one goes by the batches.",
			rising[at].FirstOffset, rising[at].Epoch)
		f := c.partition.Finding(finding.EpochCheckpointMismatch, path, message).Offsets(rising[at].FirstOffset, rising[at].LastOffset)
		c.Findings = append(c.Findings, f.As(finding.Warning, finding.CompareWithReplica))
	}
	entries := make([]logdir.EpochEntry, len(rising))
	for i, run := range rising {
		entries[i] = logdir.EpochEntry{Epoch: run.Epoch, Start: run.FirstOffset}
	}
	return c.stage.write(logdir.EpochCheckpointName, logdir.EncodeEpochs(entries), path, c.model)
}

// copyCompanions copies the files that cannot be rebuilt from the log, if they are sound.
func (c *copier) copyCompanions() error {
	p := c.partition
	paths := []string{p.QuorumState}
	whole := p.Whole()
	if _, err := whole.TopicID(); err == nil {
		paths = append(paths, whole.Metadata)
	} else {
		f := p.Finding(finding.CheckpointMalformed, whole.Metadata, "The file was not copied: "+logdir.Cause(err).Error()+".")
		c.Findings = append(c.Findings, f.As(finding.Warning, finding.RestorePartitionMetadata))
	}
	for _, path := range paths {
		if path == "" {
			continue
		}
		data, err := c.partition.Files.ReadFile(path)
		if err != nil {
			return logdir.InputError(path, err)
		}
		if err := c.stage.write(filepath.Base(path), data, path, c.model); err != nil {
			return err
		}
	}
	for _, snapshot := range p.KRaftSnapshots {
		if err := c.copyKRaftSnapshot(snapshot); err != nil {
			return err
		}
	}
	return nil
}

func (c *copier) copyKRaftSnapshot(snapshot *logdir.Segment) error {
	sound, size := true, int64(0)
	found := logdir.Found{Partitions: []*logdir.Partition{c.partition.Files.KRaftSnapshot(snapshot.Path, c.partition)}}
	err := verify.Run(c.ctx, c.options.Options, found, func(report *verify.Report) error {
		size = report.Bytes
		for _, err := range report.Failures {
			sound = false
			c.Failure(err)
		}
		for _, f := range report.Findings {
			if f.Severity == finding.Error && f.Code != finding.OverLimit {
				f.Message += " The snapshot was not copied."
				sound, c.Lost, c.Findings = false, true, append(c.Findings, f)
			}
		}
		return c.fatal
	})
	if err != nil || !sound || c.options.DryRun {
		return err
	}
	source, err := snapshot.Open()
	if err != nil {
		return logdir.InputError(snapshot.Path, err)
	}
	defer source.Close()
	ranges := source.Ranges()
	defer ranges.Close()
	file, err := c.stage.create(strings.TrimSuffix(filepath.Base(snapshot.Path), ".gz"))
	if err != nil {
		return err
	}
	defer file.abandon()
	if err := ranges.CopyTo(file, 0, size); err != nil {
		return err
	}
	return file.finish(source.Info)
}
