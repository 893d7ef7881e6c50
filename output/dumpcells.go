package output

import (
	"encoding/hex"
	"unicode/utf8"

	"kseg/format"
	"kseg/internal/display"
	"kseg/output/table"
)

// writeLabel writes a word of kseg's, such as <null>, into the current cell.
func (t *tableRenderer) writeLabel(colour, word string) {
	r := &t.row
	if r.Used += len(word); t.Colour && colour != "" {
		r.Buffer = append(append(append(r.Buffer, colour...), word...), table.ResetColour...)
		return
	}
	r.Buffer = append(r.Buffer, word...)
}

// writePrintable writes text, escaped for a terminal and cut to room.
func (t *tableRenderer) writePrintable(text []byte, room int) {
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

// writeKey is like writeKeyOrValue, but cuts a key in the middle, since keys differ at their end.
func (t *tableRenderer) writeKey(key []byte, side *display.Side, room int) {
	const longestNumber, longestKey = 8, 1 << 10
	if t.source.Schema == "" && side.JSON() != nil || !side.ShowsBytes() || side.Format == display.None || len(key) == 0 || len(key) > longestKey {
		t.writeKeyOrValue(key, side, room)
		return
	}
	if t.writeIfPlain(key, room) {
		return
	}
	text := key
	if !looksLikeText(key, len(key)) {
		if t.scratch = hex.AppendEncode(append(t.scratch[:0], "0x"...), key); len(key) <= longestNumber {
			room = len(t.scratch)
		}
		text = t.scratch
	}
	if len(text) <= room || !table.IsPlainASCII(text) {
		t.writePrintable(text, room)
		return
	}
	end := text[len(text)-room/2:]
	t.writePrintable(text, room-len(end))
	t.writePrintable(end, len(end))
}

// longestPlainCell is the most bytes that writeIfPlain copies. A longer cell may need a Spill.
const longestPlainCell = 4 << 10

// writeIfPlain writes text as it is, if it fits and is printable ASCII. It reports whether it did.
func (t *tableRenderer) writeIfPlain(text []byte, room int) bool {
	if len(text) > min(room, longestPlainCell) || !table.IsPlainASCII(text) {
		return false
	}
	t.row.Buffer, t.row.Used = append(t.row.Buffer, text...), t.row.Used+len(text)
	return true
}

// writeKeyOrValue writes a key or a value in at most room columns, unless it is a number.
func (t *tableRenderer) writeKeyOrValue(data []byte, side *display.Side, room int) {
	as := side.Format
	switch {
	case as == display.None:
		t.writeLabel(table.Dim, "-")
		return
	case t.source.Schema == "" && side.JSON() != nil:
		t.writePrintable(side.JSON(), room)
		return
	case data == nil:
		t.writeLabel(table.Dim, "<null>")
		return
	case len(data) == 0:
		t.writeLabel(table.Dim, "<empty>")
		return
	case as == display.Auto && t.writeIfPlain(data, room):
		return
	case as == display.Auto && 0 < room && room < min(len(data), longestPlainCell) && t.writeIfPlain(data[:room+1], room+1):
		t.row.Buffer, t.row.Used = append(t.row.Buffer[:len(t.row.Buffer)-2], table.CutMark...), t.row.Used-1
		return
	case as == display.Int32 || as == display.Int64:
		room = max(room, len("-9223372036854775808"))
	}
	// No more of it can be shown than this, however it is encoded.
	head := data[:min(int64(len(data)), utf8.UTFMax*(int64(max(room, 0))+2))]
	if as == display.Hex || as == display.Base64 {
		t.writeEncoded("", head, as, room)
		return
	}
	if as != display.Auto {
		var fits bool
		if t.scratch, fits = display.AppendAs(t.scratch[:0], data, as); fits {
			t.writePrintable(t.scratch, room)
			return
		}
	}
	if looksLikeText(head, room) {
		t.writePrintable(head, room)
	} else {
		t.writeEncoded("0x", head, display.Hex, room)
	}
}

// writeEncoded writes prefix, and then data in hex or Base64.
func (t *tableRenderer) writeEncoded(prefix string, data []byte, as display.Format, room int) {
	if room > table.Unlimited/2 {
		before := len(t.row.Buffer)
		t.row.Buffer = t.spill.Bytes(append(t.row.Buffer, prefix...), data, as.Encoder())
		t.row.Used += max(0, len(t.row.Buffer)-before)
		return
	}
	t.scratch = as.Encoder()(append(t.scratch[:0], prefix...), data)
	t.writePrintable(t.scratch, room)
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

func (t *tableRenderer) writeHeaders(headers format.Headers, room int) {
	t.scratch = append(t.scratch[:0], '[')
	// Without a width, headers are written one by one. With one, they are cut before they are copied.
	unlimited := room > table.Unlimited/2
	add := func(text []byte) {
		if unlimited {
			t.writePrintable(t.scratch, room)
			t.writePrintable(text, room)
			t.scratch, t.row.Buffer = t.scratch[:0], t.spill.FlushIfLarge(t.row.Buffer)
		} else {
			t.scratch = append(t.scratch, text[:min(len(text), utf8.UTFMax*(room+2))]...)
		}
	}
	for first := true; len(headers) > 0 && len(t.scratch)/utf8.UTFMax <= room; first = false {
		key, value, _ := headers.Next()
		if !first {
			t.scratch = append(t.scratch, ", "...)
		}
		if add(key); value != nil {
			t.scratch = append(t.scratch, '=')
			add(value)
		}
	}
	t.scratch = append(t.scratch, ']')
	t.writePrintable(t.scratch, room)
}
