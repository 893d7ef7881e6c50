package pagecache

import (
	"sync"

	"golang.org/x/sys/unix"
)

const (
	// smallReadBytes is the most that a look-up reads of one file.
	smallReadBytes = 64 << 10
	// maxDeferredBytes is about what a forecast looks up in 5,000 partitions.
	maxDeferredBytes = 256 << 20
)

// Deferred keeps the pages of small reads until Drop. A command opens a text file, an index or a log's end several
// times, and would otherwise wait for the disk each time. A nil one keeps nothing.
type Deferred struct {
	mutex sync.Mutex
	files []deferredFile
	bytes int64
}

type deferredFile struct {
	path   string
	blocks []block
}

// deferDrop reports whether it will drop the blocks, of which bytes were brought into the cache.
func (d *Deferred) deferDrop(path string, blocks []block, bytes int64) bool {
	if d == nil || bytes > smallReadBytes {
		return false
	}
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if d.bytes+bytes > maxDeferredBytes {
		return false
	}
	d.files, d.bytes = append(d.files, deferredFile{path, blocks}), d.bytes+bytes
	return true
}

// Drop drops all that was kept.
func (d *Deferred) Drop() {
	if d == nil {
		return
	}
	d.mutex.Lock()
	defer d.mutex.Unlock()
	for _, file := range d.files {
		// A file that is gone has no pages left.
		if fd, err := unix.Open(file.path, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0); err == nil {
			drop(fd, file.blocks...)
			_ = unix.Close(fd)
		}
	}
	d.files, d.bytes = nil, 0
}
