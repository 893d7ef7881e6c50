package emit

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"unicode/utf8"
)

func FuzzString(f *testing.F) {
	for _, seed := range []string{"", "plain", "\"\\\n\r\t\x00\x1f\x7f", "é東🚚", "a\n\xff"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var b Buffer
		b.Reset(len(text))
		err := b.String([]byte(text))
		if (err == nil) != utf8.ValidString(text) {
			t.Fatalf("%q gave %v", text, err)
		}
		if back := ""; err == nil && (json.Unmarshal(b.JSON, &back) != nil || back != text) {
			t.Errorf("%q gave %s", text, b.JSON)
		}
	})
}

func TestALargeValueDoesNotKeepItsMemory(t *testing.T) {
	t.Parallel()
	var b Buffer
	b.Reset(8 << 20)
	if b.Reset(10); cap(b.JSON) > 2*baseJSONLimit {
		t.Errorf("%d bytes are kept", cap(b.JSON))
	}
}

func TestALongPathIsCut(t *testing.T) {
	t.Parallel()
	err := ErrTooDeep
	for _, field := range strings.Split("jihgfedcba", "") {
		err = InField(field, err)
	}
	if !errors.Is(err, ErrTooDeep) || !strings.HasSuffix(err.Error(), "levels, below field a.b.c.d.e.f.g.h") {
		t.Error(err)
	}
}

func TestEscapesCountTowardsTheLimit(t *testing.T) {
	t.Parallel()
	for character, want := range map[string]error{"a": nil, `"`: nil, "\x00": ErrTooBig} {
		var b Buffer
		b.Reset(0)
		if err := b.String([]byte(strings.Repeat(character, baseJSONLimit/4))); !errors.Is(err, want) || b.Room() < -64<<10 {
			t.Errorf("%q gave %v, and %d bytes", character, err, len(b.JSON))
		}
	}
}
