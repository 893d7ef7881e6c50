package clitest

import (
	"strings"
	"testing"
)

// The last line is cobra's directive to the shell: 4 for no files, 0 for files.
func TestTheShellIsOfferedAFlagsWords(t *testing.T) {
	t.Parallel()
	for line, want := range map[string]string{
		"dump -o": "table json csv :4", "repair --lost-marker": "commit abort open :4", "dump --from-offset": ":4", "repair --to": ":0",
	} {
		offered := kseg(append(strings.Fields("__complete "+line), "")...).stdout
		same(t, line, strings.Join(strings.Fields(offered), " "), want)
	}
}
