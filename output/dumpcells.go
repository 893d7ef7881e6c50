package output

import (
	"encoding/hex"
	"unicode/utf8"

	"kseg/format"
	"kseg/internal/display"
	"kseg/output/table"
)

// label writes a word of kseg's, such as <null>, into the current cell.
func (t *tableRows) label(colour, word string) {
	r := &t.row
	if r.Used += len(word); t.Colour && colour != "" {
		r.Buffer = append(append(append(r.Buffer, colour...), word...), table.Plain...)
		return
	}
	r.Buffer = append(r.Buffer, word...)
}

// printable writes text, escaped for a terminal and cut to room.
func (t *tableRows) printable(text []byte, room int) {
	if t.spill != nil && room > table.Unlimited/2 {
		t.row.Buffer = t.spill.Text(t.row.Buffer, text, func(dst, part []byte) []byte {
			dst, _ = table.AppendPrintable(dst, part, table.Unlimited)
			return dst
		})
		return
	}
	var used int
	t.row.Buffer, used = table.AppendPrintable(t.row.Buffer, text, room)
	t.row.Used += used
}

// keyCell is like writeKeyOrValue, but cuts a key in the middle, since keys differ at their end.
func (t *tableRows) keyCell(key []byte, side *display.Side, room int) {
	const longestNumber, longestKey = 8, 1 << 10
	if t.source.Schema == "" && side.JSON() != nil || !side.ShowsBytes() || side.Format == display.None || len(key) == 0 || len(key) > longestKey {
		t.cell(key, side, room)
		return
	}
	if t.plainCell(key, room) {
		return
	}
	text := key
	if !looksLikeText(key, len(key)) {
		if t.text = hex.AppendEncode(append(t.text[:0], "0x"...), key); len(key) <= longestNumber {
			room = len(t.text)
		}
		text = t.text
	}
	if len(text) <= room || !table.IsPlainASCII(text) {
		t.printable(text, room)
		return
	}
	end := text[len(text)-room/2:]
	t.printable(text, room-len(end))
	t.printable(end, len(end))
}

// shortCell is the most bytes that plainCell copies. A longer cell may need a Spill.
const shortCell = 4 << 10

// plainCell writes text as it is, if it fits and is printable ASCII. It reports whether it did.
func (t *tableRows) plainCell(text []byte, room int) bool {
	if len(text) > min(room, shortCell) || !table.IsPlainASCII(text) {
		return false
	}
	t.row.Buffer, t.row.Used = append(t.row.Buffer, text...), t.row.Used+len(text)
	return true
}

// cell writes a key or a value in at most room columns, unless it is a number.
func (t *tableRows) cell(data []byte, side *display.Side, room int) {
	as := side.Format
	switch {
	case as == display.None:
		t.label(table.Dim, "-")
		return
	case t.source.Schema == "" && side.JSON() != nil:
		t.printable(side.JSON(), room)
		return
	case data == nil:
		t.label(table.Dim, "<null>")
		return
	case len(data) == 0:
		t.label(table.Dim, "<empty>")
		return
	case as == display.Auto && t.plainCell(data, room):
		return
	case as == display.Auto && 0 < room && room < min(len(data), shortCell) && t.plainCell(data[:room+1], room+1):
		t.row.Buffer, t.row.Used = append(t.row.Buffer[:len(t.row.Buffer)-2], table.CutMark...), t.row.Used-1
		return
	case as == display.Int32 || as == display.Int64:
		room = max(room, len("-9223372036854775808"))
	}
	// No more of it can be shown than this, however it is encoded.
	head := data[:min(int64(len(data)), utf8.UTFMax*(int64(max(room, 0))+2))]
	if as == display.Hex || as == display.Base64 {
		t.encoded("", head, as, room)
		return
	}
	if as != display.Auto {
		var fits bool
		if t.text, fits = display.AppendAs(t.text[:0], data, as); fits {
			t.printable(t.text, room)
			return
		}
	}
	if looksLikeText(head, room) {
		t.printable(head, room)
	} else {
		t.encoded("0x", head, display.Hex, room)
	}
}

// encoded writes prefix, and then data in hex or Base64.
func (t *tableRows) encoded(prefix string, data []byte, as display.Format, room int) {
	if room > table.Unlimited/2 {
		before := len(t.row.Buffer)
		t.row.Buffer = t.spill.Bytes(append(t.row.Buffer, prefix...), data, as.Encoder())
		t.row.Used += max(0, len(t.row.Buffer)-before)
		return
	}
	t.text = as.Encoder()(append(t.text[:0], prefix...), data)
	t.printable(t.text, room)
}

// looksLikeText checks only the first room bytes, which are all that is displayed.
func looksLikeText(data []byte, room int) bool {
	if data[0] == 0 {
		return false
	}
	end := min(len(data), max(room, 1))
	for limit := end + utf8.UTFMax; end < min(len(data), limit) && !utf8.RuneStart(data[end]); {
		end++
	}
	return utf8.Valid(data[:end])
}

func (t *tableRows) headers(headers format.Headers, room int) {
	t.text = append(t.text[:0], '[')
	// Without a width, headers are written one by one. With one, they are cut before they are copied.
	unlimited := room > table.Unlimited/2
	add := func(text []byte) {
		if unlimited {
			t.printable(t.text, room)
			t.printable(text, room)
			t.text, t.row.Buffer = t.text[:0], t.spill.FlushIfLarge(t.row.Buffer)
		} else {
			t.text = append(t.text, text[:min(len(text), utf8.UTFMax*(room+2))]...)
		}
	}
	for first := true; len(headers) > 0 && len(t.text)/utf8.UTFMax <= room; first = false {
		key, value, _ := headers.Next()
		if !first {
			t.text = append(t.text, ", "...)
		}
		if add(key); value != nil {
			t.text = append(t.text, '=')
			add(value)
		}
	}
	t.text = append(t.text, ']')
	t.printable(t.text, room)
}
