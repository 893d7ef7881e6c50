package row

import (
	"bytes"
	"encoding/json"
	"testing"
	"unicode/utf8"

	"kseg/internal/dev/logtest"
)

func FuzzQuoting(f *testing.F) {
	logtest.AddTexts(f)
	f.Fuzz(func(t *testing.T, text []byte, spare int) {
		// Bytes beyond the text's length must make no difference.
		roomy := append(bytes.Clone(text), bytes.Repeat([]byte("\xff\""), int(uint(spare)%100))...)[:len(text)]
		quoted, isText := AppendQuoted([]byte(" "), roomy)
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

func BenchmarkQuoting(b *testing.B) {
	records := (&logtest.Orders{PerBatch: 1000}).Batch().Records
	var dst []byte
	for i := 0; b.Loop(); i++ {
		value := records[i%len(records)].Value
		dst, _ = AppendQuoted(dst[:0], value)
	}
}
