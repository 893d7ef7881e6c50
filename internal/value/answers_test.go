package value

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/big"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"kseg/internal/finding"
	"kseg/internal/input"
	"kseg/internal/logdir"
	"kseg/internal/walk"
)

const payloads = "../../testdata/payloads/"

// heard collects what Load says on its way.
type heard struct{ lines []string }

func (h *heard) Finding(f finding.Finding) error { h.notice(f.Message); return nil }
func (h *heard) Failure(err error)               { h.notice(err.Error()) }
func (h *heard) notice(line string)              { h.lines = append(h.lines, line) }

func tryLoad(tb testing.TB, value Side, paths ...string) (*Catalogue, *heard, error) {
	tb.Helper()
	h := new(heard)
	c, err := Load(tb.Context(), Request{
		Paths: paths, Value: value, Files: logdir.LocalFiles(tb.Context()),
		Getenv: func(string) string { return "" }, Reporter: h, Notice: h.notice,
	})
	return c, h, err
}

func load(tb testing.TB, value Side, paths ...string) *Decoder {
	tb.Helper()
	c, h, err := tryLoad(tb, value, paths...)
	if err != nil || len(h.lines) > 0 {
		tb.Fatal(err, h.lines)
	}
	return c.NewDecoder()
}

// difference compares JSON with exact numbers, and objects in any order.
func difference(want, got []byte) string {
	parse := func(text []byte) (v any) {
		decoder := json.NewDecoder(bytes.NewReader(text))
		decoder.UseNumber()
		if err := decoder.Decode(&v); err != nil || decoder.More() {
			return fmt.Sprintf("not JSON: %q", text)
		}
		return v
	}
	return cmp.Diff(parse(want), parse(got), cmp.Comparer(func(a, b json.Number) bool {
		x, _ := new(big.Rat).SetString(string(a))
		y, _ := new(big.Rat).SetString(string(b))
		return x.Cmp(y) == 0
	}))
}

type answer struct {
	Topic                    string
	Partition                int32
	Offset                   int64
	SchemaID, KeySchemaID    *int64
	Key, Value, LenientValue json.RawMessage
	Why                      string
}

// reasons has, for each kind of poison, what the error must say.
var reasons = map[string][]string{
	"cut-off":           {"end too soon", "unexpected end of JSON"},
	"unknown-id":        {"schema 9999 is not in _schemas"},
	"plain-text":        {"does not begin with a schema id"},
	"short-frame":       {"ends inside its schema id"},
	"empty":             {"is empty"},
	"bad-message-index": {"name no message of schema 11"},
	"trailing-bytes":    {"does not fit schema"},
}

func TestEveryRecordGivesTheDeserializersValue(t *testing.T) {
	t.Parallel()
	text, err := os.ReadFile(payloads + "answers.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	answers := map[string]answer{}
	for line := range bytes.Lines(text) {
		var a answer
		if err := json.Unmarshal(line, &a); err != nil {
			t.Fatal(err)
		}
		answers[fmt.Sprint(a.Topic, a.Partition, a.Offset)] = a
	}
	framed := load(t, Side{}, payloads+"data")
	bare := map[string]*Decoder{
		"raw-avro":  load(t, Side{Format: Avro}, payloads+"schemas/reading.avsc"),
		"raw-proto": load(t, Side{Format: Protobuf, Type: "Report"}, payloads+"schemas"),
	}
	checked := 0
	for _, p := range input.Resolve(logdir.LocalFiles(t.Context()), payloads+"data").Partitions {
		if strings.HasPrefix(p.Topic, "_") {
			continue
		}
		d := framed
		if bare[p.Topic] != nil {
			d = bare[p.Topic]
		}
		_, err := walk.Replay(t.Context(), walk.Options{}, p, walk.Unbounded, new(heard), func(r *walk.Record) error {
			name := fmt.Sprint(p.Topic, p.Number, r.Offset)
			if problem := answers[name].check(d, r); problem != "" {
				t.Errorf("%s: %s", name, problem)
			}
			checked++
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	if checked != 312 {
		t.Errorf("checked %d records", checked)
	}
}

func (a answer) check(d *Decoder, r *walk.Record) string {
	key, keyErr := d.Key(a.Topic, &r.Record)
	value, valueErr := d.Value(a.Topic, &r.Record)
	isID := func(want *int64, got int64) bool { return want == nil && got == -1 || want != nil && *want == got }
	switch {
	case keyErr != nil || valueErr != nil || key.Err != nil:
		return fmt.Sprint(keyErr, valueErr, key.Err)
	case !isID(a.KeySchemaID, key.SchemaID) || !isID(a.SchemaID, value.SchemaID):
		return fmt.Sprint("the ids are ", key.SchemaID, value.SchemaID)
	case (a.KeySchemaID != nil) != (key.JSON != nil):
		return "the key is " + string(key.JSON)
	case key.JSON != nil && difference(a.Key, key.JSON) != "":
		return difference(a.Key, key.JSON)
	case (a.LenientValue != nil) != (value.Trailing > 0):
		return fmt.Sprint(value.Trailing, " trailing bytes")
	case a.LenientValue != nil:
		return difference(a.LenientValue, value.JSON)
	case a.Why != "":
		for _, reason := range reasons[a.Why] {
			if value.JSON == nil && strings.Contains(fmt.Sprint(value.Err), reason) {
				return ""
			}
		}
		return fmt.Sprintf("%s gave %s, %v", a.Why, value.JSON, value.Err)
	case value.Err != nil:
		return value.Err.Error()
	case r.Value == nil:
		return string(value.JSON)
	}
	return difference(a.Value, value.JSON)
}
