package table

import (
	"bytes"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/mattn/go-runewidth"

	"kseg/internal/dev/logtest"
)

func FuzzPrintable(f *testing.F) {
	logtest.AddTexts(f)
	f.Fuzz(func(t *testing.T, text []byte, room int) {
		room = 1 + int(uint(room)%200)
		printed, used := AppendPrintable(nil, text, room)
		if !utf8.Valid(printed) || bytes.ContainsFunc(printed, func(r rune) bool { return !unicode.IsPrint(r) }) {
			t.Errorf("%q reaches the terminal as %q", text, printed)
		}
		if used > room || runewidth.StringWidth(string(printed)) > room {
			t.Errorf("%q takes %d columns of %d", printed, used, room)
		}
		if whole := Printable(string(text)); string(printed) != whole && !bytes.HasSuffix(printed, []byte(CutMark)) {
			t.Errorf("%q is cut to %q without a mark", whole, printed)
		}
	})
}

func TestOneOtherByteAnywhereIsNotPlainASCII(t *testing.T) {
	t.Parallel()
	for size := range 80 {
		for at := range size {
			for c := range 256 {
				text := bytes.Repeat([]byte{" ~"[size%2]}, size)
				if text[at] = byte(c); IsPlainASCII(text) != (' ' <= c && c <= '~') {
					t.Fatalf("wrong for %q", text)
				}
			}
		}
	}
}
