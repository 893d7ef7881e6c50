// Package blockcache keeps recently used blocks of bytes: ranges of S3 objects, chunks
// of remote segments and parts of zip members. It reuses the memory of evicted blocks,
// because garbage would double the memory that a cache takes.
package blockcache

import (
	"context"
	"math"
	"slices"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

// Cache evicts the least recently used block first. It is safe for concurrent use.
// The zero value has no limits, and leaves eviction to the caller.
type Cache[K comparable] struct {
	// MaxBytes and MaxBlocks are the limits, unless they are 0. Two blocks of any size
	// are always kept, because one batch may span them.
	MaxBytes  int64
	MaxBlocks int

	mutex  sync.Mutex
	blocks *simplelru.LRU[K, *Block]
	bytes  int64
	// spare holds the buffers to reuse, the newest first.
	spare [][]byte
}

// Block is a block that is loaded, or is being loaded.
type Block struct {
	size int64
	// references counts the cache itself, and each Acquire that has not been released.
	references int
	// loaded is closed by Fill.
	loaded chan struct{}
	data   []byte
	err    error
}

// Fill gives the block the result of loading it.
func (b *Block) Fill(data []byte, err error) {
	b.data, b.err = data, err
	close(b.loaded)
}

// Wait returns what Fill was given. The bytes are valid until Release.
func (b *Block) Wait(ctx context.Context) ([]byte, error) {
	select {
	case <-b.loaded:
		return b.data, b.err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// lock takes the mutex, and creates blocks on first use.
func (c *Cache[K]) lock() {
	c.mutex.Lock()
	if c.blocks == nil {
		// NewLRU fails only for a size below 1.
		c.blocks, _ = simplelru.NewLRU(math.MaxInt, func(_ K, b *Block) {
			c.bytes -= b.size
			c.release(b)
		})
	}
}

// Acquire returns the key's block, which the caller must Release. If the block is new,
// it counts as size bytes, and the caller must Fill it first.
func (c *Cache[K]) Acquire(key K, size int64) (b *Block, isNew bool) {
	c.lock()
	defer c.mutex.Unlock()
	b, found := c.blocks.Get(key)
	if !found {
		b = &Block{size: size, references: 1, loaded: make(chan struct{})}
		c.blocks.Add(key, b)
		c.bytes += size
	}
	for c.blocks.Len() > 2 && (c.MaxBytes > 0 && c.bytes > c.MaxBytes || c.MaxBlocks > 0 && c.blocks.Len() > c.MaxBlocks) {
		c.blocks.RemoveOldest()
	}
	b.references++
	return b, !found
}

// Release ends one Acquire.
func (c *Cache[K]) Release(b *Block) {
	c.lock()
	defer c.mutex.Unlock()
	c.release(b)
}

func (c *Cache[K]) release(b *Block) {
	if b.references--; b.references == 0 {
		c.addSpare(b.data)
	}
}

// Has reports whether the key has a block. That does not count as a use.
func (c *Cache[K]) Has(key K) bool {
	c.lock()
	defer c.mutex.Unlock()
	return c.blocks.Contains(key)
}

// Remove evicts the key's block. Those who have acquired it may go on using it.
func (c *Cache[K]) Remove(key K) {
	c.lock()
	defer c.mutex.Unlock()
	c.blocks.Remove(key)
}

// Usage returns the size of all blocks together, and the least recently used key.
func (c *Cache[K]) Usage() (bytes int64, oldest K) {
	c.lock()
	defer c.mutex.Unlock()
	oldest, _, _ = c.blocks.GetOldest()
	return c.bytes, oldest
}

// Buffer returns size bytes, which are not zeroed. Give them to Fill or to Recycle.
func (c *Cache[K]) Buffer(size int64) []byte {
	c.lock()
	i := slices.IndexFunc(c.spare, func(b []byte) bool { return size <= int64(cap(b)) && int64(cap(b)) < 2*size })
	if i < 0 {
		c.mutex.Unlock()
		return make([]byte, size)
	}
	defer c.mutex.Unlock()
	buffer := c.spare[i]
	c.spare = slices.Delete(c.spare, i, i+1)
	return buffer[:size]
}

// Recycle takes back a buffer that is no longer used.
func (c *Cache[K]) Recycle(buffer []byte) {
	c.lock()
	defer c.mutex.Unlock()
	c.addSpare(buffer)
}

func (c *Cache[K]) addSpare(buffer []byte) {
	const minSize, maxSpares, maxSpareBytes = 64 << 10, 6, 12 << 20
	if cap(buffer) < minSize {
		return
	}
	c.spare = slices.Insert(c.spare, 0, buffer)
	total := 0
	for i, b := range c.spare {
		if total += cap(b); i == maxSpares || i >= 2 && total > maxSpareBytes {
			c.spare = slices.Delete(c.spare, i, len(c.spare))
			return
		}
	}
}
