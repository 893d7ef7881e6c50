package match

import (
	"encoding/binary"
	"regexp/syntax"
	"slices"
	"unicode/utf8"
)

// A transition is the index of a state's first entry in the table, or one of these.
const (
	unknown = -1 - iota
	matched
	// dead means that no match is possible any more, as when a pattern that begins with ^ has failed.
	dead
)

// maxCells bounds a DFA's memory, in transitions and threads.
const maxCells = 256 << 10

// dfa runs a program with one step a character.
type dfa struct {
	program  *syntax.Prog
	alphabet *alphabet
	anchored bool

	table  []int32
	states []state
	known  map[string]int32
	cells  int
	// read counts the bytes since the states were last dropped.
	read int
	// gaveUp says that states are built about as often as they are used, so regexp is faster.
	gaveUp bool

	visited []bool
	stack   []uint32
}

// state is the program's threads that wait for the next character, and the contextOf the last one.
type state struct {
	threads []uint32
	before  rune
}

func newDFA(program *syntax.Prog, alphabet *alphabet) *dfa {
	d := &dfa{program: program, alphabet: alphabet, anchored: program.StartCond()&syntax.EmptyBeginText != 0, gaveUp: alphabet == nil}
	if d.visited = make([]bool, len(program.Inst)); !d.gaveUp {
		d.reset()
	}
	return d
}

func (d *dfa) reset() {
	d.table, d.states, d.known, d.cells, d.read = d.table[:0], d.states[:0], map[string]int32{}, 0, 0
	d.intern(state{before: -1})
}

func (d *dfa) match(text []byte) (found, decided bool) {
	if d.gaveUp {
		return false, false
	}
	d.read += len(text)
	at := int32(0)
	for {
		var ran int
		at, ran = run(d.table, &d.alphabet.ofByte, at, text)
		text = text[ran:]
		class, size := uint16(endOfText), 0
		if len(text) > 0 {
			if class, size = d.alphabet.ofByte[text[0]], 1; class == multiByte {
				var r rune
				r, size = utf8.DecodeRune(text)
				class = d.alphabet.of(r)
			}
		}
		next := d.table[at+int32(class)]
		if next == unknown {
			if d.cells > maxCells {
				// With fewer bytes than this for each state, regexp is the faster.
				const minBytesPerState = 32
				d.gaveUp = d.read < minBytesPerState*len(d.states)
				d.reset()
				return false, false
			}
			next = d.step(at, class)
			d.table[at+int32(class)] = next
		}
		if next < 0 {
			return next == matched, true
		}
		at, text = next, text[size:]
	}
}

// run follows known transitions over ASCII text, and gives the bytes that it passed.
//
//go:noinline
func run(table []int32, classes *[256]uint16, at int32, text []byte) (int32, int) {
	place := int(at)
	for i, b := range text {
		next := int(table[place+int(classes[b])])
		if next < 0 {
			return int32(place), i
		}
		place = next
	}
	return int32(place), len(text)
}

// step works out a transition.
func (d *dfa) step(at int32, class uint16) int32 {
	from, r := d.states[int(at)/len(d.alphabet.examples)], d.alphabet.examples[class]
	context := syntax.EmptyOpContext(from.before, r)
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
	return d.intern(state{slices.Compact(threads), contextOf(r)})
}

func (d *dfa) intern(s state) int32 {
	key := []byte{byte(s.before)}
	for _, pc := range s.threads {
		key = binary.AppendUvarint(key, uint64(pc))
	}
	at, seen := d.known[string(key)]
	if !seen {
		// A state's own bookkeeping takes about as much as this many cells.
		const overhead = 24
		at = int32(len(d.table))
		d.known[string(key)], d.states = at, append(d.states, s)
		for range d.alphabet.examples {
			d.table = append(d.table, unknown)
		}
		d.cells += len(d.alphabet.examples) + 2*len(s.threads) + overhead
	}
	return at
}
