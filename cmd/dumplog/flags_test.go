package dumplog

import (
	"maps"
	"strings"
	"testing"
)

func FuzzFlags(f *testing.F) {
	for _, line := range []string{"--files a,b -print-data-log", "-files=a --max-bytes 7 -- x", "--key-decoder-class --files a", "--fils a", "-h"} {
		f.Add(line)
	}
	f.Fuzz(func(t *testing.T, line string) {
		noneSimilar := func(string, []string) []string { return nil }
		flags, err := parseFlags(strings.Fields(line), noneSimilar)
		if err != nil {
			return
		}
		_, _ = flags.options() // It may refuse, but not panic.
		var respelled []string
		for name, value := range flags {
			respelled = append(respelled, "--"+name+"="+value)
		}
		if again, err := parseFlags(respelled, noneSimilar); err != nil || !maps.Equal(flags, again) {
			t.Errorf("%q gives %q, and that %q, %v", line, flags, again, err)
		}
	})
}
