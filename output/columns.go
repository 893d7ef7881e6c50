package output

import (
	"slices"
	"strings"
)

const columnGap = 2

// column is one column of a table.
type column struct {
	title string
	// width is a streamed table's. A report measures its own.
	width int
	left  bool
	// rank 0 is always shown. The others are dropped from the highest rank down
	// until the table fits.
	rank   int
	hidden bool
}

// fitColumns hides columns until the rest fit in room.
func fitColumns(columns []column, room int) {
	room += columnGap
	for i := range columns {
		columns[i].width = max(columns[i].width, len(columns[i].title))
	}
	byRank := make([]*column, len(columns))
	for i := range columns {
		byRank[i] = &columns[i]
	}
	slices.SortStableFunc(byRank, func(a, b *column) int { return a.rank - b.rank })
	for _, c := range byRank {
		if c.hidden = c.rank > 0 && c.width+columnGap > room; !c.hidden {
			room -= c.width + columnGap
		}
	}
}

var spaces = strings.Repeat(" ", 256)

// row appends one line of a streamed table. Such tables do not use the table
// library, which cuts a wide cell without a sign and is slow per row. Here a
// number that is too wide pushes the rest along instead.
type row struct {
	buffer  []byte
	columns []column
	// used is the columns written, and edge where the next column starts.
	used, edge int
	scratch    [40]byte
}

func (r *row) start(dst []byte, columns []column, indent int) {
	r.buffer, r.columns, r.used, r.edge = dst, columns, 0, indent
}

// next moves to the next column's place for a cell of the given width, or reports that it is hidden.
func (r *row) next(width int) bool {
	c := &r.columns[0]
	if r.columns = r.columns[1:]; c.hidden {
		return false
	}
	at := r.edge
	if !c.left {
		at += c.width - width
	}
	padding := max(at-r.used, min(r.used, 1))
	r.buffer = append(r.buffer, spaces[:min(padding, len(spaces))]...)
	r.used += padding + width
	r.edge += c.width + columnGap
	return true
}

// ascii writes a cell whose bytes are one column each.
func (r *row) ascii(cell []byte) {
	if r.next(len(cell)) {
		r.buffer = append(r.buffer, cell...)
	}
}

func (r *row) word(cell string) { r.ascii(append(r.scratch[:0], cell...)) }

func (r *row) int(value int64) {
	if r.columns[0].hidden {
		r.columns = r.columns[1:]
		return
	}
	r.ascii(appendInt(r.scratch[:0], value))
}

// known writes a number, or a dash for -1.
func (r *row) known(value int64) {
	if value == -1 {
		r.word("-")
		return
	}
	r.int(value)
}

func (r *row) time(c *clock, ms int64) { r.ascii(c.append(r.scratch[:0], ms, r.columns[0].width)) }

func (r *row) end() []byte { return append(r.buffer, '\n') }

// heading is the line of a streamed table's titles.
func heading(columns []column, indent int) string {
	var r row
	r.start(nil, columns, indent)
	for _, c := range columns {
		r.word(c.title)
	}
	return string(r.buffer)
}

func digits(n int64) int { return len(number(n)) }
