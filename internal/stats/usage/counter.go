package usage

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/axiomhq/hyperloglog"
)

// The limits of a counter, which hold it to 72 MiB. placeBits is how many bits of a slot hold a place in counts.
const (
	placeBits     = 20
	maxNames      = 1<<placeBits - 1
	maxLabelBytes = 32 << 20
	slotCount     = 2 << placeBits
)

// itemsPerLookup is how many items addAll looks up together.
const itemsPerLookup = 128

// nameCount is the totals of one name: a key, a producer id or a header's name. Two fit a cache line.
type nameCount struct {
	hash           uint64
	bytes, records int64
	// labelAt is the place of its label in counter.labels. batches stops at its greatest value.
	labelAt, batches uint32
}

// A label is a topic's index in 4 bytes, a name's size in 2 bytes (-1 for null, and above maxNameSize if it was cut),
// and then the name.
const labelHeaderSize = 4 + 2

// counter sums by name, exactly while the names fit. When it is full it drops the smaller names, as the lossy
// counting of Manku and Motwani does, so a name with a large share is never lost. A name is known by its 64-bit hash.
type counter struct {
	// slots is a hash table. A slot has some bits of a name's hash, its tag, and the name's place in counts. Most
	// look-ups then read one count or none.
	slots  []uint32
	counts []nameCount
	// labels has the label of each count, one after another.
	labels []byte
	// distinctSketch estimates the number of names. It is nil until names are dropped. No name has lost more than
	// missedBytes and missedRecords by being dropped.
	distinctSketch             *hyperloglog.Sketch
	missedBytes, missedRecords int64
	// prefetched keeps the compiler from dropping addAll's reads.
	prefetched uint64
}

// newCounter takes all its memory at once. The system gives a page only when it is first written.
func newCounter(limit int) *counter {
	c := &counter{slots: make([]uint32, slotCount), counts: make([]nameCount, 0, limit), labels: make([]byte, 0, maxLabelBytes)}
	useHugePages(c.slots)
	useHugePages(c.counts)
	useHugePages(c.labels)
	return c
}

// tagOf gives the bits of a hash that a slot keeps. It is never 0, which is an empty slot.
func tagOf(hash uint64) uint32 { return uint32(hash>>32)&^maxNames | 1<<31 }

// findSlot gives the slot of a hash, which is 0 if the name is new.
func (c *counter) findSlot(hash uint64) *uint32 {
	for i := hash; ; i++ {
		slot := &c.slots[i%slotCount]
		if *slot == 0 || *slot&^maxNames == tagOf(hash) && c.counts[*slot&maxNames].hash == hash {
			return slot
		}
	}
}

// addAll adds up to itemsPerLookup items. It reads their slots, and then their counts, in loops without a branch, so that
// the reads do not wait for each other.
func (c *counter) addAll(items []item, topic uint32) {
	var sum uint64
	var places [itemsPerLookup]uint32
	slots, counts := (*[slotCount]uint32)(c.slots), c.counts[:cap(c.counts)]
	for i := range items {
		sum += uint64(slots[items[i].hash%slotCount])
	}
	for i := range items {
		at, tag := items[i].hash, tagOf(items[i].hash)
		for slots[at%slotCount] != 0 && slots[at%slotCount]&^maxNames != tag {
			at++
		}
		places[i] = slots[at%slotCount] & maxNames
	}
	for _, place := range places[:len(items)] {
		sum += counts[place].hash
	}
	c.prefetched = sum
	for i := range items {
		if it, place := &items[i], places[i]; int(place) < len(c.counts) && counts[place].hash == it.hash {
			counts[place].add(it)
		} else {
			c.add(it, topic)
		}
	}
}

func (n *nameCount) add(it *item) {
	n.bytes, n.records, n.batches = n.bytes+it.bytes, n.records+it.records, max(n.batches, n.batches+it.batches)
}

func (c *counter) add(it *item, topic uint32) {
	slot := c.findSlot(it.hash)
	if *slot != 0 {
		c.counts[*slot&maxNames].add(it)
		return
	}
	if len(c.counts) == cap(c.counts) || len(c.labels)+labelHeaderSize+len(it.name) > cap(c.labels) {
		c.dropSmall()
		slot = c.findSlot(it.hash)
	}
	*slot, c.counts = tagOf(it.hash)|uint32(len(c.counts)), c.counts[:len(c.counts)+1]
	n := &c.counts[len(c.counts)-1]
	n.hash, n.bytes, n.records, n.batches, n.labelAt = it.hash, it.bytes, it.records, it.batches, uint32(len(c.labels))
	c.labels = append(byteOrder.AppendUint16(byteOrder.AppendUint32(c.labels, topic), uint16(it.nameSize)), it.name...)
}

// label gives a count's topic and name, which is nil for null, and whether that was cut.
func (c *counter) label(n *nameCount) (topic uint32, name []byte, cut bool) {
	label := c.labels[n.labelAt:]
	size := int(int16(byteOrder.Uint16(label[4:])))
	if size >= 0 {
		name = label[labelHeaderSize:][:min(size, maxNameSize)]
	}
	return byteOrder.Uint32(label), name, size > maxNameSize
}

// dropSmall keeps the names that are in about the top eighth by bytes or by records, and frees half of all room or more.
func (c *counter) dropSmall() {
	if c.distinctSketch == nil {
		// 2^16 registers give a standard error of about 0.4%.
		c.distinctSketch = hyperloglog.New16NoSparse()
	}
	var sizes, records []int64
	for i := 0; i < len(c.counts); i += 1 + len(c.counts)/1024 {
		sizes, records = append(sizes, c.counts[i].bytes), append(records, c.counts[i].records)
	}
	slices.Sort(sizes)
	slices.Sort(records)
	mostBytes, mostRecords := sizes[len(sizes)*7/8], records[len(records)*7/8]
	for {
		kept, labels := c.counts[:0], c.labels[:0]
		for _, n := range c.counts {
			if n.bytes <= mostBytes && n.records <= mostRecords {
				c.distinctSketch.InsertHash(n.hash)
				continue
			}
			_, name, _ := c.label(&n)
			n.labelAt, labels = uint32(len(labels)), append(labels, c.labels[n.labelAt:][:labelHeaderSize+len(name)]...)
			kept = append(kept, n)
		}
		if c.counts, c.labels = kept, labels; len(kept) <= cap(kept)/2 && len(labels) <= cap(labels)/2 {
			break
		}
		mostBytes, mostRecords = 2*mostBytes+1, 2*mostRecords+1
	}
	c.missedBytes, c.missedRecords = c.missedBytes+mostBytes, c.missedRecords+mostRecords
	clear(c.slots)
	for i := range c.counts {
		hash := c.counts[i].hash
		*c.findSlot(hash) = tagOf(hash) | uint32(i)
	}
}

// distinctNames is exact unless names were dropped.
func (c *counter) distinctNames() int64 {
	if c.distinctSketch == nil {
		return int64(len(c.counts))
	}
	for i := range c.counts {
		c.distinctSketch.InsertHash(c.counts[i].hash)
	}
	return int64(c.distinctSketch.Estimate())
}

// heaviest puts the n heaviest counts in order, at the front, and returns them. Nothing can be added after that.
func (c *counter) heaviest(n int, weight func(*nameCount) int64) []nameCount {
	var x, y nameCount
	counts, compare := c.counts, func(a, b nameCount) int {
		if x, y = a, b; weight(&x) != weight(&y) {
			return cmp.Compare(weight(&y), weight(&x))
		}
		topicA, nameA, _ := c.label(&x)
		topicB, nameB, _ := c.label(&y)
		return cmp.Or(bytes.Compare(nameA, nameB), cmp.Compare(topicA, topicB), cmp.Compare(a.labelAt, b.labelAt))
	}
	if n < 0 || n >= len(counts)/2 {
		slices.SortFunc(counts, compare)
		return counts[:min(uint(n), uint(len(counts)))]
	}
	// The front holds up to 2n candidates. Once it was sorted, a count must beat the nth to join them.
	front, sorted, least := 0, false, int64(0)
	for i := 0; i < len(counts) && n > 0; i++ {
		if sorted && (weight(&counts[i]) < least || compare(counts[i], counts[n-1]) >= 0) {
			continue
		}
		counts[front], counts[i] = counts[i], counts[front]
		if front++; front == 2*n {
			slices.SortFunc(counts[:front], compare)
			front, sorted, least = n, true, weight(&counts[n-1])
		}
	}
	slices.SortFunc(counts[:front], compare)
	return counts[:n]
}
