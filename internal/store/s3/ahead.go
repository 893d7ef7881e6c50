package s3

import "slices"

const (
	// logWindow covers 30 ms at 1.5 GB/s, with a little to spare. The other objects are small beside their logs.
	logWindow, sideWindow = 52 << 20, 1 << 20
	objectsAhead          = 64
)

// runAhead requests what will be read after an extent that has just been reached.
//
// For a command that reads everything, that is the rest of the object and the next
// objects of its kind, so a kind that is never read costs one window. For any
// other, it is more of the object, once that has been read in order for a while.
func (c *cache) runAhead(e *extent) {
	if c.readsAll.Load() {
		c.follow(e.object, e.to)
		c.begin(e.object.folder)
	} else if longerThanALookUp := 4; e.streak >= longerThanALookUp {
		c.cover(e.object, e.to, min(int64(e.streak)*blockSize/2, logWindow))
	}
}

// begin starts on every kind of object at once, where a reader would wait for the
// first of each in turn. From the first few folders on, each runs on into the next.
func (c *cache) begin(folder string) {
	const firstFew, maxKinds = 3, 8
	if len(c.begun) == firstFew || slices.Contains(c.begun, folder) {
		return
	}
	c.begun = append(c.begun, folder)
	var firsts []*object
	for o := range c.catalog.from(folder, "") {
		if o.folder != folder || len(firsts) == maxKinds {
			break
		}
		if !slices.ContainsFunc(firsts, func(first *object) bool { return first.kind() == o.kind() }) {
			firsts = append(firsts, o)
		}
	}
	for _, o := range firsts {
		if fetchedWhole(o) || o.kind() == ".log" {
			c.follow(o, 0)
		}
	}
}

// follow covers a window that starts in one object, and runs on through those of its kind.
func (c *cache) follow(o *object, position int64) {
	window, objects := int64(logWindow), 0
	if fetchedWhole(o) {
		window = sideWindow
	}
	window = c.cover(o, position, window)
	for next := range c.catalog.from(o.folder, o.name) {
		if window <= 0 || objects == objectsAhead {
			return
		}
		if next.kind() == o.kind() && (next.name != o.name || next.folder != o.folder) {
			window, objects = c.cover(next, 0, window), objects+1
		}
	}
}

// cover sees that an object's bytes from position on are on their way, and returns
// what is left of the window.
func (c *cache) cover(o *object, position, window int64) int64 {
	for position < o.size && window > 0 {
		e, to := c.at(o, position)
		if e == nil {
			if !fetchedWhole(o) {
				to = min(to, position+blockSize)
			}
			if !c.makeRoom(to - position) {
				return 0
			}
			e = c.fetch(o, position, to)
		} else if fetchedWhole(o) && !e.touched {
			// An index waits for the logs before its own, and would seem passed by.
			c.blocks.Release(c.use(e))
		}
		position, window = e.to, window-(e.to-position)
	}
	return window
}

// makeRoom gives up only extents that the reader has long passed by, so that two
// readers do not throw out what each other is about to need.
func (c *cache) makeRoom(size int64) bool {
	unread := c.evictWhile(func(_ int64, oldest *extent) bool { return c.clock-oldest.lastUsed > 2*unreadBudget })
	return c.requests < maxRequests && unread+size <= unreadBudget
}
