package row

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"iter"
	"math/bits"
	"unicode/utf8"
)

// JSON is scanned here because a filter needs only a few fields of each value, and encoding/json
// takes ten times as long to find them.

// maxDepth is how deep JSON text may nest, as in encoding/json.
const maxDepth = 10_000

// notJSON is the position that a scan returns for text that is not JSON.
const notJSON = -1

// Selector is a part of a JSON value that Scan must find. Members are the selectors inside it.
type Selector struct {
	Step
	Members []*Selector
	// Text is the part as Scan found it, or nil.
	Text []byte
}

// Step leads to an object's member by its name, or to an array's element.
type Step struct {
	Name    string
	InArray bool
	Index   int
}

// FindOrAddMember finds or adds the selector for a member or element.
func (s *Selector) FindOrAddMember(step Step) *Selector {
	if known := findSelector(s.Members, step); known != nil {
		return known
	}
	s.Members = append(s.Members, &Selector{Step: step})
	return s.Members[len(s.Members)-1]
}

func findSelector(picks []*Selector, step Step) *Selector {
	for _, pick := range picks {
		if pick.Step == step {
			return pick
		}
	}
	return nil
}

// Reset drops what the last scan found.
func (s *Selector) Reset() {
	s.Text = nil
	for _, member := range s.Members {
		member.Reset()
	}
}

// Scan reports whether text is one JSON value in UTF-8, and finds the selected parts. Of members with the same name,
// the last counts.
func (s *Selector) Scan(text []byte) bool {
	end := s.scan(text, skipSpace(text, 0), 0)
	return end != notJSON && skipSpace(text, end) == len(text)
}

func (s *Selector) scan(b []byte, start, depth int) (end int) {
	s.Reset()
	switch {
	case hasByteAt(b, start, '{'):
		end = scanObject(b, start, depth, s.Members)
	case hasByteAt(b, start, '['):
		end = scanArray(b, start, depth, s.Members)
	default:
		end = skipValue(b, start, depth)
	}
	if end != notJSON {
		s.Text = b[start:end]
	}
	return end
}

func skipValue(b []byte, i, depth int) int {
	if i >= len(b) {
		return notJSON
	}
	switch b[i] {
	case '"':
		return skipString(b, i+1)
	case '{':
		return scanObject(b, i, depth, nil)
	case '[':
		return scanArray(b, i, depth, nil)
	case 't':
		return skipWord(b, i, "true")
	case 'f':
		return skipWord(b, i, "false")
	case 'n':
		return skipWord(b, i, "null")
	}
	return skipNumber(b, i)
}

func scanObject(b []byte, i, depth int, picks []*Selector) int {
	if i = skipSpace(b, i+1); depth == maxDepth {
		return notJSON
	}
	if hasByteAt(b, i, '}') {
		return i + 1
	}
	for hasByteAt(b, i, '"') {
		nameEnd := skipString(b, i+1)
		if nameEnd == notJSON {
			break
		}
		var pick *Selector
		if picks != nil {
			pick = findSelector(picks, Step{Name: string(Unquote(b[i:nameEnd]))})
		}
		if i = skipSpace(b, nameEnd); !hasByteAt(b, i, ':') {
			break
		}
		if i = skipSpace(b, scanPart(b, skipSpace(b, i+1), depth+1, pick)); hasByteAt(b, i, '}') {
			return i + 1
		}
		if !hasByteAt(b, i, ',') {
			break
		}
		i = skipSpace(b, i+1)
	}
	return notJSON
}

func scanArray(b []byte, i, depth int, picks []*Selector) int {
	if i = skipSpace(b, i+1); depth == maxDepth {
		return notJSON
	}
	if hasByteAt(b, i, ']') {
		return i + 1
	}
	for step := (Step{InArray: true}); ; step.Index++ {
		if i = skipSpace(b, scanPart(b, i, depth+1, findSelector(picks, step))); hasByteAt(b, i, ']') {
			return i + 1
		}
		if !hasByteAt(b, i, ',') {
			return notJSON
		}
		i = skipSpace(b, i+1)
	}
}

// scanPart scans the member or element at b[i] for pick, or skips it if pick is nil. Like every scan and skip
// function here, it returns the position after what it has read, or notJSON.
func scanPart(b []byte, i, depth int, pick *Selector) int {
	if pick == nil {
		return skipValue(b, i, depth)
	}
	return pick.scan(b, i, depth)
}

func hasByteAt(b []byte, i int, c byte) bool { return uint(i) < uint(len(b)) && b[i] == c }

func skipSpace(b []byte, i int) int {
	for uint(i) < uint(len(b)) && b[i] <= ' ' && (b[i] == ' ' || b[i] == '\n' || b[i] == '\t' || b[i] == '\r') {
		i++
	}
	return i
}

func skipWord(b []byte, i int, word string) int {
	if len(b)-i < len(word) || string(b[i:i+len(word)]) != word {
		return notJSON
	}
	return i + len(word)
}

// skipString starts after the opening quote.
func skipString(b []byte, i int) int {
	for i < len(b) {
		if i+8 <= len(b) {
			word := binary.LittleEndian.Uint64(b[i:])
			// The lowest bit marks the first quote, backslash, control character or byte beyond ASCII.
			special := (((word ^ lowBits*'"') - lowBits) | ((word ^ lowBits*'\\') - lowBits) | (word - lowBits*' ') | word) & highBits
			if special == 0 {
				i += 8
				continue
			}
			i += bits.TrailingZeros64(special) / 8
		}
		size := 1
		switch c := b[i]; {
		case c == '"':
			return i + 1
		case c == '\\':
			size = escapeSize(b[i:])
		case c < ' ':
			size = 0
		case c >= utf8.RuneSelf:
			if _, size = utf8.DecodeRune(b[i:]); size == 1 {
				size = 0
			}
		}
		if size == 0 {
			break
		}
		i += size
	}
	return notJSON
}

// escapeSize is the length of the escape sequence at the start of b, or 0 if that is not valid.
func escapeSize(b []byte) int {
	switch {
	case len(b) >= 2 && bytes.IndexByte([]byte(`"\/bfnrt`), b[1]) >= 0:
		return 2
	case len(b) >= 6 && b[1] == 'u' && len(bytes.TrimLeft(b[2:6], "0123456789abcdefABCDEF")) == 0:
		return 6
	}
	return 0
}

func skipNumber(b []byte, i int) int {
	if hasByteAt(b, i, '-') {
		i++
	}
	if hasByteAt(b, i, '0') {
		i++
	} else {
		i = skipDigits(b, i)
	}
	if hasByteAt(b, i, '.') {
		i = skipDigits(b, i+1)
	}
	if uint(i) < uint(len(b)) && b[i]|0x20 == 'e' {
		if i++; hasByteAt(b, i, '+') || hasByteAt(b, i, '-') {
			i++
		}
		i = skipDigits(b, i)
	}
	return i
}

// skipDigits needs at least one digit.
func skipDigits(b []byte, start int) int {
	i := start
	// Numbers vary in length, so a byte at a time would mispredict at each one's end.
	for ; i+8 <= len(b); i += 8 {
		word := binary.LittleEndian.Uint64(b[i:]) ^ lowBits*'0'
		if others := ((word + lowBits*(0x80-10)) | word) & highBits; others != 0 {
			i += bits.TrailingZeros64(others) / 8
			break
		}
	}
	for i < len(b) && b[i]-'0' <= 9 {
		i++
	}
	if i == start {
		return notJSON
	}
	return i
}

// Unquote gives the text of a valid JSON string.
func Unquote(quoted []byte) []byte {
	if bytes.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1]
	}
	var text string
	_ = json.Unmarshal(quoted, &text) // It is valid.
	return []byte(text)
}

// Parts yields the members of a valid object, or the elements of a valid array with
// no names. Any other value has none.
func Parts(text []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(name, value []byte) bool) {
		if !hasByteAt(text, 0, '{') && !hasByteAt(text, 0, '[') {
			return
		}
		for i := skipSpace(text, 1); !hasByteAt(text, i, '}') && !hasByteAt(text, i, ']'); {
			var name []byte
			if text[0] == '{' {
				end := skipString(text, i+1)
				name, i = Unquote(text[i:end]), skipSpace(text, skipSpace(text, end)+1)
			}
			end := skipValue(text, i, 0)
			if end == notJSON || !yield(name, text[i:end]) {
				return
			}
			if i = skipSpace(text, end); hasByteAt(text, i, ',') {
				i = skipSpace(text, i+1)
			}
		}
	}
}
