package logtest

import (
	"bytes"
	"math/rand/v2"
	"strings"
	"testing"
)

// AddTexts seeds a fuzz target with awkward texts, each with a number.
func AddTexts(f *testing.F) {
	f.Helper()
	r := rand.New(rand.NewPCG(1, 1))
	alphabet := []string{`"`, `\`, "\n", "\x00", "\x1b", "\x7f", " ", "!", "#", "é", "日", "\u202e", "\u0085", "😀", "word", strings.Repeat("x", 31)}
	for size := range 150 {
		var text []byte
		for range size {
			text = append(text, alphabet[r.IntN(len(alphabet))]...)
		}
		f.Add(text, size)
		f.Add(append(text, 0xff), size/2)
		f.Add(bytes.Repeat([]byte{1}, size), 5)
	}
}
