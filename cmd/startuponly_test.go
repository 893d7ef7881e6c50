package cmd

import (
	"io"
	"strings"
	"testing"
)

func TestASlowReadPointsToStartupOnlyWhereThatCanHelp(t *testing.T) {
	for line, want := range map[string]bool{"verify": true, "repair --dry-run": true, "verify --startup-only": false, "stats": false} {
		a := &app{Streams: Streams{In: strings.NewReader(""), Out: io.Discard, Err: io.Discard}}
		a.run(t.Context(), strings.Fields("kseg "+line+" ../testdata/corpus/kafka-4.3"))
		if hint := a.startupOnly.slowReadHint(); (hint != "") != want {
			t.Errorf("%s: the hint is %q", line, hint)
		}
	}
}
