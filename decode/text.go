package decode

import (
	"bytes"
	"unicode/utf8"
)

const sniffSize = 512

// LooksLikeText reports whether a file that begins with head is text. Every one
// of Kafka's binary files has a zero byte near its start.
func LooksLikeText(head []byte) bool {
	head = head[:min(len(head), sniffSize)]
	if bytes.HasPrefix(head, []byte("\xff\xfe")) || bytes.HasPrefix(head, []byte("\xfe\xff")) {
		return len(head) >= 4 && (head[2] == 0) != (head[3] == 0)
	}
	invalid := 0
	for rest := head; len(rest) > 0; {
		r, size := utf8.DecodeRune(rest)
		if r < ' ' && !bytes.ContainsRune([]byte("\t\n\r\f\x1b"), r) {
			return false
		}
		if r == utf8.RuneError {
			invalid++
		}
		rest = rest[size:]
	}
	// A few accents in an older encoding are still text.
	return len(head) > 0 && invalid*8 <= len(head)
}
