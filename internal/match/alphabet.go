package match

import (
	"regexp/syntax"
	"slices"
	"unicode/utf8"
)

// alphabet sorts characters into classes that a program cannot tell apart.
type alphabet struct {
	// classOfByte has the class of each ASCII byte, and multiByte for the others.
	classOfByte [256]uint16
	// starts and classes give the class of every character, range by range.
	starts  []rune
	classes []uint16
	// representatives has a character of each class, from firstClass on.
	representatives []rune
}

// Two classes are special: multiByte means that the character must be decoded first, and
// endOfText follows the last character.
const (
	multiByte = iota
	endOfText
	firstClass
)

// maxAlphabetWork bounds the ranges of characters times the instructions that test one. A pattern beyond it is left
// to regexp.
const maxAlphabetWork = 4 << 20

func newAlphabet(program *syntax.Prog) *alphabet {
	a := &alphabet{representatives: make([]rune, firstClass), starts: []rune{0, '\n', '\n' + 1, '0', '9' + 1, 'A', 'Z' + 1, '_', '_' + 1, 'a', 'z' + 1}}
	a.representatives[endOfText] = -1
	tests := distinctRuneTests(program)
	for _, test := range tests {
		ranges := test.Rune
		if len(ranges) == 1 {
			ranges = rangesOf(ranges[0], syntax.Flags(test.Arg))
		}
		for pair := range slices.Chunk(ranges, 2) {
			a.starts = append(a.starts, pair[0], pair[1]+1)
		}
	}
	slices.Sort(a.starts)
	if a.starts = slices.Compact(a.starts); len(a.starts)*len(tests) > maxAlphabetWork {
		return nil
	}
	known := map[string]uint16{}
	for _, r := range a.starts {
		signature := []byte{byte(contextOf(r))}
		for _, test := range tests {
			if signature = append(signature, 0); test.MatchRune(r) {
				signature[len(signature)-1] = 1
			}
		}
		if _, seen := known[string(signature)]; !seen {
			known[string(signature)], a.representatives = uint16(len(a.representatives)), append(a.representatives, r)
		}
		a.classes = append(a.classes, known[string(signature)])
	}
	for r := range rune(utf8.RuneSelf) {
		a.classOfByte[r] = a.classOf(r)
	}
	return a
}

// distinctRuneTests returns the program's instructions that test a character, without repeats.
func distinctRuneTests(program *syntax.Prog) (tests []*syntax.Inst) {
	type identity struct {
		first *rune
		only  rune
		flags uint32
	}
	seen := map[identity]bool{}
	for i := range program.Inst {
		inst := &program.Inst[i]
		if len(inst.Rune) == 0 {
			continue
		}
		// The copies of a repeated class share its ranges.
		id := identity{first: &inst.Rune[0]}
		if len(inst.Rune) == 1 {
			id = identity{only: inst.Rune[0], flags: inst.Arg}
		}
		if !seen[id] {
			seen[id], tests = true, append(tests, inst)
		}
	}
	return tests
}

func (a *alphabet) classOf(r rune) uint16 {
	i, found := slices.BinarySearch(a.starts, r)
	if !found {
		i--
	}
	return a.classes[i]
}

// contextOf is the character that stands for r before ^, $ and \b.
func contextOf(r rune) rune {
	switch {
	case r == '\n':
		return r
	case syntax.IsWordChar(r):
		return 'a'
	}
	return ' '
}
