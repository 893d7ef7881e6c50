package where

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/itchyny/gojq"
	"pgregory.net/rapid"

	"kseg/internal/dev/logtest"
	"kseg/internal/row"
)

// record is a row with a key, a value and an offset.
type record struct{ key, value string }

func (record) Names() []string { return []string{"offset", "key", "value"} }

func (r record) Field(name string) row.Cell {
	return map[string]row.Cell{
		"offset": {Bytes: []byte("7")}, "key": {Bytes: []byte(r.key), IsText: true}, "value": {Bytes: []byte(r.value), IsText: true},
	}[name]
}

// judge gives gojq the whole row, as encoding/json reads it.
func plainGojq(source string, r record) (holds, fails bool) {
	input := map[string]jqValue{"offset": json.Number("7")}
	for name, text := range map[string]string{"key": r.key, "value": r.value} {
		var value jqValue = text
		if json.Valid([]byte(text)) && utf8.ValidString(text) {
			decoder := json.NewDecoder(bytes.NewReader([]byte(text)))
			decoder.UseNumber()
			value = nil
			_ = decoder.Decode(&value)
		}
		input[name] = value
	}
	query, _ := gojq.Parse(source)
	for results := query.Run(input); ; {
		result, more := results.Next()
		if _, fails = result.(error); fails || !more || result != nil && result != false {
			return more && !fails, fails
		}
	}
}

var (
	scalars = []string{`"x"`, `"\u0078"`, `"y"`, `""`, `"é"`, `"\u00e9"`, `"a\"b"`, "1", "1.0", "1e0", "2", "9007199254740993", "9007199254740992", "null", "true", "false"}
	names   = []string{`"a"`, `"b"`, `"\u0061"`, `"c d"`}
	paths   = []string{
		".value", ".value.a", ".value.b", ".value.a.b", `.value["a"]`, `.value."c d"`, ".key", ".key.a", ".offset", ".gone.a", ".value.a?", ".value[]?",
		".value.a[0]", ".value[1]", ".value[0].a", ".value[-1]", ".[0]", ".value[.key]", `.value."\(.key)"`, ".", "(.value).a", "(.value|.a)", ".value.a[1:]", "[.value.a, .key]", ".value?.a.b",
	}
	wrappers = []string{
		"%s", "%s", "%s", "(%s | length)", "(%s | .a)", "(%s | not)", "(%s | [.] | tojson)", "(%s // .key)", "(%s as $v | .value.b == $v)", "(try %s catch 1)",
		"(%s | keys?)", "{a: %s}.a", "(def f: %s; f)", "(%s | has(\"a\"))", "(if .key then %s else 1 end)", "(%s, .key)", "(%s | . == {})", "-%s",
	}
)

func drawJSON(t *rapid.T, depth int) string {
	kind := rapid.IntRange(0, 2*depth).Draw(t, "kind")
	if kind == 0 {
		return rapid.SampledFrom(scalars).Draw(t, "scalar")
	}
	parts := make([]string, rapid.IntRange(0, 3).Draw(t, "parts"))
	for i := range parts {
		if parts[i] = drawJSON(t, depth-1); kind > 1 {
			parts[i] = rapid.SampledFrom(names).Draw(t, "name") + rapid.SampledFrom([]string{":", " : "}).Draw(t, "colon") + parts[i]
		}
	}
	return fmt.Sprintf([]string{"[%s]", "{%s}"}[min(kind-1, 1)], strings.Join(parts, ","))
}

func drawText(t *rapid.T) string {
	text := drawJSON(t, 3)
	return rapid.SampledFrom([]string{text, text, text, text, " " + text + "\n", text + "}", text[:len(text)-1], "a"}).Draw(t, "spoilt")
}

func drawExpression(t *rapid.T, depth int) string {
	if depth > 0 && rapid.Bool().Draw(t, "joined") {
		return "(" + drawExpression(t, depth-1) + rapid.SampledFrom([]string{" and ", " or "}).Draw(t, "joint") + drawExpression(t, depth-1) + ")"
	}
	operand := fmt.Sprintf(rapid.SampledFrom(wrappers).Draw(t, "wrapper"), rapid.SampledFrom(paths).Draw(t, "path"))
	if operator := rapid.SampledFrom([]string{"==", "==", "!=", "<", "<=", ">", ">=", ""}).Draw(t, "operator"); operator != "" {
		return operand + " " + operator + " " + rapid.SampledFrom(append(scalars, ".key", ".value.b")).Draw(t, "other")
	}
	return operand
}

func TestTheFilterAgreesWithGojq(t *testing.T) {
	t.Parallel()
	logtest.Draw(t, func(t *rapid.T) {
		records := make([]record, 10)
		for i := range records {
			records[i] = record{drawText(t), drawText(t)}
		}
		for range 10 {
			source := drawExpression(t, 2)
			expression, err := Compile(source)
			if err != nil {
				t.Fatalf("%s: %v", source, err)
			}
			filter := expression.NewFilter()
			for _, r := range records {
				holds, err := filter.Matches(r)
				if want, fails := plainGojq(source, r); holds != want || fails != (err != nil) {
					t.Fatalf("%s on %q gives %v, %v; want %v, and failure %v", source, r, holds, err, want, fails)
				}
			}
		}
	})
}

func TestEachValueThatIsSelectedMatchesWhatIsRequired(t *testing.T) {
	t.Parallel()
	var values []string
	for _, text := range []string{`"xy"`, `"x\u0079"`, `"é"`, `"\u00E9"`, `"a/b"`, `"a\/b"`, `"a\"b"`, `"a\nb"`, `"a.b"`, `"\ud800"`, `"zz"`, `""`, "12"} {
		values = append(values, `{"a":`+text+`}`, `{"b" : [`+text+`]}`, text)
	}
	for source, ruledOut := range map[string]string{
		`.value.a == "xy"`: `{"a":"a\nb"}`, `.value.a == "é"`: `{"a":"xy"}`, `.value.b[0] == "a/b"`: `{"a":"xy"}`, `.value.a == "a\"b"`: "12",
		`.value.a == "a\nb"`: "12", `.value.a == "a.b"`: `{"a":"a/b"}`, `.value.a == "\ufffd"`: "12", `(.value.a == "xy") and .offset > 1`: `{"a":"zz"}`,
		`.value.a == "xy" or .value.b[0] == "zz"`: "12", `.value.a == "xy" or .offset > 1`: "", `.value.a != "xy"`: "", `.value.a == ""`: "",
		`.value == "xy"`: "", `.key.a == "k"`: "", `.value.a == "xy" | not`: "", `.value.a == 12`: "", `.value.a == "1.20e1" or .value.a == "xy"`: "",
	} {
		expression, err := Compile(source)
		if err != nil {
			t.Fatal(err)
		}
		required := expression.RequiredIn("value")
		if (required == nil) != (ruledOut == "") || required != nil && required.NewMatcher().Match([]byte(ruledOut)) {
			t.Errorf("%s should rule out %q", source, ruledOut)
		}
		selected := 0
		for _, value := range values {
			if holds, _ := plainGojq(source, record{`{"a":"k"}`, value}); holds {
				if selected++; required != nil && !required.NewMatcher().Match([]byte(value)) {
					t.Errorf("%s rules out %s", source, value)
				}
			}
		}
		if selected == 0 {
			t.Errorf("%s selects nothing", source)
		}
	}
}

func TestANumberInQuotesComparesAsANumber(t *testing.T) {
	t.Parallel()
	r := record{"8736", `{"total":"9.50","more":"10.00","id":"9007199254740993","zip":"007","items":[{"price":"-1.5"}]}`}
	for source, want := range map[string]bool{
		".value.total > 100": false, ".value.total < 100": true, ".value.total == 9.5": true, ".value.total != 9.5": false, "100 > .value.total": true,
		`.value.total < "100"`: true, ".value.total < .value.more": true, `.value.total == "9.5"`: false, `.value.total == "9.50"`: true,
		".value.id == 9007199254740993": true, ".value.id == 9007199254740992": false, `.key == "8736"`: true, ".value.zip == 7": false,
		"any(.value.items[]; .price > 0)": false, "any(.value.items[]; .price <= -1.5)": true, `.value.total < "a"`: true, ".value.total > null": true,
	} {
		// The pipe keeps the shortcut from answering.
		for _, source := range []string{source, ". | " + source} {
			expression, _ := Compile(source)
			if holds, err := expression.NewFilter().Matches(r); holds != want || err != nil {
				t.Errorf("%s gives %v, %v", source, holds, err)
			}
		}
	}
}

func TestMistakesShowWithoutARow(t *testing.T) {
	t.Parallel()
	for source, want := range map[string]string{".value ==": "unexpected EOF", "lenght > 1": "lenght/0", " ": "empty", "$x": "$x", "input": "input"} {
		if _, err := Compile(source); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %q", source, err, want)
		}
	}
}

func TestAnEndlessExpressionEnds(t *testing.T) {
	t.Parallel()
	expression, _ := Compile("range(infinite) | false")
	if _, err := expression.NewFilter().Matches(record{}); !errors.Is(err, ErrTooManySteps) {
		t.Errorf("got %v", err)
	}
}

func BenchmarkHolds(b *testing.B) {
	var lines []row.Fields
	for _, r := range (&logtest.Orders{PerBatch: 1000}).Batch().Records {
		lines = append(lines, valueOnly(r.Value))
	}
	for _, source := range []string{`.value.orderId == "none"`, `.value.items[0].quantity * 2 > 30`} {
		b.Run(source, func(b *testing.B) {
			expression, _ := Compile(source)
			filter := expression.NewFilter()
			for i := 0; b.Loop(); i++ {
				if holds, err := filter.Matches(lines[i%len(lines)]); holds || err != nil {
					b.Fatal(holds, err)
				}
			}
		})
	}
}

type valueOnly []byte

func (valueOnly) Names() []string         { return []string{"value"} }
func (v valueOnly) Field(string) row.Cell { return row.Cell{Bytes: v, IsText: true} }

func FuzzRows(f *testing.F) {
	f.Add(uint8(0), "7", `{"a":[1,"\u0062"],"b":1e2}`)
	sources := []string{`.value.a == "b"`, ".value.a[0] < 2", ".key == .value.b", ".value | length > 1", ".value.a[1]", "length > 2"}
	f.Fuzz(func(t *testing.T, which uint8, key, value string) {
		if regexp.MustCompile(`"(-|\d|\\u00[23])`).MatchString(key + value) {
			t.Skip("jq takes no number in quotes as a number")
		}
		source, r := sources[int(which)%len(sources)], record{key, value}
		expression, _ := Compile(source)
		holds, err := expression.NewFilter().Matches(r)
		if want, fails := plainGojq(source, r); holds != want || fails != (err != nil) {
			t.Errorf("%s on %q gives %v, %v; want %v, and failure %v", source, r, holds, err, want, fails)
		}
	})
}
