package txn

import (
	"cmp"
	"math"
	"slices"
	"sort"

	"kseg/format"
	"kseg/index"
	"kseg/internal/logdir"
	"kseg/internal/sidefile"
)

// evidence is what the files beside a log say of its transactions. It is read
// once, when a marker may first have been lost.
type evidence struct {
	// aborts holds each producer's entries of .txnindex, and everyAbort those of all producers. Both are in order of
	// the marker's offset.
	aborts     map[int64][]index.AbortedTxn
	everyAbort []index.AbortedTxn
	// unindexed holds the offsets in which an abort might have no entry.
	unindexed []offsetRange

	// snapshotOffsets holds the offsets of the valid snapshots.
	snapshotOffsets []int64
	// lastOpen holds, by producer, a range for each transaction that a snapshot shows open: from its first offset to
	// the offset of the last such snapshot.
	lastOpen map[int64][]offsetRange
}

func readEvidence(p *logdir.Partition, failed func(error)) *evidence {
	e := &evidence{aborts: map[int64][]index.AbortedTxn{}, lastOpen: map[int64][]offsetRange{}}
	e.readIndexes(p, failed)
	for _, file := range p.Snapshots {
		// The tracker reports the snapshots that cannot be read.
		if entries, _, corrupt, err := p.Files.ReadSnapshot(file.Path); corrupt == nil && err == nil {
			e.addSnapshot(file.Offset, entries)
		}
	}
	return e
}

func (e *evidence) addSnapshot(offset int64, entries []index.Producer) {
	e.snapshotOffsets = append(e.snapshotOffsets, offset)
	for _, entry := range entries {
		seen := e.lastOpen[entry.ID]
		switch start := entry.OpenTransactionStart; {
		case start < 0:
		case len(seen) > 0 && seen[len(seen)-1].first == start:
			seen[len(seen)-1].last = offset
		default:
			e.lastOpen[entry.ID] = append(seen, offsetRange{start, offset})
		}
	}
}

func (e *evidence) readIndexes(p *logdir.Partition, failed func(error)) {
	type indexed struct {
		base int64
		path string
	}
	var files []indexed
	for _, segment := range p.Segments {
		files = append(files, indexed{max(0, segment.Base()), segment.TxnIndex})
	}
	for _, orphan := range p.OrphanedIndexes {
		if n := len(files); n == len(p.Segments) || files[n-1].base != orphan.Offset {
			files = append(files, indexed{base: orphan.Offset})
		}
		if orphan.Kind == format.TxnIndexFile {
			files[len(files)-1].path = orphan.Path
		}
	}
	slices.SortStableFunc(files, func(a, b indexed) int { return cmp.Compare(a.base, b.base) })

	var contents index.Contents
	for i, file := range files {
		span, last := offsetRange{file.base, noEnd}, i == len(files)-1
		if !last {
			span.last = files[i+1].base - 1
		}
		whole := false
		if file.path != "" {
			if err := p.Files.ReadIndex(file.path, format.TxnIndexFile, &contents); err != nil {
				failed(logdir.InputError(file.path, err))
			} else {
				whole = e.addIndex(&contents, span)
			}
		}
		switch {
		case !whole:
			e.unindexed = append(e.unindexed, span)
		case last && p.RunningOrCrashed():
			// A crash may have lost the entries that were not flushed.
			span.first = max(e.everyAbort[len(e.everyAbort)-1].LastOffset+1, p.Checkpointed(sidefile.RecoveryPoints))
			e.unindexed = append(e.unindexed, span)
		}
	}
}

// addIndex adds the valid entries, and reports whether all are valid. An empty file is not whole, because the
// broker creates the file only for an entry.
func (e *evidence) addIndex(contents *index.Contents, span offsetRange) (whole bool) {
	whole = contents.Len() > 0 && contents.Ragged() == 0 && contents.Padding() == 0
	for i := range contents.Len() {
		abort := index.ParseAbortedTxn(contents.Entry(i))
		if abort.Version != 0 || abort.ProducerID < 0 || abort.FirstOffset < 0 || abort.FirstOffset >= abort.LastOffset ||
			abort.LastOffset < span.first || abort.LastOffset > span.last || abort.LastStableOffset > abort.LastOffset+1 {
			whole = false
			continue
		}
		span.first = abort.LastOffset + 1
		e.aborts[abort.ProducerID], e.everyAbort = append(e.aborts[abort.ProducerID], abort), append(e.everyAbort, abort)
	}
	return whole
}

// nextAbort is a producer's first abort after offset.
func (e *evidence) nextAbort(producer, offset int64) (index.AbortedTxn, bool) {
	aborts := e.aborts[producer]
	if i := sort.Search(len(aborts), func(i int) bool { return aborts[i].LastOffset > offset }); i < len(aborts) {
		return aborts[i], true
	}
	return index.AbortedTxn{}, false
}

// indexesEveryAbort reports whether an abort among these offsets would have its entry.
func (e *evidence) indexesEveryAbort(first, last int64) bool {
	i := sort.Search(len(e.unindexed), func(i int) bool { return e.unindexed[i].last >= first })
	return i == len(e.unindexed) || e.unindexed[i].first > last
}

// endBounds gives the offsets between which a transaction ended: it was still open at openAt, which may be -1, and had
// ended before endedBy, which may be the largest int64.
func (e *evidence) endBounds(t *Transaction) (openAt, endedBy int64) {
	openAt, endedBy = -1, math.MaxInt64
	seen := e.lastOpen[t.ProducerID]
	later := sort.Search(len(seen), func(i int) bool { return seen[i].first > t.LastOffset })
	if later > 0 {
		openAt = seen[later-1].last
	}
	if later < len(seen) {
		endedBy = seen[later].first
	}
	if i, _ := slices.BinarySearch(e.snapshotOffsets, max(openAt, t.LastOffset)+1); i < len(e.snapshotOffsets) {
		endedBy = min(endedBy, e.snapshotOffsets[i])
	}
	if abort, found := e.nextAbort(t.ProducerID, t.LastOffset); found && abort.FirstOffset > t.LastOffset {
		endedBy = min(endedBy, abort.FirstOffset)
	}
	// Each entry of .txnindex has the last stable offset at the time of its abort, whichever producer aborted.
	aborts, first := e.everyAbort, t.FirstOffset
	if n := len(t.possibleEnds); n > 0 {
		first = t.possibleEnds[n-1].nextBatch.BaseOffset
	}
	i := sort.Search(len(aborts), func(i int) bool { return aborts[i].LastStableOffset > first })
	if i > 0 && aborts[i-1].LastStableOffset == first {
		openAt = max(openAt, aborts[i-1].LastOffset)
	}
	if i < len(aborts) && aborts[i].LastOffset > max(openAt, t.LastOffset) {
		endedBy = min(endedBy, aborts[i].LastOffset+1)
	}
	return openAt, endedBy
}
