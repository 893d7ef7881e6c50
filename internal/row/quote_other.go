//go:build !amd64

package row

func escapeBlocks(out, text []byte, stopAt uint64) (read, written int) {
	return escapeWords(out, text, stopAt)
}
