package salvage

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"kseg/decode/schema"
	"kseg/format"
	"kseg/internal/cluster"
	"kseg/internal/finding"
	"kseg/internal/input"
	"kseg/internal/kafka"
	"kseg/internal/logdir"
	"kseg/internal/rebuild"
	"kseg/internal/replay/metadata"
	"kseg/internal/sidefile"
	"kseg/internal/store"
	"kseg/internal/verify"
)

// writeSideFiles writes the files that belong to no segment. writeEpochs needs the topic id, so that comes first.
func (c *copier) writeSideFiles(ctx context.Context, outcome *rebuild.Outcome) error {
	if err := c.writeTopicID(ctx); err != nil {
		return err
	}
	if err := c.writeEpochs(ctx, outcome); err != nil {
		return err
	}
	if err := c.copyRaftFiles(ctx); err != nil {
		return err
	}
	return c.partition.Files.Failure()
}

// writeEpochs makes leader-epoch-checkpoint from the batches, and from the old file where there are none.
func (c *copier) writeEpochs(ctx context.Context, outcome *rebuild.Outcome) (err error) {
	p := c.partition
	path := p.Whole().EpochsFile
	old, complete := p.EpochsLenient()
	for _, run := range outcome.OutOfOrder {
		f := run.Finding()
		f.Message += " They were copied unchanged."
		c.Findings = append(c.Findings, f.With(finding.CopiedWithFault))
	}
	rising := outcome.Epochs
	if at := slices.IndexFunc(rising, func(run verify.EpochRun) bool { return run.Contradicts(old) }); at >= 0 {
		message := fmt.Sprintf("The batches from offset %d on have leader epoch %d, which this file does not give them. The new one follows the batches.",
			rising[at].FirstOffset, rising[at].Epoch)
		f := p.Finding(finding.EpochCheckpointMismatch, path, message).Offsets(rising[at].FirstOffset, rising[at].LastOffset)
		c.Findings = append(c.Findings, f.With(finding.CopiedWithFault))
	}
	if f, lost := rebuild.EpochsLost(p); lost && p.RequestedFile == nil && len(rising) > 0 && (!complete || len(old) == 0 || old[0].Start > f.LastOffset) {
		var known bool
		beside := logdir.Found{Partitions: []*logdir.Partition{p}, LogDirs: c.options.Beside}
		if old, known, err = rebuild.WithRemoteEpochs(ctx, c.options.Walk(), beside, p, c.TopicID, old); err != nil {
			return err
		}
		if !known && (!complete || len(old) == 0) {
			c.Findings, c.EpochsLost = append(c.Findings, f), true
		}
	}
	return c.write(sidefile.EpochsName, sidefile.EncodeEpochs(rebuild.MergeEpochs(old, rising, outcome.End)), path)
}

// writeTopicID makes partition.metadata, without which a broker sets the partition aside.
func (c *copier) writeTopicID(ctx context.Context) (err error) {
	whole := c.partition.Whole()
	own, unread := whole.TopicID()
	if unread != nil && !rebuild.IsCorrupt(unread) {
		return logdir.InputError(whole.TopicIDFile, unread)
	}
	if c.TopicID = cmp.Or(c.options.TopicID, own); c.TopicID == "" {
		if c.TopicID, err = c.topicIDInImage(ctx); err != nil {
			return err
		}
	}
	if c.TopicID != "" {
		return c.write(sidefile.TopicIDName, sidefile.EncodeTopicID(c.TopicID), whole.TopicIDFile)
	}
	if unread != nil {
		f := c.partition.Finding(finding.CheckpointMalformed, whole.TopicIDFile, "The file was not copied: "+logdir.Cause(unread).Error()+".")
		c.Findings = append(c.Findings, f.With(finding.PartitionMetadata).With(finding.FileIgnored))
	}
	return nil
}

// topicIDInImage asks the metadata log beside the partition, or on another of the disks given. The name of a deleted
// partition may be another topic's by now, so that one is never looked up.
func (c *copier) topicIDInImage(ctx context.Context) (string, error) {
	p := c.partition
	dir := store.Absolute(p.Dir)
	switch name, _ := format.ParseDirName(filepath.Base(dir)); {
	case p.Topic == "" || name.State == "delete":
		return "", nil
	case schema.Topic(p.Topic) == schema.Metadata:
		return kafka.MetadataTopicID, nil
	}
	beside := input.Resolve(p.Files, store.Join(store.Parent(dir), cluster.MetadataDirName))
	disks, err := cluster.New(logdir.Found{Partitions: beside.Partitions, LogDirs: c.options.Beside})
	if err != nil {
		return "", err
	}
	image, err := metadata.Hints(ctx, c.options.Walk(), disks)
	if err != nil || image.Topic(p.Topic) == nil {
		return "", err
	}
	return image.Topic(p.Topic).ID.String(), nil
}

// copyRaftFiles copies the metadata log's files that cannot be rebuilt, if they are valid.
func (c *copier) copyRaftFiles(ctx context.Context) error {
	p := c.partition
	if p.QuorumStateFile != "" {
		data, err := p.Files.ReadFile(p.QuorumStateFile)
		if err != nil {
			return logdir.InputError(p.QuorumStateFile, err)
		}
		if err := c.write(filepath.Base(p.QuorumStateFile), data, p.QuorumStateFile); err != nil {
			return err
		}
	}
	for _, snapshot := range p.KRaftSnapshots {
		if err := c.copyKRaftSnapshot(ctx, snapshot); err != nil {
			return err
		}
	}
	return nil
}

func (c *copier) copyKRaftSnapshot(ctx context.Context, snapshot *logdir.Segment) error {
	valid, size := true, int64(0)
	found := logdir.Found{Partitions: []*logdir.Partition{c.partition.Files.KRaftSnapshot(snapshot.Path, c.partition)}}
	err := verify.Run(ctx, c.options.Options.Options, found, func(report *verify.Report) error {
		size = report.Bytes
		for _, err := range report.Failures {
			valid = false
			c.Failure(err)
		}
		for _, f := range report.Findings {
			if f.IsDamage() {
				f.Message += " The snapshot was not copied."
				valid, c.Lost, c.Findings = false, true, append(c.Findings, f)
			}
		}
		return c.fatal
	})
	if err != nil || !valid || c.options.DryRun {
		return err
	}
	source, err := snapshot.Open()
	if err != nil {
		return logdir.InputError(snapshot.Path, err)
	}
	defer source.Close()
	ranges := source.Ranges()
	defer ranges.Close()
	file, err := c.stage.Create(strings.TrimSuffix(filepath.Base(snapshot.Path), ".gz"))
	if err != nil {
		return err
	}
	defer file.Abandon()
	if err := ranges.CopyTo(file, 0, size); err != nil {
		return err
	}
	return file.Finish(source.Info)
}
