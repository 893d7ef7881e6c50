//go:build !amd64

package match

// nextBlock skips to the first block of text in which the window of a required sequence fits m. places has a bit for
// each byte of that block at which one does.
func nextBlock(m *masks, text []byte) (skipped int, places uint32) { return nextBlockByByte(m, text) }
