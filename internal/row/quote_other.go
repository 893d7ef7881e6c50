//go:build !amd64

package row

// escapeBlocks escapes text for JSON, up to the first word that holds a control character or a byte with a bit of
// stopAt. It may leave the last bytes.
func escapeBlocks(out, text []byte, stopAt uint64) (read, written int) {
	return escapeWords(out, text, stopAt)
}
