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
	// blockSize is a request that runs ahead, and lookUpSize the least that one asks of a log.
	blockSize, lookUpSize = 2 << 20, 1 << 20
	// Up to wholeSize, an object other than a log is fetched at once: an index is
	// searched, and a request for each step would take far longer.
	wholeSize = 16 << 20
	// unreadBudget bounds the ranges with bytes still to be read, and spentBudget the others.
	unreadBudget, spentBudget = 58 << 20, 4 << 20
	maxSpent                  = 8
	// leastCharge makes the budgets bound the number of small ranges too.
	leastCharge = 16 << 10
)

// extent is a range of an object, fetched or on its way.
type extent struct {
	object   *object
	from, to int64
	// streak counts the extents that lead up to this one without a gap.
	streak int

	// served counts the bytes that have been read from it, and touched says that a read has reached it.
	served  int64
	touched bool
	// lastUsed is the cache's clock at its last use.
	lastUsed int64
}

func (e *extent) charge() int64 { return max(e.to-e.from, leastCharge) }

// cache fetches ranges of objects, and keeps them within its budgets.
type cache struct {
	ctx      context.Context
	client   *client
	catalog  *catalog
	readsAll atomic.Bool
	fetching sync.WaitGroup

	mutex sync.Mutex
	// extents are in order, and do not overlap.
	extents map[version][]*extent
	blocks  blockcache.Cache[*extent]
	// spent are the extents that have been read to their end, least recently used first.
	spent      []*extent
	spentBytes int64
	// requests counts those in progress.
	requests int
	// clock counts the bytes of the extents that have been read from.
	clock int64
	// begun lists the first few folders that have been read from.
	begun []string
}

func newCache(ctx context.Context, c *client, names *catalog) *cache {
	return &cache{ctx: ctx, client: c, catalog: names, extents: map[version][]*extent{}}
}

// read fills as much of p as one extent holds. A failed one stays, so that a
// reader who asks again does not wait through the retries again.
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
	if e.served += int64(n); e.served >= e.to-e.from && c.blocks.Has(e) {
		c.removeSpent(e)
		c.spent, c.spentBytes = append(c.spent, e), c.spentBytes+e.charge()
		// Bytes that are read twice count twice in served, so each core may still need its last extent.
		for c.spentBytes > spentBudget && len(c.spent) > min(max(2, runtime.GOMAXPROCS(0)), maxSpent) {
			c.evict(c.spent[0])
		}
	}
	return n, nil
}

// acquire returns the extent that holds a position, and requests it if there is none.
func (c *cache) acquire(o *object, position, length int64) (*extent, *blockcache.Block) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	e, gapEnd := c.at(o, position)
	if e == nil {
		size := max(length, lookUpSize)
		if c.readsAll.Load() {
			size = max(length, blockSize)
		}
		if fetchedWhole(o) {
			position, size = 0, o.size
		}
		to := min(position+size, gapEnd)
		c.evictWhile(func(unread int64, _ *extent) bool { return unread+to-position > unreadBudget })
		e = c.fetch(o, position, to)
	}
	block := c.use(e)
	if !e.touched {
		e.touched, c.clock = true, c.clock+e.charge()
		c.runAhead(e)
	}
	return e, block
}

func fetchedWhole(o *object) bool { return o.size <= wholeSize && o.kind() != ".log" }

// at gives the extent that holds a position, or else where the gap around it ends.
func (c *cache) at(o *object, position int64) (e *extent, gapEnd int64) {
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

// fetch starts a request.
func (c *cache) fetch(o *object, from, to int64) *extent {
	e := &extent{object: o, from: from, to: to}
	extents := c.extents[o.version()]
	place, _ := slices.BinarySearchFunc(extents, from, func(e *extent, from int64) int { return cmp.Compare(e.from, from) })
	if place > 0 && extents[place-1].to == from {
		e.streak = extents[place-1].streak + 1
	}
	c.extents[o.version()] = slices.Insert(extents, place, e)
	block := c.use(e)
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

// use makes an extent the most recently used one, and acquires its block.
func (c *cache) use(e *extent) *blockcache.Block {
	e.lastUsed = c.clock
	block, _ := c.blocks.Acquire(e, e.charge())
	return block
}

// evictWhile evicts the least recently used extents, and returns the size of the unread ones that are left.
func (c *cache) evictWhile(condition func(unread int64, oldest *extent) bool) int64 {
	for {
		total, oldest := c.blocks.Usage()
		if unread := total - c.spentBytes; unread == 0 || !condition(unread, oldest) {
			return unread
		}
		c.evict(oldest)
	}
}

func (c *cache) evict(e *extent) {
	c.blocks.Remove(e)
	c.removeSpent(e)
	v := e.object.version()
	if c.extents[v] = slices.DeleteFunc(c.extents[v], func(other *extent) bool { return other == e }); len(c.extents[v]) == 0 {
		delete(c.extents, v)
	}
}

func (c *cache) removeSpent(e *extent) {
	if i := slices.Index(c.spent, e); i >= 0 {
		c.spent, c.spentBytes = slices.Delete(c.spent, i, i+1), c.spentBytes-e.charge()
	}
}
