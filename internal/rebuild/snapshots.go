package rebuild

import (
	"slices"

	"kseg/index"
	"kseg/internal/logdir"
)

// Snapshot is the producer state at an offset: at each segment's start, at the
// log's end, and wherever else the input has a snapshot.
type Snapshot struct {
	Offset int64
	Data   []byte
	// Path is the input's own snapshot there, or empty.
	Path string
	// Corrupt says that it cannot be read, and Stale that it has other transactions open than the new log does.
	// Otherwise Data is the same as that file.
	Corrupt, Stale bool
	// AtSegmentBoundary says that a segment starts or ends there. A broker keeps no other snapshot for long.
	AtSegmentBoundary bool
}

// writeSnapshot gives the sink the producers' state at an offset where a segment starts or the log ends.
func (r *rewriter) writeSnapshot(offset int64) error {
	if err := r.applySnapshotsUpTo(offset - 1); err != nil || offset == r.lastSnapshotOffset {
		return err
	}
	snapshot := Snapshot{Offset: offset}
	if len(r.snapshots) > 0 && r.snapshots[0].Offset == offset {
		var err error
		if snapshot, err = r.applyNextSnapshot(); err != nil {
			return err
		}
	} else {
		snapshot.Data = index.EncodeSnapshot(r.producers.Snapshot())
	}
	// A snapshot that is made without reading the remote segments would say that no transaction is open there.
	snapshot.AtSegmentBoundary, r.lastSnapshotOffset = offset != r.Start || !r.abortStarts.noSnapshot, offset
	return r.sink.Snapshot(snapshot)
}

// applySnapshotsUpTo applies the input's snapshots up to an offset.
func (r *rewriter) applySnapshotsUpTo(offset int64) error {
	for len(r.snapshots) > 0 && r.snapshots[0].Offset <= offset {
		// A snapshot below the first segment cannot be used, since the batches in between are not read.
		if at := r.snapshots[0].Offset; at < r.Start || at == r.lastSnapshotOffset {
			r.snapshots = r.snapshots[1:]
			continue
		}
		snapshot, err := r.applyNextSnapshot()
		if err == nil {
			err = r.sink.Snapshot(snapshot)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// applyNextSnapshot loads the input's next snapshot into the producers' state, and compares the two.
func (r *rewriter) applyNextSnapshot() (Snapshot, error) {
	file := r.snapshots[0]
	r.snapshots = r.snapshots[1:]
	snapshot := Snapshot{Offset: file.Offset, Path: file.Path}
	own, _, corrupt, err := r.job.Partition.Files.ReadSnapshot(file.Path)
	if err != nil && !IsCorrupt(err) {
		return snapshot, logdir.InputError(file.Path, err)
	}
	if snapshot.Corrupt = err != nil || corrupt != nil; !snapshot.Corrupt {
		r.producers.Load(own)
		r.abortStarts.applySnapshot(own)
	}
	ours := r.producers.Snapshot()
	snapshot.Stale = !snapshot.Corrupt && !slices.Equal(idsWithOpenTransactions(own), idsWithOpenTransactions(ours))
	if snapshot.Corrupt || snapshot.Stale {
		own = ours
	} else {
		// The producers that the snapshot lacks had expired.
		r.expireProducers(own)
	}
	snapshot.Data = index.EncodeSnapshot(own)
	return snapshot, nil
}

// expireProducers forgets the producers that are older than all of these.
func (r *rewriter) expireProducers(producers []index.Producer) {
	oldest := r.previous.MaxTimestamp
	for _, p := range producers {
		oldest = min(oldest, p.Timestamp)
	}
	r.producers.Expire(oldest)
}

func idsWithOpenTransactions(producers []index.Producer) []int64 {
	var ids []int64
	for _, p := range producers {
		if p.OpenTransactionStart >= 0 {
			ids = append(ids, p.ID)
		}
	}
	slices.Sort(ids)
	return ids
}
