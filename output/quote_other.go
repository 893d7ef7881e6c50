//go:build !amd64

package output

func escapeBlocks(out, text []byte) (read, written int) { return escapeWords(out, text) }
