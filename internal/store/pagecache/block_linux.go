package pagecache

import (
	"errors"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// blockSize is the size of the largest usual folio, which the kernel drops only whole.
const blockSize = 2 << 20

var pageSize = int64(os.Getpagesize())

var errCacheStateHidden = errors.New("the kernel says which pages are cached only to a user who owns the file or may write it")

// block is a part of a file, and the ranges in it that were not cached.
type block struct {
	start    int64
	uncached []pageRange
}

type pageRange struct{ start, length int64 }

// findUncachedPages asks which pages are cached. After an error they all count as cached, so none is dropped.
func findUncachedPages(fd int, start, length int64) (block, error) {
	b, pages := block{start: start}, (length+pageSize-1)/pageSize
	// cachestat, from Linux 6.5 on, is the quick way for a cached block. It counts no page on an overlay.
	var counts unix.Cachestat_t
	refused := unix.Cachestat(uint(fd), &unix.CachestatRange{Off: uint64(start), Len: uint64(length)}, &counts, 0)
	if refused == nil && int64(counts.Cache) >= pages {
		return b, nil
	}
	cached, err := mincore(fd, start, pages)
	if err != nil {
		return b, err
	}
	for page, flags := range cached {
		position := start + int64(page)*pageSize
		switch last := len(b.uncached) - 1; {
		case flags&1 != 0:
		case last >= 0 && b.uncached[last].start+b.uncached[last].length == position:
			b.uncached[last].length += pageSize
		default:
			b.uncached = append(b.uncached, pageRange{position, pageSize})
		}
	}
	// To a user who may not call cachestat, mincore says that every page is cached.
	if len(b.uncached) == 0 && errors.Is(refused, unix.EPERM) {
		return b, errCacheStateHidden
	}
	return b, nil
}

// mincore gives a byte for each page. The mapping is never read, so the file may be truncated meanwhile.
func mincore(fd int, start, pages int64) ([]byte, error) {
	length := uintptr(pages * pageSize)
	address, err := unix.MmapPtr(fd, start, nil, length, unix.PROT_NONE, unix.MAP_SHARED)
	if err != nil {
		return nil, err
	}
	defer func() { _ = unix.MunmapPtr(address, length) }()
	cached := make([]byte, pages)
	if _, _, errno := unix.Syscall(unix.SYS_MINCORE, uintptr(address), length, uintptr(unsafe.Pointer(&cached[0]))); errno != 0 {
		return nil, errno
	}
	return cached, nil
}

// drop removes the pages that were not cached. The kernel keeps those that are mapped or dirty by now.
func drop(fd int, blocks ...block) {
	for _, b := range blocks {
		for _, pages := range b.uncached {
			advise(fd, pages.start, pages.length, unix.FADV_DONTNEED)
		}
	}
}

// advise ignores errors, since advice changes no result.
func advise(fd int, position, length int64, advice int) {
	_ = unix.Fadvise(fd, position, length, advice)
}
