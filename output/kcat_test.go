package output

import (
	"strings"
	"testing"

	"kseg/decode"
	"kseg/format"
	"kseg/internal/display"
	"kseg/internal/logdir"
)

func FuzzTemplate(f *testing.F) {
	for _, text := range []string{`%t\x00%%\\`, `%`, `\`, `\x4`, `%é`, `\q`, "plain \xff"} {
		f.Add(text)
	}
	record := &display.Record{Record: new(format.Record), Batch: new(decode.Extent), Source: &display.Source{Partition: new(logdir.Partition)}}
	f.Fuzz(func(t *testing.T, text string) {
		template, err := ParseTemplate(text)
		if got := template.Record(nil, record); !strings.ContainsAny(text, `%\`) && text != "" && (err != nil || string(got) != text) {
			t.Errorf("%q gives %q, %v", text, got, err)
		}
	})
}
