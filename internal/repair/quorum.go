package repair

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"kseg/format"
	"kseg/internal/cluster"
	"kseg/internal/epoch"
	"kseg/internal/kafka"
	"kseg/internal/logdir"
	"kseg/internal/recovery"
	"kseg/internal/sidefile"
	"kseg/internal/store"
	"kseg/internal/store/overlay"
)

// setMetadata makes the files of the cluster's metadata log.
func (c *sharedFiles) setMetadata(d *recovery.Decision, now time.Time) (err error) {
	c.metadata = map[string]*overlay.Content{sidefile.TopicIDName: contentOf(sidefile.EncodeTopicID(kafka.MetadataTopicID), now)}
	if d.MetadataLog == nil {
		c.reason = "Every node gets a rebuilt metadata log, in which each partition's best replica leads."
		c.metadata[kafka.SnapshotName(d.MetadataOffset, d.MetadataEpoch)] = contentOf(d.MetadataBytes, now)
		for _, kind := range []format.FileKind{format.LogFile, format.IndexFile, format.TimeIndexFile} {
			c.metadata[format.SegmentFileName(d.MetadataOffset, kind)] = contentOf(nil, now)
		}
		return nil
	}
	c.reason = "Every node gets the best metadata log, and records after it that make each partition's best replica lead."
	if node := d.MetadataLog.NodeID(); node >= 0 {
		c.reason = strings.Replace(c.reason, "the best metadata log", fmt.Sprintf("the metadata log of node %d", node), 1)
	}
	for _, snapshot := range d.MetadataLog.KRaftSnapshots {
		if c.metadata[filepath.Base(snapshot.Path)], err = copyOfFile(snapshot.Partition.Files, snapshot.Path); err != nil {
			return err
		}
	}
	for _, segment := range d.MetadataLog.Segments {
		if segment.Offset < d.MetadataOffset {
			if c.metadata[format.SegmentFileName(segment.Offset, format.LogFile)], err = copyUpTo(segment, d.MetadataOffset); err != nil {
				return err
			}
		}
	}
	history, _ := d.MetadataLog.EpochsLenient()
	c.metadata[format.SegmentFileName(d.MetadataOffset, format.LogFile)] = contentOf(d.MetadataBytes, now)
	c.metadata[sidefile.EpochsName] = contentOf(sidefile.EncodeEpochs(history.UpTo(d.MetadataOffset-1).Append(epoch.Entry{Epoch: d.MetadataEpoch, Start: d.MetadataOffset})), now)
	return nil
}

// installMetadata replaces a node's own metadata log and its vote with the cluster's metadata log.
func (p *planner) installMetadata(logDir *logdir.LogDir, from *sharedFiles) error {
	if cluster.HasMetadataLog(logDir) {
		own, err := logDir.Partition(cluster.MetadataDirName)
		if err != nil {
			return err
		}
		for _, segment := range own.Segments {
			p.keptElsewhere[pathKey(segment.Path)] = true
		}
	}
	p.installMetadataAt(store.Join(logDir.Path, cluster.MetadataDirName), from)
	return nil
}

func (p *planner) installMetadataAt(dir string, from *sharedFiles) {
	p.overlay.Mkdir(dir)
	p.recordChange(dir, from.reason)
	for name, content := range from.metadata {
		p.writeContent(store.Join(dir, name), content, from.reason)
	}
}

func contentOf(data []byte, modified time.Time) *overlay.Content {
	content := &overlay.Content{Modified: modified}
	content.Append(data)
	return content
}

// copyUpTo is the part of a segment's file that ends with its last valid batch below an offset.
func copyUpTo(segment *logdir.Segment, offset int64) (*overlay.Content, error) {
	content, err := copyOfFile(segment.Partition.Files, segment.Path)
	if err != nil || segment.Closed() && segment.Next < offset {
		return content, err
	}
	size := int64(0)
	for batch := range segment.ValidBatches(0) {
		if batch.LastOffset < offset {
			size = batch.End()
		}
	}
	content = &overlay.Content{Modified: content.Modified, Source: content.Source}
	content.AppendRange(0, size)
	return content, nil
}

func copyOfFile(files *logdir.Files, path string) (*overlay.Content, error) {
	info, err := files.Stat(path)
	if err != nil {
		return nil, logdir.InputError(path, err)
	}
	content := &overlay.Content{Modified: info.ModTime(), Source: func(ctx context.Context) (store.File, error) { return files.Tree.Open(ctx, path) }}
	content.AppendRange(0, info.Size())
	return content, nil
}
