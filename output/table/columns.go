package table

import (
	"slices"
	"strings"

	"kseg/internal/row"
)

// ColumnGap is the space between two columns.
const ColumnGap = 2

// Column is one column of a table.
type Column struct {
	Title string
	// Width is the column's width in a streamed table. Page.Table and Page.LongTable widen it to fit the cells.
	Width int
	// Left aligns the cells to the left, and not to the right.
	Left bool
	// Rank 0 is always shown. The others are dropped from the highest rank down
	// until the table fits.
	Rank int
	// Wrap makes Page.LongTable continue a cell on further lines in place of cutting it. It is for the last column.
	Wrap   bool
	hidden bool
}

// Shows reports whether the column is shown, and at least width wide.
func (c Column) Shows(width int) bool { return !c.hidden && c.Width >= width }

// FitColumns hides columns until the rest fit in room.
func FitColumns(columns []Column, room int) {
	room += ColumnGap
	byRank := make([]*Column, len(columns))
	for i := range columns {
		columns[i].Width, byRank[i] = max(columns[i].Width, len(columns[i].Title)), &columns[i]
	}
	slices.SortStableFunc(byRank, func(a, b *Column) int { return a.Rank - b.Rank })
	for _, c := range byRank {
		if c.hidden = c.Rank > 0 && c.Width+ColumnGap > room; !c.hidden {
			room -= c.Width + ColumnGap
		}
	}
}

var (
	spaces    = strings.Repeat(" ", 256)
	fewSpaces = [16]byte([]byte(spaces))
)

// Row appends one line of a streamed table. Such tables do not use the table
// library, which cuts a wide cell without a sign and is slow per row. Here a
// number that is too wide moves the rest of the line to the right.
type Row struct {
	// Buffer is what the line is appended to.
	Buffer []byte
	Place
	clock   timeFormatter
	scratch [40]byte
}

// Place is how far a line has come.
type Place struct {
	// columns are those still to be written.
	columns []Column
	// Used is the width of the line so far, and nextColumnAt where the next column starts.
	Used, nextColumnAt int
}

// Start begins a line.
func (r *Row) Start(dst []byte, columns []Column, indent int) {
	r.Buffer, r.Place = dst, Place{columns: columns, nextColumnAt: indent}
}

// Next moves to the next column's place for a cell of the given width, or reports that it is hidden.
func (r *Row) Next(width int) bool {
	c := &r.columns[0]
	if r.columns = r.columns[1:]; c.hidden {
		return false
	}
	at := r.nextColumnAt
	if !c.Left {
		at += c.Width - width
	}
	padding := max(at-r.Used, min(r.Used, 1))
	r.Buffer = pad(r.Buffer, padding)
	r.Used += padding + width
	r.nextColumnAt += c.Width + ColumnGap
	return true
}

// pad appends n spaces, the usual few with one store.
func pad(dst []byte, n int) []byte {
	if room := dst[len(dst):cap(dst)]; n <= len(fewSpaces) && len(room) >= len(fewSpaces) {
		*(*[len(fewSpaces)]byte)(room) = fewSpaces
		return dst[:len(dst)+n]
	}
	return append(dst, spaces[:min(n, len(spaces))]...)
}

// writeASCII writes a cell whose bytes are one column each.
func (r *Row) writeASCII(cell []byte) {
	if r.Next(len(cell)) {
		r.Buffer = append(r.Buffer, cell...)
	}
}

// Word writes a cell of ASCII text.
func (r *Row) Word(cell string) { r.writeASCII(append(r.scratch[:0], cell...)) }

// Int writes a number.
func (r *Row) Int(value int64) {
	if r.columns[0].hidden {
		r.columns = r.columns[1:]
		return
	}
	r.writeASCII(row.AppendInt(r.scratch[:0], value))
}

// IntOrDash writes a number, or a dash for -1.
func (r *Row) IntOrDash(value int64) {
	if value == -1 {
		r.Word("-")
		return
	}
	r.Int(value)
}

// Time writes a time in UTC, to the precision that the column has room for.
func (r *Row) Time(ms int64) { r.writeASCII(r.clock.append(r.scratch[:0], ms, r.columns[0].Width)) }

// End ends the line.
func (r *Row) End() []byte { return append(r.Buffer, '\n') }

// Heading is the line of a streamed table's titles.
func Heading(columns []Column, indent int) string {
	var r Row
	r.Start(nil, columns, indent)
	for _, c := range columns {
		r.Word(c.Title)
	}
	return string(r.Buffer)
}

// Digits is the width of a number.
func Digits(n int64) int { return len(Number(n)) }

// RemainingColumns lists the columns that are still to be written.
func (r *Row) RemainingColumns() []Column { return r.columns }
