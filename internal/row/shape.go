package row

import (
	"slices"
	"strings"
)

// Scanner is a faster Selector.Scan for texts that mostly have one shape: the same names and
// punctuation around different scalars. It parses the scalars and only compares the rest.
type Scanner struct {
	*Selector
	// separators has the fixed text before each scalar of the shape, and after the last.
	separators [][]byte
	spans      []span
	// starts has where each separator begins in the current text.
	starts []int
	// shapeMisses counts the valid texts that did not have the shape.
	shapeMisses int
}

// span is the range of a selected value in the shape.
type span struct {
	selector *Selector
	from, to position
}

// position is an offset within a separator, or at its end.
type position struct{ separator, offset int }

// Learning a shape takes about as long as three scans, so it is done seldom, and not for large texts.
const missesPerNewShape, maxShapeBytes = 64, 8 << 10

// Scan is like Selector.Scan. The selectors must not change between calls.
func (s *Scanner) Scan(text []byte) bool {
	if s.hasShape(text) {
		s.Reset()
		for _, span := range s.spans {
			span.selector.Text = text[s.starts[span.from.separator]+span.from.offset : s.starts[span.to.separator]+span.to.offset]
		}
		return true
	}
	if !s.Selector.Scan(text) {
		return false
	}
	if s.shapeMisses++; s.shapeMisses%missesPerNewShape == 1 && len(text) <= maxShapeBytes {
		s.learnShape(text)
	}
	return true
}

// hasShape reports whether text is the learnt separators with valid scalars between them. It fills starts.
func (s *Scanner) hasShape(text []byte) bool {
	at := 0
	for k, separator := range s.separators {
		end := at + len(separator)
		if end > len(text) || string(text[at:end]) != string(separator) {
			return false
		}
		if s.starts[k] = at; k == len(s.separators)-1 || end == len(text) {
			return k == len(s.separators)-1 && end == len(text)
		}
		switch c := text[end]; {
		case c == '"':
			at = skipString(text, end+1)
		case c <= '9':
			at = skipNumber(text, end)
		case c == '{' || c == '[':
			return false
		default:
			at = skipValue(text, end, 0)
		}
		if at == notJSON {
			return false
		}
	}
	return false
}

// learnShape stores the shape of a text that was just scanned.
func (s *Scanner) learnShape(text []byte) {
	copied := slices.Clone(text)
	s.separators, s.starts, s.spans = s.separators[:0], append(s.starts[:0], 0), s.spans[:0]
	for i := 0; i < len(text); {
		if text[i] <= ' ' || strings.IndexByte("{}[]:,", text[i]) >= 0 {
			i++
			continue
		}
		end := skipValue(text, i, 0)
		if !hasByteAt(text, skipSpace(text, end), ':') {
			s.separators, s.starts = append(s.separators, copied[s.starts[len(s.separators)]:i]), append(s.starts, end)
		}
		i = end
	}
	s.separators = append(s.separators, copied[s.starts[len(s.separators)]:])
	s.learnSpans(s.Selector, text)
}

// learnSpans records where in the shape pick and its members were found.
func (s *Scanner) learnSpans(pick *Selector, text []byte) {
	if pick.Text == nil {
		return
	}
	positionOf := func(at int) position {
		separator, atStart := slices.BinarySearch(s.starts, at)
		if !atStart {
			separator--
		}
		return position{separator, at - s.starts[separator]}
	}
	from := cap(text) - cap(pick.Text)
	s.spans = append(s.spans, span{pick, positionOf(from), positionOf(from + len(pick.Text))})
	for _, member := range pick.Members {
		s.learnSpans(member, text)
	}
}
