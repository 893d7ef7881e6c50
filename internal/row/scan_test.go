package row

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"
)

func FuzzScan(f *testing.F) {
	for _, text := range []string{
		``, ` `, `{}`, `[]`, `[,]`, `[1,]`, `{"a":1,}`, `{"a"}`, `{"a":}`, `{a:1}`, ` {"a" : [ 1 , {"b":null} ] } `, `{"a":1}{`, `nul`, `nulll`, `tru`,
		`0`, `-`, `-0`, `01`, `1.`, `.5`, `1.5e`, `1e+5`, `1E-0`, `123456789012345678901234567890`, `[12345678:]`, `[1234567/]`, "[1234567\xb0]",
		`"`, `"\`, `"\u12"`, `"\u12g4"`, `"\ud800"`, `"\x"`, "\"a\tb\"", "\"12345678\x7f\"", "\"é日😀\ufffd\"", "\"\xff\"", "\"1234567\xc3\"", "\ufeff{}",
		`{"a":{"b":1},"a":{"c":2}}`, `{"\u0061":{"b":"x\ny"}}`, `{"a":[{"b":1}]}`, `{"a":{"b":-1.5},"c":["x",null]}`, `{"a":{"b":[]},"c":[1,2]}`, `{"a":{"b":01},"c":[1,2]}`,
		`{"a":{"b":},"c":[1,2]}`, `{"a":{"b":1},"c":[1,2]}]`, `{"a":{"b":1},"c":[1,`, strings.Repeat("[", maxDepth) + strings.Repeat("]", maxDepth),
		strings.Repeat("[", maxDepth+1) + strings.Repeat("]", maxDepth+1),
	} {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		var root Selector
		b := root.FindOrAddMember(Step{Name: "a"}).FindOrAddMember(Step{Name: "b"})
		scanner := Scanner{Selector: &root}
		scanner.Scan([]byte(`{"a":{"b":"shape"},"c":[1,true]}`))
		valid := scanner.Scan(text)
		if valid != (json.Valid(text) && utf8.Valid(text)) {
			t.Fatalf("%.200q is taken for JSON: %v", text, valid)
		}
		var outer, inner map[string]json.RawMessage
		if !valid || json.Unmarshal(text, &outer) != nil {
			return
		}
		_ = json.Unmarshal(outer["a"], &inner) // What is no object has no members.
		if !bytes.Equal(b.Text, inner["b"]) {
			t.Errorf(".a.b of %q is %q, want %q", text, b.Text, inner["b"])
		}
		members := map[string][]byte{}
		for name, value := range Parts(root.Text) {
			members[string(name)] = value
		}
		for name, want := range outer {
			if !bytes.Equal(members[name], want) || len(members) != len(outer) {
				t.Errorf("the member %q of %q is %q, want %q", name, text, members[name], want)
			}
		}
	})
}

func TestSpillingChangesNoByte(t *testing.T) {
	t.Parallel()
	text := []byte("a" + strings.Repeat("日\x01😀", 40_000))
	var written []byte
	spill := Spill(func(dst []byte) []byte {
		if written = append(written, dst...); len(dst) > 6*partSize {
			t.Errorf("%d bytes were held", len(dst))
		}
		return dst[:0]
	})
	rest := spill.Text(nil, text, func(dst, part []byte) []byte {
		if !utf8.Valid(part) {
			t.Error("a character was cut in two")
		}
		return AppendEscaped(dst, part)
	})
	var back string
	if err := json.Unmarshal([]byte(`"`+string(written)+string(rest)+`"`), &back); err != nil || back != string(text) {
		t.Errorf("the text does not come back: %v", err)
	}
}
