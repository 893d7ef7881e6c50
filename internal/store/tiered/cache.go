package tiered

import (
	"runtime"
	"slices"
	"sync"
)

// Cache holds the latest decompressed chunks and .indexes objects of all the views
// that share it. It reuses their memory, or garbage would double what it takes.
// The zero value is ready.
type Cache struct {
	mutex sync.Mutex
	// entries has the latest last.
	entries []*cacheEntry
	spare   [][]byte
}

type cacheKey struct {
	path  string
	block int
}

type cacheEntry struct {
	cacheKey
	size  int64
	users int

	loading sync.Once
	data    []byte
	err     error
}

func (c *Cache) find(key cacheKey) int {
	return slices.IndexFunc(c.entries, func(e *cacheEntry) bool { return e.cacheKey == key })
}

func (c *Cache) has(key cacheKey) bool {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.find(key) >= 0
}

// use loads size bytes once, however many ask for them at a time. They are valid during the call of read.
func (c *Cache) use(key cacheKey, size int64, load func() ([]byte, error), read func([]byte)) error {
	c.mutex.Lock()
	entry := &cacheEntry{cacheKey: key, size: size}
	if i := c.find(key); i >= 0 {
		entry = c.entries[i]
		c.entries = slices.Delete(c.entries, i, i+1)
	}
	entry.users++
	c.entries = append(c.entries, entry)
	c.evict()
	c.mutex.Unlock()

	if entry.loading.Do(func() { entry.data, entry.err = load() }); entry.err == nil {
		read(entry.data)
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if entry.users--; entry.err != nil {
		c.entries = slices.DeleteFunc(c.entries, func(e *cacheEntry) bool { return e == entry })
	}
	return entry.err
}

// evict leaves room for a usual chunk on each core, and for two of any size: a batch may span them.
func (c *Cache) evict() {
	const usualChunk, maxEntries = 4 << 20, 64
	room := int64(min(runtime.GOMAXPROCS(0), 16)+2) * usualChunk
	for i, entry := range slices.Backward(c.entries) {
		kept := len(c.entries) - i
		if room -= entry.size; room >= 0 && kept <= maxEntries || kept <= 2 {
			continue
		}
		for _, old := range c.entries[:i+1] {
			if old.users == 0 {
				c.keep(old.data)
			}
		}
		c.entries = slices.Delete(c.entries, 0, i+1)
		return
	}
}

func (c *Cache) keep(buffer []byte) {
	const maxSpare = 4
	if c.spare = append(c.spare, buffer); len(c.spare) > maxSpare {
		c.spare = slices.Delete(c.spare, 0, 1)
	}
}

// buffer gives size bytes, with anything in them.
func (c *Cache) buffer(size int64) []byte {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	i := slices.IndexFunc(c.spare, func(b []byte) bool { return size <= int64(cap(b)) && int64(cap(b)) <= 2*size })
	if i < 0 {
		// The next stored chunk is about as large as this one.
		return make([]byte, size, size+size/16)
	}
	buffer := c.spare[i]
	c.spare = slices.Delete(c.spare, i, i+1)
	return buffer[:size]
}

func (c *Cache) release(buffer []byte) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.keep(buffer)
}
