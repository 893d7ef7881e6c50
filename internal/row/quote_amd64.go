package row

import "golang.org/x/sys/cpu"

// Escaping was half the time of a JSON dump, whichever way it was written in Go.
// With one shuffle for every eight bytes, it is a tenth.

var canShuffle = cpu.X86.HasSSSE3 && cpu.X86.HasPOPCNT

// shuffles[mask] lays out eight bytes with a backslash before each whose bit is
// set in mask. Indexes 0 to 7 pick those bytes, and index 8 the backslash.
var shuffles = func() (table [256][16]byte) {
	for mask := range table {
		layout := table[mask][:0]
		for i := range byte(8) {
			if mask&(1<<i) != 0 {
				layout = append(layout, 8)
			}
			layout = append(layout, i)
		}
	}
	return table
}()

// escapeBlocks escapes text up to the first block that holds a control character, or
// a byte with a bit of stopAt. It may leave the last bytes. out must have room for
// twice text and two blocks more.
func escapeBlocks(out, text []byte, stopAt uint64) (read, written int) {
	if canShuffle {
		return escapeByShuffling(out, text, &shuffles, stopAt)
	}
	return escapeWords(out, text, stopAt)
}

//go:noescape
func escapeByShuffling(out, text []byte, shuffles *[256][16]byte, stopAt uint64) (read, written int)
