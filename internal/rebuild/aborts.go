package rebuild

import (
	"context"
	"fmt"

	"kseg/format"
	"kseg/index"
	"kseg/internal/finding"
	"kseg/internal/logdir"
	"kseg/internal/replay/txn"
	"kseg/internal/sidefile"
	"kseg/internal/walk"
)

// abortStarts tracks where transactions began among the offsets that the log lacks. Tiered storage may serve those
// offsets, and their aborted records are hidden only if an entry of .txnindex covers them.
type abortStarts struct {
	// missingUntil is the offset after the latest missing offset.
	missingUntil int64
	// indexEntries has the entries of the source's own .txnindex, by their markers.
	indexEntries map[int64]index.AbortedTxn
	// openFrom has, by producer, the first offsets that a snapshot gave since missingUntil was last set.
	openFrom map[int64]int64
	// afterLastMarker has the offset after each producer's last marker.
	afterLastMarker map[int64]int64
	// noSnapshot says that transactions may have begun in tiered storage, and no snapshot has yet told which.
	noSnapshot bool
}

func (a *abortStarts) setMissingUntil(until int64) { a.missingUntil, a.openFrom = until, nil }

// readIndex loads the source's .txnindex. It ignores one that cannot be read, since that is being rebuilt.
func (a *abortStarts) readIndex(source *logdir.Segment) {
	var contents index.Contents
	if a.indexEntries = nil; source.TxnIndex == "" || source.Partition.Files.ReadIndex(source.TxnIndex, format.TxnIndexFile, &contents) != nil {
		return
	}
	a.indexEntries = make(map[int64]index.AbortedTxn, contents.Len())
	for i := range contents.Len() {
		if entry := index.ParseAbortedTxn(contents.Entry(i)); entry.Version == 0 {
			a.indexEntries[entry.LastOffset] = entry
		}
	}
}

func (a *abortStarts) applySnapshot(producers []index.Producer) {
	a.openFrom, a.noSnapshot = map[int64]int64{}, false
	for _, p := range producers {
		if p.OpenTransactionStart >= 0 && p.OpenTransactionStart < a.missingUntil {
			a.openFrom[p.ID] = p.OpenTransactionStart
		}
	}
}

// extendEntry takes the entry that the batches give, and adds what the other files know. It reports whether they
// confirm it.
//
// A guess can do harm in both directions. A consumer drops the producer's batches from the entry's first offset up to
// an abort marker (CompletedFetch), so too early a start hides its committed transactions. And the broker stops its
// search at an entry whose last stable offset is high enough (TransactionIndex.collectAbortedTxns).
func (a *abortStarts) extendEntry(entry *index.AbortedTxn) (confirmed bool) {
	since := a.afterLastMarker[entry.ProducerID]
	reach := func(first int64) {
		if since <= first && first < a.missingUntil {
			entry.FirstOffset = min(entry.FirstOffset, first)
		}
	}
	for producer, first := range a.openFrom {
		if producer == entry.ProducerID {
			reach(first)
		} else {
			entry.LastStableOffset = min(entry.LastStableOffset, first)
		}
	}
	old, indexed := a.indexEntries[entry.LastOffset]
	if indexed = indexed && old.ProducerID == entry.ProducerID; indexed {
		if reach(old.FirstOffset); 0 <= old.LastStableOffset && old.LastStableOffset < a.missingUntil {
			entry.LastStableOffset = min(entry.LastStableOffset, old.LastStableOffset)
		}
	}
	// The broker writes no entry for a marker that ends no transaction.
	needsNone := len(a.indexEntries) > 0 && entry.FirstOffset == entry.LastOffset
	return indexed || needsNone || !a.noSnapshot
}

// indexMarker writes the entry of .txnindex that a marker calls for. ended is nil if the log has no batch of its transaction.
func (r *rewriter) indexMarker(marker *walk.Batch, ended *txn.Transaction) {
	a := &r.abortStarts
	if marker.ControlType == format.Abort {
		at := marker.BaseOffset
		entry := index.AbortedTxn{ProducerID: marker.ProducerID, FirstOffset: at, LastOffset: at, LastStableOffset: r.producers.LastStableOffset(at + 1)}
		if ended != nil {
			entry = ended.IndexEntry()
		}
		if !a.extendEntry(&entry) && len(r.UnknownAborts) == 0 {
			p := r.job.Partition
			message := fmt.Sprintf("Producer %d's transaction was aborted at offset %d. Neither a snapshot nor .txnindex says which transactions "+
				"began below offset %d, where the local log starts, so a broker might serve their aborted records.", marker.ProducerID, at, r.Start)
			r.UnknownAborts = append(r.UnknownAborts, p.Finding(finding.AbortStartUnknown, p.Path(), message).Offsets(finding.Unknown, at))
		}
		if entry.FirstOffset < at {
			r.segment.aborts = entry.Append(r.segment.aborts)
		}
	}
	if a.afterLastMarker == nil {
		a.afterLastMarker = map[int64]int64{}
	}
	a.afterLastMarker[marker.ProducerID] = marker.BaseOffset + 1
	delete(a.openFrom, marker.ProducerID)
}

// startsAboveRemote reports whether a broker could serve offsets below the first that was read.
// Retention raises the first entry of leader-epoch-checkpoint to the log start; tiered storage does not.
func (r *rewriter) startsAboveRemote() bool {
	return r.job.Tiered && r.job.From == 0 && (len(r.epochCheckpoint) == 0 || r.epochCheckpoint[0].Start < r.Start)
}

// readRemoteProducers sets producersAtStart, if tiered storage has all that it depends on.
func (j *Job) readRemoteProducers(ctx context.Context, start int64) error {
	joined, err := j.WithRemote(j.Partition)
	if err != nil {
		return err
	}
	producers, known, err := txn.ProducersAt(ctx, j.WalkOptions(), joined, j.Partition.Checkpointed(sidefile.LogStartOffsets), start)
	if err != nil {
		return err
	}
	if known {
		j.producersAtStart = &producers
	}
	return joined.Files.Failure()
}
