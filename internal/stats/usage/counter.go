package usage

import (
	"slices"

	"github.com/axiomhq/hyperloglog"
)

// The limits of a counter, which hold it to 80 MiB.
const (
	placeBits    = 20
	maxNames     = 1<<placeBits - 1
	maxNameBytes = 32 << 20
	slotCount    = 2 << placeBits
)

// count is what is known of one name.
type count struct {
	hash                    uint64
	bytes, records, batches int64
	// The name is in counter.names, and size is that before it was cut, up to maxNameSize+1, or -1 for null.
	at    uint32
	size  int32
	topic uint32
}

// counter sums by name, exactly while the names fit. When it is full it drops the smaller names, as the lossy
// counting of Manku and Motwani does, so a name with a large share is never lost. A name is known by its 64-bit hash.
type counter struct {
	// A slot has 12 bits of a hash, and above 0 the place in counts. Most look-ups then read one count or none.
	slots  []uint32
	counts []count
	names  []byte
	// distinct is set once names were dropped. No name has lost more than missedBytes and missedRecords.
	distinct                   *hyperloglog.Sketch
	missedBytes, missedRecords int64
}

// newCounter takes all its memory at once. The system gives a page only when it is first written.
func newCounter(limit int) *counter {
	return &counter{slots: make([]uint32, slotCount), counts: make([]count, 0, limit), names: make([]byte, 0, maxNameBytes)}
}

func tagOf(hash uint64) uint32 { return uint32(hash>>32) &^ maxNames }

// find gives the slot of a hash, which is 0 if the name is new.
func (c *counter) find(hash uint64) *uint32 {
	for i := hash; ; i++ {
		slot := &c.slots[i%slotCount]
		if *slot == 0 || *slot&^maxNames == tagOf(hash) && c.counts[*slot&maxNames-1].hash == hash {
			return slot
		}
	}
}

// prefetch reads what add will, in loops whose reads do not wait for each other. Its result has no meaning.
func (c *counter) prefetch(hashes []uint64) (sum uint64) {
	for _, hash := range hashes {
		sum += uint64(c.slots[hash%slotCount])
	}
	counts := c.counts[:cap(c.counts)]
	for _, hash := range hashes {
		sum += counts[max(1, c.slots[hash%slotCount]&maxNames)-1].hash
	}
	return sum
}

func (c *counter) add(it *item, topic uint32) {
	slot := c.find(it.hash)
	if *slot == 0 {
		if len(c.counts) == cap(c.counts) || len(c.names)+len(it.name) > cap(c.names) {
			c.dropSmall()
			slot = c.find(it.hash)
		}
		c.counts = append(c.counts, count{hash: it.hash, at: uint32(len(c.names)), size: it.size, topic: topic})
		c.names, *slot = append(c.names, it.name...), tagOf(it.hash)|uint32(len(c.counts))
	}
	n := &c.counts[*slot&maxNames-1]
	n.bytes, n.records, n.batches = n.bytes+it.bytes, n.records+it.records, n.batches+it.batches
}

func (c *counter) name(n *count) []byte {
	if n.size < 0 {
		return nil
	}
	return c.names[n.at:][:min(n.size, maxNameSize)]
}

// dropSmall keeps the names that are in about the top eighth by bytes or by records, and frees half of all room or more.
func (c *counter) dropSmall() {
	if c.distinct == nil {
		c.distinct = hyperloglog.New16NoSparse()
	}
	var bytes, records []int64
	for i := 0; i < len(c.counts); i += 1 + len(c.counts)/1024 {
		bytes, records = append(bytes, c.counts[i].bytes), append(records, c.counts[i].records)
	}
	slices.Sort(bytes)
	slices.Sort(records)
	mostBytes, mostRecords := bytes[len(bytes)*7/8], records[len(records)*7/8]
	for {
		kept, names := c.counts[:0], c.names[:0]
		for _, n := range c.counts {
			if n.bytes <= mostBytes && n.records <= mostRecords {
				c.distinct.InsertHash(n.hash)
				continue
			}
			name := c.name(&n)
			n.at, names = uint32(len(names)), append(names, name...)
			kept = append(kept, n)
		}
		if c.counts, c.names = kept, names; len(kept) <= cap(kept)/2 && len(names) <= cap(names)/2 {
			break
		}
		mostBytes, mostRecords = 2*mostBytes+1, 2*mostRecords+1
	}
	c.missedBytes, c.missedRecords = c.missedBytes+mostBytes, c.missedRecords+mostRecords
	clear(c.slots)
	for i := range c.counts {
		hash := c.counts[i].hash
		*c.find(hash) = tagOf(hash) | uint32(i+1)
	}
}

// distinctNames is exact unless names were dropped.
func (c *counter) distinctNames() int64 {
	if c.distinct == nil {
		return int64(len(c.counts))
	}
	for i := range c.counts {
		c.distinct.InsertHash(c.counts[i].hash)
	}
	return int64(c.distinct.Estimate())
}

// first puts the first n counts in order, at the front, and returns them. Nothing can be added after that.
func (c *counter) first(n int, compare func(a, b count) int) []count {
	counts := c.counts
	if n < 0 || n >= len(counts)/2 {
		slices.SortFunc(counts, compare)
		return counts[:min(uint(n), uint(len(counts)))]
	}
	// The front holds up to 2n candidates. Once it was sorted, a count must beat the nth to join them.
	front, sorted := 0, false
	for i := 0; i < len(counts) && n > 0; i++ {
		if sorted && compare(counts[i], counts[n-1]) >= 0 {
			continue
		}
		counts[front], counts[i] = counts[i], counts[front]
		if front++; front == 2*n {
			slices.SortFunc(counts[:front], compare)
			front, sorted = n, true
		}
	}
	slices.SortFunc(counts[:front], compare)
	return counts[:n]
}
