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

// escapeBlocks escapes whole blocks of text, up to the first that holds a control
// character. out must have room for twice text and one block more.
func escapeBlocks(out, text []byte) (read, written int) {
	if canShuffle {
		return escapeByShuffling(out, text, &shuffles)
	}
	return escapeWords(out, text)
}

//go:noescape
func escapeByShuffling(out, text []byte, shuffles *[256][16]byte) (read, written int)
