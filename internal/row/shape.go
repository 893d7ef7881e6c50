package row

import (
	"slices"
	"strings"
)

// Scanner is Pick.Scan for a run of texts that are mostly of one shape: the same
// names and punctuation around other strings and numbers. Then only those are read.
type Scanner struct {
	*Pick
	// glue has what stands before each scalar of the shape, and last what follows them all.
	glue  [][]byte
	spans []span
	// starts has where each glue begins in the current text.
	starts []int
	misses int
}

// span is where a pick lies in the shape.
type span struct {
	pick     *Pick
	from, to place
}

// place is a position within a glue, or at its end.
type place struct{ glue, offset int }

// Learning a shape costs about three scans, so it is done seldom, and not for large texts.
const missesPerLesson, largestShape = 64, 8 << 10

// Scan is as for Pick. The picks must not change between calls.
func (s *Scanner) Scan(text []byte) bool {
	if s.fits(text) {
		s.Reset()
		for _, span := range s.spans {
			span.pick.Text = text[s.starts[span.from.glue]+span.from.offset : s.starts[span.to.glue]+span.to.offset]
		}
		return true
	}
	if !s.Pick.Scan(text) {
		return false
	}
	if s.misses++; s.misses%missesPerLesson == 1 && len(text) <= largestShape {
		s.learn(text)
	}
	return true
}

func (s *Scanner) fits(text []byte) bool {
	at := 0
	for k, glue := range s.glue {
		end := at + len(glue)
		if end > len(text) || string(text[at:end]) != string(glue) {
			return false
		}
		if s.starts[k] = at; k == len(s.glue)-1 || end == len(text) {
			return k == len(s.glue)-1 && end == len(text)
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
		if at == invalid {
			return false
		}
	}
	return false
}

// learn takes the shape of a text that was just scanned.
func (s *Scanner) learn(text []byte) {
	own := slices.Clone(text)
	s.glue, s.starts, s.spans = s.glue[:0], append(s.starts[:0], 0), s.spans[:0]
	for i := 0; i < len(text); {
		if text[i] <= ' ' || strings.IndexByte("{}[]:,", text[i]) >= 0 {
			i++
			continue
		}
		end := skipValue(text, i, 0)
		if !is(text, skipSpace(text, end), ':') {
			s.glue, s.starts = append(s.glue, own[s.starts[len(s.glue)]:i]), append(s.starts, end)
		}
		i = end
	}
	s.glue = append(s.glue, own[s.starts[len(s.glue)]:])
	s.locate(s.Pick, text)
}

func (s *Scanner) locate(pick *Pick, text []byte) {
	if pick.Text == nil {
		return
	}
	placeOf := func(position int) place {
		glue, atStart := slices.BinarySearch(s.starts, position)
		if !atStart {
			glue--
		}
		return place{glue, position - s.starts[glue]}
	}
	from := cap(text) - cap(pick.Text)
	s.spans = append(s.spans, span{pick, placeOf(from), placeOf(from + len(pick.Text))})
	for _, member := range pick.Members {
		s.locate(member, text)
	}
}
