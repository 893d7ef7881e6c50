package output

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"strconv"

	"golang.org/x/term"

	"kseg/internal/finding"
	"kseg/internal/logdir"
)

const (
	defaultWidth = 80
	minWidth     = 40
	// unlimitedWidth is wider than any row.
	unlimitedWidth = 1 << 30
)

// Printer writes results to standard output, and everything else to standard
// error. A write error is sticky: each method that prints returns it.
type Printer struct {
	// Tally counts the findings and failures that were printed, or left out as repeats.
	finding.Tally
	// Verbose shows notes in tables. JSON always has them.
	Verbose bool
	// Maps draws each damaged file, which needs all its findings at once.
	Maps bool

	json     bool
	style    style
	out      *bufio.Writer
	errOut   io.Writer
	progress *progress
	findings findingTable
	row      []byte
	started  bool
}

// style is how a table may be drawn.
type style struct {
	width  int
	colour bool
}

// NewPrinter makes a printer. A negative width is the terminal's, and 0 cuts nothing.
func NewPrinter(stdout, stderr io.Writer, json bool, width int) *Printer {
	p := &Printer{json: json, errOut: stderr, style: style{width: width}}
	terminalWidth, onTerminal := widthOf(stdout)
	p.out = bufio.NewWriterSize(resultWriter{p, stdout}, 32<<10)
	p.style.colour = onTerminal && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
	switch columns, _ := strconv.Atoi(os.Getenv("COLUMNS")); {
	case width == 0:
		p.style.width = unlimitedWidth
	case width > 0:
	case columns > 0:
		p.style.width = columns
	case terminalWidth > 0:
		p.style.width = terminalWidth
	default:
		p.style.width = defaultWidth
	}
	p.style.width = max(p.style.width, minWidth)
	return p
}

func widthOf(w io.Writer) (width int, isTerminal bool) {
	file, isFile := w.(*os.File)
	if !isFile || !term.IsTerminal(int(file.Fd())) {
		return 0, false
	}
	width, _, _ = term.GetSize(int(file.Fd()))
	return width, true
}

// resultWriter takes the progress bar out of the way, and names what failed.
type resultWriter struct {
	printer *Printer
	stdout  io.Writer
}

func (w resultWriter) Write(b []byte) (int, error) {
	defer w.printer.progress.hide()()
	n, err := w.stdout.Write(b)
	if err != nil {
		err = fmt.Errorf("standard output: %w", logdir.Cause(err))
	}
	return n, err
}

// Flush writes out what is buffered.
func (p *Printer) Flush() error { return p.out.Flush() }

// Write writes results as they are.
func (p *Printer) Write(b []byte) (int, error) { return p.out.Write(b) }

// Notice says something on standard error, as one line.
func (p *Printer) Notice(message string) { p.Aside("kseg: " + printable(message) + "\n") }

// Aside writes text to standard error, after the results so far.
func (p *Printer) Aside(text string) {
	_ = p.Flush() // The error is sticky.
	defer p.progress.hide()()
	_, _ = io.WriteString(p.errOut, text) // There is nowhere left to report it.
}

// Failure reports an input that could not be read.
func (p *Printer) Failure(err error) {
	p.Failures++
	p.Notice(err.Error())
}

// line writes one line of a table.
func (p *Printer) line(text string) {
	p.started = true
	_, _ = p.out.WriteString(text) // The error is sticky.
	_ = p.out.WriteByte('\n')
}

// section leaves a blank line, unless nothing has been printed yet.
func (p *Printer) section() {
	if p.findings.file = ""; p.started {
		p.line("")
	}
}

// paragraph writes text, wrapped to the width and indented.
func (p *Printer) paragraph(indent, text string) {
	for _, line := range wrap(printable(text), min(p.style.width, 100)-len(indent)) {
		p.line(indent + line)
	}
}

// object starts a JSON row in the printer's own buffer, and emit writes it.
func (p *Printer) object(kind string) object { return newObject(p.row[:0], kind) }

func (p *Printer) emit(o object) error {
	p.row = o.end()
	_, err := p.out.Write(p.row)
	return err
}

// The terminal's colours.
const (
	bold   = "\x1b[1m"
	dim    = "\x1b[2m"
	red    = "\x1b[1;31m"
	green  = "\x1b[1;32m"
	yellow = "\x1b[1;33m"
	cyan   = "\x1b[36m"
	plain  = "\x1b[0m"
)

func (s style) paint(colour, text string) string {
	if !s.colour || colour == "" {
		return text
	}
	return colour + text + plain
}
