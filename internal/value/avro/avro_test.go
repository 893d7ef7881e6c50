package avro

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math"
	"strings"
	"testing"
	"unicode/utf8"

	"kseg/internal/value/emit"
)

func decode(schema string, data []byte, others ...string) (text []byte, trailing int, err error) {
	var documents []*Document
	for _, text := range append([]string{schema}, others...) {
		document, err := Parse(text)
		if err != nil {
			return nil, 0, err
		}
		documents = append(documents, document)
	}
	compiled, err := documents[0].Compile("", documents[1:])
	if err != nil {
		return nil, 0, err
	}
	var out emit.Buffer
	out.Reset(len(data))
	trailing, err = compiled.Decode(&out, data)
	return out.JSON, trailing, err
}

func long(n int64) string { return string(binary.AppendVarint(nil, n)) }

func record(name string, types ...string) string {
	for i, t := range types {
		types[i] = fmt.Sprintf(`{"name":"%c","type":%s}`, 'a'+i, t)
	}
	return fmt.Sprintf(`{"type":"record","name":%q,"fields":[%s]}`, name, strings.Join(types, ","))
}

type example struct {
	schema, data, want string
	others             []string
}

func examples() []example {
	logical := func(under, name string) string { return fmt.Sprintf(`{"type":%q,"logicalType":%q}`, under, name) }
	const money = `{"type":"bytes","logicalType":"decimal","precision":40,"scale":3}`
	list := record("List", `["null","List"]`)
	bomb := record("R0")
	for i := range 60 {
		bomb = record(fmt.Sprint("R", i+1), bomb, fmt.Sprintf(`"R%d"`, i))
	}
	return []example{
		{schema: `"long"`, data: long(math.MinInt64), want: `-9223372036854775808`},
		{schema: `"float"`, data: "\xcd\xcc\xcc\x3d", want: `0.1`},
		{schema: `"double"`, data: "\x00\x00\x00\x00\x00\x00\xf0\xff", want: `"-Infinity"`},
		{schema: money, data: "\x02\xfb", want: `"-0.005"`},
		{schema: money, data: "\x02\x00", want: `"0.000"`},
		{schema: money, data: "\x04\x03\xe8", want: `"1.000"`},
		{schema: money, data: "\x12\x00\x80\x00\x00\x00\x00\x00\x00\x00", want: `"9223372036854775.808"`},
		{schema: money, data: "\x12\xff\x00\x00\x00\x00\x00\x00\x00\x00", want: `"-18446744073709551.616"`},
		{schema: `{"type":"bytes","logicalType":"decimal","precision":4}`, data: "\x02\x07", want: `"7"`},
		{schema: `{"type":"bytes","logicalType":"decimal","precision":2,"scale":3}`, data: "\x02\x07", want: `"Bw=="`},
		{schema: logical("int", "date"), data: long(-1), want: `"1969-12-31"`},
		{schema: logical("int", "date"), data: long(math.MaxInt32), want: `2147483647`},
		{schema: logical("long", "timestamp-millis"), data: long(-1), want: `"1969-12-31T23:59:59.999Z"`},
		{schema: logical("long", "timestamp-millis"), data: long(math.MaxInt64), want: `9223372036854775807`},
		{schema: logical("long", "local-timestamp-micros"), data: long(1), want: `"1970-01-01T00:00:00.000001"`},
		{schema: logical("int", "time-millis"), data: long(3_723_004), want: `"01:02:03.004"`},
		{schema: logical("int", "time-millis"), data: long(86_400_000), want: `86400000`},
		{schema: logical("string", "timestamp-millis"), data: "\x02x", want: `"x"`},

		// What strict parsers refuse, and registries hold.
		{schema: `{"type":"record","name":"a-b","fields":[{"name":"x y","type":["int","null"],"default":null}]}`, data: "\x02", want: `{"x y":null}`},
		{schema: `{"type":"record","name":"R","fields":[{"name":"x","type":"int","logicalType":"date"}]}`, data: "\x02", want: `{"x":1}`},

		{schema: record("n.R", `"E"`), others: []string{record("n.E", `"int"`), record("m.E")}, data: "\x02", want: `{"a":{"a":1}}`},
		{schema: record("n.R", `"E"`), others: []string{record("m.E")}, want: `{"a":{}}`},
		{schema: record("n.R", `"m.S"`), others: []string{record("m.S", `["null","n.R"]`)}, data: "\x02\x00", want: `{"a":{"a":{"a":{"a":null}}}}`},
		{schema: list, data: strings.Repeat("\x02", 999) + "\x00", want: strings.Repeat(`{"a":`, 1000) + "null" + strings.Repeat("}", 1000)},

		{schema: list, data: strings.Repeat("\x02", 1000) + "\x00", want: "error: deeper than the limit of 1000"},
		{schema: record("Self", `"Self"`), want: "error: deeper than the limit"},
		{schema: bomb, want: "error: would exceed the limit"},
		{schema: `{"type":"array","items":"null"}`, data: long(1 << 62), want: "error: with a count of 4611686018427387904"},
		{schema: `{"type":"array","items":"null"}`, data: long(math.MinInt64) + "\x00", want: "error: would exceed the limit"},
		{schema: `{"type":"array","items":"null"}`, data: strings.Repeat(long(100_000), 50), want: "error: would exceed the limit"},
		{schema: money, data: long(5000) + strings.Repeat("x", 5000), want: "error: limit of 4096 bytes"},
		{schema: record("R", record("S", `"int"`, `"string"`)), data: "\x02" + long(1<<40), want: "error: end too soon, in field a.b"},
		{schema: `"string"`, data: "\x01", want: "error: length is negative"},
		{schema: `"string"`, data: "\x02\xff", want: "error: not UTF-8"},
		{schema: `"int"`, data: long(1 << 31), want: "error: too long for its type"},
		{schema: `"boolean"`, data: "\x02", want: "error: a boolean is 2"},
		{schema: `["null"]`, data: "\x02", want: "error: no branch number 1"},
		{schema: `{"type":"enum","name":"E","symbols":["A"]}`, data: "\x01", want: "error: no symbol number -1"},

		{schema: "{\n\"type\":", want: "error: line 2 is not JSON"},
		{schema: record("R", `"Gone"`), want: `error: "Gone" is defined in none of the schemas given, in field a`},
		{schema: `"E"`, others: []string{record("E"), record("E", `"int"`)}, want: "error: in more than one way"},
		{schema: record("R", record("R")), want: "error: R is defined twice"},
		{schema: `[["int"]]`, want: "error: a union holds a union"},
		{schema: `{"type":"fixed","name":"F","size":-1}`, want: "error: has no size"},
		{schema: `{"type":"array"}`, want: "error: a type is missing"},
	}
}

func TestExamples(t *testing.T) {
	t.Parallel()
	for _, e := range examples() {
		got, _, err := decode(e.schema, []byte(e.data), e.others...)
		if part, fails := strings.CutPrefix(e.want, "error: "); fails && !strings.Contains(fmt.Sprint(err), part) || !fails && (err != nil || string(got) != e.want) {
			t.Errorf("%.200s with %.40q gave %.200s, %v; want %.200s", e.schema, e.data, got, err, e.want)
		}
	}
}

func FuzzDecode(f *testing.F) {
	for _, e := range examples() {
		f.Add(e.schema, []byte(e.data))
	}
	f.Fuzz(func(t *testing.T, schema string, data []byte) {
		if got, _, err := decode(schema, data); err == nil && (!json.Valid(got) || !utf8.Valid(got)) {
			t.Errorf("gave %q", got)
		}
	})
}
