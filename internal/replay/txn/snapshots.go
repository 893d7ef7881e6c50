package txn

import (
	"cmp"

	"kseg/index"
	"kseg/internal/finding"
	"kseg/internal/logdir"
)

// applySnapshots applies the producer snapshots up to offset.
func (t *tracker) applySnapshots(offset int64) error {
	for len(t.snapshots) > 0 && t.snapshots[0].Offset <= offset {
		file := t.snapshots[0]
		if t.snapshots = t.snapshots[1:]; file.Offset < t.firstOffset {
			continue
		}
		entries, size, corrupt, err := t.partition.Files.ReadSnapshot(file.Path)
		switch {
		case logdir.IsAbsent(err):
			err = nil
		case err != nil || corrupt != nil:
			f := t.partition.CorruptSnapshotFinding(file.Path, size, logdir.Cause(cmp.Or(err, corrupt)))
			f.Message += " Ignored this file."
			err = t.request.Finding(f.With(finding.FileIgnored))
		default:
			err = t.applySnapshot(entries, file.Offset)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// applySnapshot applies the snapshot at an offset to the transactions that a gap in the log may affect.
func (t *tracker) applySnapshot(snapshot []index.Producer, at int64) error {
	starts := map[int64]int64{}
	for _, entry := range snapshot {
		if entry.OpenTransactionStart >= 0 {
			starts[entry.ID] = entry.OpenTransactionStart
		}
	}
	for _, open := range t.ongoingTxns.Open() {
		if start, listed := starts[open.ProducerID]; (!listed || start > open.LastOffset) && open.LastOffset < t.afterLastGap {
			if err := t.findLostMarker(open, nil, at, true); err != nil {
				return err
			}
		}
	}
	t.ongoingTxns.addFromSnapshot(snapshot, func(first int64) bool {
		return first < t.firstOffset || first <= t.gaps.lastDamaged || first < t.afterLastGap && !t.partition.Compacted()
	})
	for id, start := range starts {
		if open := t.ongoingTxns.open[id]; open != nil && start <= open.LastOffset {
			open.lastSeenOpen = at
		}
	}
	t.addSnapshotProducers(snapshot)
	return nil
}
