package avro

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"

	library "github.com/twmb/avro"
	"pgregory.net/rapid"

	"kseg/internal/dev/logtest"
)

// maker makes a schema's text, and a function that encodes a value of it.
type maker struct {
	*rand.Rand
	names int
}

type encoder func(dst []byte) []byte

func (m *maker) number(bits int) encoder {
	return func(dst []byte) []byte { return binary.AppendVarint(dst, int64(m.Uint64())>>(64-1-m.IntN(bits))) }
}

func (m *maker) noise(size int) encoder {
	return func(dst []byte) []byte { return append(dst, logtest.Noise(m.Rand, size)...) }
}

func (m *maker) bytes(dst []byte) []byte {
	size := 1 + m.IntN(20)
	return m.noise(size)(binary.AppendVarint(dst, int64(size)))
}

func (m *maker) text(dst []byte) []byte {
	var text string
	for range m.IntN(6) {
		text += string([]rune("a\"\\\n\x00\x1f\x7fé東🚚")[m.IntN(10)])
	}
	return append(binary.AppendVarint(dst, int64(len(text))), text...)
}

func (m *maker) name() string {
	m.names++
	return fmt.Sprintf(`"name":"N%d"`, m.names)
}

func (m *maker) leaf() (string, encoder) {
	logical := func(under, name string) string { return fmt.Sprintf(`{"type":%q,"logicalType":%q}`, under, name) }
	leaves := []struct {
		schema string
		encode encoder
	}{
		{`"boolean"`, func(dst []byte) []byte { return append(dst, byte(m.IntN(2))) }},
		{`"int"`, m.number(32)}, {`"long"`, m.number(64)}, {`"float"`, m.noise(4)}, {`"double"`, m.noise(8)},
		{`"string"`, m.text}, {`"bytes"`, m.bytes},
		{`{"type":"fixed","size":3,` + m.name() + `}`, m.noise(3)},
		{`{"type":"enum","symbols":["A","B"],` + m.name() + `}`, func(dst []byte) []byte { return append(dst, byte(2*m.IntN(2))) }},
		{fmt.Sprintf(`{"type":"bytes","logicalType":"decimal","precision":60,"scale":%d}`, m.IntN(30)), m.bytes},
		{`{"type":"fixed","size":9,"logicalType":"decimal","precision":20,"scale":4,` + m.name() + `}`, m.noise(9)},
		{logical("int", "date"), m.number(20)},
		{logical("long", "timestamp-millis"), m.number(46)}, {logical("long", "local-timestamp-millis"), m.number(46)},
		{logical("long", "timestamp-micros"), m.number(56)}, {logical("long", "local-timestamp-micros"), m.number(56)},
		{logical("long", "timestamp-nanos"), m.number(64)}, {logical("long", "local-timestamp-nanos"), m.number(64)},
		{logical("int", "time-millis"), func(dst []byte) []byte { return binary.AppendVarint(dst, m.Int64N(86_400e3)) }},
		{logical("long", "time-micros"), func(dst []byte) []byte { return binary.AppendVarint(dst, m.Int64N(86_400e6)) }},
	}
	leaf := leaves[m.IntN(len(leaves))]
	return leaf.schema, leaf.encode
}

func (m *maker) schema(depth int) (string, encoder) {
	if depth == 0 {
		return m.leaf()
	}
	inner, item := m.schema(m.IntN(depth))
	switch m.IntN(4) {
	case 0:
		return `{"type":"array","items":` + inner + `}`, m.blocks(item)
	case 1:
		return `{"type":"map","values":` + inner + `}`, m.blocks(func(dst []byte) []byte { return item(m.text(dst)) })
	case 2:
		if inner[0] != '[' {
			return `[` + inner + `,"null"]`, func(dst []byte) []byte {
				if m.IntN(3) == 0 {
					return append(dst, 2)
				}
				return item(append(dst, 0))
			}
		}
	}
	second, other := m.schema(depth - 1)
	return `{"type":"record",` + m.name() + `,"fields":[{"name":"b","type":` + inner + `},{"name":"a","type":` + second + `}]}`,
		func(dst []byte) []byte { return other(item(dst)) }
}

// blocks returns some blocks their size in bytes, as a few writers do.
func (m *maker) blocks(item encoder) encoder {
	return func(dst []byte) []byte {
		for range m.IntN(3) {
			var block []byte
			items := 1 + m.Int64N(3)
			for range items {
				block = item(block)
			}
			if m.IntN(2) == 0 {
				dst, items = binary.AppendVarint(dst, -items), int64(len(block))
			}
			dst = append(binary.AppendVarint(dst, items), block...)
		}
		return append(dst, 0)
	}
}

// same reports whether got, from our JSON, says what the library decoded.
func same(want, got any) bool {
	text := fmt.Sprint(got)
	switch want := want.(type) {
	case map[string]any:
		object, ok := got.(map[string]any)
		for key, inner := range want {
			ok = ok && same(inner, object[key])
		}
		return ok && len(object) == len(want)
	case []any:
		list, ok := got.([]any)
		for i, inner := range want {
			ok = ok && i < len(list) && same(inner, list[i])
		}
		return ok && len(list) == len(want)
	case []byte:
		return got == base64.StdEncoding.EncodeToString(want)
	case float32:
		f, err := strconv.ParseFloat(text, 32)
		return err == nil && (f == float64(want) || math.IsNaN(f) && math.IsNaN(float64(want)))
	case float64:
		f, err := strconv.ParseFloat(text, 64)
		return err == nil && (f == want || math.IsNaN(f) && math.IsNaN(want))
	case int32, int64:
		return got == json.Number(fmt.Sprint(want))
	case *big.Rat:
		number, ok := new(big.Rat).SetString(text)
		return ok && number.Cmp(want) == 0
	case time.Duration:
		clock, err := time.Parse(time.TimeOnly, text)
		return err == nil && clock.Sub(time.Date(0, 1, 1, 0, 0, 0, 0, time.UTC)) == want
	case time.Time:
		if !strings.Contains(text, "T") {
			text += "T00:00:00"
		}
		moment, err := time.Parse(time.RFC3339, strings.TrimSuffix(text, "Z")+"Z")
		return err == nil && moment.Equal(want)
	}
	return want == got
}

func TestValuesAreTheLibrarys(t *testing.T) {
	t.Parallel()
	logtest.Check(t, func(t *rapid.T, r *rand.Rand) {
		for range 10 {
			schema, encode := (&maker{Rand: r}).schema(4)
			data := append(encode(nil), logtest.Noise(r, r.IntN(2))...)
			var want, got any
			rest, err := library.MustParse(schema).Decode(data, &want)
			if err != nil {
				t.Fatal(err)
			}
			text, trailing, err := decode(schema, data)
			decoder := json.NewDecoder(bytes.NewReader(text))
			decoder.UseNumber()
			if err != nil || trailing != len(rest) || decoder.Decode(&got) != nil || !same(want, got) {
				t.Fatalf("%s\n%x gave %s, %d, %v\nwant %v", schema, data, text, trailing, err, want)
			}
			if _, _, err := decode(schema, data[:r.IntN(len(data)-len(rest))]); err == nil {
				t.Fatalf("%s took part of %x", schema, data)
			}
		}
	})
}
