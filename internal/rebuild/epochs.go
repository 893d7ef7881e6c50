package rebuild

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"kseg/internal/cluster"
	"kseg/internal/epoch"
	"kseg/internal/finding"
	"kseg/internal/logdir"
	"kseg/internal/replay/remote"
	"kseg/internal/sidefile"
	"kseg/internal/store"
	"kseg/internal/verify"
	"kseg/internal/walk"
)

// MergeEpochs makes the entries for a log that ends at end. The batches decide
// where there are any. Elsewhere the old entries stay: without those below the
// local log, a broker deletes the partition's segments from tiered storage.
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

// EpochsLost is the finding for a partition whose leader-epoch-checkpoint is not
// complete, if it may have offsets below its local log.
func EpochsLost(p *logdir.Partition) (finding.Finding, bool) {
	start := max(0, p.Checkpointed(sidefile.LogStartOffsets))
	if len(p.Segments) == 0 || p.Segments[0].Offset <= start {
		return finding.Finding{}, false
	}
	local := p.Segments[0].Offset
	message := fmt.Sprintf("The file is missing or damaged, and no batch here gives the leader epochs below offset %d.", local)
	return p.Finding(finding.EpochsLost, store.Join(p.Dir, sidefile.EpochsName), message).Offsets(start, local-1), true
}

// WithRemoteEpochs adds to old the epochs of the partition's segments in tiered
// storage, by the __remote_log_metadata among or beside what was found. known says that it has any.
func WithRemoteEpochs(ctx context.Context, options walk.Options, found logdir.Found, p *logdir.Partition, topicID string,
	old epoch.History,
) (entries epoch.History, known bool, err error) {
	disks, err := cluster.New(found)
	if err != nil {
		return nil, false, err
	}
	ledger, err := remote.Read(ctx, options, disks)
	if err != nil || ledger.Incomplete || ledger.Partition(topicID, p.Number) == nil {
		return old, false, err
	}
	all := slices.Clone(old)
	for _, segment := range ledger.Partition(topicID, p.Number).Served() {
		all = append(all, segment.Epochs...)
	}
	slices.SortFunc(all, func(a, b epoch.Entry) int {
		return cmp.Or(cmp.Compare(a.Epoch, b.Epoch), cmp.Compare(a.Start, b.Start))
	})
	return entries.Append(all...), len(all) > len(old), nil
}
