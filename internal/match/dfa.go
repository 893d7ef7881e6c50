package match

import (
	"encoding/binary"
	"regexp/syntax"
	"slices"
	"unicode/utf8"
)

// A transition is the index of a state's first entry in the table, or one of these.
const (
	notComputed = -1 - iota
	matched
	// dead means that no match is possible any more, as when a pattern that begins with ^ has failed.
	dead
)

// maxDFAMemory bounds dfa.memory.
const maxDFAMemory = 256 << 10

// dfa is a deterministic automaton for a regexp program. It builds each state when it is first reached.
type dfa struct {
	program  *syntax.Prog
	alphabet *alphabet
	// anchored says that a match can begin only at the start of the text.
	anchored bool

	// table has a row for each state, with a transition for each class of the alphabet.
	table  []int32
	states []state
	// stateRows has where each state's row starts in table, by the state's encoding.
	stateRows map[string]int32
	// memory estimates the size of the states, in units of one transition.
	memory int
	// bytesRead counts the bytes since the states were last dropped.
	bytesRead int
	// gaveUp says that states are built about as often as they are used, so regexp is faster.
	gaveUp bool

	// visited and stack are scratch space for computeTransition.
	visited []bool
	stack   []uint32
}

// state is the program's threads that wait for the next character. previousChar stands for the last one, as far as
// ^, $ and \b can tell.
type state struct {
	threads      []uint32
	previousChar rune
}

func newDFA(program *syntax.Prog, alphabet *alphabet) *dfa {
	d := &dfa{program: program, alphabet: alphabet, anchored: program.StartCond()&syntax.EmptyBeginText != 0, gaveUp: alphabet == nil}
	if d.visited = make([]bool, len(program.Inst)); !d.gaveUp {
		d.reset()
	}
	return d
}

func (d *dfa) reset() {
	d.table, d.states, d.stateRows, d.memory, d.bytesRead = d.table[:0], d.states[:0], map[string]int32{}, 0, 0
	d.findOrAddState(state{previousChar: -1})
}

// match reports whether text holds a match. It leaves decided false if regexp must be asked instead.
func (d *dfa) match(text []byte) (found, decided bool) {
	if d.gaveUp {
		return false, false
	}
	d.bytesRead += len(text)
	current := int32(0)
	for {
		var consumed int
		current, consumed = followTransitions(d.table, &d.alphabet.classOfByte, current, text)
		text = text[consumed:]
		class, size := uint16(endOfText), 0
		if len(text) > 0 {
			if class, size = d.alphabet.classOfByte[text[0]], 1; class == multiByte {
				var r rune
				r, size = utf8.DecodeRune(text)
				class = d.alphabet.classOf(r)
			}
		}
		next := d.table[current+int32(class)]
		if next == notComputed {
			if d.memory > maxDFAMemory {
				// With fewer bytes than this for each state, regexp is the faster.
				const minBytesPerState = 32
				d.gaveUp = d.bytesRead < minBytesPerState*len(d.states)
				d.reset()
				return false, false
			}
			next = d.computeTransition(current, class)
			d.table[current+int32(class)] = next
		}
		if next < 0 {
			return next == matched, true
		}
		current, text = next, text[size:]
	}
}

// followTransitions follows known transitions over ASCII text, and returns the state reached and the bytes consumed.
//
//go:noinline
func followTransitions(table []int32, classes *[256]uint16, start int32, text []byte) (int32, int) {
	current := int(start)
	for i, b := range text {
		next := int(table[current+int(classes[b])])
		if next < 0 {
			return int32(current), i
		}
		current = next
	}
	return int32(current), len(text)
}

// computeTransition runs the threads of the current state on a character of the class.
func (d *dfa) computeTransition(current int32, class uint16) int32 {
	from, r := d.states[int(current)/len(d.alphabet.representatives)], d.alphabet.representatives[class]
	context := syntax.EmptyOpContext(from.previousChar, r)
	clear(d.visited)
	// A match may begin at any character.
	d.stack = append(append(d.stack[:0], from.threads...), uint32(d.program.Start))
	var threads []uint32
	for len(d.stack) > 0 {
		pc := d.stack[len(d.stack)-1]
		if d.stack = d.stack[:len(d.stack)-1]; d.visited[pc] {
			continue
		}
		d.visited[pc] = true
		switch inst := &d.program.Inst[pc]; inst.Op {
		case syntax.InstMatch:
			return matched
		case syntax.InstFail:
		case syntax.InstAlt, syntax.InstAltMatch:
			d.stack = append(d.stack, inst.Out, inst.Arg)
		case syntax.InstCapture, syntax.InstNop:
			d.stack = append(d.stack, inst.Out)
		case syntax.InstEmptyWidth:
			if syntax.EmptyOp(inst.Arg)&^context == 0 {
				d.stack = append(d.stack, inst.Out)
			}
		default:
			if inst.MatchRune(r) {
				threads = append(threads, inst.Out)
			}
		}
	}
	if class == endOfText || d.anchored && len(threads) == 0 {
		return dead
	}
	slices.Sort(threads)
	return d.findOrAddState(state{slices.Compact(threads), contextOf(r)})
}

func (d *dfa) findOrAddState(s state) int32 {
	key := []byte{byte(s.previousChar)}
	for _, pc := range s.threads {
		key = binary.AppendUvarint(key, uint64(pc))
	}
	index, seen := d.stateRows[string(key)]
	if !seen {
		// A state's own bookkeeping takes about as much as this many transitions.
		const overhead = 24
		index = int32(len(d.table))
		d.stateRows[string(key)], d.states = index, append(d.states, s)
		for range d.alphabet.representatives {
			d.table = append(d.table, notComputed)
		}
		d.memory += len(d.alphabet.representatives) + 2*len(s.threads) + overhead
	}
	return index
}
