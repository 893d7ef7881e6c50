package value

import (
	"crypto/md5"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	"kseg/format"
	"kseg/internal/dev/logtest"
)

type registered struct{ subject, kind, text string }

// schemasBatch registers a schema under the id that is one more than its offset.
func schemasBatch(offset int, s registered) logtest.Batch {
	return logtest.Batch{Magic: 2, Records: []logtest.Record{{
		Offset: int64(offset),
		Key:    fmt.Appendf(nil, `{"keytype":"SCHEMA","subject":%q,"version":1,"magic":1}`, s.subject),
		Value:  fmt.Appendf(nil, `{"subject":%q,"version":1,"id":%d,"schemaType":%q,"schema":%q}`, s.subject, offset+1, s.kind, s.text),
	}}}
}

func writeSchemas(tb testing.TB, dir string, schemas ...registered) string {
	tb.Helper()
	var batches []logtest.Batch
	for i, s := range schemas {
		batches = append(batches, schemasBatch(i, s))
	}
	dir = filepath.Join(dir, "_schemas-0")
	if err := logtest.WriteBatches(dir, 0, batches...); err != nil {
		tb.Fatal(err)
	}
	return dir
}

func writeFiles(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

const (
	pairAvro  = `{"type":"record","name":"n.Pair","fields":[{"name":"a","type":"int"},{"name":"b","type":"string"}]}`
	pairProto = `syntax = "proto3"; package n; message First { message Inner { int32 a = 1; } } message Second { string b = 1; }`
)

func someSchemas(tb testing.TB) string {
	tb.Helper()
	return writeSchemas(tb, tb.TempDir(),
		registered{"avro-value", "AVRO", pairAvro}, registered{"proto-value", "PROTOBUF", pairProto}, registered{"json-value", "JSON", "{}"},
		registered{"broken", "AVRO", `{"type":`}, registered{"odd", "XML", ""},
		registered{"money", "AVRO", `{"type":"bytes","logicalType":"decimal","precision":5,"scale":2}`})
}

func prefix(id uint32) string { return string(binary.BigEndian.AppendUint32([]byte{0}, id)) }

func guidOf(text string) string {
	sum := md5.Sum([]byte(text))
	return "\x01" + string(sum[:])
}

func header(name, value string) format.Headers {
	return append(binary.AppendVarint(append(binary.AppendVarint(nil, int64(len(name))), name...), int64(len(value))), value...)
}

// outcome is "ID JSON", "ID JSON +TRAILING" or "ID ERROR".
func outcome(d Decoded, stop error) string {
	text := fmt.Sprintf("%d %s", d.SchemaID, d.JSON)
	if d.Trailing > 0 {
		text += fmt.Sprintf(" +%d", d.Trailing)
	}
	if err := errors.Join(d.Err, stop); err != nil {
		text += err.Error()
	}
	return strings.TrimSpace(text)
}

type framing struct{ topic, header, value, want string }

func (f framing) record() *format.Record {
	r := &format.Record{Value: []byte(f.value)}
	if f.header != "" {
		r.Headers = append(header(confluentValueHeader, "replaced by the next"), header(confluentValueHeader, f.header)...)
	}
	return r
}

func framings() []framing {
	return []framing{
		{"avro", "", prefix(1) + "\x02\x02x", `1 {"a":1,"b":"x"}`},
		{"other", "", prefix(1) + "\x02\x00zz", `1 {"a":1,"b":""} +2`},
		{"other", "", guidOf(pairAvro) + "\x02\x00", `1 {"a":1,"b":""}`},
		{"other", guidOf(pairAvro), "\x00\x08\x00\x00\x00\x03", `1 {"a":0,"b":"\u0000\u0000\u0000\u0003"}`},
		{"other", prefix(1), "\x02\x00", `1 {"a":1,"b":""}`},
		{"other", "", prefix(6) + "\x01\x00", `6 "2.56"`},
		{"proto", "", prefix(2) + "\x04\x00\x00\x08\x05", `2 {"a":5}`},
		{"proto", guidOf(pairProto) + "\x02\x02", "\x0a\x01x", `2 {"b":"x"}`},
		{"proto", guidOf(pairProto) + "\x00", "", `2 {}`},
		{"json", "", prefix(3) + "{ \"n\" :\n 1.000000000000000000001 }", `3 {"n":1.000000000000000000001}`},
		{"json", "", prefix(3) + `"` + strings.Repeat(`[\"`, 2000) + `"`, `3 "` + strings.Repeat(`[\"`, 2000) + `"`},

		{"other", "", "text", "-1"},
		{"other", "", "\x00\x00\x00\x07", "-1"},
		{"other", "", prefix(0) + "\x00\x00\x07", "-1"},
		{"other", "", guidOf("no schema"), "-1"},
		{"avro", "", "text", "-1 it does not begin with a schema id"},
		{"other", "", prefix(99), "99 schema 99 is not in _schemas"},
		{"other", "\x01short", "text", "-1 its header __value_schema_id holds no schema id"},
		{"other", guidOf(""), "text", `5 schema 5 cannot be used: its type is "XML", which kseg does not know`},
		{"other", "", prefix(4), "4 schema 4 cannot be used: line 1 is not JSON: unexpected end of JSON input"},
		{"proto", "", prefix(2), "2 its message indexes are cut off or malformed"},
		{"proto", "", prefix(2) + "\xfe\xff\xff\xff\x0f", "2 its message indexes are cut off or malformed"},
		{"proto", "", prefix(2) + "\x04\x02\x00", "2 its message indexes [1 0] name no message of schema 2"},
		{"json", "", prefix(3) + "\"\xff\"", "3 it does not fit schema 3: a string is not UTF-8"},
		{"json", "", prefix(3) + strings.Repeat("[", 1001) + strings.Repeat("]", 1001), "3 it does not fit schema 3: it is nested deeper than the limit of 1000 levels"},
	}
}

func TestFraming(t *testing.T) {
	t.Parallel()
	d := load(t, Side{}, someSchemas(t))
	for _, f := range framings() {
		if got := outcome(d.Value(f.topic, f.record())); got != f.want {
			t.Errorf("%.60q: got %.200s, want %.200s", f.header+f.value, got, f.want)
		}
	}
}

func TestANumberAsAKeyIsNoFrame(t *testing.T) {
	t.Parallel()
	d := load(t, Side{}, someSchemas(t))
	for _, n := range []uint64{7, 1<<24 + 7, 1_790_000_000_000} {
		r := &format.Record{Key: binary.BigEndian.AppendUint64(nil, n)}
		if got := outcome(d.Key("avro", r)); got != "-1" || LooksFramed(r) {
			t.Errorf("%d gave %s", n, got)
		}
	}
	if !LooksFramed(framings()[0].record()) || !LooksFramed(framings()[3].record()) {
		t.Error("a frame was missed")
	}
}

func TestNamedTypes(t *testing.T) {
	t.Parallel()
	files, schemas := writeFiles(t, map[string]string{"pair.avsc": pairAvro, "pair.proto": pairProto}), someSchemas(t)
	const likeAFrame = "\x00\x08\x00\x00\x00\x03"
	for _, c := range []struct {
		side  Side
		paths []string
		framing
	}{
		{Side{Format: Avro}, []string{files, schemas}, framing{value: likeAFrame, want: `-1 {"a":0,"b":"\u0000\u0000\u0000\u0003"}`}},
		{Side{Format: Avro}, []string{files, schemas}, framing{value: prefix(1) + "\x02\x00", want: `1 {"a":1,"b":""}`}},
		{Side{Format: Avro}, []string{files}, framing{header: guidOf("unknown"), value: "\x02\x00", want: `-1 {"a":1,"b":""}`}},
		{Side{Format: Avro}, []string{schemas}, framing{topic: "avro", value: "\x02\x00", want: `-1 {"a":1,"b":""}`}},
		{Side{Format: Avro}, []string{schemas}, framing{topic: "x", value: "\x02\x00", want: `-1 it has no schema id, and the registry has no subject x-value`}},
		{Side{Protobuf, "Second"}, []string{schemas}, framing{topic: "proto", value: "\x0a\x01x", want: `-1 {"b":"x"}`}},
		{Side{Type: "Pair"}, []string{files}, framing{value: "\x02\x00", want: `-1 {"a":1,"b":""}`}},
		{Side{Type: "Pair"}, []string{files}, framing{value: prefix(77) + "\x02\x00", want: `77 {"a":1,"b":""}`}},
		{Side{Type: "n.Second"}, []string{files}, framing{value: prefix(77) + "\x02\x02\x0a\x01x", want: `77 {"b":"x"}`}},
		{Side{Protobuf, "First.Inner"}, []string{files}, framing{value: prefix(77), want: "77 its message indexes are cut off or malformed"}},
		{Side{Format: "hex"}, []string{schemas}, framing{topic: "avro", value: prefix(1) + "\x02\x00", want: "-1"}},
	} {
		if got := outcome(load(t, c.side, c.paths...).Value(c.topic, c.record())); got != c.want {
			t.Errorf("%v, %q: got %s, want %s", c.side, c.value, got, c.want)
		}
	}
}

func FuzzFraming(f *testing.F) {
	for _, seed := range framings() {
		f.Add(seed.topic, seed.header, seed.value)
	}
	schemas := someSchemas(f)
	decoders := []*Decoder{load(f, Side{}, schemas), load(f, Side{Type: "Report"}, schemas, payloads+"schemas")}
	f.Fuzz(func(t *testing.T, topic, header, value string) {
		for _, d := range decoders {
			got, err := d.Value(topic, framing{header: header, value: value}.record())
			if err != nil || got.JSON != nil && (got.Err != nil || !json.Valid(got.JSON) || !utf8.Valid(got.JSON)) {
				t.Error(outcome(got, err))
			}
		}
	})
}
