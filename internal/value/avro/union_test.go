package avro

import "testing"

func TestRecordsThatLookAlikeNameTheirBranch(t *testing.T) {
	t.Parallel()
	const created, deleted = `{"type":"record","name":"n.Created","fields":[{"name":"id","type":"int"}]}`, `{"type":"record","name":"n.Deleted","fields":[{"name":"id","type":"long"}]}`
	for _, c := range [][3]string{
		{`["null",` + created + `,` + deleted + `]`, "\x02\x02", `{"@type":"n.Created","id":1}`},
		{`["null",` + created + `,` + deleted + `]`, "\x04\x02", `{"@type":"n.Deleted","id":1}`},
		{`["null",` + created + `,` + deleted + `]`, "\x00", `null`},
		{`[{"type":"record","name":"On","fields":[]},{"type":"record","name":"Off","fields":[]}]`, "\x02", `{"@type":"Off"}`},
		{`[` + created + `,{"type":"record","name":"Other","fields":[]}]`, "\x00\x02", `{"id":1}`},
		{`{"type":"record","name":"A","fields":[{"name":"next","type":["A",{"type":"record","name":"B","fields":[{"name":"next","type":"null"}]}]}]}`,
			"\x00\x02", `{"next":{"@type":"A","next":{"@type":"B","next":null}}}`},
	} {
		if got, _, err := decode(c[0], []byte(c[1])); string(got) != c[2] || err != nil {
			t.Errorf("got %s, %v; want %s", got, err, c[2])
		}
	}
}

func TestAReferencedTypeIsCompiledOnce(t *testing.T) {
	t.Parallel()
	shared, _ := Parse(`{"type":"record","name":"Shared","fields":[]}`)
	shared.CompileShared(nil)
	var types []*Type
	for range 2 {
		root, _ := Parse(`{"type":"array","items":"Shared"}`)
		compiled, err := root.Compile("", []*Document{shared})
		if err != nil {
			t.Fatal(err)
		}
		types = append(types, compiled.element)
	}
	if types[0] != types[1] {
		t.Error("each schema has its own copy")
	}
}
