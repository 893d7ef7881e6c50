// Package match tells whether a regular expression matches, as regexp does and
// much faster. It first looks for bytes that every match must hold, and then runs
// a DFA that is built as the text calls for it.
package match

import (
	"regexp"
	"regexp/syntax"
)

// Pattern is a compiled expression, which workers share.
type Pattern struct {
	judge    *regexp.Regexp
	program  *syntax.Prog
	alphabet *alphabet
	// required are sequences of which every match holds one, or nil.
	required []sequence
}

// Compile takes regexp's syntax.
func Compile(expression string) (*Pattern, error) {
	judge, err := regexp.Compile(expression)
	if err != nil {
		return nil, err
	}
	tree, err := syntax.Parse(expression, syntax.Perl)
	if err != nil {
		return nil, err
	}
	tree = tree.Simplify()
	program, err := syntax.Compile(tree)
	if err != nil {
		return nil, err
	}
	return &Pattern{judge, program, newAlphabet(program), requiredOf(tree)}, nil
}

// Matcher is one worker's use of a Pattern.
type Matcher struct {
	judge *regexp.Regexp
	dfa   *dfa
	sieve *sieve
}

// NewMatcher makes a matcher.
func (p *Pattern) NewMatcher() *Matcher {
	return &Matcher{p.judge, newDFA(p.program, p.alphabet), newSieve(p.required)}
}

// Skip is the length of a start of text in which no match lies whole, nor in any
// part of it taken alone. It is -1 where nothing can be ruled out, and cheap enough
// for a whole batch.
func (m *Matcher) Skip(text []byte) int {
	if m.sieve == nil {
		return -1
	}
	return m.sieve.clear(text)
}

// Match reports whether text holds a match.
func (m *Matcher) Match(text []byte) bool {
	if matched, decided := m.dfa.match(text); decided {
		return matched
	}
	return m.judge.Match(text)
}
