package value

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/known/sourcecontextpb"

	"kseg/format"
	"kseg/internal/dev/logtest"
	"kseg/internal/input"
	"kseg/internal/logdir"
)

func TestASchemaFileIsTheSameHoweverItWasSaved(t *testing.T) {
	t.Parallel()
	utf16 := func(order unicode.Endianness, bom unicode.BOMPolicy) func(string) string {
		return func(text string) string {
			saved, _ := unicode.UTF16(order, bom).NewEncoder().String(text)
			return saved
		}
	}
	for how, save := range map[string]func(string) string{
		"BOM":      func(text string) string { return "\ufeff" + text },
		"CRLF":     strings.NewReplacer("\n", "\r\n").Replace,
		"CR":       strings.NewReplacer("\n", "\r").Replace,
		"Latin-1":  strings.NewReplacer("é", "\xe9").Replace,
		"UTF-16":   utf16(unicode.LittleEndian, unicode.UseBOM),
		"UTF-16BE": utf16(unicode.BigEndian, unicode.UseBOM),
	} {
		avro, proto := save("{\"doc\":\"é\",\n"+pairAvro[1:]), save("// é\n"+pairProto)
		dir := writeFiles(t, map[string]string{"a.AVSC": avro, "a.txt": avro, "p.proto": proto, "p": proto})
		for name, want := range map[string]string{"a.AVSC": "Pair", "a.txt": "Pair", "p.proto": "Second", "p": "Second"} {
			if _, h, err := tryLoad(t, Side{Type: want}, filepath.Join(dir, name)); err != nil || len(h.lines) > 0 {
				t.Error(how, name, err, h.lines)
			}
		}
	}
}

func TestTypesAndImportsAmongFiles(t *testing.T) {
	t.Parallel()
	set, _ := proto.Marshal(&descriptorpb.FileDescriptorSet{File: []*descriptorpb.FileDescriptorProto{
		protodesc.ToFileDescriptorProto(sourcecontextpb.File_google_protobuf_source_context_proto),
	}})
	const proto3 = `syntax = "proto3"; `
	dir := writeFiles(t, map[string]string{
		"avro/a.avsc": `{"type":"record","name":"n.Outer","fields":[{"name":"p","type":"Pair"}]}`, "avro/z.avsc": pairAvro,
		"rival/pair.avsc": strings.Replace(pairAvro, "int", "long", 1), "id.avsc": `"long"`,
		"v1/shop/order.proto": proto3 + `package v1; import "shop/item.proto"; import "google/protobuf/any.proto";
			message Order { Item item = 1; google.protobuf.Any more = 2; }`,
		"v1/shop/item.proto": proto3 + `package v1; message Item { int32 n = 1; }`,
		"v2/shop/item.proto": proto3 + `package v2; message Item { bool b = 1; }`,
		"v2/shop/cart.proto": proto3 + `package v2; import "item.proto"; message Cart { Item item = 1; }`,
		"v2/pay/bill.proto":  proto3 + `package pay; import "shop/item.proto"; message Bill { v2.Item item = 1; }`,
		"alone/order.proto":  proto3 + `import "item.proto"; message Order { Item item = 1; }`,
		"set.desc":           string(set), "bad/bad.proto": "message {", "bad/pair.avsc": pairAvro, "empty/README": "",
	})
	for _, c := range []struct{ paths, format, name, data, want string }{
		{"avro avro/z.avsc avro", Avro, "Outer", "\x02\x00", `{"p":{"a":1,"b":""}}`},
		{"id.avsc avro", Avro, "id.avsc", "\x02", `1`},
		{"v2 v1", Protobuf, ".v1.Order", "\x0a\x02\x08\x01\x12\x0e\x0a\x08/v2.Item\x12\x02\x08\x01", `{"item":{"n":1},"more":{"@type":"/v2.Item","b":true}}`},
		{"v1/shop/order.proto", Protobuf, "Order", "\x0a\x02\x08\x01", `{"item":{"n":1}}`},
		{"v2/shop/cart.proto", Protobuf, "Cart", "\x0a\x02\x08\x01", `{"item":{"b":true}}`},
		{"v2/pay/bill.proto", Protobuf, "Bill", "\x0a\x02\x08\x01", `{"item":{"b":true}}`},
		{"set.desc", Protobuf, "SourceContext", "\x0a\x01x", `{"file_name":"x"}`},
		{"v2/shop/item.proto", Protobuf, "", "\x08\x01", `{"b":true}`},
		{"bad", Avro, "", "\x02\x00", `bad.proto:1:9: syntax error`},
		{"bad", Avro, "", "\x02\x00", `{"a":1,"b":""}`},

		{"avro/a.avsc", Avro, "", "", `a.avsc: the type "Pair" is defined in none of the schemas given`},
		{"alone/order.proto", Protobuf, "Order", "", `imports "item.proto", which is not among the schemas given`},
		{"avro", Avro, "", "", "say with --value-type which type the values have: n.Outer, n.Pair"},
		{"v1 v2", Protobuf, "Item", "", "which type the values have: v1.Item, v2.Item"},
		{"avro rival", Avro, "Pair", "", "in more than one way"},
		{"avro", Avro, "Gone", "", "--value-type Gone: no schema file has such a type; they have n.Outer, n.Pair"},
		{"avro", Protobuf, "", "", "--value-format protobuf: no schema file has such a type"},
		{"avro", "", "", prefix(1), "schema files have no ids"},
		{"empty", "", "", "", "empty: holds no _schemas partition"},
		{"gone", "", "", "", "gone: "},
	} {
		var paths []string
		for name := range strings.FieldsSeq(c.paths) {
			paths = append(paths, filepath.Join(dir, name))
		}
		catalogue, h, err := tryLoad(t, Side{c.format, c.name}, paths...)
		got := fmt.Sprint(h.lines, err)
		if err == nil {
			got += outcome(catalogue.NewDecoder().Value("t", &format.Record{Value: []byte(c.data)}))
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%s, %s: got %s, want %s", c.paths, c.name, got, c.want)
		}
	}
}

func TestADamagedSchemasTopicSaysSo(t *testing.T) {
	t.Parallel()
	root := t.TempDir()
	schemas := []registered{{"a", "AVRO", `"int"`}, {"b", "AVRO", `"long"`}, {"c", "AVRO", `"string"`}}
	damaged := writeSchemas(t, filepath.Join(root, "node1"), schemas...)
	data, _ := os.ReadFile(logtest.Path(damaged, 0, ".log"))
	data[len(data)/2] ^= 1
	if err := os.WriteFile(logtest.Path(damaged, 0, ".log"), data, 0o644); err != nil {
		t.Fatal(err)
	}
	writeSchemas(t, filepath.Join(root, "node2"), schemas[:2]...)
	late := filepath.Join(t.TempDir(), "_schemas-0")
	if err := logtest.WriteBatches(late, 2, schemasBatch(2, schemas[2])); err != nil {
		t.Fatal(err)
	}
	const lost = "2 schema 2 is not in _schemas, which is damaged or incomplete"
	for path, want := range map[string]string{damaged: lost, late: lost, root: "2 1"} {
		c, h, err := tryLoad(t, Side{}, path)
		if err != nil {
			t.Fatal(err)
		}
		second := outcome(c.NewDecoder().Value("t", &format.Record{Value: []byte(prefix(2) + "\x02")}))
		third := outcome(c.NewDecoder().Value("t", &format.Record{Value: []byte(prefix(3) + "\x00")}))
		if second != want || third != `3 ""` || len(h.lines) == 0 {
			t.Error(path, second, third, h.lines)
		}
	}
}

func TestAnotherTopicIsRefusedAsARegistry(t *testing.T) {
	t.Parallel()
	if _, _, err := tryLoad(t, Side{}, payloads+"data/orders-0"); !strings.Contains(fmt.Sprint(err), "orders-0: holds no schemas") {
		t.Error(err)
	}
}

func TestSchemasAreFoundBesideAPartition(t *testing.T) {
	t.Parallel()
	alone := filepath.Join(t.TempDir(), "t-0")
	if err := logtest.WriteBatches(alone, 0, logtest.Simple(2, 0, "x")); err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]string{payloads + "data/orders-0": "_schemas-0", alone: "."} {
		if got := FindSchemasPartition(input.Resolve(logdir.LocalFiles(t.Context()), path).Partitions); filepath.Base(got) != want {
			t.Errorf("beside %s: %q", path, got)
		}
	}
}
