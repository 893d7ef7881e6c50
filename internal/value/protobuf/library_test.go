package protobuf

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"testing"
	"unicode/utf8"

	"github.com/bufbuild/protocompile"
	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/dynamicpb"
	"pgregory.net/rapid"

	"kseg/internal/dev/logtest"
	"kseg/internal/value/emit"
)

// everything has a message M in each syntax.
func everything() []string {
	var fields, imports string
	number := 20
	add := func(label, kind string) {
		number++
		fields += fmt.Sprintf("%s %s f_%d = %d;\n", label, kind, number, number*3)
	}
	for _, kind := range []string{"int32", "int64", "uint32", "uint64", "sint32", "sint64", "fixed32", "fixed64", "sfixed32", "sfixed64", "bool", "string"} {
		add("", "map<"+kind+", "+kind+">")
		for _, label := range []string{"", "optional", "repeated"} {
			add(label, kind)
		}
	}
	for _, kind := range []string{"float", "double", "bytes", "E", "M"} {
		add("", "map<string, "+kind+">")
		for _, label := range []string{"", "optional", "repeated"} {
			add(label, kind)
		}
	}
	for _, kind := range []string{
		"Timestamp", "Duration", "FieldMask", "Struct", "Value", "ListValue", "NullValue", "Empty", "Any",
		"BoolValue", "BytesValue", "DoubleValue", "FloatValue", "Int32Value", "Int64Value", "StringValue", "UInt32Value", "UInt64Value",
	} {
		add("", "google.protobuf."+kind)
		add("repeated", "google.protobuf."+kind)
	}
	for _, name := range []string{"timestamp", "duration", "field_mask", "struct", "empty", "any", "wrappers"} {
		imports += `import "google/protobuf/` + name + `.proto";`
	}
	return []string{
		`syntax = "proto3"; package t;` + imports + `message M {` + fields + `
			oneof o { int32 x = 1; M y = 2; string z = 3; } oneof p { bool v = 4; E w = 5; } }
		enum E { option allow_alias = true; ZERO = 0; ONE = 1; UNO = 1; MINUS = -1; }`,

		`syntax = "proto2"; package t;
		message M { optional int32 a = 1 [default = 7]; repeated sint64 b = 2 [packed = true]; optional M c = 3; optional N d = 4;
			extensions 100 to 200; }
		message N { required bool r = 1; }
		extend M { optional string note = 100; repeated M more = 101; }`,

		`edition = "2023"; package t; option features.field_presence = IMPLICIT;
		message M { int32 a = 1; int32 b = 2 [features.field_presence = EXPLICIT]; M c = 3 [features = { message_encoding: DELIMITED }]; M d = 4; }`,
	}
}

// both is a message as we and as the library compile it.
type both struct {
	ours   *Message
	theirs protoreflect.MessageDescriptor
	types  *dynamicpb.Types
}

func compileBoth(tb testing.TB, text string) both {
	tb.Helper()
	schema, err := link(map[string]string{"m.proto": text})
	if err != nil {
		tb.Fatal(err)
	}
	compiler := protocompile.Compiler{Resolver: protocompile.WithStandardImports(&protocompile.SourceResolver{
		Accessor: protocompile.SourceAccessorFromMap(map[string]string{"m.proto": text}),
	})}
	files, err := compiler.Compile(context.Background(), "m.proto")
	if err != nil {
		tb.Fatal(err)
	}
	var registry protoregistry.Files
	for i := range files[0].Imports().Len() {
		_ = registry.RegisterFile(files[0].Imports().Get(i).FileDescriptor)
	}
	_ = registry.RegisterFile(files[0])
	return both{schema.MessageByName("t.M"), files[0].Messages().ByName("M"), dynamicpb.NewTypes(&registry)}
}

func (b both) library(data []byte) (text []byte, parsed bool) {
	message := dynamicpb.NewMessage(b.theirs)
	if (proto.UnmarshalOptions{Resolver: b.types}).Unmarshal(data, message) != nil {
		return nil, false
	}
	text, _ = protojson.MarshalOptions{UseProtoNames: true, Resolver: b.types}.Marshal(message)
	return text, true
}

// scrambled encodes a message as no serializer would: in any order, with repeats and strangers.
func scrambled(r *rand.Rand, d protoreflect.MessageDescriptor, depth int) (b []byte) {
	switch d.FullName() {
	case "google.protobuf.Any":
		b = protowire.AppendString([]byte{0x0a}, "type.googleapis.com/google.protobuf.Any")
		if depth <= 0 {
			return protowire.AppendBytes(append(protowire.AppendString([]byte{0x0a}, "x/t.M"), 0x12), []byte{0x08, 0x01})
		}
		return protowire.AppendBytes(append(b, 0x12), scrambled(r, d, depth-1))
	case "google.protobuf.Timestamp", "google.protobuf.Duration":
		nanos := r.Uint64N(1e9)
		nanos -= nanos % []uint64{1, 1e3, 1e6, 1e9}[r.IntN(4)]
		return protowire.AppendVarint(append(protowire.AppendVarint([]byte{0x08}, r.Uint64N(1e11)), 0x10), nanos)
	}
	fields := d.Fields()
	if fields.Len() == 0 || depth < 0 {
		return nil
	}
	// A few neighbours, so that they meet each other again.
	first := r.IntN(fields.Len())
	if r.IntN(4) == 0 {
		first = max(fields.Len()-5, 0)
	}
	for range 1 + r.IntN(6) {
		b = appendField(r, b, fields.Get((first+r.IntN(5))%fields.Len()), depth)
	}
	if r.IntN(4) == 0 {
		b = protowire.AppendString(protowire.AppendTag(b, 100, protowire.BytesType), "stranger")
	}
	return b
}

func appendField(r *rand.Rand, b []byte, f protoreflect.FieldDescriptor, depth int) []byte {
	wire := wireType(f.Kind())
	number := func(b []byte) []byte {
		bits := []uint64{0, 1, 1<<64 - 1, 1 << 32, 1 << 31, r.Uint64()}[r.IntN(6)]
		switch wire {
		case protowire.Fixed32Type:
			return protowire.AppendFixed32(b, uint32(bits))
		case protowire.Fixed64Type:
			return protowire.AppendFixed64(b, bits)
		}
		return protowire.AppendVarint(b, bits)
	}
	sized := protowire.AppendTag(b, f.Number(), protowire.BytesType)
	switch {
	case wire == protowire.StartGroupType:
		return protowire.AppendGroup(protowire.AppendTag(b, f.Number(), wire), f.Number(), scrambled(r, f.Message(), depth-1))
	case f.Message() != nil:
		return protowire.AppendBytes(sized, scrambled(r, f.Message(), depth-1))
	case wire == protowire.BytesType:
		return protowire.AppendString(sized, []string{"", "a", "a_b.c", "\"é\n"}[r.IntN(4)])
	case f.IsList() && r.IntN(2) == 0:
		return protowire.AppendBytes(sized, [][]byte{nil, number(number(nil))}[r.IntN(2)])
	}
	return number(protowire.AppendTag(b, f.Number(), wire))
}

func decode(m *Message, data []byte) ([]byte, error) {
	var out emit.Buffer
	out.Reset(len(data))
	err := new(Decoder).Decode(&out, m, data)
	return out.JSON, err
}

func TestMessagesAreTheLibrarys(t *testing.T) {
	t.Parallel()
	var all []both
	for _, text := range everything() {
		all = append(all, compileBoth(t, text))
	}
	compared, tried := 0, 0
	logtest.Check(t, func(t *rapid.T, r *rand.Rand) {
		for range 40 {
			b := all[max(r.IntN(8)-5, 0)]
			data := scrambled(r, b.theirs, 3)
			want, parsed := b.library(data)
			got, err := decode(b.ours, data)
			if tried++; parsed != (err == nil) {
				t.Fatalf("%x gave %v, and the library %v", data, err, parsed)
			}
			// protojson refuses some well-known values, which the examples cover.
			if len(want) == 0 {
				continue
			}
			var wantValue, gotValue any
			if json.Unmarshal(want, &wantValue) != nil || json.Unmarshal(got, &gotValue) != nil || !cmp.Equal(wantValue, gotValue) {
				t.Fatalf("%x gave\n%s, want\n%s", data, got, want)
			}
			compared++
		}
	})
	if compared < tried*3/4 {
		t.Errorf("compared only %d of %d", compared, tried)
	}
}

func FuzzDecode(f *testing.F) {
	b, r := compileBoth(f, everything()[0]), rand.New(rand.NewPCG(1, 2))
	for range 50 {
		f.Add(scrambled(r, b.theirs, 2))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		got, err := decode(b.ours, data)
		if want, _ := b.library(data); err != nil && len(want) > 0 || err == nil && (!json.Valid(got) || !utf8.Valid(got)) {
			t.Errorf("gave %q, %v; the library gave %s", got, err, want)
		}
	})
}
