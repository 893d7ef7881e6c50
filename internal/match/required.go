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

func (s sequence) isPrefixOf(text []byte) bool {
	if len(text) < len(s) {
		return false
	}
	for i := range s {
		if !s[i].has(text[i]) {
			return false
		}
	}
	return true
}

const (
	maxSequences, maxSequenceBytes = 64, 64
	// maxMultiByteRunes is the most characters beyond ASCII that a class may have to be turned
	// into sequences.
	maxMultiByteRunes = 4
)

// frequency estimates how often one of the sequences starts at a byte. For nil, which rules out
// nothing, it is above 1.
func frequency(sequences []sequence) (sum float64) {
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

// literals are the byte sequences of an expression's matches. Either list may be nil, for unknown.
type literals struct {
	// Each match equals one of whole, and contains one of inside.
	whole, inside []sequence
}

// exactly is the literals of an expression that matches only these sequences.
func exactly(sequences ...sequence) literals { return literals{sequences, sequences} }

// analysis finds the literals of an expression. It treats a class such as (?i)k, which also matches the Kelvin sign,
// as ASCII. Any other match contains one of nonASCII.
type analysis struct{ nonASCII []rune }

// requiredSequences returns sequences of which every match contains one, or nil if none are rare enough to help.
func requiredSequences(tree *syntax.Regexp) []sequence {
	var a analysis
	required := a.literalsOf(tree).inside
	const maxFrequency = 0.1
	if frequency(required) > maxFrequency || len(a.nonASCII) > maxMultiByteRunes {
		return nil
	}
	for _, r := range a.nonASCII {
		required = append(required, encodeRune(r))
	}
	return required
}

func (a *analysis) literalsOf(re *syntax.Regexp) literals {
	switch re.Op {
	case syntax.OpEmptyMatch, syntax.OpBeginLine, syntax.OpEndLine, syntax.OpBeginText, syntax.OpEndText, syntax.OpWordBoundary, syntax.OpNoWordBoundary:
		return exactly(sequence{})
	case syntax.OpCapture:
		return a.literalsOf(re.Sub[0])
	case syntax.OpPlus:
		return literals{inside: a.literalsOf(re.Sub[0]).inside}
	case syntax.OpQuest:
		return either(exactly(sequence{}), a.literalsOf(re.Sub[0]))
	case syntax.OpCharClass:
		return a.literalsOfClass(re.Rune)
	case syntax.OpAlternate:
		all := a.literalsOf(re.Sub[0])
		for _, sub := range re.Sub[1:] {
			all = either(all, a.literalsOf(sub))
		}
		return all
	case syntax.OpLiteral, syntax.OpConcat:
		c := concatenation{run: []sequence{{}}}
		a.extend(&c, re)
		return c.finish()
	}
	return literals{}
}

// extend adds the parts of re to c.
func (a *analysis) extend(c *concatenation, re *syntax.Regexp) {
	switch re.Op {
	case syntax.OpLiteral:
		for _, r := range re.Rune {
			c.add(a.literalsOfClass(rangesOf(r, re.Flags)))
		}
	case syntax.OpConcat, syntax.OpCapture:
		for _, sub := range re.Sub {
			a.extend(c, sub)
		}
	case syntax.OpPlus:
		// The first repeat ends what comes before, and the last begins what follows.
		once := a.literalsOf(re.Sub[0])
		c.add(once)
		c.add(literals{})
		c.add(once)
	default:
		c.add(a.literalsOf(re))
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

func (a *analysis) literalsOfClass(ranges []rune) literals {
	var ascii byteSet
	var multiByte []rune
	for pair := range slices.Chunk(ranges, 2) {
		for r := pair[0]; r <= pair[1]; r++ {
			if r < utf8.RuneSelf {
				ascii.add(byte(r))
			} else if multiByte = append(multiByte, r); len(multiByte) > maxMultiByteRunes || r == utf8.RuneError {
				// That character stands for any byte that is not UTF-8.
				return literals{}
			}
		}
	}
	if ascii.size() > 0 {
		for _, r := range multiByte {
			if !slices.Contains(a.nonASCII, r) {
				a.nonASCII = append(a.nonASCII, r)
			}
		}
		return exactly(sequence{ascii})
	}
	var encodings []sequence
	for _, r := range multiByte {
		encodings = merge(encodings, encodeRune(r))
	}
	return exactly(encodings...)
}

func encodeRune(r rune) sequence {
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

// either is the literals of a|b.
func either(a, b literals) literals {
	union := func(a, b []sequence) []sequence {
		if a == nil || b == nil || len(a)+len(b) > maxSequences {
			return nil
		}
		return slices.Concat(a, b)
	}
	return literals{union(a.whole, b.whole), union(a.inside, b.inside)}
}

// concatenation joins its parts into runs as far as they are known whole, and keeps the rarest.
type concatenation struct {
	// run is the sequences of the latest parts, joined, and best the rarest so far.
	run, best []sequence
	// interrupted says that run does not reach back to the first part.
	interrupted bool
}

func (c *concatenation) add(part literals) {
	c.keepIfRarer(part.inside)
	if joined := joinEachPair(c.run, part.whole); joined != nil {
		c.run = joined
		return
	}
	c.keepIfRarer(c.run)
	if c.interrupted, c.run = true, part.whole; c.run == nil {
		c.run = []sequence{{}}
	}
}

func (c *concatenation) keepIfRarer(sequences []sequence) {
	if frequency(sequences) < frequency(c.best) {
		c.best = sequences
	}
}

func (c *concatenation) finish() literals {
	if c.keepIfRarer(c.run); c.interrupted {
		return literals{inside: c.best}
	}
	return literals{c.run, c.best}
}

func joinEachPair(before, after []sequence) (joined []sequence) {
	if len(before)*len(after) > maxSequences {
		return nil
	}
	for _, first := range before {
		for _, second := range after {
			if len(first)+len(second) > maxSequenceBytes {
				return nil
			}
			joined = append(joined, slices.Concat(first, second))
		}
	}
	return joined
}
