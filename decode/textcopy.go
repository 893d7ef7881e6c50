package decode

import (
	"bytes"
	"encoding/binary"
	"unicode/utf16"
	"unicode/utf8"

	"kseg/decode/internal/resync"
	"kseg/format"
)

// describeTextCopy says what a copy in text mode has done to the invalid batch at the start of b, or returns "".
func describeTextCopy(b []byte, atStart bool) string {
	lf, crlf, cr := []byte("\n"), []byte("\r\n"), []byte("\r")
	switch lines := bytes.Count(b, lf); {
	case atStart && isReencodedAsUTF16(b):
		return "its bytes were re-encoded as UTF-16"
	case isReencodedAsUTF8(b):
		return "its bytes were re-encoded as UTF-8"
	case startsWithValidBatch(b):
		// A valid batch with a wrong offset is no sign of a copy in text mode.
	case lines > 0 && lines == bytes.Count(b, crlf) && hasAddedCRs(b):
		return "each LF byte became CR LF"
	case lines > 0 && hasRemovedCRs(b):
		return "CR LF became LF"
	case lines == 0 && bytes.Contains(b, cr) && startsWithValidBatch(bytes.ReplaceAll(b, cr, lf)):
		return "each LF byte became CR"
	}
	return ""
}

// isReencodedAsUTF8 reports whether b is a log that was re-encoded as UTF-8. That loses bytes, so no CRC
// can prove it. But a real log, with its CRCs and its -1 fields, is almost never valid UTF-8.
func isReencodedAsUTF8(b []byte) bool {
	body, marked := bytes.CutPrefix(b[:min(len(b), 64<<10)], []byte("\xef\xbb\xbf"))
	for cut := 1; cut < utf8.UTFMax && len(body) > 0 && !utf8.Valid(body); cut++ {
		body = body[:len(body)-1]
	}
	if !utf8.Valid(body) {
		return false
	}
	head := body[:min(len(body), resync.PeekLimit)]
	text := bytes.Runes(head)
	return beginsLikeHeader(text) && (marked || len(head)-len(text) >= 3 && !lengthIsRight(body))
}

// lengthIsRight reports whether the length at the start of b leads to the end of b or to a valid batch.
func lengthIsRight(b []byte) bool {
	_, size, framed := resync.ParseHeader(b)
	return framed && size <= int64(len(b)) && (size == int64(len(b)) || startsWithValidBatch(b[size:]))
}

func isReencodedAsUTF16(b []byte) bool {
	for mark, order := range map[string]binary.ByteOrder{"\xff\xfe": binary.LittleEndian, "\xfe\xff": binary.BigEndian} {
		body, marked := bytes.CutPrefix(b, []byte(mark))
		units := make([]uint16, min(len(body)/2, resync.PeekLimit))
		narrow, wide := 0, 0
		for i := range units {
			if units[i] = order.Uint16(body[2*i:]); units[i] > 0xff && units[i] != utf8.RuneError {
				wide++
			} else if units[i] > 0 {
				narrow++
			}
		}
		// Without a byte order mark, a damaged log whose values are UTF-16 must not match.
		_, _, framed := resync.ParseHeader(b)
		if beginsLikeHeader(utf16.Decode(units)) && (marked || !framed && narrow > 16 && narrow > 4*wide) {
			return true
		}
	}
	return false
}

// beginsLikeHeader reports whether text would begin like a batch if each character were a byte.
func beginsLikeHeader(text []rune) bool {
	if int64(len(text)) < format.MinSize(0) || text[0] != 0 || text[1] != 0 || text[8] != 0 {
		return false
	}
	// Decoding can join two bytes, and a line end can add one.
	return text[9]|text[10]|text[11] != 0 && min(text[14], text[15], text[16], text[17]) <= 2
}

// hasAddedCRs reports whether the batch is valid after removing the CR from every CR LF, or from
// all but one.
func hasAddedCRs(b []byte) bool {
	undone := bytes.ReplaceAll(b, []byte("\r\n"), []byte("\n"))
	return startsWithValidBatch(undone) || hasRemovedCRs(undone)
}

// hasRemovedCRs reports whether the batch is valid after adding a CR before every LF, every LF
// that ends a line of text, or any single LF.
func hasRemovedCRs(b []byte) bool {
	const maxTries = 64
	if _, size, framed := resync.ParseHeader(b); framed {
		b = b[:min(int64(len(b)), size)]
	}
	var all, inText []byte
	var ends []int
	for i, c := range b {
		if c == '\n' {
			if all, ends = append(all, '\r'), append(ends, i); i > format.HeaderSize && printable(b[i-1]) && printable(b[i-2]) {
				inText = append(inText, '\r')
			}
		}
		all, inText = append(all, c), append(inText, c)
	}
	if len(ends) > 0 && (startsWithValidBatch(all) || startsWithValidBatch(inText)) {
		return true
	}
	for _, at := range ends[:min(len(ends), maxTries)] {
		if startsWithValidBatch(append(append(append(all[:0], b[:at]...), '\r'), b[at:]...)) {
			return true
		}
	}
	return false
}

func printable(c byte) bool { return c >= ' ' || c == '\n' || c == '\t' }

func startsWithValidBatch(b []byte) bool {
	h, size, framed := resync.ParseHeader(b)
	return framed && size <= int64(len(b)) && format.Checksum(b[:size]) == h.CRC
}
