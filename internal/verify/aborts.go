package verify

import (
	"fmt"

	"kseg/format"
	"kseg/index"
	"kseg/internal/logdir"
	"kseg/internal/replay/txn"
	"kseg/internal/walk"
)

// abortCheck compares .txnindex (Kafka's TransactionIndex) with the segment's abort markers.
type abortCheck struct {
	indexCursor
	partition *partitionCheck
	file      *indexFile
	// afterDamage excuses the entries before the next usable batch, whose markers may have been in the damage.
	afterDamage bool
	wrong       wrongEntries
	// harmful says that a wrong entry would give a consumer the wrong records.
	harmful bool

	// unindexedCount counts the aborted transactions that the index lacks. The next two are the first one's entry, and the
	// offset of the last one's marker.
	unindexedCount      int
	firstUnindexed      index.AbortedTxn
	lastUnindexedOffset int64
}

func (c *abortCheck) begin(partition *partitionCheck, file *indexFile) {
	*c = abortCheck{partition: partition, file: file}
	c.indexCursor = newCursor(file.Len(), func(slot int) int64 { return index.ParseAbortedTxn(file.Entry(slot)).LastOffset })
}

// reject records the current entry as wrong.
func (c *abortCheck) reject(harmful bool, problem string) {
	entry := index.ParseAbortedTxn(c.file.Entry(c.slot))
	c.harmful = c.harmful || harmful
	c.wrong.add(c.slot, entry.LastOffset, func() string {
		return fmt.Sprintf("(producer %d, offsets %d to %d) %s", entry.ProducerID, entry.FirstOffset, entry.LastOffset, problem)
	})
}

// rejectEntriesBefore rejects the entries whose markers should have come before b.
func (c *abortCheck) rejectEntriesBefore(b *walk.Batch) {
	for ; c.key < b.BaseOffset; c.advance() {
		if !c.afterDamage {
			c.reject(true, "has no abort marker in the log")
		}
	}
	c.afterDamage = false
}

// add takes an abort marker, and the transaction that it ends if that has batches on disk.
func (c *abortCheck) add(marker *walk.Batch, aborted *txn.Transaction) {
	if c.key == marker.BaseOffset && c.hasEntry() {
		c.checkEntry(marker, aborted)
		c.lastValidSlot = c.slot
		c.advance()
		return
	}
	// If a marker was lost to damage, the batches before it may not be this transaction's.
	certain := aborted != nil && aborted.FirstOffset >= c.partition.afterLastDamage
	hasRecords := certain && aborted.Records > 0
	if first, open := c.partition.remoteOpenTxns[marker.ProducerID]; open && c.partition.afterLastDamage <= c.partition.Partition.Segments[0].Offset {
		aborted, hasRecords = &txn.Transaction{ProducerID: marker.ProducerID, FirstOffset: first, LastOffset: marker.BaseOffset}, true
	}
	if hasRecords && marker.BaseOffset >= c.partition.Partition.LogStart() {
		if c.unindexedCount++; c.unindexedCount == 1 {
			c.firstUnindexed = aborted.IndexEntry()
		}
		c.lastUnindexedOffset = aborted.LastOffset
	}
}

// readRemoteOpenTxns reads the snapshot where a tiered partition's local log starts. checkProducerSnapshots reports one that is not valid.
func (c *partitionCheck) readRemoteOpenTxns(segment *logdir.Segment) {
	p := c.Partition
	start, _, tiered := p.OffsetsBelowLocal()
	if !tiered || segment != p.Segments[0] || !p.LogDir.UsesTiering() {
		return
	}
	producers, _, corrupt, err := p.Files.ReadSnapshot(p.SegmentPath(segment.Offset, format.SnapshotFile))
	if corrupt != nil || err != nil {
		return
	}
	c.remoteOpenTxns = map[int64]int64{}
	for _, producer := range producers {
		if producer.OpenTransactionStart >= 0 && producer.LastOffset >= start {
			c.remoteOpenTxns[producer.ID] = producer.OpenTransactionStart
		}
	}
}

func (c *abortCheck) checkEntry(marker *walk.Batch, aborted *txn.Transaction) {
	entry, p := index.ParseAbortedTxn(c.file.Entry(c.slot)), c.partition
	// Its first batches may be gone, but only where offsets are missing.
	startsEarly := entry.FirstOffset < 0 || entry.FirstOffset >= p.afterLastGap && (aborted == nil || entry.FirstOffset < aborted.FirstOffset)
	startsLate := aborted != nil && aborted.FirstOffset >= p.afterLastDamage && entry.FirstOffset > max(aborted.FirstOffset, p.Partition.LogStart())
	switch {
	case entry.Version != 0:
		c.reject(true, fmt.Sprintf("has the unknown version %d", entry.Version))
	case entry.ProducerID != marker.ProducerID:
		c.reject(true, fmt.Sprintf("does not fit the marker, which is producer %d's", marker.ProducerID))
	case startsEarly || startsLate || entry.FirstOffset > entry.LastOffset:
		c.reject(true, "does not start where the transaction does")
	case c.slot < c.lastValidSlot:
		c.reject(true, reasonOutOfOrder)
	case entry.LastStableOffset < 0 || aborted != nil && !c.stableOffsetFits(entry, aborted):
		c.reject(false, fmt.Sprintf("has the last stable offset %d, which does not agree with the log", entry.LastStableOffset))
	}
}

// stableOffsetFits allows for a follower, which appends many batches at once and
// so may already know of a transaction that starts after the marker.
func (c *abortCheck) stableOffsetFits(entry index.AbortedTxn, aborted *txn.Transaction) bool {
	const largestAppend = 1 << 24
	switch ours := aborted.LastStableOffset; {
	case entry.LastStableOffset-entry.LastOffset > largestAppend:
		return false
	case !c.partition.noGapSinceZero:
		return true
	case ours > aborted.LastOffset:
		return entry.LastStableOffset >= ours
	default:
		return entry.LastStableOffset == ours
	}
}

// end rejects the entries that the log did not reach, except those from nextOffset on if the log may continue.
func (c *abortCheck) end(nextOffset int64, mayContinue bool) {
	for ; c.hasEntry(); c.advance() {
		if c.key < nextOffset || !mayContinue {
			c.reject(true, "has no abort marker in the log")
		}
	}
}
