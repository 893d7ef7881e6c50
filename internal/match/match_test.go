package match

import (
	"bytes"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"kseg/internal/dev/logtest"
)

var (
	pieces = []string{"a", "b", "k", "s", "K", "\u212a", "ſ", "é", "É", "日", "\ufffd", "0", "7", " ", "\n", `"`, "_", "beef", "status"}
	atoms  = append([]string{
		".", `\d`, `\w`, `\W`, `\s`, `\b`, `\B`, "^", "$", `\A`, `\z`, "[ab]", "[^a]", "[0-9a-f]", "[é日]", "[aé]", `\pL`, `[^\x00-\x{10FFFF}]`, "(?:)",
	}, pieces...)
	textPieces = append([]string{"\xff", "\xc5", "\xe2\x84", strings.Repeat("-", 29)}, pieces...)
)

func drawPattern(t *rapid.T, depth int) string {
	var pattern strings.Builder
	for range rapid.IntRange(1, 4).Draw(t, "parts") {
		part := rapid.SampledFrom(atoms).Draw(t, "atom")
		if depth > 0 && rapid.IntRange(0, 3).Draw(t, "nests") == 3 {
			part = drawPattern(t, depth-1) + rapid.SampledFrom([]string{"|", ""}).Draw(t, "joint") + drawPattern(t, depth-1)
		}
		pattern.WriteString(rapid.SampledFrom([]string{"(?:", "(?:", "(", "(?i:", "(?m:", "(?s:"}).Draw(t, "group") + part + ")")
		pattern.WriteString(rapid.SampledFrom([]string{"", "", "", "", "", "+", "?", "*", "{2}", "{1,3}", "+?"}).Draw(t, "repeat"))
	}
	return pattern.String()
}

type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

// holdToRegexp checks text alone, and as a part of a batch.
func holdToRegexp(t failer, m *Matcher, reference *regexp.Regexp, before, text []byte) {
	t.Helper()
	want := reference.Match(text)
	if got := m.Match(text); got != want {
		t.Fatalf("%q on %q gives %v", reference, text, got)
	}
	batch := bytes.Join([][]byte{before, text, before}, nil)
	if skip := m.Skip(batch); want && skip >= len(before)+len(text) {
		t.Fatalf("%q skips %d bytes of %q, past the match in %q", reference, skip, batch, text)
	}
}

func TestTheMatcherAgreesWithRegexp(t *testing.T) {
	t.Parallel()
	logtest.Draw(t, func(t *rapid.T) {
		expression := drawPattern(t, 2)
		pattern, err := Compile(expression)
		if err != nil {
			t.Fatalf("%v", err)
		}
		m, reference := pattern.NewMatcher(), regexp.MustCompile(expression)
		texts := rapid.SliceOfN(rapid.SampledFrom(textPieces), 0, 12)
		for range 12 {
			holdToRegexp(t, m, reference, []byte(strings.Join(texts.Draw(t, "before"), "")), []byte(strings.Join(texts.Draw(t, "text"), "")))
		}
	})
}

func FuzzMatch(f *testing.F) {
	f.Add(`(?i)task|[0-9a-f]{3}beef`, []byte("xx TAſ\u212a"))
	f.Add(`^a+b$`, []byte("aab"))
	f.Fuzz(func(t *testing.T, expression string, text []byte) {
		if pattern, err := Compile(expression); err == nil {
			holdToRegexp(t, pattern.NewMatcher(), regexp.MustCompile(expression), text[:len(text)/2], text)
		}
	})
}

func TestAMatchIsFoundAtEveryPlaceInABlock(t *testing.T) {
	t.Parallel()
	for expression, match := range map[string]string{"x": "x", "needle": "needle", "(?i)task": "TAſK", "[0-9a-f]{12}beef": "0123456789abbeef", "one|xy": "xy"} {
		pattern, _ := Compile(expression)
		m := pattern.NewMatcher()
		for before := range 80 {
			for after := range 40 {
				text := []byte(strings.Repeat("-", before) + match + strings.Repeat("-", after))
				if skip := m.Skip(text); skip < before || skip >= before+len(match) {
					t.Fatalf("%q skips %d bytes of %q", expression, skip, text)
				}
				skipped, places := nextBlock(&m.prefilter.masks, text)
				slowSkipped, slowPlaces := nextBlockByByte(&m.prefilter.masks, text)
				if inText := uint32(1)<<min(len(text)-skipped, block) - 1; after >= window && (skipped != slowSkipped || places&inText&^slowPlaces != 0) {
					t.Fatalf("%q in %q: the two searches differ", expression, text)
				}
			}
		}
	}
}

func TestAPatternWithTooManyStatesIsStillRight(t *testing.T) {
	t.Parallel()
	const expression = `a[ab]{18}c`
	pattern, _ := Compile(expression)
	m, reference, r := pattern.NewMatcher(), regexp.MustCompile(expression), rand.New(rand.NewPCG(1, 2))
	for range 600 {
		text := make([]byte, 200)
		for i := range text {
			text[i] = "ab"[r.IntN(2)]
		}
		text[100+r.IntN(100)] = 'c'
		holdToRegexp(t, m, reference, nil, text)
	}
	if !m.dfa.gaveUp || m.dfa.memory > 2*maxDFAMemory {
		t.Errorf("the DFA went on, with %d cells", m.dfa.memory)
	}
}

func BenchmarkMatch(b *testing.B) {
	batch := (&logtest.Orders{PerBatch: 70}).Batch().Bytes()
	for _, expression := range []string{"refunded-x", "(?i)Refunded-x", "[0-9a-f]{12}beef", `\d{4}\s\w+\s`} {
		b.Run(expression, func(b *testing.B) {
			pattern, _ := Compile(expression)
			m := pattern.NewMatcher()
			b.SetBytes(int64(len(batch)))
			for b.Loop() {
				if m.Skip(batch) < len(batch) {
					m.Match(batch)
				}
			}
		})
	}
}
