package protobuf

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/descriptorpb"
)

// link joins m.proto to the other texts.
func link(texts map[string]string) (*Schema, error) {
	root, err := Parse("m.proto", texts["m.proto"])
	if err != nil {
		return nil, err
	}
	files := map[string]*File{"m.proto": root}
	linker := Linker{Find: func(_ *File, path string) (_ *File, err error) {
		if text, given := texts[path]; given && files[path] == nil {
			files[path], err = Parse(path, text)
		}
		return files[path], err
	}}
	return linker.Link(root)
}

func sized(number protowire.Number, data string) string {
	return string(protowire.AppendString(protowire.AppendTag(nil, number, protowire.BytesType), data))
}

func varint(number protowire.Number, n int64) string {
	return string(protowire.AppendVarint(protowire.AppendTag(nil, number, protowire.VarintType), uint64(n)))
}

const proto3 = `syntax = "proto3"; `

func holding(file, kind string) string {
	return fmt.Sprintf(proto3+`import %q; message M { %s f = 1; }`, file, kind)
}

func examples() []struct{ schema, data, want string } {
	anything := holding("google/protobuf/any.proto", "google.protobuf.Any")
	duration := holding("google/protobuf/duration.proto", "google.protobuf.Duration")
	recursive := proto3 + `message M { M f = 1; }`
	nest := func(levels int) (data string) {
		for range levels {
			data = sized(1, data)
		}
		return data
	}
	return []struct{ schema, data, want string }{
		{proto3 + `message M { map<sint32, bool> f = 1; }`, sized(1, "\x08\x04") + sized(1, "\x08\x03\x10\x01"), `{"f":{"-2":true,"2":false}}`},
		{`message M { repeated group Part = 1 { optional int32 n = 2; } }`, "\x0b\x10\x00\x0c\x0b\x0c", `{"part":[{"n":0},{}]}`},
		{proto3 + `message M { string f = 1; }`, varint(1, 5) + varint(9, 5), `{}`},
		{holding("google/type/date.proto", "google.type.Date"), sized(1, varint(1, 2026)), `{"f":{"year":2026}}`},
		{holding("google/type/color.proto", "google.type.Color"), sized(1, sized(4, "")), `{"f":{"alpha":0}}`},
		{holding("confluent/type/decimal.proto", "confluent.type.Decimal"), sized(1, sized(1, "\x01")+varint(3, 2)), `{"f":{"value":"AQ==","scale":2}}`},
		{proto3 + `import "confluent/meta.proto"; message M { int32 f = 1 [(confluent.field_meta) = { tags: "PII" params: [{ key: "k" }] }]; }`, varint(1, 1), `{"f":1}`},
		{proto3 + `package google.protobuf; message Timestamp { string f = 1; }`, sized(1, "x"), `{"f":"x"}`},
		{proto3 + `package google.protobuf; message Int64Value { int64 value = 1; }`, varint(1, 3), `"3"`},
		{proto3 + `import public "google/protobuf/timestamp.proto";`, varint(1, -1), `"1969-12-31T23:59:59Z"`},

		{duration, sized(1, varint(2, -5e8)), `{"f":"-0.500s"}`},
		{duration, sized(1, varint(1, 1)+varint(2, -1)), `{"f":{"seconds":"1","nanos":-1}}`},
		{holding("google/protobuf/timestamp.proto", "google.protobuf.Timestamp"), sized(1, varint(1, 1e12)), `{"f":{"seconds":"1000000000000"}}`},
		{holding("google/protobuf/field_mask.proto", "google.protobuf.FieldMask"), sized(1, sized(1, "aB")), `{"f":{"paths":["aB"]}}`},
		{anything, sized(1, ""), `{"f":{}}`},
		{anything, sized(1, sized(1, "x/not.Known")+sized(2, "\x01")), `{"f":{"@type":"x/not.Known","value":"AQ=="}}`},
		{anything, sized(1, sized(1, "x/google.protobuf.Duration")+sized(2, varint(1, 3))), `{"f":{"@type":"x/google.protobuf.Duration","value":"3s"}}`},

		{recursive, nest(999), strings.Repeat(`{"f":`, 999) + "{}" + strings.Repeat("}", 999)},
		{recursive, nest(1000), "error: deeper than the limit of 1000"},
		{recursive, sized(1, "\x0a\x7f"), "error: end too soon, in field f.f"},
		{recursive, "\x00", "error: not a Protobuf field"},
		{recursive, strings.Repeat("\x13", 20_000), "error: not a Protobuf field"},
		{proto3 + `message M { string f = 1; }`, sized(1, "\xff"), "error: not UTF-8, in field f"},
		{proto3 + `message M { repeated fixed32 f = 1; }`, sized(1, "abcde"), "error: end too soon"},
		{`message M { required int32 f = 1; }`, "", "error: the required field f is missing"},

		{proto3 + "\nmessage M {", "", "error: m.proto:2:"},
		{proto3 + `message M { Gone f = 1; }`, "", "error: Gone"},
		{holding("../secret.proto", "Secret"), "", `error: imports "../secret.proto", which is not among the schemas given`},
		{holding("m.proto", "int32"), "", "error: m.proto imports itself"},
		{proto3 + `message M { repeated E f = 1; message E { option map_entry = true; } }`, "", "error: m.proto: "},
	}
}

func decodeFirst(text string, data []byte) ([]byte, error) {
	schema, err := link(map[string]string{"m.proto": text})
	if err != nil || schema.NestedMessage(nil, 0) == nil {
		return nil, err
	}
	return decode(schema.NestedMessage(nil, 0), data)
}

func TestExamples(t *testing.T) {
	t.Parallel()
	for _, e := range examples() {
		got, err := decodeFirst(e.schema, []byte(e.data))
		if part, fails := strings.CutPrefix(e.want, "error: "); fails && !strings.Contains(fmt.Sprint(err), part) || !fails && (err != nil || string(got) != e.want) {
			t.Errorf("%s with %.40q gave %.200s, %v; want %.200s", e.schema, e.data, got, err, e.want)
		}
	}
}

func TestScatteredFieldsMeetALimit(t *testing.T) {
	t.Parallel()
	_, err := decodeFirst(proto3+`message M { int32 a = 1; int32 b = 2; }`, []byte(strings.Repeat("\x08\x01\x10\x01", maxInMemory/2+1)))
	if !errors.Is(err, errTooManyInMemory) {
		t.Error(err)
	}
}

func TestMessageIndexesCountOnlyTheMapEntriesThatAreWritten(t *testing.T) {
	t.Parallel()
	const short = proto3 + `enum E { Z = 0; } message M { map<string, string> f = 1; message Inner {} }`
	parsed, err := Parse("m.proto", short)
	if err != nil {
		t.Fatal(err)
	}
	descriptor, _ := proto.Marshal(parsed.proto)
	for text, index := range map[string]int64{
		short: 0,
		base64.StdEncoding.EncodeToString(descriptor): 1,
		proto3 + `message M { repeated .M.FEntry f = 1;
			message FEntry { option map_entry = true; string key = 1; string value = 2; } message Inner {} }`: 1,
	} {
		schema, err := link(map[string]string{"m.proto": text})
		if err != nil {
			t.Fatal(err)
		}
		outer := schema.NestedMessage(nil, 0)
		if schema.NestedMessage(outer, index) != schema.MessageByName("M.Inner") || schema.NestedMessage(outer, index+1) != nil || schema.NestedMessage(outer, -1) != nil {
			t.Errorf("Inner is not at %d in %s", index, text)
		}
	}
}

func FuzzSchema(f *testing.F) {
	for _, e := range examples() {
		f.Add(e.schema, []byte(e.data))
	}
	f.Fuzz(func(t *testing.T, schema string, data []byte) {
		if got, err := decodeFirst(schema, data); err == nil && got != nil && !json.Valid(got) {
			t.Errorf("gave %q", got)
		}
	})
}

func FuzzDescriptorSet(f *testing.F) {
	for _, e := range examples() {
		if file, err := Parse("m.proto", e.schema); err == nil {
			set, _ := proto.Marshal(&descriptorpb.FileDescriptorSet{File: []*descriptorpb.FileDescriptorProto{file.proto}})
			f.Add(set, []byte(e.data))
		}
	}
	f.Fuzz(func(t *testing.T, set, data []byte) {
		files, err := ParseSet(set)
		if err != nil {
			return
		}
		schema, err := (&Linker{Find: func(*File, string) (*File, error) { return nil, nil }}).Link(files[0])
		if err != nil || schema.NestedMessage(nil, 0) == nil {
			return
		}
		if got, err := decode(schema.NestedMessage(nil, 0), data); err == nil && !json.Valid(got) {
			t.Errorf("gave %q", got)
		}
	})
}
