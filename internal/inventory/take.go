package inventory

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"kseg/decode/schema"
	"kseg/format"
	"kseg/internal/agree"
	"kseg/internal/cluster"
	"kseg/internal/epoch"
	"kseg/internal/finding"
	"kseg/internal/logdir"
	"kseg/internal/plan"
	"kseg/internal/replay/metadata"
	"kseg/internal/sidefile"
	"kseg/internal/store"
	"kseg/internal/verify"
)

// Take verifies one node by itself, as if no other were at hand. partitions may include those of other nodes.
func Take(ctx context.Context, options verify.Options, of *cluster.Node, partitions []*logdir.Partition) (*Node, error) {
	found := logdir.Found{LogDirs: of.Dirs}
	for _, p := range partitions {
		if slices.Contains(of.Dirs, p.LogDir) {
			found.Partitions = append(found.Partitions, p)
		}
	}
	n := &Node{ID: of.ID, ClusterID: of.ClusterID, KRaft: of.IsKRaft(), TakenAt: options.Now.UnixMilli()}
	for _, dir := range of.Dirs {
		n.Running = n.Running || isLocked(store.Join(dir.Path, plan.LockName))
		n.Dirs = append(n.Dirs, dirOf(dir))
	}
	options.Startup = options.Startup.OfNode(of.ID)
	result, err := verify.Check(ctx, options, found)
	if err != nil {
		return nil, err
	}
	var image *metadata.Image
	for _, forecast := range result.Forecasts {
		image = cmp.Or(image, forecast.Image)
	}
	transactions, logs := n.addVerifyResult(result)
	options.Progress, n.Quorum = nil, quorumOf(found.Partitions)
	strays, err := n.addStrays(ctx, options, of.Dirs)
	if err != nil {
		return nil, err
	}
	summary, err := agree.Summarise(ctx, options.Options, image, append(logs, strays...))
	if err != nil {
		return nil, err
	}
	n.Logs = func() (*agree.Summary, error) { return summary, nil }
	state, err := readMetadata(ctx, options.Options, options.Startup, of.MetadataDir())
	if err != nil {
		return nil, err
	}
	n.markTopicsInMetadata(state)
	n.addHolesAtLogStarts()
	n.Metadata = func() (*Metadata, error) { return state, nil }
	n.Clients = func() (*Clients, error) { return readClients(ctx, options.Options, found, transactions) }
	return n, ctx.Err()
}

// cleanShutdownEpoch is the broker epoch that a clean shutdown left, or -1. Like CleanShutdownFileHandler, it treats a
// file that it cannot read as an unclean shutdown.
func cleanShutdownEpoch(dir *logdir.LogDir) int64 {
	content := struct{ BrokerEpoch int64 }{-1}
	if !dir.CleanShutdown {
		return -1
	}
	if data, err := dir.Files.ReadFile(store.Join(dir.Path, sidefile.CleanShutdownName)); err != nil || json.Unmarshal(data, &content) != nil {
		return -1
	}
	return content.BrokerEpoch
}

// addVerifyResult takes over verify's result, and returns each partition's last transactions and its log.
func (n *Node) addVerifyResult(result *verify.Result) (transactions []Transaction, logs []agree.Log) {
	n.Totals, n.NotChecked = result.Totals, result.NotChecked
	for _, forecast := range result.Forecasts {
		// The reports have the consequences and the failures.
		forecast.Image, forecast.Consequences, forecast.Failures = nil, nil, nil
		n.Forecasts = append(n.Forecasts, forecast)
	}
	for _, report := range result.Reports {
		n.Findings = append(n.Findings, report.Findings...)
		for _, err := range report.Failures {
			n.Failures = append(n.Failures, err.Error())
		}
		p := report.Partition
		if p == nil || p.RequestedFile != nil || !p.HasPlainName() {
			n.addMissingReplicas(report.Findings)
			continue
		}
		r := replicaOf(p, report.Findings)
		r.Damaged, r.AfterLastPause = r.Damaged || len(report.Failures) > 0, report.AfterLastPause
		n.Replicas, logs = append(n.Replicas, r), append(logs, report.AsLog())
		for _, t := range report.LastTransactions {
			transactions = append(transactions, Transaction{p.Topic, p.Number, t.ProducerID, string(t.State), t.FirstOffset, t.LastOffset})
		}
	}
	return transactions, logs
}

func (n *Node) addMissingReplicas(findings []finding.Finding) {
	for _, f := range findings {
		if f.Code == finding.PartitionMissing && f.Severity == finding.Error {
			r := AbsentReplica(f.Topic, f.Partition)
			r.Dir, r.Missing, r.HighWatermark = f.File, true, f.LastOffset+1
			n.Replicas = append(n.Replicas, r)
		}
	}
}

// AbsentReplica is the replica of a node that has no directory for it.
func AbsentReplica(topic string, partition int32) *Replica {
	return &Replica{Topic: topic, Partition: partition, End: epoch.OffsetAndEpoch{Epoch: epoch.None}, HighWatermark: -1, LastTime: -1}
}

// addStrays verifies the directories that the broker has set aside, since a plan may bring them back.
func (n *Node) addStrays(ctx context.Context, options verify.Options, dirs []*logdir.LogDir) (logs []agree.Log, err error) {
	var strays logdir.Found
	for _, dir := range dirs {
		// The forecast lists them too, and reports the error.
		listed, _ := dir.PartitionsEndingIn(logdir.StrayDir)
		strays.Partitions = append(strays.Partitions, listed...)
	}
	err = verify.Run(ctx, options, strays, func(report *verify.Report) error {
		r := replicaOf(report.Partition, report.Findings)
		r.Stray, r.HighWatermark = true, -1
		n.Replicas, logs = append(n.Replicas, r), append(logs, report.AsLog())
		return nil
	})
	return logs, err
}

// replicaOf sums up a partition's directory. It leaves out what it cannot read, since verify has reported that.
func replicaOf(p *logdir.Partition, findings []finding.Finding) *Replica {
	r := AbsentReplica(p.Topic, p.Number)
	r.TopicID, _ = p.TopicID()
	r.Source, r.CheckpointedStart = p, max(0, p.Checkpointed(sidefile.LogStartOffsets))
	r.CleanedUpTo = max(0, p.Checkpointed(sidefile.CleanerOffsets))
	r.Dir, r.Compacted, r.HighWatermark = p.Dir, p.Compacted(), p.Checkpointed(sidefile.HighWatermarks)
	r.Start, r.End = max(0, p.LogStart()), p.LogEnd()
	if r.End.Offset = max(0, r.End.Offset); r.Start > r.End.Offset && len(p.Segments) > 0 {
		r.Start = p.Segments[0].Offset
	}
	r.Start = min(r.Start, r.End.Offset)
	r.Epochs, _ = p.EpochsLenient()
	if last, found := p.LastBatch(); found {
		if r.LastTime = last.MaxTimestamp; r.Epochs.At(last.LastOffset) != r.End.Epoch {
			r.Epochs = epochsInBatches(p)
		}
	}
	for _, s := range p.Segments {
		segment := Segment{s.Offset, -1, -1}
		if info, err := p.Files.Stat(s.Path); err == nil {
			segment.Bytes = info.Size()
		}
		if first, found := s.FirstBatch(func(*format.Header) bool { return true }); found {
			// The cleaner may have replaced the base timestamp by none, or by its delete horizon.
			if segment.Time = min(first.BaseTimestamp, first.MaxTimestamp); segment.Time < 0 {
				segment.Time = first.MaxTimestamp
			}
		}
		r.Segments = append(r.Segments, segment)
	}
	var holes, unconfirmed []cluster.Range
	for _, f := range findings {
		r.Damaged = r.Damaged || f.IsLogFault()
		if f.Code == finding.OffsetGap && f.Severity == finding.Note && f.FirstOffset >= r.CleanedUpTo && f.FirstOffset >= r.Start && p.SegmentWithBase(f.LastOffset+1) != nil &&
			p.SegmentWithBase(f.LastOffset+1).Path == f.File {
			r.Gaps = append(r.Gaps, cluster.Range{First: f.FirstOffset, End: f.LastOffset + 1})
		}
		// A batch that is torn in a closed segment was once complete.
		torn := f.Code == finding.TornTail && f.LastOffset < r.End.Offset
		if (f.LosesOffsets() || torn) && max(f.FirstOffset, f.LastOffset) >= 0 {
			hole := cluster.Range{First: f.FirstOffset, End: max(f.FirstOffset, f.LastOffset) + 1}
			if hole.First < 0 {
				hole.First = r.Start
			}
			holes, r.Start = append(holes, hole), min(r.Start, hole.First)
			if f.Severity < finding.Error {
				unconfirmed = append(unconfirmed, hole)
			}
		}
	}
	r.Holes, r.UnconfirmedHoles = cluster.Union(holes...), cluster.Union(unconfirmed...)
	return r
}

// epochsInBatches reads the leader epochs from the log, for a partition whose leader-epoch-checkpoint is missing or
// wrong.
func epochsInBatches(p *logdir.Partition) (history epoch.History) {
	for _, s := range p.Segments {
		for batch := range s.ValidBatches(0) {
			history = history.Append(epoch.Entry{Epoch: batch.LeaderEpoch, Start: batch.BaseOffset})
		}
	}
	return history
}

// UsesTiering reports whether the broker has tiered storage turned on.
func (n *Node) UsesTiering() bool {
	return slices.ContainsFunc(n.Dirs, func(dir Dir) bool { return dir.Tiered }) ||
		slices.ContainsFunc(n.Replicas, func(r *Replica) bool { return schema.Topic(r.Topic) == schema.RemoteLog })
}

// addHolesAtLogStarts adds a hole to each log whose checkpoint and epochs say that it begins below its first segment. Without
// the rest of the node, such a partition looks like a tiered one.
func (n *Node) addHolesAtLogStarts() {
	if n.UsesTiering() {
		return
	}
	for _, r := range n.Replicas {
		if r.CheckpointedStart == 0 || len(r.Epochs) == 0 || len(r.Segments) == 0 {
			continue
		}
		if hole := (cluster.Range{First: max(r.CheckpointedStart, r.Epochs[0].Start), End: r.Segments[0].Base}); hole.First < hole.End {
			r.Start = min(r.Start, hole.First)
			r.AddUnconfirmedHole(hole)
		}
	}
}

func (n *Node) markTopicsInMetadata(state *Metadata) {
	if state == nil {
		return
	}
	known := map[string]bool{}
	for _, t := range state.Topics {
		known[t.ID] = true
	}
	for _, r := range n.Replicas {
		r.TopicInMetadata = known[r.TopicID]
	}
}

// LostNode is the inventory of a node whose disks are gone.
func LostNode(id int32, clusterID string) *Node {
	return &Node{
		ID: id, ClusterID: clusterID, KRaft: true, Dirs: []Dir{{Path: fmt.Sprintf("the lost node %d", id), CleanShutdownEpoch: -1}},
		Metadata: func() (*Metadata, error) { return nil, nil }, Clients: func() (*Clients, error) { return &Clients{}, nil },
		Logs: func() (*agree.Summary, error) { return &agree.Summary{}, nil },
	}
}
