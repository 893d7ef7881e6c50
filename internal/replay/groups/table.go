package groups

import (
	"hash/maphash"
	"sync/atomic"

	"kseg/internal/kafka"
)

// commitValue is what a commit record says.
type commitValue struct {
	// recordOffset is the record's own offset in __consumer_offsets. offset is the committed offset, and timestamp the
	// time of the commit.
	recordOffset, offset, timestamp int64
	topicID                         kafka.UUID
}

// slot holds one group's commit for one partition. Only extractor.Deliver uses its fields.
type slot struct {
	commitValue
	hasCommit bool
	// commitRemoved says that offset is that of a removed commit. It is set only for a history.
	commitRemoved bool
	// evicted says that the slot is no longer in the table.
	evicted  bool
	metadata string
	pending  []pendingCommit
	// key is the record's key, without its two bytes of type.
	key string
}

// pendingCommit is a commit in a producer's open transaction.
type pendingCommit struct {
	commitValue
	metadata string
	producer int64
}

// entry is a key and its slot, in a cell of the table. It never changes. It is separate from its slot, so that the
// cores that read it share no cache line with the core that writes.
type entry struct {
	hash uint64
	key  string
	slot *slot
}

// table is a hash table of slots. Any goroutine may read it while one adds to it.
type table struct {
	seed  maphash.Seed
	cells atomic.Pointer[[]atomic.Pointer[entry]]
	// The padding keeps usedCells off the cache line that every look-up reads.
	_         [64]byte
	usedCells int
}

const minCells = 64

func newTable() *table {
	t := &table{seed: maphash.MakeSeed()}
	t.cells.Store(new(make([]atomic.Pointer[entry], minCells)))
	return t
}

// keysPerLookup is how many keys are looked up together.
const keysPerLookup = 32

// findEach gives the slot of each key, or nil. It may miss a slot that is being added, and may give one that is being
// dropped. A look-up is three dependent reads from memory. Each loop does one of them for all the keys, so that the
// cache misses overlap.
func (t *table) findEach(keys *[keysPerLookup][]byte) (slots [keysPerLookup]*slot) {
	cells := *t.cells.Load()
	var hashes [keysPerLookup]uint64
	var entries [keysPerLookup]*entry
	for i, key := range keys {
		hashes[i] = maphash.Bytes(t.seed, key)
	}
	for i, hash := range hashes {
		entries[i] = cells[hash&uint64(len(cells)-1)].Load()
	}
	var matches [keysPerLookup]uint64
	for i, e := range entries {
		if e != nil {
			matches[i] = e.hash
		}
	}
	var ends [keysPerLookup]byte
	for i, e := range entries {
		if matches[i] != hashes[i] && e != nil {
			e = probe(cells, hashes[i], keys[i])
			entries[i] = e
		}
		if e != nil {
			ends[i] = e.key[len(e.key)-1]
		}
	}
	for i, e := range entries {
		if key := keys[i]; e != nil && len(key) > 0 && ends[i] == key[len(key)-1] && e.key == string(key) {
			slots[i] = e.slot
		}
	}
	return slots
}

// probe finds a key's entry by linear probing, or returns nil.
func probe(cells []atomic.Pointer[entry], hash uint64, key []byte) *entry {
	for i := hash; ; i++ {
		if e := cells[i&uint64(len(cells)-1)].Load(); e == nil || e.hash == hash && e.key == string(key) {
			return e
		}
	}
}

func (t *table) findOrAdd(key []byte) *slot {
	hash := maphash.Bytes(t.seed, key)
	if e := probe(*t.cells.Load(), hash, key); e != nil {
		return e.slot
	}
	if t.usedCells*3 >= len(*t.cells.Load()) {
		t.rebuild()
	}
	s := &slot{key: string(key)}
	e := &entry{hash, s.key, s}
	insert(*t.cells.Load(), e)
	t.usedCells++
	return e.slot
}

func insert(cells []atomic.Pointer[entry], e *entry) {
	for i := e.hash; ; i++ {
		if cell := &cells[i&uint64(len(cells)-1)]; cell.Load() == nil {
			cell.Store(e)
			return
		}
	}
}

// rebuild makes room, and drops the slots that hold nothing, so that memory grows only with the live commits.
func (t *table) rebuild() {
	t.usedCells = 0
	for e := range t.all {
		if e.slot.evicted = !e.slot.hasCommit && !e.slot.commitRemoved && len(e.slot.pending) == 0; !e.slot.evicted {
			t.usedCells++
		}
	}
	size := minCells
	for size < 5*t.usedCells {
		size *= 2
	}
	cells := make([]atomic.Pointer[entry], size)
	for e := range t.all {
		if !e.slot.evicted {
			insert(cells, e)
		}
	}
	t.cells.Store(&cells)
}

func (t *table) all(yield func(*entry) bool) {
	cells := *t.cells.Load()
	for i := range cells {
		if e := cells[i].Load(); e != nil && !yield(e) {
			return
		}
	}
}
