package s3

import (
	"cmp"
	"container/list"
	"context"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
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

	// data and err may be used once done is closed.
	done chan struct{}
	data []byte
	err  error

	served  int64
	touched bool
	// users counts the fetch and the reads under way, which keep data from being reused.
	users int
	// stamp is the cache's clock when the extent was last of use.
	stamp int64
	queue *queue
	place *list.Element
}

func (e *extent) charge() int64 { return max(e.to-e.from, leastCharge) }

// queue holds extents, the longest unused first.
type queue struct {
	list.List
	bytes int64
}

func (q *queue) oldest() *extent { return q.Front().Value.(*extent) }

// cache fetches ranges of objects, and keeps them within its budgets.
type cache struct {
	ctx      context.Context
	client   *client
	catalog  *catalog
	readsAll atomic.Bool
	fetching sync.WaitGroup

	mutex sync.Mutex
	// extents are in order, and do not overlap.
	extents       map[version][]*extent
	unread, spent queue
	spare         [][]byte
	requests      int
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
	e := c.acquire(o, position, int64(len(p)))
	select {
	case <-e.done:
		if err = cmp.Or(context.Cause(ctx), e.err); err == nil {
			n = copy(p, e.data[position-e.from:])
		}
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if e.served += int64(n); e.queue != nil && e.served >= e.to-e.from {
		c.enqueue(e, &c.spent)
		// Bytes that were read twice count twice, so each core may still want a little of its last one.
		for c.spent.bytes > spentBudget && c.spent.Len() > min(max(2, runtime.GOMAXPROCS(0)), maxSpent) {
			c.evict(c.spent.oldest())
		}
	}
	c.release(e)
	return n, err
}

func (c *cache) acquire(o *object, position, length int64) *extent {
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
		for c.unread.Len() > 0 && c.unread.bytes+to-position > unreadBudget {
			c.evict(c.unread.oldest())
		}
		e = c.fetch(o, position, to)
	}
	e.users++
	c.enqueue(e, e.queue)
	if !e.touched {
		e.touched, c.clock = true, c.clock+e.charge()
		c.runAhead(e)
	}
	return e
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
	e := &extent{object: o, from: from, to: to, done: make(chan struct{}), users: 1}
	extents := c.extents[o.version()]
	place, _ := slices.BinarySearchFunc(extents, from, func(e *extent, from int64) int { return cmp.Compare(e.from, from) })
	if place > 0 && extents[place-1].to == from {
		e.streak = extents[place-1].streak + 1
	}
	c.extents[o.version()] = slices.Insert(extents, place, e)
	c.enqueue(e, &c.unread)
	if last := len(c.spare) - 1; last >= 0 && to-from == blockSize {
		e.data, c.spare = c.spare[last], c.spare[:last]
	}
	c.requests++
	c.fetching.Go(func() {
		if e.data == nil {
			e.data = make([]byte, to-from)
		}
		e.err = c.client.get(c.ctx, o, e.data, from)
		close(e.done)
		c.mutex.Lock()
		defer c.mutex.Unlock()
		c.requests--
		c.release(e)
	})
	return e
}

// enqueue moves an extent to the end of a queue, or out of any.
func (c *cache) enqueue(e *extent, to *queue) {
	if e.stamp = c.clock; to == e.queue {
		to.MoveToBack(e.place)
		return
	}
	if e.queue != nil {
		e.queue.Remove(e.place)
		e.queue.bytes -= e.charge()
	}
	if e.queue = to; to != nil {
		e.place, to.bytes = to.PushBack(e), to.bytes+e.charge()
	}
}

func (c *cache) evict(e *extent) {
	c.enqueue(e, nil)
	v := e.object.version()
	if c.extents[v] = slices.DeleteFunc(c.extents[v], func(other *extent) bool { return other == e }); len(c.extents[v]) == 0 {
		delete(c.extents, v)
	}
	c.recycle(e)
}

func (c *cache) release(e *extent) {
	e.users--
	c.recycle(e)
}

func (c *cache) recycle(e *extent) {
	const spares = 6
	if e.users == 0 && e.queue == nil && len(e.data) == blockSize && len(c.spare) < spares {
		c.spare = append(c.spare, e.data)
	}
}
