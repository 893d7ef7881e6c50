package match

import "golang.org/x/sys/cpu"

// nextBlock finds the first block in which a window fits, and gives a bit for each such place.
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

// nextBlockAVX2 stops where less than a block and a window is left.
//
//go:noescape
func nextBlockAVX2(m *masks, text []byte) (skipped int, places uint32)
