package logdir

import (
	"maps"
	"slices"
	"strings"
	"testing"
)

func TestCheckpointsAsTheyAreSaved(t *testing.T) {
	want := map[TopicPartition]int64{{"--a.b", 0}: 150, {"c", 12}: 7}
	for text, problem := range map[string]string{
		"0\n2\n--a.b 0 150\nc 12 7\n":         "",
		"0\r\n2\r\n--a.b 0 150\r\nc 12 7\r\n": "",
		"0\n2\n--a.b 0 150\nc 12 7":           "",
		"\ufeff0\n2\n--a.b 0 150\nc 12 7\n":   "byte order mark",
		"0\n2\n--a.b 0 150\nc 12 7\n\n":       "line 5 is blank",
	} {
		got, err := parseOffsets(text)
		if !maps.Equal(got, want) || (err == nil) != (problem == "") || err != nil && !strings.Contains(err.Error(), problem) {
			t.Errorf("%q: got %v and %v", text, got, err)
		}
	}
	for text, problem := range map[string]string{
		"1\n0\n": "line 1 is not the version", "0\nmany\n": "line 2 is not the number", "0\n1\nc 12\n": "line 3 is not TOPIC",
		"0\n1\nc 12 1,500\n": "line 3 is not TOPIC", "0\n2000000000\nc 1 1\n": "counts 2000000000 entries, but holds 1",
	} {
		if got, err := parseOffsets(text); got != nil || err == nil || !strings.Contains(err.Error(), problem) {
			t.Errorf("%q: got %v and %v", text, got, err)
		}
	}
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
		if offsets, err := parseOffsets(text); offsets == nil && err == nil {
			t.Error("neither offsets nor an error")
		}
		if id, err := parseTopicID(text); err == nil && !strings.Contains(text, id) {
			t.Errorf("the id %q is not in the text", id)
		}
	})
}
