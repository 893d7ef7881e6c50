package rebuild

import (
	"cmp"
	"fmt"
	"slices"

	"kseg/decode/schema"
	"kseg/internal/broker/settings"
	"kseg/internal/epoch"
	"kseg/internal/finding"
	"kseg/internal/logdir"
	"kseg/internal/replay/metadata"
	"kseg/internal/replay/remote"
	"kseg/internal/sidefile"
	"kseg/internal/store"
	"kseg/internal/verify"
)

// MergeEpochs makes the entries for a log that ends at end. Where there are batches, they decide the epochs. Elsewhere
// the old entries stay: without the entries below the local log, a broker deletes the partition's segments from tiered
// storage.
func MergeEpochs(old epoch.History, runs []verify.EpochRun, end int64) epoch.History {
	var merged epoch.History
	// free is the first offset after the batches so far.
	free := int64(0)
	keep := func(until int64, below int32) {
		for _, entry := range old {
			if free <= entry.Start && entry.Start <= until && (below < 0 || entry.Epoch < below) {
				merged = merged.Append(entry)
			}
		}
	}
	for _, run := range runs {
		entry := epoch.Entry{Epoch: run.Epoch, Start: run.FirstOffset}
		if at := slices.IndexFunc(old, func(e epoch.Entry) bool { return e.Epoch == run.Epoch }); at >= 0 {
			// The broker moves the first entry up to the log start offset.
			trimmed := at == 0 && len(merged) == 0 && old[at].Start <= run.LastOffset+1
			if start := old[at].Start; free <= start && start <= run.FirstOffset || trimmed {
				entry.Start = start
			}
		}
		keep(entry.Start, run.Epoch)
		merged, free = merged.Append(entry), run.LastOffset+1
	}
	keep(end, -1)
	return merged
}

// EpochsFrom drops the entries below a new log start offset, as LeaderEpochFileCache.truncateFromStart does.
func EpochsFrom(entries epoch.History, start int64) epoch.History {
	n := len(entries.UpTo(start))
	if n == 0 {
		return entries
	}
	return append(epoch.History{{Epoch: entries[n-1].Epoch, Start: start}}, entries[n:]...)
}

// EpochsLostFinding makes the finding to report if a partition's leader-epoch-checkpoint is not complete. It reports false if
// the partition can have no offsets below its local log.
func EpochsLostFinding(p *logdir.Partition) (finding.Finding, bool) {
	start := max(0, p.Checkpointed(sidefile.LogStartOffsets))
	if len(p.Segments) == 0 || p.Segments[0].Offset <= start {
		return finding.Finding{}, false
	}
	local := p.Segments[0].Offset
	message := fmt.Sprintf("Neither this file nor a batch gives the leader epochs below offset %d.", local)
	return p.Finding(finding.EpochsLost, store.Join(p.Dir, sidefile.EpochsName), message).Offsets(start, local-1), true
}

// MayBeTiered reports whether tiered storage may have offsets of a partition below its first segment.
func MayBeTiered(p *logdir.Partition, image *metadata.Image) bool {
	if _, below := EpochsLostFinding(p); !below || p.Segments[0].Remote || p.Compacted() || schema.Topic(p.Topic) == schema.Metadata {
		return false
	}
	// The controller has accepted each value in the image.
	if log, unknown, _ := (settings.Sources{Image: image}).OfPartition(p, p.NodeID()); unknown == "" {
		return log.Tiered()
	}
	// LogManager gives every tiered log an entry in log-start-offset-checkpoint.
	_, _, listed := p.OffsetsBelowLocal()
	return listed || p.LogDir == nil || p.LogDir.UsesTiering() || p.LogDir.Checkpoint(sidefile.LogStartOffsets).Offsets == nil
}

// WithRemoteEpochs adds to old the epochs of a partition's segments in tiered storage. known says that remoteLog has any.
func WithRemoteEpochs(remoteLog *remote.Metadata, topicID string, number int32, old epoch.History) (entries epoch.History, known bool) {
	p := remoteLog.Partition(topicID, number)
	if remoteLog.Incomplete || p == nil {
		return old, false
	}
	all := slices.Clone(old)
	for _, segment := range p.ServedSegments() {
		all = append(all, segment.Epochs...)
	}
	slices.SortFunc(all, func(a, b epoch.Entry) int {
		return cmp.Or(cmp.Compare(a.Epoch, b.Epoch), cmp.Compare(a.Start, b.Start))
	})
	return entries.Append(all...), len(all) > len(old)
}
