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
		shown, used := AppendPrintable(nil, text, room)
		if !utf8.Valid(shown) || bytes.ContainsFunc(shown, func(r rune) bool { return !unicode.IsPrint(r) }) {
			t.Errorf("%q reaches the terminal as %q", text, shown)
		}
		if used > room || runewidth.StringWidth(string(shown)) > room {
			t.Errorf("%q takes %d columns of %d", shown, used, room)
		}
		if whole := Printable(string(text)); string(shown) != whole && !bytes.HasSuffix(shown, []byte(CutMark)) {
			t.Errorf("%q is cut to %q without a mark", whole, shown)
		}
	})
}
