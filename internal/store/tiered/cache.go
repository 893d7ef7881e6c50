package tiered

import (
	"runtime"
	"slices"
	"sync"
)

// Cache holds the latest decompressed chunks and .indexes objects of all the views
// that share it. The zero value is ready.
type Cache struct {
	mutex sync.Mutex
	// entries has the latest last.
	entries []*cacheEntry
}

type cacheKey struct {
	path  string
	block int
}

type cacheEntry struct {
	cacheKey
	size int64
	load func() ([]byte, error)
}

func (c *Cache) find(key cacheKey) int {
	return slices.IndexFunc(c.entries, func(e *cacheEntry) bool { return e.cacheKey == key })
}

func (c *Cache) has(key cacheKey) bool {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.find(key) >= 0
}

// get loads size bytes once, however many ask for them at a time.
func (c *Cache) get(key cacheKey, size int64, load func() ([]byte, error)) ([]byte, error) {
	c.mutex.Lock()
	entry := &cacheEntry{key, size, sync.OnceValues(load)}
	if i := c.find(key); i >= 0 {
		entry = c.entries[i]
		c.entries = slices.Delete(c.entries, i, i+1)
	}
	c.entries = append(c.entries, entry)
	c.evict()
	c.mutex.Unlock()

	data, err := entry.load()
	if err != nil {
		c.mutex.Lock()
		defer c.mutex.Unlock()
		c.entries = slices.DeleteFunc(c.entries, func(e *cacheEntry) bool { return e == entry })
	}
	return data, err
}

// evict leaves room for a usual chunk on each core, and for two of any size: a batch may span them.
func (c *Cache) evict() {
	const usualChunk, maxEntries = 4 << 20, 64
	room := int64(min(runtime.GOMAXPROCS(0), 16)+3) * usualChunk
	for i, entry := range slices.Backward(c.entries) {
		kept := len(c.entries) - i
		if room -= entry.size; room < 0 && kept > 2 || kept > maxEntries {
			c.entries = slices.Delete(c.entries, 0, i+1)
			return
		}
	}
}
