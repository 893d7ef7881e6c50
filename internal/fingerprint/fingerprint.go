// Package fingerprint keeps a number for each distinct key or record, without its bytes. Like the offset map of Kafka's
// log cleaner, it assumes that equal 128-bit hashes mean equal bytes.
package fingerprint

import "hash/maphash"

// Sum is a hash with random seeds, so no input can be made to collide.
type Sum [2]uint64

var seeds = [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}

// OfKey is the fingerprint of a key.
func OfKey(key []byte) Sum { return Sum{maphash.Bytes(seeds[0], key), maphash.Bytes(seeds[1], key)} }

// OfRecord is the fingerprint of a key and a value. Null differs from empty.
func OfRecord(key, value []byte) (sum Sum) {
	var nulls uint64
	if key == nil {
		nulls |= 1
	}
	if value == nil {
		nulls |= 2
	}
	for i, seed := range seeds {
		sum[i] = maphash.Comparable(seed, [3]uint64{maphash.Bytes(seed, key), maphash.Bytes(seed, value), nulls})
	}
	return sum
}

// Limit is the most entries that a command keeps for one partition. They take under 2 GiB.
const Limit = 50_000_000

const pageSize = 1 << 12

// page holds entries, which never move. A link to an entry is its place in the table plus 1, and 0 ends a chain.
type page struct {
	entries [pageSize]struct {
		sum   Sum
		value int64
	}
	// next links each entry to the following one in its bucket's chain.
	next [pageSize]uint32
}

// Table maps fingerprints to numbers, in 32 to 40 bytes for each; a Go map takes up to twice that.
// The zero value is empty. Several goroutines may call Find while none changes the table.
type Table struct {
	pages []*page
	// heads has, for each hash bucket, a link to the first entry of its chain.
	heads []uint32
	count uint32
}

// Len counts the entries.
func (t *Table) Len() int { return int(t.count) }

// Find points to the number that is kept for a fingerprint, or returns nil.
func (t *Table) Find(sum Sum) *int64 {
	if t.count == 0 {
		return nil
	}
	for n := *t.bucketOf(sum); n != 0; {
		p, i := t.pages[(n-1)/pageSize], (n-1)%pageSize
		if p.entries[i].sum == sum {
			return &p.entries[i].value
		}
		n = p.next[i]
	}
	return nil
}

// Add adds a fingerprint that the table does not have.
func (t *Table) Add(sum Sum, value int64) {
	if int(t.count) == len(t.heads) {
		t.heads = make([]uint32, max(pageSize, 2*len(t.heads)))
		for n := range t.count {
			t.link(n)
		}
	}
	if t.count%pageSize == 0 {
		t.pages = append(t.pages, new(page))
	}
	entry := &t.pages[t.count/pageSize].entries[t.count%pageSize]
	entry.sum, entry.value = sum, value
	t.link(t.count)
	t.count++
}

func (t *Table) bucketOf(sum Sum) *uint32 { return &t.heads[sum[0]&uint64(len(t.heads)-1)] }

// link puts the entry at a place first in its bucket's chain.
func (t *Table) link(place uint32) {
	p, i := t.pages[place/pageSize], place%pageSize
	head := t.bucketOf(p.entries[i].sum)
	p.next[i], *head = *head, place+1
}
