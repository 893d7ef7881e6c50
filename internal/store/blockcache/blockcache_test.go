package blockcache

import (
	"context"
	"errors"
	"testing"
)

const size = 1 << 20

// load acquires a block whose first byte is its key.
func load(c *Cache[byte], key byte) *Block {
	b, isNew := c.Acquire(key, size)
	if isNew {
		data := c.Buffer(size)
		data[0] = key
		b.Fill(data, nil)
	}
	return b
}

func TestTheLeastRecentlyUsedBlockIsEvicted(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]*Cache[byte]{"bytes": {MaxBytes: 3 * size}, "blocks": {MaxBlocks: 3}} {
		for _, key := range []byte{1, 2, 3, 1, 4} {
			c.Release(load(c, key))
		}
		if bytes, oldest := c.Usage(); bytes != 3*size || oldest != 3 || c.Has(2) || !c.Has(1) {
			t.Errorf("limited by %s: %d bytes, and the oldest is %d", name, bytes, oldest)
		}
	}
	c := &Cache[byte]{MaxBytes: 1}
	for key := range byte(3) {
		c.Release(load(c, key))
	}
	if c.Has(0) || !c.Has(1) || !c.Has(2) {
		t.Error("the last two blocks must stay, whatever their size")
	}
}

func TestMemoryIsReusedOnlyAfterRelease(t *testing.T) {
	t.Parallel()
	var c Cache[byte]
	held := load(&c, 1)
	c.Remove(1)
	c.Release(load(&c, 2))
	data, _ := held.Wait(t.Context())
	if data[0] != 1 {
		t.Error("a block was overwritten while it was in use")
	}
	if c.Release(held); &c.Buffer(size)[0] != &data[0] {
		t.Error("an evicted block's memory was not reused")
	}
}

func TestABlockIsLoadedOnceAndTheWaitCanBeCancelled(t *testing.T) {
	t.Parallel()
	var c Cache[byte]
	first, _ := c.Acquire(1, size)
	second, isNew := c.Acquire(1, size)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := second.Wait(ctx); isNew || first != second || !errors.Is(err, context.Canceled) {
		t.Error(isNew, err)
	}
}
