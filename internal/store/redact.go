package store

import (
	"os"
	"regexp"
	"strings"
)

var (
	firstElement = regexp.MustCompile(`^[/\\]*[^/\\]*`)
	bucketPrefix = regexp.MustCompile(`^s3://[\w.-]+(/|$)`)
	schemePrefix = regexp.MustCompile(`^(?i)(s3|https?)://`)
	urlQuery     = regexp.MustCompile(`(?s)([?#]).*=.*`)
	// A colon that is not followed by a port may begin a password whose "@" was mistyped.
	colonWithoutPort = regexp.MustCompile(`(?s):[^/]*[^/0-9].*`)
)

// Redact returns a path or URL that the user typed, for use in a message, with "…" in place of
// anything that may be a password or a token. It parses no URL, because the text may be mistyped.
func Redact(path string) string {
	first := firstElement.FindString(path)
	if _, err := os.Lstat(first); err == nil || first == Stdin {
		return path
	}
	if bucketPrefix.MatchString(path) {
		return urlQuery.ReplaceAllString(path, "$1…")
	}
	scheme := schemePrefix.FindString(path)
	rest := path[len(scheme):]
	if at := strings.LastIndexByte(rest, '@'); at >= 0 {
		if strings.ContainsAny(rest[:at], "?#") {
			// The "@" may be inside a token of the query.
			return scheme + "…"
		}
		rest = "…" + rest[at:]
	}
	return scheme + colonWithoutPort.ReplaceAllString(urlQuery.ReplaceAllString(rest, "$1…"), ":…")
}
