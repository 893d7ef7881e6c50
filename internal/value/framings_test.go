package value

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"kseg/format"
	"kseg/internal/logdir"
)

const framingFiles = "../../testdata/framings/"

// decodeWith gives the outcome for one record, after any notices.
func decodeWith(t *testing.T, framing Framing, side Side, topic string, r *format.Record, paths ...string) string {
	t.Helper()
	h := new(heard)
	c, err := Load(t.Context(), Request{Paths: paths, Value: side, Framing: framing, Files: logdir.LocalFiles(t.Context()), Reporter: h, Notice: h.notice,
		Getenv: func(string) string { return "" }})
	if err != nil {
		return err.Error()
	}
	return strings.Join(append(h.lines, outcome(c.NewDecoder().Value(topic, r))), "; ")
}

func TestFramesFromApicuriosAndGluesOwnSerializers(t *testing.T) {
	t.Parallel()
	// These values were given to the serializers.
	values := map[string]string{
		"Order":    `{"id":42,"customer":"ann","note":"fragile","token":"AP8=","weights":[1.5]}`,
		"Shipment": `{"id":"42","customer":"ann","labels":{"a":"b"}}`, "Depot": `{"name":"north"}`, "Stop": `{"city":"Oslo"}`,
	}
	lines, err := os.ReadFile(framingFiles + "frames.jsonl")
	if err != nil || len(lines) == 0 {
		t.Fatal(err)
	}
	for line := range bytes.Lines(lines) {
		var f struct {
			Maker, Settings, Type string
			Headers               map[string][]byte
			Value                 []byte
		}
		if err := json.Unmarshal(line, &f); err != nil {
			t.Fatal(err)
		}
		r := &format.Record{Value: f.Value}
		for name, value := range f.Headers {
			r.Headers = append(r.Headers, header(name, string(value))...)
		}
		maker := Framing(strings.Fields(f.Maker)[0])
		check := func(framing Framing, name string) {
			t.Helper()
			if got := decodeWith(t, framing, Side{Type: name}, "t", r, framingFiles); !strings.HasSuffix(got, " "+values[f.Type]) {
				t.Errorf("%s, %s, %s as %s with --framing %s: %s", f.Maker, f.Settings, f.Type, name, framing, got)
			}
		}
		check(Auto, f.Type)
		check(maker, f.Type)
		if f.Type != "Order" {
			// The frame says which of the file's messages it has.
			check(maker, "Shipment")
		}
		// The zeros at the start of a frame would be a whole Order.
		for size := 10; size < len(f.Value); size += 5 {
			cut := &format.Record{Value: f.Value[:size], Headers: r.Headers}
			if f.Type == "Order" && strings.Contains(decodeWith(t, Auto, Side{Type: "Order"}, "t", cut, framingFiles+"order.avsc"), `{"id"`) {
				t.Errorf("%s, %s: %d bytes give a value", f.Maker, f.Settings, size)
			}
		}
	}
}

func TestAGuessMustDecodeWhole(t *testing.T) {
	t.Parallel()
	files, schemas := writeFiles(t, map[string]string{"pair.avsc": pairAvro, "pair.proto": pairProto}), someSchemas(t)
	const (
		// twoWays is a Pair with a string of 5 bytes, and also the id 0x0a000007 and then a Pair.
		twoWays = "\x00\x0a\x00\x00\x07\x02\x00"
		glue    = "\x03\x00\x5e\x1d\x3c\x7a\x9b\x20\x4f\x6e\x8a\x41\x0c\x2d\x7e\x9f\x1b\x35"
		longID  = "\x00\x00\x00\x00\x00\x00\x00\x00\x01"
	)
	pair := Side{Type: "Pair"}
	for _, c := range []struct {
		framing           Framing
		side              Side
		path, value, want string
	}{
		{Auto, pair, files, twoWays, "say which it has with --framing"},
		{NoFraming, pair, files, twoWays, `-1 {"a":0,"b":"\u0000\u0000\u0007\u0002\u0000"}`},
		{Confluent, pair, files, twoWays, `167772167 {"a":1,"b":""}`},
		{Auto, pair, files, "\x02\x00zz", "2 bytes are left over"},
		{NoFraming, pair, files, "\x02\x00zz", `{"a":1,"b":""} +2`},
		{Auto, Side{Format: Avro}, files, "\x02\x00zz", `{"a":1,"b":""} +2`},
		{Auto, Side{Format: Avro}, schemas, "\x02\x00zz", "2 bytes are left over"},
		{Auto, Side{Format: Avro}, files, longID + "\x02\x00", `1 {"a":1,"b":""}`},
		{Confluent, pair, files, prefix(7) + "\x02\x00zz", "2 bytes are left over"},
		{Glue, pair, files, prefix(7) + "\x02\x00", "it does not begin with a schema id"},
		{Auto, pair, files, "\x03\x05" + glue[2:] + "\x02\x00", "cannot be decompressed: zlib: invalid header"},
		{Auto, Side{}, schemas, glue + "\x02\x00", "or a schema file and name the type with --value-type"},
		{Auto, Side{}, schemas, longID + "\x02\x00", "add --framing apicurio if the registry serves the same ids"},
		{Apicurio, Side{}, schemas, longID + "\x02\x00", `1 {"a":1,"b":""}`},
		{Auto, Side{}, schemas, prefix(2) + "\x08\x0a\x06Second\x0a\x01x", `2 {"b":"x"}`},
		{Auto, Side{}, schemas, prefix(2) + "\x08\x0a\x06Second\x02\x02\x0a\x01x", `2 {"b":"x"}`},
		{Auto, Side{}, schemas, prefix(2) + "\x07\x0a\x05Third\x0a\x01x", "has no such message, or several"},
		{NoFraming, Side{}, schemas, prefix(1) + "\x02\x00", "-1"},
		{Auto, Side{Type: "Second"}, files, prefix(7) + "\x04\x00\x00\x08\x05", `7 {"a":5}`},
		{Auto, Side{Type: "Second"}, files, prefix(7) + "\x00", "say the framing with --framing"},
	} {
		if got := decodeWith(t, c.framing, c.side, "avro", &format.Record{Value: []byte(c.value)}, c.path); !strings.HasSuffix(got, c.want) {
			t.Errorf("%s, %v, %q: got %s, want %s", c.framing, c.side, c.value, got, c.want)
		}
	}
}

func TestTwoSchemasUnderOneID(t *testing.T) {
	t.Parallel()
	record := func(first, second string) string {
		return fmt.Sprintf(`{"type":"record","name":"R","fields":[{"name":%q,"type":"int"},{"name":"n","type":%q}]}`, first, second)
	}
	var replies []string
	for subject, text := range map[string]string{"a-value": record("a", "int"), "b-value": record("b", "int"), "c-value": record("c", "float")} {
		replies = append(replies, fmt.Sprintf(`{"subject":%q,"version":1,"id":11,"schema":%q}`, subject, text))
	}
	dir := writeFiles(t, map[string]string{"all.json": "[" + strings.Join(replies, ",") + "]"})
	for _, c := range [][3]string{{"b", "\x02\x04", `{"b":1,"n":2}`}, {"dlq", "\x02\x00\x00\x00\x00", `{"c":1,"n":0}`}, {"dlq", "\x02\x04", "it fits more than one"}} {
		got := decodeWith(t, Auto, Side{}, c[0], &format.Record{Value: []byte(prefix(11) + c[1])}, dir)
		if !strings.Contains(got, c[2]) || !strings.Contains(got, "more than one schema (11)") {
			t.Errorf("%q: %s", c, got)
		}
	}
}

func TestASavedReplyIsASchemaFile(t *testing.T) {
	t.Parallel()
	const glueID = "\x5e\x1d\x3c\x7a\x9b\x20\x4f\x6e\x8a\x41\x0c\x2d\x7e\x9f\x1b\x35"
	dir := writeFiles(t, map[string]string{
		"by-id.avsc":   fmt.Sprintf(`{"schema":%q}`, pairAvro),
		"version.json": fmt.Sprintf(`{"subject":"t-value","version":3,"id":9,"schema":%q}`, pairAvro),
		"glue.json":    fmt.Sprintf(`{"SchemaVersionId":"5e1d3c7a-9b20-4f6e-8a41-0c2d7e9f1b35","DataFormat":"AVRO","SchemaDefinition":%q}`, pairAvro),
		"p/pair.json":  fmt.Sprintf(`{"subject":"pair","version":1,"id":1,"schemaType":"PROTOBUF","schema":%q}`, pairProto),
		"p/outer.json": fmt.Sprintf(`{"subject":"t-value","version":1,"id":2,"schemaType":"PROTOBUF","schema":%q,"references":[%s]}`,
			`syntax = "proto3"; import "n/pair.proto"; message Outer { n.Second s = 1; }`, `{"name":"n/pair.proto","subject":"pair","version":1}`),
		"p/other.json": `{"not":"a reply"}`,
	})
	for _, c := range []struct{ path, name, value, want string }{
		{"by-id.avsc", "Pair", prefix(4) + "\x02\x00", `4 {"a":1,"b":""}`},
		{"version.json", "Pair", "\x02\x00", `-1 {"a":1,"b":""}`},
		{"version.json", "", prefix(9) + "\x02\x00", `9 {"a":1,"b":""}`},
		{"version.json", "", prefix(8) + "\x02\x00", `8 schema 8 is not in the saved replies`},
		{"glue.json", "", "\x03\x00" + glueID + "\x02\x00", `-1 {"a":1,"b":""}`},
		{"p", "", prefix(2) + "\x00\x0a\x03\x0a\x01x", `2 {"s":{"b":"x"}}`},
		{"p", "Outer", "\x0a\x03\x0a\x01x", `-1 {"s":{"b":"x"}}`},
	} {
		if got := decodeWith(t, Auto, Side{Type: c.name}, "t", &format.Record{Value: []byte(c.value)}, filepath.Join(dir, c.path)); got != c.want {
			t.Errorf("%s, %q: got %s, want %s", c.path, c.name, got, c.want)
		}
	}
}
