package output

import (
	"regexp"
	"strconv"
	"strings"
)

// numericEscape matches a byte's number as kcat reads it with strtoul: in hex, in octal after a 0, or in decimal.
var numericEscape = regexp.MustCompile(`^\\(0?x[[:xdigit:]]{1,2}|0[0-7]*|[1-9][0-9]*)`)

// parseKcatEscape reads the escape at the start of text, which is a backslash and at least one more byte.
func parseKcatEscape(text string) (escaped byte, size int, ok bool) {
	if i := strings.IndexByte("nrt", text[1]); i >= 0 {
		return "\n\r\t"[i], 2, true
	}
	escape := numericEscape.FindString(text)
	n, err := strconv.ParseUint(strings.NewReplacer(`\x`, "0x", `\`, "").Replace(escape), 0, 8)
	return byte(n), len(escape), err == nil
}
