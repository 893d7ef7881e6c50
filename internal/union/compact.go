package union

import (
	"bytes"
	"math"
	"slices"

	"kseg/decode"
	"kseg/format"
	"kseg/internal/logdir"
)

// A hole's records are held in memory, and each hole costs a read of the other replica. Past these limits it stays a loss.
const maxBytesToCompact, maxHolesToCompact = 64 << 20, 32

// validUpTo is the first offset from this one on that the replica may have lost, or its end.
func (s *layout) validUpTo(from int64) int64 {
	if len(s.partition.OrphanedIndexes) > 0 || len(s.partition.Segments) == 0 || s.partition.Segments[0].Offset > from {
		return from
	}
	end := from
	for _, r := range s.runs[:len(s.runs)-1] {
		if r.first > end && (r.afterDamage || r.first > s.cleanedUpTo) {
			break
		}
		end = max(end, r.next)
	}
	return end
}

// holeBatch is another replica's batch in a hole.
type holeBatch struct {
	run
	header  format.Header
	records []format.Record
}

// holeCleaner removes from another replica's batches what the best replica's log cleaner had removed. It follows
// Cleaner.shouldRetainRecord: a record stays if it is the last committed one of its key below cleanedUpTo.
type holeCleaner struct {
	*hole
	cleanedUpTo int64
	batches     []holeBatch
	// heldBytes is the size of the records in batches.
	heldBytes int
	// latestOffsets has the offset of the last committed record of each key in the hole, and openTransactions, by
	// producer, the offsets of those keys that wait for a marker.
	latestOffsets    map[string]int64
	openTransactions map[int64]map[string]int64
}

// compactHole gives the batches of a hole as they were in the best replica, which is compacted up to an offset. known
// is false if the other replica lacks some of the later records, since those may be tombstones that the best replica
// has dropped.
func (s *layout) compactHole(h *hole, upTo int64) (runs []run, known bool) {
	c := &holeCleaner{hole: h, cleanedUpTo: upTo, latestOffsets: map[string]int64{}, openTransactions: map[int64]map[string]int64{}}
	valid, segments := s.validUpTo(h.first), s.partition.Segments
	if valid < upTo {
		return nil, false
	}
	for _, segment := range segments[max(0, slices.Index(segments, s.partition.SegmentOf(h.first))):] {
		for b := range segment.ValidBatches(0) {
			if b.BaseOffset >= valid || b.BaseOffset >= upTo && len(c.openTransactions) == 0 {
				return c.retainedRuns()
			}
			if b.LastOffset >= h.first && !c.add(segment, b) {
				return nil, false
			}
		}
	}
	return c.retainedRuns()
}

// add takes in the other replica's next batch. It reports false if that cannot be read, crosses the end of what is
// compacted of the hole, or exceeds maxBytesToCompact.
func (c *holeCleaner) add(segment *logdir.Segment, b *decode.Piece) (readable bool) {
	inHole, keys := b.BaseOffset < min(c.next, c.cleanedUpTo), c.latestOffsets
	batch := holeBatch{run: run{segment: segment, position: b.Position, size: b.Size, first: b.BaseOffset, next: b.LastOffset + 1}, header: b.Header}
	if b.Transactional() && !b.Control() {
		keys = c.openTransactions[b.ProducerID]
	}
	for record, err := range b.All() {
		if err != nil {
			return false
		}
		if b.Control() {
			c.endTransaction(b.ProducerID, bytes.Equal(record.Key, format.Commit.Key()))
			continue
		}
		if _, wanted := c.latestOffsets[string(record.Key)]; record.Key == nil || record.Offset >= c.cleanedUpTo || !wanted && !inHole {
			continue
		} else if !wanted {
			c.latestOffsets[string(record.Key)] = math.MinInt64
		}
		if keys == nil {
			keys = map[string]int64{}
			c.openTransactions[b.ProducerID] = keys
		}
		if keys[string(record.Key)] = record.Offset; inHole {
			record.Key, record.Value, record.Headers = bytes.Clone(record.Key), bytes.Clone(record.Value), slices.Clone(record.Headers)
			batch.records, c.heldBytes = append(batch.records, record), c.heldBytes+len(record.Key)+len(record.Value)+len(record.Headers)
		}
	}
	if inHole {
		c.batches = append(c.batches, batch)
	}
	return c.heldBytes <= maxBytesToCompact && (!inHole || b.LastOffset < min(c.next, c.cleanedUpTo))
}

func (c *holeCleaner) endTransaction(producer int64, committed bool) {
	for key, offset := range c.openTransactions[producer] {
		if committed {
			c.latestOffsets[key] = max(c.latestOffsets[key], offset)
		}
	}
	delete(c.openTransactions, producer)
}

// retainedRuns encodes a batch again only if some of its records stay and some are removed.
func (c *holeCleaner) retainedRuns() (runs []run, known bool) {
	for _, b := range c.batches {
		kept := slices.DeleteFunc(b.records, func(r format.Record) bool { return c.latestOffsets[string(r.Key)] != r.Offset })
		if !b.header.Control() && len(kept) == 0 {
			continue
		}
		if !b.header.Control() && len(kept) != int(b.header.Count) {
			b.header.Attributes &^= format.AttrCodecMask
			var err error
			if b.replacement, err = format.EncodeBatch(b.header, kept...); err != nil {
				return nil, false
			}
		}
		runs = append(runs, b.run)
	}
	return runs, len(c.openTransactions) == 0
}
