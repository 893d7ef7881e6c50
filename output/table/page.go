// Package table draws paragraphs, reports and streamed tables that fit a width,
// and escapes the characters that a terminal would act on.
package table

import (
	"bufio"
	"strings"
)

// The widths of a page.
const (
	DefaultWidth = 80
	MinWidth     = 40
	// Unlimited is wider than any row.
	Unlimited = 1 << 30
	// proseWidth is the longest line that reads well.
	proseWidth = 100
)

// The terminal's colours.
const (
	Bold        = "\x1b[1m"
	Dim         = "\x1b[2m"
	Red         = "\x1b[1;31m"
	Green       = "\x1b[1;32m"
	Yellow      = "\x1b[1;33m"
	Cyan        = "\x1b[36m"
	ResetColour = "\x1b[0m"
)

// Style is how a table may be drawn.
type Style struct {
	Width  int
	Colour bool
}

// Paint colours text, if colour is on.
func (s Style) Paint(colour, text string) string {
	if !s.Colour || colour == "" {
		return text
	}
	return colour + text + ResetColour
}

// Page draws on a buffer, which keeps the first write error for its Flush.
type Page struct {
	Style
	// Heading is the file name, or the line of column titles, that heads the current section, if the caller has set one.
	Heading string
	// Err is set if a table could not be drawn.
	Err error

	out *bufio.Writer
	// started says that a line has been written.
	started bool
}

// NewPage makes a page.
func NewPage(out *bufio.Writer, style Style) *Page { return &Page{Style: style, out: out} }

// Line writes one line, which must be printable.
func (p *Page) Line(text string) {
	p.started = true
	_, _ = p.out.WriteString(text) // The error is sticky.
	_ = p.out.WriteByte('\n')
}

// Section leaves a blank line, unless nothing has been printed yet.
func (p *Page) Section() {
	if p.Heading = ""; p.started {
		p.Line("")
	}
}

// Paragraph writes text, wrapped to the width and indented.
func (p *Page) Paragraph(indent, text string) {
	for _, line := range Wrap(Printable(text), min(p.Width, proseWidth)-len(indent)) {
		p.Line(indent + line)
	}
}

// Status prints a coloured word, such as OK, and a sentence after it.
func (p *Page) Status(colour, word, sentence string) {
	for i, line := range Wrap(word+": "+Printable(sentence), p.Width) {
		if rest, whole := strings.CutPrefix(line, word); i == 0 && whole {
			line = p.Paint(colour, word) + rest
		}
		p.Line(line)
	}
}
