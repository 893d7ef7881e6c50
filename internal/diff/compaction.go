package diff

import (
	"maps"
	"slices"

	"kseg/format"
	"kseg/internal/sidefile"
)

// keyHash is the hash of a record's key, or 0 if it has none. Its lowest bit is needsSuccessor.
type keyHash uint64

// needsSuccessor marks a record that the cleaner removes only for a later one with its key. Tombstones and the records
// of aborted transactions need no later record.
const needsSuccessor keyHash = 1

func keyHashOf(batch *format.Header, record *format.Record, hash uint64) keyHash {
	if record.Key == nil || batch.Control() {
		return 0
	}
	key := keyHash(hash) &^ needsSuccessor
	if record.Value != nil && !batch.Transactional() {
		key |= needsSuccessor
	}
	return key
}

// unreplaced has, by key, the offsets of records that a side lacks and that no later record has replaced so far.
type unreplaced map[keyHash]int64

// maxUnreplaced bounds the memory. One record that is never replaced is enough to show a gap.
const maxUnreplaced = 1 << 17

func (u unreplaced) add(m recordHash) {
	if m.key&needsSuccessor != 0 && len(u) < maxUnreplaced {
		u[m.key] = m.offset
	}
}

// markReplaced notes that a record of either side replaces the earlier ones with its key.
func (r *Result) markReplaced(m recordHash) {
	for _, u := range r.unreplaced {
		if len(u) > 0 {
			delete(u, m.key|needsSuccessor)
		}
	}
}

// firstUnreplaced is the first offset that a side lacks though compaction cannot have removed it, or -1.
func (r *Result) firstUnreplaced(sides [2]*side) int64 {
	var offsets []int64
	for i, u := range r.unreplaced {
		cleanedUpTo := r.Partitions[i].Checkpointed(sidefile.CleanerOffsets)
		if cleanedUpTo < 0 {
			cleanedUpTo = sides[i].logEnd
		}
		// The later record may be damaged, or a tombstone that one side has removed and the other not yet fetched.
		if !r.Damaged && sides[1-i].logEnd >= cleanedUpTo {
			offsets = slices.AppendSeq(offsets, maps.Values(u))
		}
	}
	if len(offsets) == 0 {
		return -1
	}
	return slices.Min(offsets)
}
