package inventory

import (
	"context"
	"path/filepath"
	"slices"

	"kseg/internal/broker/load"
	"kseg/internal/cluster"
	"kseg/internal/kafka"
	"kseg/internal/logdir"
	"kseg/internal/walk"
)

func dirOf(dir *logdir.LogDir) Dir {
	d := Dir{Path: dir.Path, ID: dir.Meta().DirectoryID, CleanShutdownEpoch: cleanShutdownEpoch(dir), HasMetadataLog: cluster.HasMetadataLog(dir), Tiered: dir.UsesTiering()}
	if dir.Bootstrap != "" {
		d.BootstrapName = filepath.Base(dir.Bootstrap)
	}
	return d
}

func quorumOf(partitions []*logdir.Partition) (q Quorum) {
	for _, p := range partitions {
		if filepath.Base(p.Dir) != cluster.MetadataDirName {
			continue
		}
		// verify reports a file that cannot be parsed.
		vote, _ := p.QuorumState()
		q.Epoch, q.Dynamic = max(q.Epoch, vote.Epoch), q.Dynamic || vote.Epoch > 0 && len(vote.Voters) == 0
		for _, snapshot := range p.KRaftSnapshots {
			offset, epoch, _ := kafka.ParseSnapshotName(filepath.Base(snapshot.Path))
			q.Offset, q.Epoch = max(q.Offset, offset), max(q.Epoch, epoch)
		}
	}
	return q
}

// HasDirectory reports whether one of the node's log directories has this directory.id.
func (n *Node) HasDirectory(id string) bool {
	return slices.ContainsFunc(n.Dirs, func(d Dir) bool { return d.ID == id })
}

// MetadataDir is the log directory in which the node has its metadata log, or by default would.
func (n *Node) MetadataDir() Dir {
	return n.Dirs[max(0, slices.IndexFunc(n.Dirs, func(d Dir) bool { return d.HasMetadataLog }))]
}

// SummariseMetadataLog gives what an inventory would say of a node that has this metadata log.
func SummariseMetadataLog(ctx context.Context, options walk.Options, p *logdir.Partition) (*Replica, *Metadata, error) {
	state, err := replayMetadata(ctx, options, load.Startup{}, p)
	return replicaOf(p, nil), state, err
}
