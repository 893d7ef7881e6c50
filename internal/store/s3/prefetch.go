package s3

import "slices"

const (
	// logWindow is how much of the logs is prefetched: a little over 30 ms at 1.5 GB/s. indexWindow is the same
	// for the other objects, which are small compared with their logs.
	logWindow, indexWindow = 52 << 20, 1 << 20
	// minSequential is more extents in a row than the look-up of one offset reads.
	minSequential        = 4
	maxPrefetchedObjects = 64
)

// prefetch requests what will be read after an extent that a read has just reached.
//
// For a command that reads everything, that is the rest of the object and the next objects with its
// extension, so an extension that is never read costs only one window. For any other command, it is more of
// the object, after several extents have been read in order.
func (c *cache) prefetch(e *extent) {
	if c.readsAll.Load() {
		c.prefetchFrom(e.object, e.to)
		c.prefetchDir(e.object.parent)
	} else if e.adjacentBefore >= minSequential {
		c.prefetchObject(e.object, e.to, min(int64(e.adjacentBefore)*blockSize/2, logWindow))
	}
}

// prefetchDir requests the first object of each extension at once, so that a reader does not wait for each
// in turn. Only the first few directories need this, because prefetchFrom runs on into the next directory.
func (c *cache) prefetchDir(parent string) {
	const maxStartedDirs, maxExtensions = 3, 8
	if len(c.startedDirs) == maxStartedDirs || slices.Contains(c.startedDirs, parent) {
		return
	}
	c.startedDirs = append(c.startedDirs, parent)
	var firsts []*object
	for o := range c.listings.objectsFrom(parent, "") {
		if o.parent != parent || len(firsts) == maxExtensions {
			break
		}
		if !slices.ContainsFunc(firsts, func(first *object) bool { return first.extension() == o.extension() }) {
			firsts = append(firsts, o)
		}
	}
	for _, o := range firsts {
		if fetchedWhole(o) || o.extension() == ".log" {
			c.prefetchFrom(o, 0)
		}
	}
}

// prefetchFrom requests a window that starts in one object, and runs on through those with the same extension.
func (c *cache) prefetchFrom(o *object, position int64) {
	window, objects := int64(logWindow), 0
	if fetchedWhole(o) {
		window = indexWindow
	}
	window = c.prefetchObject(o, position, window)
	for next := range c.listings.objectsFrom(o.parent, o.name) {
		if window <= 0 || objects == maxPrefetchedObjects {
			return
		}
		if next.extension() == o.extension() && (next.name != o.name || next.parent != o.parent) {
			window, objects = c.prefetchObject(next, 0, window), objects+1
		}
	}
}

// prefetchObject requests what is missing of an object from position on, and returns what is left of the window.
func (c *cache) prefetchObject(o *object, position, window int64) int64 {
	for position < o.size && window > 0 {
		e, to := c.extentAt(o, position)
		if e == nil {
			if !fetchedWhole(o) {
				to = min(to, position+blockSize)
			}
			if !c.makeRoom(to - position) {
				return 0
			}
			e = c.fetch(o, position, to)
		} else if fetchedWhole(o) && !e.wasRead {
			// An index is not read until the logs before its own have been, and must not be evicted as unused.
			c.blocks.Release(c.acquireRecent(e))
		}
		position, window = e.to, window-(e.to-position)
	}
	return window
}

// makeRoom reports whether size more bytes may be prefetched. It evicts only extents that have long been unused, so
// that two readers do not evict what the other is about to read.
func (c *cache) makeRoom(size int64) bool {
	unread := c.evictWhile(func(_ int64, oldest *extent) bool { return c.clock-oldest.lastUsed > 2*maxUnreadBytes })
	return c.requests < maxRequests && unread+size <= maxUnreadBytes
}
