package usage

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// useHugePages makes a large table faster to fill, and to read at random.
func useHugePages[T any](table []T) {
	if size := cap(table) * int(unsafe.Sizeof(table[0])); size > os.Getpagesize() {
		// It is only advice, and a kernel without huge pages refuses it.
		_ = unix.Madvise(unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(table))), size), unix.MADV_HUGEPAGE)
	}
}
