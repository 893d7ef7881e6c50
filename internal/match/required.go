package match

import (
	"math/bits"
	"regexp/syntax"
	"slices"
	"unicode"
	"unicode/utf8"
)

// byteSet has a bit for each byte.
type byteSet [4]uint64

func (s *byteSet) add(b byte)      { s[b>>6] |= 1 << (b & 63) }
func (s *byteSet) has(b byte) bool { return s[b>>6]>>(b&63)&1 != 0 }

func (s *byteSet) size() int {
	return bits.OnesCount64(s[0]) + bits.OnesCount64(s[1]) + bits.OnesCount64(s[2]) + bits.OnesCount64(s[3])
}

// sequence is bytes in a row, each from a set.
type sequence []byteSet

func (q sequence) startsText(text []byte) bool {
	if len(text) < len(q) {
		return false
	}
	for i := range q {
		if !q[i].has(text[i]) {
			return false
		}
	}
	return true
}

const (
	maxSequences, maxLength = 64, 64
	// maxWideRunes is the most characters beyond ASCII that a class is spelt out for.
	maxWideRunes = 4
)

// chance guesses how often one of the sequences starts at a byte. With none, nothing is known.
func chance(sequences []sequence) (sum float64) {
	if sequences == nil {
		return 2
	}
	const usualAlphabet = 32
	for _, q := range sequences {
		product := 1.0
		for i := range q {
			product *= min(1, float64(q[i].size())/usualAlphabet)
		}
		sum += product
	}
	return sum
}

// facts are what is known of an expression's matches. Either may be nil.
type facts struct {
	// Each match is one of whole, and holds one of inside.
	whole, inside []sequence
}

func exactly(sequences ...sequence) facts { return facts{sequences, sequences} }

// analysis treats a class such as (?i)k, which takes the Kelvin sign too, as ASCII.
// A match that does otherwise holds one of the strays.
type analysis struct{ strays []rune }

func requiredOf(tree *syntax.Regexp) []sequence {
	var a analysis
	required := a.of(tree).inside
	const worthLooking = 0.1
	if chance(required) > worthLooking || len(a.strays) > maxWideRunes {
		return nil
	}
	for _, r := range a.strays {
		required = append(required, spell(r))
	}
	return required
}

func (a *analysis) of(re *syntax.Regexp) facts {
	switch re.Op {
	case syntax.OpEmptyMatch, syntax.OpBeginLine, syntax.OpEndLine, syntax.OpBeginText, syntax.OpEndText, syntax.OpWordBoundary, syntax.OpNoWordBoundary:
		return exactly(sequence{})
	case syntax.OpCapture:
		return a.of(re.Sub[0])
	case syntax.OpPlus:
		return facts{inside: a.of(re.Sub[0]).inside}
	case syntax.OpQuest:
		return either(exactly(sequence{}), a.of(re.Sub[0]))
	case syntax.OpCharClass:
		return a.ofClass(re.Rune)
	case syntax.OpAlternate:
		all := a.of(re.Sub[0])
		for _, sub := range re.Sub[1:] {
			all = either(all, a.of(sub))
		}
		return all
	case syntax.OpLiteral, syntax.OpConcat:
		c := concatenation{run: []sequence{{}}}
		a.extend(&c, re)
		return c.end()
	}
	return facts{}
}

func (a *analysis) extend(c *concatenation, re *syntax.Regexp) {
	switch re.Op {
	case syntax.OpLiteral:
		for _, r := range re.Rune {
			c.add(a.ofClass(rangesOf(r, re.Flags)))
		}
	case syntax.OpConcat, syntax.OpCapture:
		for _, sub := range re.Sub {
			a.extend(c, sub)
		}
	case syntax.OpPlus:
		// The first repeat ends what comes before, and the last begins what follows.
		once := a.of(re.Sub[0])
		c.add(once)
		c.add(facts{})
		c.add(once)
	default:
		c.add(a.of(re))
	}
}

// rangesOf gives a literal character as a class.
func rangesOf(r rune, flags syntax.Flags) []rune {
	ranges := []rune{r, r}
	for other := unicode.SimpleFold(r); flags&syntax.FoldCase != 0 && other != r; other = unicode.SimpleFold(other) {
		ranges = append(ranges, other, other)
	}
	return ranges
}

func (a *analysis) ofClass(ranges []rune) facts {
	var ascii byteSet
	var wide []rune
	for pair := range slices.Chunk(ranges, 2) {
		for r := pair[0]; r <= pair[1]; r++ {
			if r < utf8.RuneSelf {
				ascii.add(byte(r))
			} else if wide = append(wide, r); len(wide) > maxWideRunes || r == utf8.RuneError {
				// That character stands for any byte that is not UTF-8.
				return facts{}
			}
		}
	}
	if ascii.size() > 0 {
		for _, r := range wide {
			if !slices.Contains(a.strays, r) {
				a.strays = append(a.strays, r)
			}
		}
		return exactly(sequence{ascii})
	}
	var spellings []sequence
	for _, r := range wide {
		spellings = merge(spellings, spell(r))
	}
	return exactly(spellings...)
}

func spell(r rune) sequence {
	encoded := utf8.AppendRune(nil, r)
	q := make(sequence, len(encoded))
	for i, b := range encoded {
		q[i].add(b)
	}
	return q
}

// merge widens a sequence of the same length to take q too, or else adds q.
func merge(sequences []sequence, q sequence) []sequence {
	at := slices.IndexFunc(sequences, func(other sequence) bool { return len(other) == len(q) })
	if at < 0 {
		return append(sequences, q)
	}
	for i := range q {
		for word := range q[i] {
			sequences[at][i][word] |= q[i][word]
		}
	}
	return sequences
}

func either(a, b facts) facts {
	union := func(a, b []sequence) []sequence {
		if a == nil || b == nil || len(a)+len(b) > maxSequences {
			return nil
		}
		return slices.Concat(a, b)
	}
	return facts{union(a.whole, b.whole), union(a.inside, b.inside)}
}

// concatenation joins its parts into runs as far as they are known whole, and keeps the rarest.
type concatenation struct {
	run, best []sequence
	broken    bool
}

func (c *concatenation) add(part facts) {
	c.consider(part.inside)
	if joined := join(c.run, part.whole); joined != nil {
		c.run = joined
		return
	}
	c.consider(c.run)
	if c.broken, c.run = true, part.whole; c.run == nil {
		c.run = []sequence{{}}
	}
}

func (c *concatenation) consider(sequences []sequence) {
	if chance(sequences) < chance(c.best) {
		c.best = sequences
	}
}

func (c *concatenation) end() facts {
	if c.consider(c.run); c.broken {
		return facts{inside: c.best}
	}
	return facts{c.run, c.best}
}

func join(before, after []sequence) (joined []sequence) {
	if len(before)*len(after) > maxSequences {
		return nil
	}
	for _, first := range before {
		for _, second := range after {
			if len(first)+len(second) > maxLength {
				return nil
			}
			joined = append(joined, slices.Concat(first, second))
		}
	}
	return joined
}
