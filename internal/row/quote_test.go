package row

import (
	"bytes"
	"encoding/json"
	"math"
	"strconv"
	"testing"
	"unicode/utf8"

	"kseg/internal/dev/logtest"
)

func FuzzQuoting(f *testing.F) {
	logtest.AddTexts(f)
	f.Fuzz(func(t *testing.T, text []byte, spare int) {
		// Bytes beyond the text's length must make no difference.
		roomy := append(bytes.Clone(text), bytes.Repeat([]byte("\xff\""), int(uint(spare)%100))...)[:len(text)]
		quoted, isText := AppendQuoted(append(make([]byte, 0, uint(spare)%2*4096), ' '), roomy)
		portable := make([]byte, 6*len(text)+8)
		read, written := escapeWords(portable, text, 0)
		portable = portable[:written+escapeBytes(portable[written:], text[read:])]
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

func FuzzAppendInt(f *testing.F) {
	for n := int64(1); n < math.MaxInt64/10; n *= 10 {
		for _, near := range []int64{n - 1, n, n + 1, 9 * n, -n, 123456789012345678 % n, 987654321098765432 % n} {
			f.Add(near)
		}
	}
	f.Fuzz(func(t *testing.T, n int64) {
		if got := string(AppendInt(make([]byte, 0, 16), n)); got != strconv.FormatInt(n, 10) {
			t.Errorf("%d is written as %s", n, got)
		}
	})
}

func TestEachGroupOfThreeDigitsInEachPlace(t *testing.T) {
	t.Parallel()
	for group := range int64(1000) {
		for n := group; 0 < n && n < 1e15; n = n*1000 + 999 - group {
			if got := string(AppendInt(make([]byte, 0, 16), n)); got != strconv.FormatInt(n, 10) {
				t.Fatalf("%d is written as %s", n, got)
			}
		}
	}
}

func BenchmarkQuoting(b *testing.B) {
	records := (&logtest.Orders{PerBatch: 1000}).Batch().Records
	var dst []byte
	for i := 0; b.Loop(); i++ {
		value := records[i%len(records)].Value
		dst, _ = AppendQuoted(dst[:0], value)
	}
}
