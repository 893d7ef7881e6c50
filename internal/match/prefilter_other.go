//go:build !amd64

package match

func nextBlock(m *masks, text []byte) (skipped int, places uint32) { return nextBlockByByte(m, text) }
