package csv

import (
	"bytes"
	"encoding/csv"
	"strings"
	"testing"

	"kseg/internal/dev/logtest"
	"kseg/internal/row"
)

type cells map[string]row.Cell

func (c cells) Field(name string) row.Cell { return c[name] }
func (c cells) Names() []string            { return nil }

func TestCells(t *testing.T) {
	t.Parallel()
	const order = `{"id":9007199254740993,"n":-5,"price":"-1.50","name":"=1+1","none":null,"empty":"","items":[{"sku":"a,b"}],"ok":true}`
	fields := cells{"text": {Bytes: []byte(order), IsText: true}, "avro": {Bytes: []byte(order), FromSchema: true}, "word": {Bytes: []byte("-x"), IsText: true}}
	for path, want := range map[string]string{
		"text.id": "9007199254740993", "text.n": "-5", "text.price": "'-1.50", "avro.price": "-1.50", "avro.name": "'=1+1", "text.none": "",
		"text.gone": "", "text.empty": `""`, "text.items.0.sku": `"a,b"`, ".text.items[0].sku": `"a,b"`, "text.items.1": "", "text.ok": "true",
		"text.items": `"[{""sku"":""a,b""}]"`, "word": "'-x", "word.a": "",
	} {
		columns, err := ParseColumns(path + ", gone")
		if got := string(AppendRow(nil, columns, fields, nil)); err != nil || got != want+",\r\n" {
			t.Errorf("%s is %q (%v), want %q", path, got, err, want)
		}
	}
}

func FuzzTextComesBackAndIsNoFormula(f *testing.F) {
	logtest.AddTexts(f)
	for _, text := range []string{"=1", "+1", "-1", "@a", " \t=1", "a\n=1", "a;=1"} {
		f.Add([]byte(text), 0)
	}
	f.Fuzz(func(t *testing.T, text []byte, _ int) {
		line := AppendRow(nil, FieldColumns("a"), cells{"a": {Bytes: append([]byte{}, text...), IsText: true}}, nil)
		back, err := csv.NewReader(bytes.NewReader(line)).ReadAll()
		if err != nil || len(back) != 1 || len(back[0]) != 1 {
			t.Fatalf("%q is read as %q: %v", line, back, err)
		}
		// Go's reader makes each CRLF in a cell an LF.
		want := strings.ReplaceAll(string(text), "\r\n", "\n")
		if start := strings.TrimLeft(want, " \t\r\n"); start != "" && strings.ContainsAny(start[:1], "=+-@") {
			want = "'" + want
		}
		if back[0][0] != want {
			t.Errorf("%q comes back as %q", text, back[0][0])
		}
	})
}

func FuzzParseColumns(f *testing.F) {
	f.Add("a,.b.c[0], d")
	f.Add("a,,b")
	f.Fuzz(func(t *testing.T, list string) {
		if columns, err := ParseColumns(list); err == nil && len(columns) != strings.Count(list, ",")+1 {
			t.Errorf("%q has %d columns", list, len(columns))
		}
	})
}
