package match

import "golang.org/x/sys/cpu"

// nextBlock skips to the first block of text in which the window of a required sequence fits m. places has a bit for
// each byte of that block at which one does.
func nextBlock(m *masks, text []byte) (skipped int, places uint32) {
	if !cpu.X86.HasAVX2 {
		return nextBlockByByte(m, text)
	}
	if skipped, places = nextBlockAVX2(m, text); places != 0 || skipped >= len(text) {
		return skipped, places
	}
	// A window that reaches past the end belongs to a shorter sequence, which matches any padding,
	// or to a sequence that is not there.
	var padded [2*block + window]byte
	copy(padded[:], text[skipped:])
	more, places := nextBlockAVX2(m, padded[:])
	return skipped + more, places
}

// nextBlockAVX2 is nextBlock, but stops where less than a block and a window is left.
//
//go:noescape
func nextBlockAVX2(m *masks, text []byte) (skipped int, places uint32)
