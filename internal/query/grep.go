package query

import (
	"encoding/hex"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"kseg/internal/display"
	"kseg/internal/match"
)

// Pattern is --grep. It matches a value as any output format displays it.
type Pattern struct {
	text *match.Pattern
	// bytewise is set if the expression names a byte such as \xc6, which to regexp
	// is a character of two bytes. It reads each byte as one character.
	bytewise *match.Pattern
	// hex says that the expression begins as a table shows a binary value.
	hex bool
}

// CompilePattern takes regexp's syntax.
func CompilePattern(expression string) (_ *Pattern, err error) {
	p := &Pattern{hex: strings.HasPrefix(strings.TrimPrefix(expression, "^"), "0x")}
	// A shell may have put a raw byte into the expression, as with $'\xc6'.
	if p.text, err = match.Compile(escapeBytes(expression, false)); err != nil {
		return nil, err
	}
	if regexp.MustCompile(`\\x(\{0*[89a-fA-F][[:xdigit:]]\}|[89a-fA-F])|\\[23][0-7]{2}`).MatchString(expression) || !utf8.ValidString(expression) {
		// A class of non-ASCII characters may not compile as bytes. Then only text is matched.
		p.bytewise, _ = match.Compile(escapeBytes(expression, true))
	}
	return p, nil
}

// escapeBytes writes the bytes beyond ASCII as \xNN: those that are not UTF-8, or all.
func escapeBytes(expression string, all bool) string {
	var escaped []byte
	for len(expression) > 0 {
		r, size := utf8.DecodeRuneInString(expression)
		if r < utf8.RuneSelf || !all && size > 1 {
			escaped = append(escaped, expression[:size]...)
		} else {
			escaped, size = fmt.Appendf(escaped, `\x%02x`, expression[0]), 1
		}
		expression = expression[size:]
	}
	return string(escaped)
}

// grep is one worker's state for matching a Pattern, whose fields it mirrors.
type grep struct {
	text, bytewise *match.Matcher
	hex            bool
	scratch        []byte
}

func (p *Pattern) newGrep() *grep {
	g := &grep{text: p.text.NewMatcher(), hex: p.hex}
	if p.bytewise != nil {
		g.bytewise = p.bytewise.NewMatcher()
	}
	return g
}

func (g *grep) matches(r *display.Record) bool {
	json := r.ValueSide.JSON()
	if json != nil && g.matchesText(json) {
		return true
	}
	if r.Decoded != nil {
		if g.scratch = display.AppendSummary(g.scratch[:0], r); g.matchesText(g.scratch) {
			return true
		}
	}
	if text, fits := display.AppendAs(g.scratch[:0], r.Value, r.ValueSide.Format); fits {
		if g.scratch = text; g.matchesText(text) {
			return true
		}
	}
	// The raw bytes of a decoded value are not displayed, so only a pattern for bytes matches them.
	if r.Value != nil && json == nil && g.matchesText(r.Value) {
		return true
	}
	return r.Value != nil && g.matchesBytes(r.Value)
}

func (g *grep) matchesText(text []byte) bool {
	return g.text.Skip(text) < len(text) && g.text.Match(text)
}

func (g *grep) matchesBytes(value []byte) bool {
	if g.hex && len(value) > 0 && (value[0] == 0 || !utf8.Valid(value)) {
		if g.scratch = hex.AppendEncode(append(g.scratch[:0], "0x"...), value); g.matchesText(g.scratch) {
			return true
		}
	}
	if g.bytewise == nil {
		return false
	}
	g.scratch = g.scratch[:0]
	for _, b := range value {
		g.scratch = utf8.AppendRune(g.scratch, rune(b))
	}
	return g.bytewise.Match(g.scratch)
}
