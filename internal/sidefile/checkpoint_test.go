package sidefile

import (
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestCheckpointsAsTheyAreSaved(t *testing.T) {
	t.Parallel()
	want := Offsets{{Topic: "--a.b"}: 150, {Topic: "c", Number: 12}: 7}
	for text, problem := range map[string]string{
		"0\n2\n--a.b 0 150\nc 12 7\n":         "",
		"0\r\n2\r\n--a.b 0 150\r\nc 12 7\r\n": "",
		"0\n2\n--a.b 0 150\nc 12 7":           "",
		"+0\r02\r--a.b\t0  150 \rc ١٢ +7\r":   "",
		"0 \n2\n--a.b 0 150\nc 12 7\n":        "line 1 has a stray space",
		"0\n2\n --a.b 0 150\nc 12 7\n":        "line 3 has a stray space",
		"\ufeff0\n2\n--a.b 0 150\nc 12 7\n":   "byte order mark",
		"0\n2\n--a.b 0 150\nc 12 7\n\n":       "line 5 is blank",
	} {
		got, err := ParseOffsets(text)
		if !maps.Equal(got, want) || (err == nil) != (problem == "") || err != nil && !strings.Contains(err.Error(), problem) {
			t.Errorf("%q: got %v and %v", text, got, err)
		}
	}
	for text, problem := range map[string]string{
		"1\n0\n": "line 1 is not the version", "0\nmany\n": "line 2 is not the number", "0\n1\nc 12\n": "line 3 is not TOPIC",
		"0\n1\nc 12 1,500\n": "line 3 is not TOPIC", "0\n2000000000\nc 1 1\n": "counts 2000000000 entries, but holds 1",
	} {
		if got, err := ParseOffsets(text); got != nil || err == nil || !strings.Contains(err.Error(), problem) {
			t.Errorf("%q: got %v and %v", text, got, err)
		}
	}
}

func TestOnlyABadNumberLeavesTheDirectoryOnline(t *testing.T) {
	t.Parallel()
	for text, number := range map[string]bool{
		"0\n1\nc 1 1x\n": true, "0\n1\nc 2147483648 1\n": true, "0\n-1\n": true, "0\n2\nc x 1\n\n": true,
		"0\n1\nc 1\n": false, "0\nx\n": false, "0\n2\n\nc x 1\n": false, "0\n1\nc\xff 1 1\n": false,
	} {
		_, err := ParseOffsets(text)
		_, malformed := errors.AsType[*MalformedError](err)
		if _, got := errors.AsType[*NumberError](err); got != number || !malformed {
			t.Errorf("%q: got %#v", text, err)
		}
	}
}

func TestTopicIDsAsTheBrokerReadsThem(t *testing.T) {
	t.Parallel()
	const id = "lFDI-QL1RGOalqujVjCZcg"
	for text, accepted := range map[string]bool{
		"version: 0\ntopic_id: " + id: true, "\ufeffv:\t7\r\nany:  " + id + "==\n\x00\x00": true, "version: 0\ntopic_id: " + id[:21] + "h": true,
		"": false, "version: 0": false, "version:0\ntopic_id: " + id: false, "version: 0\ntopic_id: " + id + " ": false,
		"version: -1\ntopic_id: " + id: false, "version: 0\n\ntopic_id: " + id: false, "version: 0\ntopic_id: " + id + "\x00": false,
		"version: 0\ntopic_id: AAAAAAAAAAAAAAAAAAAAAA": false,
	} {
		if got, err := ParseTopicID(text); accepted && got != id || !accepted && err == nil {
			t.Errorf("%q: got %q and %v", text, got, err)
		}
	}
}

// The judge is the regular expression that Kafka splits by, with Java's rule for empty parts.
func FuzzJavaSplit(f *testing.F) {
	for _, seed := range []string{" a  b\t", "version: 0", ": a: : ", "a:: \vb:"} {
		f.Add(seed)
	}
	spaces, colon := regexp.MustCompile(`[\s\v]+`), regexp.MustCompile(`:[\s\v]+`)
	split := func(by *regexp.Regexp, line string) []string {
		parts := by.Split(line, -1)
		for len(parts) > 0 && parts[len(parts)-1] == "" {
			parts = parts[:len(parts)-1]
		}
		return parts
	}
	f.Fuzz(func(t *testing.T, line string) {
		if got, want := javaWords(line), split(spaces, line); !slices.Equal(got, want) {
			t.Errorf("words: got %q, want %q", got, want)
		}
		if got, parts := afterColon(line), split(colon, line); len(parts) == 2 && got != parts[1] || len(parts) != 2 && got != "" {
			t.Errorf("after the colon: got %q of %q", got, parts)
		}
	})
}

func FuzzTextFiles(f *testing.F) {
	for _, seed := range []string{"0\n2\n0 0\n3 230\n", "0\r\n1\r\norders 0 150\r\n", "version: 0\ntopic_id: lFDI-QL1RGOalqujVjCZcg", "\ufeff"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if entries, err := ParseEpochs(text); err == nil {
			if again, err := ParseEpochs(string(EncodeEpochs(entries))); err != nil || !slices.Equal(again, entries) {
				t.Errorf("%v comes back as %v, with %v", entries, again, err)
			}
		}
		if offsets, err := ParseOffsets(text); offsets == nil && err == nil {
			t.Error("neither offsets nor an error")
		}
		if id, err := ParseTopicID(text); err == nil && !strings.Contains(text, id[:len(id)-1]) {
			t.Errorf("the id %q is not in the text", id)
		}
	})
}
