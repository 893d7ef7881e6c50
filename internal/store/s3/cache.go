package s3

import (
	"cmp"
	"context"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"kseg/internal/store/blockcache"
)

const (
	// blockSize is the size of a prefetch request, and minRequestSize the least that is requested of a log.
	blockSize, minRequestSize = 2 << 20, 1 << 20
	// An object other than a log is fetched whole up to maxWholeSize. An index is searched, and a request for
	// each step of the search would take far longer.
	maxWholeSize = 16 << 20
	// maxUnreadBytes limits the extents with bytes still to be read. The consumed extents are limited to
	// maxConsumedBytes or, if that is more, to one for each core, up to maxConsumedExtents.
	maxUnreadBytes, maxConsumedBytes = 58 << 20, 4 << 20
	maxConsumedExtents               = 8
	// minCost is the least that an extent counts as, so that the limits bound the number of extents too.
	minCost = 16 << 10
)

// extent is a range of an object that has been requested.
type extent struct {
	object   *object
	from, to int64
	// adjacentBefore counts the extents that come before this one without a gap.
	adjacentBefore int

	// bytesRead counts the bytes that have been read from it, and wasRead says that a read has reached it.
	bytesRead int64
	wasRead   bool
	// lastUsed is the cache's clock at its last use.
	lastUsed int64
}

// cost is the bytes that the extent counts as towards the limits.
func (e *extent) cost() int64 { return max(e.to-e.from, minCost) }

// cache fetches ranges of objects, and decides which of them stay in memory.
type cache struct {
	ctx      context.Context
	client   *client
	listings *listingCache
	// readsAll says that the command reads what it finds from end to end, so the next objects are prefetched.
	readsAll atomic.Bool
	fetching sync.WaitGroup

	mutex sync.Mutex
	// extents has each object's extents, in order. They do not overlap.
	extents map[objectVersion][]*extent
	blocks  blockcache.Cache[*extent]
	// consumed are the extents that have been read to their end, least recently used first.
	consumed      []*extent
	consumedBytes int64
	// requests counts the requests in progress.
	requests int
	// clock counts the bytes of all extents that a read has reached. It measures how long an extent has been unused.
	clock int64
	// startedDirs are the first few directories that have been read from.
	startedDirs []string
}

// read fills as much of p as one extent holds. A failed extent stays in the cache, so that the next read
// does not wait for the retries again.
func (c *cache) read(ctx context.Context, o *object, p []byte, position int64) (n int, err error) {
	e, block := c.acquire(o, position, int64(len(p)))
	defer c.blocks.Release(block)
	data, err := block.Wait(ctx)
	if err = cmp.Or(context.Cause(ctx), err); err != nil {
		return 0, err
	}
	n = copy(p, data[position-e.from:])
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if e.bytesRead += int64(n); e.bytesRead >= e.to-e.from && c.blocks.Has(e) {
		c.removeConsumed(e)
		c.consumed, c.consumedBytes = append(c.consumed, e), c.consumedBytes+e.cost()
		// Bytes that are read twice count twice in bytesRead, so each core may still need its last extent.
		for c.consumedBytes > maxConsumedBytes && len(c.consumed) > min(max(2, runtime.GOMAXPROCS(0)), maxConsumedExtents) {
			c.evict(c.consumed[0])
		}
	}
	return n, nil
}

// acquire returns the extent that holds a position, and requests it if there is none.
func (c *cache) acquire(o *object, position, length int64) (*extent, *blockcache.Block) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	e, gapEnd := c.extentAt(o, position)
	if e == nil {
		size := max(length, minRequestSize)
		if c.readsAll.Load() {
			size = max(length, blockSize)
		}
		if fetchedWhole(o) {
			position, size = 0, o.size
		}
		to := min(position+size, gapEnd)
		c.evictWhile(func(unread int64, _ *extent) bool { return unread+to-position > maxUnreadBytes })
		e = c.fetch(o, position, to)
	}
	block := c.acquireRecent(e)
	if !e.wasRead {
		e.wasRead, c.clock = true, c.clock+e.cost()
		c.prefetch(e)
	}
	return e, block
}

func fetchedWhole(o *object) bool { return o.size <= maxWholeSize && o.extension() != ".log" }

// extentAt returns the extent that holds a position, or else where the gap around the position ends.
func (c *cache) extentAt(o *object, position int64) (e *extent, gapEnd int64) {
	for _, e := range c.extents[o.version()] {
		if position < e.from {
			return nil, e.from
		}
		if position < e.to {
			return e, 0
		}
	}
	return nil, o.size
}

// fetch starts the request for a new extent.
func (c *cache) fetch(o *object, from, to int64) *extent {
	e := &extent{object: o, from: from, to: to}
	extents := c.extents[o.version()]
	place, _ := slices.BinarySearchFunc(extents, from, func(e *extent, from int64) int { return cmp.Compare(e.from, from) })
	if place > 0 && extents[place-1].to == from {
		e.adjacentBefore = extents[place-1].adjacentBefore + 1
	}
	c.extents[o.version()] = slices.Insert(extents, place, e)
	block := c.acquireRecent(e)
	c.requests++
	c.fetching.Go(func() {
		data := c.blocks.Buffer(to - from)
		block.Fill(data, c.client.get(c.ctx, o, data, from))
		c.blocks.Release(block)
		c.mutex.Lock()
		defer c.mutex.Unlock()
		c.requests--
	})
	return e
}

// acquireRecent makes an extent the most recently used one, and acquires its block.
func (c *cache) acquireRecent(e *extent) *blockcache.Block {
	e.lastUsed = c.clock
	block, _ := c.blocks.Acquire(e, e.cost())
	return block
}

// evictWhile evicts the least recently used extents, and returns the size of the unread ones that are left.
func (c *cache) evictWhile(condition func(unread int64, oldest *extent) bool) int64 {
	for {
		total, oldest := c.blocks.Usage()
		if unread := total - c.consumedBytes; unread == 0 || !condition(unread, oldest) {
			return unread
		}
		c.evict(oldest)
	}
}

func (c *cache) evict(e *extent) {
	c.blocks.Remove(e)
	c.removeConsumed(e)
	v := e.object.version()
	if c.extents[v] = slices.DeleteFunc(c.extents[v], func(other *extent) bool { return other == e }); len(c.extents[v]) == 0 {
		delete(c.extents, v)
	}
}

// removeConsumed takes an extent off the list of consumed ones, and does not evict it.
func (c *cache) removeConsumed(e *extent) {
	if i := slices.Index(c.consumed, e); i >= 0 {
		c.consumed, c.consumedBytes = slices.Delete(c.consumed, i, i+1), c.consumedBytes-e.cost()
	}
}
