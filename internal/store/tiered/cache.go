package tiered

import (
	"context"
	"runtime"
	"sync"

	"kseg/internal/store/blockcache"
)

// Cache holds recently used decompressed chunks and .indexes objects, for each Store that shares it. The zero value is
// ready to use.
type Cache struct {
	setLimits sync.Once
	blocks    blockcache.Cache[cacheKey]
}

type cacheKey struct {
	path  string
	block int
}

// readBlock calls read with a block of size bytes, which it loads once, however many goroutines ask for it.
func (c *Cache) readBlock(key cacheKey, size int64, load func() ([]byte, error), read func([]byte)) error {
	c.setLimits.Do(func() {
		const usualChunkSize = 4 << 20
		c.blocks.MaxBytes, c.blocks.MaxBlocks = int64(min(runtime.GOMAXPROCS(0), 16)+2)*usualChunkSize, 64
	})
	block, isNew := c.blocks.Acquire(key, size)
	defer c.blocks.Release(block)
	if isNew {
		block.Fill(load())
	}
	// load ends when the command is cancelled, so the wait needs no context of its own.
	data, err := block.Wait(context.Background())
	if err != nil {
		c.blocks.Remove(key)
		return err
	}
	read(data)
	return nil
}
