package pagecache

import (
	"errors"
	"io"
	"os"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sys/unix"
)

const (
	// maxReadAhead keeps a disk busy while the bytes before are checked.
	maxReadAhead = 16 << 20
	// requestSize is the kernel's least usual read-ahead. It cuts a larger request short, without an error.
	requestSize = 128 << 10
)

// maxBlocks covers what is read ahead, and the spans that the cores are still reading.
var maxBlocks = maxReadAhead/blockSize + 4 + 2*runtime.GOMAXPROCS(0)

// Reader reads a file, from any number of goroutines.
//
// Before it first touches a block, it notes which of its pages are not cached, and it drops just those
// when it has moved on. It reads ahead by itself, since the kernel's read-ahead would bring in pages
// before they are noted, and loses track when several cores read one file.
type Reader struct {
	file     *os.File
	fd       int
	size     int64
	deferred *Deferred

	mutex sync.Mutex
	// blocks are those in use, the oldest first.
	blocks []block
	// The current run of reads has read runBytes, and has reached readUntil. The disk has been asked for what lies
	// before requestedUntil.
	runBytes, readUntil, requestedUntil int64
	// requestedBytes is about what all reads have brought into the cache.
	requestedBytes int64
	// sawUncached says that some page was not cached, and cacheStateHidden that the kernel does not tell this user.
	sawUncached, cacheStateHidden bool
}

// NewReader takes over a file of the given size. deferred may be nil.
func NewReader(file *os.File, size int64, deferred *Deferred) *Reader {
	return &Reader{file: file, fd: int(file.Fd()), size: size, deferred: deferred}
}

// ReadAt is like os.File.ReadAt.
func (r *Reader) ReadAt(p []byte, position int64) (int, error) {
	ahead, passed, hidden := r.planRead(position, position+int64(len(p)))
	// The advice takes about as long as the read, so it is given without the lock.
	for from, until := ahead.start, ahead.start+ahead.length; from < until; from += requestSize {
		advise(r.fd, from, min(requestSize, until-from), unix.FADV_WILLNEED)
	}
	if drop(r.fd, passed...); !hidden {
		return r.file.ReadAt(p, position)
	}
	// From Linux 6.14 on, some file systems can drop the new pages themselves. The plain read
	// does the rest, and gives any error.
	n, err := unix.Preadv2(r.fd, [][]byte{p}, position, unix.RWF_DONTCACHE)
	if err != nil {
		n = 0
	}
	rest, err := r.file.ReadAt(p[n:], position+int64(n))
	return n + rest, err
}

// planRead notes the blocks that a read will touch. It gives the range to read ahead, and the blocks to drop. It reads
// ahead by as much as the current run has read, so that a look-up reads little.
func (r *Reader) planRead(from, to int64) (ahead pageRange, passed []block, hidden bool) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if to = min(to, r.size); r.cacheStateHidden || from < 0 || from >= to {
		return ahead, nil, r.cacheStateHidden
	}
	if from > r.readUntil+maxReadAhead || to < r.readUntil-int64(maxBlocks)*blockSize {
		r.runBytes, r.readUntil, r.requestedUntil = 0, from, from
	}
	r.runBytes, r.readUntil = r.runBytes+to-from, max(r.readUntil, to)
	start, until := max(from, r.requestedUntil), min(to+min(r.runBytes, maxReadAhead), r.size)
	if r.runBytes > maxReadAhead && until < r.size {
		// Large requests cost the disk and the kernel less.
		until -= until % blockSize
	}
	// One block more, since a page that another process has read ahead makes the kernel read further ahead.
	passed = r.trackBlocks(from, min(until+blockSize, r.size))
	if r.sawUncached && until > to {
		ahead = pageRange{start, until - start}
	}
	r.requestedBytes, r.requestedUntil = r.requestedBytes+max(0, until-start), max(r.requestedUntil, until)
	return ahead, passed, r.cacheStateHidden
}

// trackBlocks adds the blocks of a range, and removes the oldest others if there are too many.
func (r *Reader) trackBlocks(from, to int64) (passed []block) {
	first := from - from%blockSize
	for start := first; start < to; start += blockSize {
		if slices.ContainsFunc(r.blocks, func(b block) bool { return b.start == start }) {
			continue
		}
		b, err := findUncachedPages(r.fd, start, min(blockSize, r.size-start))
		if r.cacheStateHidden = errors.Is(err, errCacheStateHidden); r.cacheStateHidden {
			return nil
		}
		if len(b.uncached) > 0 && !r.sawUncached {
			r.sawUncached = true
			advise(r.fd, 0, 0, unix.FADV_RANDOM)
		}
		r.blocks = append(r.blocks, b)
	}
	excess := len(r.blocks) - maxBlocks
	r.blocks = slices.DeleteFunc(r.blocks, func(b block) bool {
		if excess <= 0 || first <= b.start && b.start < to {
			return false
		}
		excess, passed = excess-1, append(passed, b)
		return true
	})
	return passed
}

// Close drops the pages that are left, and closes the file.
func (r *Reader) Close() error {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.sawUncached {
		r.awaitRequests()
		if !r.deferred.deferDrop(r.file.Name(), r.blocks, r.requestedBytes+pageSize) {
			drop(r.fd, r.blocks...)
		}
	}
	r.blocks, r.sawUncached, r.cacheStateHidden, r.size = nil, false, false, 0
	return r.file.Close()
}

// awaitRequests waits for what was read ahead, since a page cannot be dropped before it has arrived.
func (r *Reader) awaitRequests() {
	var last [1]byte
	for end := r.requestedUntil; end > r.readUntil; end -= requestSize {
		// On a failing disk, each try can take seconds.
		if _, err := r.file.ReadAt(last[:], end-1); err != nil && !errors.Is(err, io.EOF) {
			return
		}
	}
}
