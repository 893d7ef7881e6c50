package output

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	"golang.org/x/term"

	"kseg/internal/logdir"
	"kseg/internal/row"
	"kseg/output/table"
)

// Printer writes results to standard output, and everything else to standard
// error. A write error is sticky: each method that prints returns it.
type Printer struct {
	*table.Page
	// Verbose shows findings of severity note in tables. Rows always have them.
	Verbose bool
	// DrawsDamageMaps draws each damaged file, which needs all its findings at once.
	DrawsDamageMaps bool

	stdoutIsTerminal bool
	encoder          Encoder
	out              *bufio.Writer
	errOut           io.Writer
	// noticeWidth is what standard error is wrapped to. A pipe or a file gets each notice as one line.
	noticeWidth int
	progress    *progress
	// findings is what the table has shown of the findings so far.
	findings shownFindings
	// buffer is reused for each row.
	buffer []byte
	// changeCount counts the changes that --history has printed.
	changeCount int
}

// NewPrinter makes a printer.
func NewPrinter(stdout, stderr io.Writer, format Format, options Options) *Printer {
	p, width := &Printer{errOut: stderr}, options.Width
	p.out = bufio.NewWriterSize(resultWriter{p, stdout}, 32<<10)
	_, p.stdoutIsTerminal = widthOf(stdout)
	colour := p.stdoutIsTerminal && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
	style := table.Style{Width: chooseWidth(stdout, width), Colour: colour}
	p.Page, p.noticeWidth = table.NewPage(p.out, style), chooseWidth(stderr, width)
	p.encoder = format.New(p, options)
	return p
}

// chooseWidth applies Options.Width to w: a positive one is kept, 0 is unlimited, and a negative one is the
// terminal's. A pipe or a file has no width of its own.
func chooseWidth(w io.Writer, asked int) int {
	width, onTerminal := widthOf(w)
	switch {
	case asked > 0:
		return max(asked, table.MinWidth)
	case asked == 0 || !onTerminal:
		return table.Unlimited
	}
	columns, _ := strconv.Atoi(os.Getenv("COLUMNS"))
	return max(cmp.Or(max(columns, 0), width, table.DefaultWidth), table.MinWidth)
}

func widthOf(w io.Writer) (width int, isTerminal bool) {
	file, isFile := w.(*os.File)
	if !isFile || !term.IsTerminal(int(file.Fd())) {
		return 0, false
	}
	width, _, _ = term.GetSize(int(file.Fd()))
	return width, true
}

// resultWriter clears the progress bar before a write, and names standard output in an error.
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
func (p *Printer) Flush() error { return cmp.Or(p.out.Flush(), p.Err) }

// Write writes results as they are.
func (p *Printer) Write(b []byte) (int, error) { return p.out.Write(b) }

// writeAndReset writes results as they are, and returns the buffer emptied.
func (p *Printer) writeAndReset(b []byte) []byte {
	_, _ = p.out.Write(b) // The error is sticky.
	return b[:0]
}

// writeTerminalSafe is writeAndReset for a format that does not escape users' bytes. On a terminal it escapes them.
func (p *Printer) writeTerminalSafe(b []byte) []byte {
	if !p.stdoutIsTerminal {
		return p.writeAndReset(b)
	}
	p.writeAndReset(table.AppendPrintableLines(nil, b))
	return b[:0]
}

// StderrIsTerminal reports whether a person is reading standard error.
func (p *Printer) StderrIsTerminal() bool {
	_, onTerminal := widthOf(p.errOut)
	return onTerminal
}

// printFindingAsNotice prints a finding's row as a notice, for a format that cannot print it.
func (p *Printer) printFindingAsNotice(finding []byte) {
	fields := new(row.Line).Read(finding)
	text := func(name string) []byte {
		if cell := fields.Field(name).Bytes; len(cell) > 0 && cell[0] == '"' {
			return row.Unquote(cell)
		}
		return nil
	}
	number := func(name string) int64 {
		if n, err := strconv.ParseInt(string(fields.Field(name).Bytes), 10, 64); err == nil {
			return n
		}
		return -1
	}
	if string(text("severity")) != "note" {
		message := fmt.Sprintf("%s: %s: %s: %s", text("severity"), text("file"), text("code"), text("message"))
		if first, last := number("firstOffset"), number("lastOffset"); first >= 0 || last >= 0 {
			message += " It concerns " + table.Span("offset", first, last) + "."
		}
		p.Notice(message)
	}
}

// Notice prints a message on standard error.
func (p *Printer) Notice(message string) { p.WriteStderr(p.noticeText(message)) }

func (p *Printer) noticeText(message string) string {
	message = "kseg: " + table.Printable(message)
	if table.Width(message) > p.noticeWidth {
		message = strings.Join(table.Wrap(message, p.noticeWidth-2), "\n  ")
	}
	return message + "\n"
}

// WriteStderr writes text to standard error, after the results so far.
func (p *Printer) WriteStderr(text string) {
	_ = p.Flush() // The error is sticky.
	defer p.progress.hide()()
	_, _ = io.WriteString(p.errOut, text) // There is nowhere left to report it.
}

// show prints one result, as its rows or as its table. Either may be nil.
func (p *Printer) show(rows, table func()) error {
	p.showBuffered(rows, table)
	return p.Flush()
}

// showBuffered is show without the flush, for one of many small results.
func (p *Printer) showBuffered(rows, table func()) {
	if draw := p.encoder.rowsOrTable(rows, table); draw != nil {
		draw()
	}
}

// newRow starts a JSON row of a type, in the printer's own buffer.
func (p *Printer) newRow(kind string) row.Object { return row.New(p.buffer[:0], kind) }

// emit ends a row and prints it.
func (p *Printer) emit(o row.Object) {
	p.buffer = o.End()
	p.encoder.row(p.buffer)
}

// Close ends the output. If the command got to its end, the format prints what it has kept back.
func (p *Printer) Close(finished bool) error {
	if p.StopProgress(); finished {
		p.encoder.end()
	}
	return p.Flush()
}
