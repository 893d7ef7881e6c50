package protobuf

import (
	"fmt"
	"strings"
	"testing"
)

func TestSchemasThatProtocAccepts(t *testing.T) {
	t.Parallel()
	for _, c := range [][3]string{
		{proto3 + `message M { Status Status = 1; } enum Status { OFF = 0; ON = 1; }`, "\x08\x01", `{"Status":"ON"}`},
		{proto3 + `package p; message M { A.B A = 1; map<string, A> B = 2; } message A { message B { int32 n = 1; } }`, "\x0a\x02\x08\x01", `{"A":{"n":1}}`},
		{proto3 + `import "buf/validate/validate.proto"; message M { int32 n = 1 [(buf.validate.field).int32.gt = 0]; }`, "\x08\x01", `{"n":1}`},
		{proto3 + `import "gone.proto"; import "google/protobuf/descriptor.proto"; message M { int32 n = 1; }
			extend google.protobuf.FieldOptions { Gone gone = 5000; } service S { rpc Get(Gone) returns (M); }`, "\x08\x01", `{"n":1}`},
		{`edition = "2023"; option (o).p = { a: "}" b { c: [1] } }; message M { int32 n = 1 [(f) = { x: 1 }, features = { field_presence: IMPLICIT }]; }`, "\x08\x00", `{}`},
		{`edition = "2024"; import option "gone.proto"; option features.enforce_naming_style = STYLE_LEGACY;
			export message M { local enum E { Z = 0; } E e = 1; local message = 2; } message local {} // edition = "2024"`, "\x08\x00", `{"e":"Z"}`},
	} {
		if got, err := decodeFirst(c[0], []byte(c[1])); string(got) != c[2] || err != nil {
			t.Errorf("%s gave %s, %v", c[0], got, err)
		}
	}
}

func TestNestingIsCheckedBeforeParsing(t *testing.T) {
	t.Parallel()
	option := func(opening, closing string, depth int) string {
		return proto3 + "option (o) = {" + strings.Repeat(opening, depth) + strings.Repeat(closing, depth) + "};"
	}
	for text, refused := range map[string]bool{
		option("a{", "}", maxNesting-1): false, option("a{", "}", maxNesting): true, option("a<", ">", 1e6): true, option("a:[{", "}]", 1e5): true,
		strings.Repeat("message M {", 1e5): true, "option features" + strings.Repeat(".a", 1e5) + " = 1;": true,
		proto3 + `option (o) = '\'` + strings.Repeat("{", 200) + `'; /* ` + strings.Repeat("{", 200) + ` */`: false,
	} {
		if _, err := Parse("m.proto", text); refused != strings.Contains(fmt.Sprint(err), "m.proto:1: it is nested deeper") || !refused && err != nil {
			t.Errorf("%.60s: %v", text, err)
		}
	}
}

func TestAnImportIsSharedUnlessItIsExtended(t *testing.T) {
	t.Parallel()
	base, _ := Parse("base.proto", `message Base { extensions 10 to 20; }`)
	linker := Linker{Find: func(*File, string) (*File, error) { return base, nil }}
	var held []*Message
	for _, c := range [][2]string{{"", `{"b":{}}`}, {"extend Base { optional int32 x = 10; }", `{"b":{"[x]":1}}`}, {"", `{"b":{}}`}} {
		file, _ := Parse("m.proto", `import "base.proto"; message M { optional Base b = 1; }`+c[0])
		schema, err := linker.Link(file)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := decode(schema.MessageByName("M"), []byte("\x0a\x02\x50\x01")); string(got) != c[1] {
			t.Errorf("got %s, %v; want %s", got, err, c[1])
		}
		held = append(held, schema.MessageByName("M").field(1).message)
	}
	if held[0] != held[2] {
		t.Error("each schema has its own copy")
	}
}
