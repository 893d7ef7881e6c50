package salvage

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"kseg/decode/schema"
	"kseg/format"
	"kseg/internal/cluster"
	"kseg/internal/epoch"
	"kseg/internal/finding"
	"kseg/internal/input"
	"kseg/internal/kafka"
	"kseg/internal/logdir"
	"kseg/internal/rebuild"
	"kseg/internal/replay/metadata"
	"kseg/internal/replay/remote"
	"kseg/internal/sidefile"
	"kseg/internal/store"
	"kseg/internal/verify"
)

// writeSideFiles writes the files that belong to no segment.
func (c *copier) writeSideFiles(ctx context.Context, outcome *rebuild.Result) error {
	if err := c.writeTopicID(); err != nil {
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
func (c *copier) writeEpochs(ctx context.Context, outcome *rebuild.Result) error {
	p := c.partition
	path := p.Whole().EpochsFile
	if c.EpochsReset {
		return c.write(sidefile.EpochsName, c.encodeEpochs(nil, outcome), path)
	}
	old, complete := p.EpochsLenient()
	for _, run := range outcome.OutOfOrderEpochs {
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
	if f, lost := rebuild.EpochsLostFinding(p); lost && c.topicAndStart.tiered && len(rising) > 0 && (!complete || len(old) == 0 || old[0].Start > f.LastOffset) {
		remoteLog, err := remote.ReadFound(ctx, c.options.WalkOptions(), logdir.Found{Partitions: []*logdir.Partition{p}, LogDirs: c.options.SiblingDirs})
		if err != nil {
			return err
		}
		var known bool
		old, known = rebuild.WithRemoteEpochs(remoteLog, c.TopicID, p.Number, old)
		// On a running broker, log-start-offset-checkpoint lags behind leader-epoch-checkpoint.
		if _, _, onlyRemote := p.OffsetsBelowLocal(); !known && (!complete || len(old) == 0 || onlyRemote && p.CleanShutdown()) {
			f.Message += " A broker would delete their segments from tiered storage. " + remoteOrLogStartAdvice(p)
			return &Refusal{[]finding.Finding{f}}
		}
	}
	return c.write(sidefile.EpochsName, c.encodeEpochs(old, outcome), path)
}

// encodeEpochs moves the first entry up past the records that were left out, as the broker does.
func (c *copier) encodeEpochs(old epoch.History, outcome *rebuild.Result) []byte {
	entries := rebuild.MergeEpochs(old, outcome.Epochs, outcome.End)
	if c.topicAndStart.logStart > 0 {
		entries = rebuild.EpochsFrom(entries, c.LogStartOffset)
	}
	return sidefile.EncodeEpochs(entries)
}

// writeTopicID makes partition.metadata, without which a broker sets the partition aside.
func (c *copier) writeTopicID() error {
	whole := c.partition.Whole()
	if c.TopicID != "" {
		return c.write(sidefile.TopicIDName, sidefile.EncodeTopicID(c.TopicID), whole.TopicIDFile)
	}
	if _, unread := whole.TopicID(); unread != nil {
		f := c.partition.Finding(finding.CheckpointMalformed, whole.TopicIDFile, "The file was not copied: "+logdir.Cause(unread).Error()+".")
		c.Findings = append(c.Findings, f.With(finding.PartitionMetadata).With(finding.FileIgnored))
	}
	return nil
}

// topicIDInImage asks the metadata log beside the partition, or on another of the disks given. The name of a deleted
// partition may belong to another topic by now, so such a partition is never looked up.
func topicIDInImage(ctx context.Context, options Options, p *logdir.Partition) (string, error) {
	switch name, _ := format.ParseDirName(filepath.Base(store.Absolute(p.Dir))); {
	case p.Topic == "" || name.State == logdir.DeleteDir:
		return "", nil
	case schema.Topic(p.Topic) == schema.Metadata:
		return kafka.MetadataTopicID, nil
	}
	image, err := readImage(ctx, options, p)
	if err != nil {
		return "", err
	}
	return image.TopicID(p.Topic), nil
}

// readImage replays the metadata log beside the partition or in SiblingDirs. The image is empty if there is none.
func readImage(ctx context.Context, options Options, p *logdir.Partition) (*metadata.Image, error) {
	beside := input.Resolve(p.Files, store.Join(store.Parent(store.Absolute(p.Dir)), cluster.MetadataDirName))
	disks, err := cluster.New(logdir.Found{Partitions: beside.Partitions, LogDirs: options.SiblingDirs})
	if err != nil {
		return nil, err
	}
	return metadata.ImageOrEmpty(ctx, options.WalkOptions(), disks)
}

// needsEpochReset reports whether the log goes into a topic whose leader epoch may be below the log's last.
// That leader would write falling epochs, and its followers would never catch up.
func needsEpochReset(ctx context.Context, options Options, p *logdir.Partition) (bool, error) {
	id, given := kafka.ParseUUID(options.TopicID)
	// decideTopicAndStart reports a file that cannot be read.
	own, _ := p.Whole().TopicID()
	history, _ := p.EpochsLenient()
	last := max(p.LogEnd().Epoch, history.Last())
	if !given || own == options.TopicID || last <= 0 {
		return false, nil
	}
	image, err := readImage(ctx, options, p)
	if err != nil {
		return false, err
	}
	if topic := image.TopicByID(id); topic != nil && topic.Partition(p.Number) != nil {
		return topic.Partition(p.Number).LeaderEpoch < last, nil
	}
	// A tiered log that has only lost its id needs its epochs: a broker deletes the remote segments of the epochs that
	// it lacks.
	return own != "" || p.LogDir == nil || !p.LogDir.UsesTiering(), nil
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
		return c.stopErr
	})
	if err != nil || !valid || c.options.DryRun {
		return err
	}
	source, err := snapshot.Open()
	if err != nil {
		return logdir.InputError(snapshot.Path, err)
	}
	defer source.Close()
	ranges := source.NewRangeReader()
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
