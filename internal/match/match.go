// Package match reports whether a regular expression matches, as regexp does but much faster. It
// first looks for bytes that every match must contain, and then runs a DFA whose states are
// built when they are first needed.
package match

import (
	"regexp"
	"regexp/syntax"
)

// Pattern is a compiled expression, which workers share.
type Pattern struct {
	// fallback answers where the DFA gives up.
	fallback *regexp.Regexp
	program  *syntax.Prog
	alphabet *alphabet
	// required are sequences of which every match holds one, or nil.
	required []sequence
}

// Compile takes regexp's syntax.
func Compile(expression string) (*Pattern, error) {
	fallback, err := regexp.Compile(expression)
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
	return &Pattern{fallback, program, newAlphabet(program), requiredSequences(tree)}, nil
}

// Matcher is one worker's use of a Pattern.
type Matcher struct {
	fallback  *regexp.Regexp
	dfa       *dfa
	prefilter *prefilter
}

// NewMatcher makes a matcher.
func (p *Pattern) NewMatcher() *Matcher {
	return &Matcher{p.fallback, newDFA(p.program, p.alphabet), newPrefilter(p.required)}
}

// Skip is the length of a prefix of text that contains no match, even if any part of it is matched alone. It is -1 if
// nothing can be ruled out. It is cheap enough to call on a whole batch.
func (m *Matcher) Skip(text []byte) int {
	if m.prefilter == nil {
		return -1
	}
	return m.prefilter.skip(text)
}

// Match reports whether text holds a match.
func (m *Matcher) Match(text []byte) bool {
	if matched, decided := m.dfa.match(text); decided {
		return matched
	}
	return m.fallback.Match(text)
}
