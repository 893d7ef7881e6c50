package display

import (
	"math"
	"strings"
	"testing"
)

// The expected strings are those of Java 17, with ? for U+FFFD.
func TestInvalidUTF8IsReplacedAsJavaDoes(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		"a\xe6\x97b": "a?b", "\xf0\x9f\x98c": "?c", "\xed\xa0\x80d": "?d", "\xed\xa0": "?", "\xc0\x80": "??", "\xe0\x80\x80": "???",
		"\xf4\x90\x80\x80": "????", "\xf0\x80\x80": "???", "\xf5\x80": "??", "\xc3": "?", "\xf0\x9f": "?", "\xe6a": "?a", "é\ufffd": "é?",
	} {
		if got := strings.ReplaceAll(string(AppendJavaString(nil, []byte(text))), "\ufffd", "?"); got != want {
			t.Errorf("%q gives %q, want %q", text, got, want)
		}
	}
}

func TestDoublesArePrintedAsJavaDoes(t *testing.T) {
	t.Parallel()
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
