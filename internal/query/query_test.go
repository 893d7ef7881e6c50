package query

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"kseg/decode"
	"kseg/format"
	"kseg/internal/dev/dirtest"
	"kseg/internal/dev/logtest"
	"kseg/internal/display"
	"kseg/internal/logdir"
	"kseg/internal/walk"
)

// offsets is a Sink whose rows are offsets, of two lines each.
type offsets struct{ text strings.Builder }

func (o *offsets) NewRenderer() Renderer                              { return o }
func (*offsets) Batch([]byte, *display.Source, *decode.Piece) []byte  { return nil }
func (*offsets) Entry([]byte, *display.Source, *display.Entry) []byte { return nil }
func (*offsets) Notice(string)                                        {}

func (*offsets) Record(dst []byte, r *display.Record) []byte {
	return fmt.Appendf(dst, "%d\n\n", r.Offset)
}

func (o *offsets) Large(r *display.Record) error { return o.Rows(nil, o.Record(nil, r)) }

func (o *offsets) Rows(_ *display.Source, rows []byte) error {
	_, err := o.text.Write(rows)
	return err
}

func dumped(t *testing.T, p *logdir.Partition, selection Selection, jobs int) []string {
	t.Helper()
	sink := new(offsets)
	selection.Records, selection.Times = true, walk.Unbounded
	dump := Dump{Selection: selection, Sink: sink, Reporter: dirtest.Quiet{T: t}, Options: walk.Options{Jobs: jobs}}
	if _, err := dump.Run(t.Context(), slices.Values([][]*logdir.Partition{{p}})); err != nil {
		t.Error(err)
	}
	return strings.Fields(sink.text.String())
}

func TestASelectionIsThatOfAPlainLoop(outer *testing.T) {
	outer.Parallel()
	orders := &logtest.Orders{PerBatch: 9}
	var records []logtest.Record
	segments := make([][]logtest.Batch, 3)
	for i := range 300 {
		orders.Codec = []format.Codec{format.None, format.None, format.LZ4}[i%3]
		batch := orders.Batch()
		if i == 290 {
			batch.Records[4].Value = []byte(strings.Repeat("paid ", 1<<18))
		}
		segments[i/100], records = append(segments[i/100], batch), append(records, batch.Records...)
	}
	p := dirtest.Partition(outer, segments...)
	logtest.Draw(outer, func(t *rapid.T) {
		from := rapid.Int64Range(0, 2800).Draw(t, "from")
		s := Selection{Offsets: walk.Bounds{From: from, To: from + rapid.Int64Range(0, 2800).Draw(t, "span")}, Limit: -1, Tail: -1}
		// "order-" is in every key, and in no value.
		expression := rapid.SampledFrom([]string{"", "paid", "(?i)RETURNED|packed", "[0-9a-f]{3}ef", `^\{.*7\}$`, `\d{6}\D+\d{5}\D`, "order-"}).Draw(t, "pattern")
		s.Pattern, _ = CompilePattern(expression)
		var want []string
		reference := regexp.MustCompile(expression)
		for _, r := range records {
			if s.Offsets.Contains(r.Offset) && reference.Match(r.Value[:min(len(r.Value), 1000)]) {
				want = append(want, fmt.Sprint(r.Offset))
			}
		}
		switch n := rapid.IntRange(0, 1500).Draw(t, "rows"); rapid.IntRange(0, 2).Draw(t, "end") {
		case 1:
			s.Limit, want = int64(n), want[:min(n, len(want))]
		case 2:
			s.Tail, want = int64(n), want[max(0, len(want)-n):]
		}
		if got := dumped(outer, p, s, rapid.IntRange(1, 4).Draw(t, "jobs")); !slices.Equal(got, want) {
			t.Fatalf("got %d rows, want %d: %.100v", len(got), len(want), got)
		}
	})
}

func TestBinaryKeysAndValuesAreFoundAsTheyAreShown(t *testing.T) {
	t.Parallel()
	batch := logtest.Simple(2, 0, "\x00\xc6\x01", "Æ", "\xc6\x90", "c6", "café\xff")
	batch.Records[0].Key, batch.Records[1].Key = []byte("\x00\x00\x00\xc6"), []byte("0x000000c6")
	p := dirtest.Partition(t, []logtest.Batch{batch})
	all := Selection{Offsets: walk.Unbounded, Limit: -1, Tail: -1}
	for expression, want := range map[string]string{`\xc6`: "0 1 2", "\xc6": "0 1 2", `Æ`: "1", `\x00\xC6`: "0", `c6`: "3", `^0x00c6`: "0", `é\xff`: "4"} {
		s := all
		s.Pattern, _ = CompilePattern(expression)
		if got := strings.Join(dumped(t, p, s, 1), " "); got != want {
			t.Errorf("--grep %q gives %q, want %q", expression, got, want)
		}
	}
	for key, want := range map[string]string{"0x000000c6": "0 1", "AAAAxg==": "0", "0x00": ""} {
		s := all
		s.Key = &key
		if got := strings.Join(dumped(t, p, s, 1), " "); got != want {
			t.Errorf("--key %q gives %q, want %q", key, got, want)
		}
	}
}
