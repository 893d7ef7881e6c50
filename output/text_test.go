package output

import (
	"bytes"
	"encoding/json"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/mattn/go-runewidth"

	"kseg/internal/dev/logtest"
)

func addTexts(f *testing.F) {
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

func FuzzQuoting(f *testing.F) {
	addTexts(f)
	f.Fuzz(func(t *testing.T, text []byte, spare int) {
		// Bytes beyond the text's length must make no difference.
		roomy := append(bytes.Clone(text), bytes.Repeat([]byte("\xff\""), int(uint(spare)%100))...)[:len(text)]
		quoted, isText := appendQuoted([]byte(" "), roomy)
		portable := make([]byte, 6*len(text)+8)
		read, written := escapeWords(portable, text)
		portable = portable[:written+spell(portable[written:], text[read:])]
		var back string
		switch {
		case isText && string(quoted) != ` "`+string(portable)+`"`:
			t.Errorf("%q is quoted as %s here, and as %s on other processors", text, quoted, portable)
		case isText != utf8.Valid(text):
			t.Errorf("%q is taken for text: %v", text, isText)
		case !isText && string(quoted) != " ":
			t.Errorf("%q leaves %q behind", text, quoted)
		case isText && (json.Unmarshal(quoted, &back) != nil || back != string(text)):
			t.Errorf("%q is quoted as %s", text, quoted)
		}
	})
}

func FuzzPrintable(f *testing.F) {
	addTexts(f)
	f.Fuzz(func(t *testing.T, text []byte, room int) {
		room = 1 + int(uint(room)%200)
		shown, used := appendPrintable(nil, text, room)
		if !utf8.Valid(shown) || bytes.ContainsFunc(shown, func(r rune) bool { return !unicode.IsPrint(r) }) {
			t.Errorf("%q reaches the terminal as %q", text, shown)
		}
		if used > room || runewidth.StringWidth(string(shown)) > room {
			t.Errorf("%q takes %d columns of %d", shown, used, room)
		}
		if whole := printable(string(text)); string(shown) != whole && !bytes.HasSuffix(shown, []byte(cutMark)) {
			t.Errorf("%q is cut to %q without a mark", whole, shown)
		}
	})
}

// The expected strings are those of Java 17, with ? for U+FFFD.
func TestInvalidUTF8IsReplacedAsJavaDoes(t *testing.T) {
	for text, want := range map[string]string{
		"a\xe6\x97b": "a?b", "\xf0\x9f\x98c": "?c", "\xed\xa0\x80d": "?d", "\xed\xa0": "?", "\xc0\x80": "??", "\xe0\x80\x80": "???",
		"\xf4\x90\x80\x80": "????", "\xf0\x80\x80": "???", "\xf5\x80": "??", "\xc3": "?", "\xf0\x9f": "?", "\xe6a": "?a", "é\ufffd": "é?",
	} {
		if got := strings.ReplaceAll(string(appendJavaString(nil, []byte(text))), "\ufffd", "?"); got != want {
			t.Errorf("%q gives %q, want %q", text, got, want)
		}
	}
}

func TestDoublesArePrintedAsJavaDoes(t *testing.T) {
	for _, c := range []struct {
		number float64
		want   string
	}{
		{0, "0.0"}, {math.Copysign(0, -1), "-0.0"}, {100, "100.0"}, {0.001, "0.001"}, {0.00099, "9.9E-4"}, {9999999, "9999999.0"},
		{1e7, "1.0E7"}, {52428800, "5.24288E7"}, {-1.5e300, "-1.5E300"}, {5e-324, "4.9E-324"}, {math.MaxFloat64, "1.7976931348623157E308"},
		{math.Inf(-1), "-Infinity"}, {math.NaN(), "NaN"},
	} {
		if got := string(appendJavaDouble(nil, c.number)); got != c.want {
			t.Errorf("%v gives %s, want %s", c.number, got, c.want)
		}
	}
}

func BenchmarkQuoting(b *testing.B) {
	records := (&logtest.Orders{PerBatch: 1000}).Batch().Records
	var dst []byte
	for i := 0; b.Loop(); i++ {
		value := records[i%len(records)].Value
		dst, _ = appendQuoted(dst[:0], value)
	}
}
