package script

import "golang.org/x/sys/cpu"

// In Go, mirroring took more time than the rest of a segment's repair.

// mirrorBlocks mirrors whole blocks of 16 bytes, and returns how many bytes that is.
func mirrorBlocks(dst, src []byte) int {
	if !cpu.X86.HasSSSE3 {
		return 0
	}
	n := min(len(dst), len(src)) &^ 15
	mirrorByShuffling(dst, src[:n])
	return n
}

//go:noescape
func mirrorByShuffling(dst, src []byte)
