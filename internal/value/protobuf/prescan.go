package protobuf

import (
	"fmt"
	"strings"
	"text/scanner"
)

// maxNesting is protoc's limit for an option's value. The parser's memory grows with the square of the depth.
const maxNesting = 100

// token is a word, a string or one other character.
type token struct {
	text string
	at   int
}

// prescan checks the nesting of .proto text before the parser sees it. It also blanks two things that decoding does
// not need: the values in braces of custom options, which take the parser hundreds of times their size, and what
// edition 2024 has added to the grammar, which it does not know. Positions stay the same.
func prescan(name, text string) (parsable []byte, is2024 bool, err error) {
	var s scanner.Scanner
	s.Init(strings.NewReader(text))
	s.Mode = scanner.ScanIdents | scanner.ScanStrings | scanner.ScanChars | scanner.ScanComments | scanner.SkipComments
	s.Error = func(*scanner.Scanner, string) {} // The parser reports what is wrong.
	parsable = []byte(text)
	overwrite := func(t token, with string) { copy(parsable[t.at:], with+strings.Repeat(" ", len(t.text)-len(with))) }
	// statement has the first tokens of the current statement, and dots counts the parts of the current name.
	var statement []token
	var depth, dots int
	var custom customOptionValue
	for kind := s.Scan(); kind != scanner.EOF; kind = s.Scan() {
		switch kind {
		case '{', '[', '<':
			depth++
		case '}', ']', '>':
			depth = max(0, depth-1)
		case '.':
			dots++
		case ';', '=', ',', ':':
			dots = 0
		}
		if max(depth, dots) > maxNesting {
			return nil, false, fmt.Errorf("%s:%d: it is nested deeper than the limit of %d levels", name, s.Line, maxNesting)
		}
		custom.blank(parsable, kind, s.Offset, depth)
		if kind == ';' || kind == '{' || kind == '}' {
			statement = statement[:0]
			continue
		}
		if len(statement) == 3 {
			continue
		}
		if statement = append(statement, token{s.TokenText(), s.Offset}); len(statement) < 3 {
			continue
		}
		switch first, second, third := statement[0], statement[1], statement[2]; {
		case first.text == "edition" && depth == 0 && strings.Trim(third.text, `"'`) == "2024" && len(third.text) == len(`"2024"`):
			is2024 = true
			overwrite(third, `"2023"`)
		case is2024 && first.text == "import" && second.text == "option" && depth == 0:
			overwrite(second, "")
		case is2024 && (first.text == "export" || first.text == "local") && (second.text == "message" || second.text == "enum") && kind == scanner.Ident:
			overwrite(first, "")
		}
	}
	return parsable, is2024, nil
}

// customOptionValue finds the value in "(name) = { ... }".
type customOptionValue struct {
	// named says that the current option's name has parentheses, and assigned that its "=" was the last token.
	named, assigned bool
	// start is where the value's text begins, or 0 outside one. depth is the nesting inside its braces.
	start, depth int
}

// blank is called for each token. Once a custom option's value has ended, it overwrites that in text with spaces.
func (c *customOptionValue) blank(text []byte, kind rune, at, depth int) {
	switch {
	case c.start > 0 && depth < c.depth:
		for i := c.start; i < at; i++ {
			if text[i] != '\n' {
				text[i] = ' '
			}
		}
		*c = customOptionValue{}
	case c.start > 0:
	case kind == '{' && c.assigned:
		c.start, c.depth = at+1, depth
	default:
		c.assigned = c.named && kind == '='
		c.named = kind == ')' || c.named && (kind == '.' || kind == scanner.Ident)
	}
}
