package repair

import (
	"context"
	"fmt"
	"path/filepath"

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

// installMetadata puts the cluster's metadata log in the place of a node's own, and of its vote.
func (p *planner) installMetadata(n *cluster.Node, d *recovery.Decision) error {
	logDir := recovery.MetadataDir(n)
	to := &logdir.Partition{Dir: store.Join(logDir.Path, cluster.MetadataDirName)}
	reason := "Every node gets a rebuilt metadata log, in which each partition's best replica leads."
	if d.Log != nil {
		reason = fmt.Sprintf("Every node gets the metadata log of node %d, and records after it that make each partition's best replica lead.", d.Log.NodeID())
	}
	if cluster.HasMetadataLog(logDir) {
		own, err := logDir.Partition(cluster.MetadataDirName)
		if err != nil {
			return err
		}
		for _, segment := range own.Segments {
			p.keptElsewhere[key(segment.Path)] = true
		}
	}
	p.overlay.Mkdir(to.Dir)
	p.note(to.Dir, reason)
	p.put(to.Child(sidefile.TopicIDName), sidefile.EncodeTopicID(kafka.MetadataTopicID), reason)
	if d.Log == nil {
		p.put(to.Child(fmt.Sprintf("%020d-%010d.checkpoint", d.Offset, d.Epoch)), d.Data, reason)
		p.putEmptySegment(to, d.Offset, reason)
		return nil
	}
	for _, snapshot := range d.Log.KRaftSnapshots {
		if err := p.copyLog(snapshot, to.Child(filepath.Base(snapshot.Path)), false, reason); err != nil {
			return err
		}
	}
	for i, segment := range d.Log.Segments {
		if last := i+1 == len(d.Log.Segments) || d.Log.Segments[i+1].Offset >= d.Offset; segment.Offset < d.Offset {
			if err := p.copyLog(segment, to.SegmentPath(segment.Offset, format.LogFile), last, reason); err != nil {
				return err
			}
		}
	}
	p.put(to.SegmentPath(d.Offset, format.LogFile), d.Data, reason)
	history, _ := d.Log.EpochsLenient()
	p.put(to.Child(sidefile.EpochsName), sidefile.EncodeEpochs(history.UpTo(d.Offset-1).Append(epoch.Entry{Epoch: d.Epoch, Start: d.Offset})), reason)
	return nil
}

// copyLog copies a file of the chosen log. Of the last segment it leaves out what follows the last batch.
func (p *planner) copyLog(segment *logdir.Segment, path string, last bool, reason string) error {
	files := segment.Partition.Files
	info, err := files.Stat(segment.Path)
	if err != nil {
		return logdir.InputError(segment.Path, err)
	}
	size := info.Size()
	if last {
		size = 0
		for batch := range segment.ValidBatches(0) {
			size = batch.End()
		}
	}
	content := &overlay.Content{Modified: info.ModTime(), Source: func(ctx context.Context) (store.File, error) { return files.Tree.Open(ctx, segment.Path) }}
	content.Take(0, size)
	p.overlay.Write(path, content)
	p.note(path, reason)
	return nil
}
