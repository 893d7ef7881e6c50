//go:build !amd64

package row

func escapeBlocks(out, text []byte) (read, written int) { return escapeWords(out, text) }
