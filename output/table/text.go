package table

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/mattn/go-runewidth"
)

// CutMark ends a value that did not fit.
const CutMark = "…"

// escapeLetters has the letter that follows the backslash, for each control character that has one.
var escapeLetters = [' ']byte{'\b': 'b', '\t': 't', '\n': 'n', '\f': 'f', '\r': 'r'}

// ownSymbols are what kseg itself prints beyond ASCII.
const ownSymbols = CutMark + "→·█"

var runeWidths = &runewidth.Condition{StrictEmojiNeutral: true}

// AppendPrintable appends as much of text as fits in room columns, and returns the
// columns used. Whatever could move the cursor, or turn the text's direction, is
// escaped; if the text does not fit, it ends in CutMark.
func AppendPrintable(dst, text []byte, room int) ([]byte, int) {
	if head := text[:min(len(text), max(room, 0))]; IsPlainASCII(head) {
		if len(head) == len(text) {
			return append(dst, text...), len(text)
		}
		return append(append(dst, head[:max(room-1, 0)]...), CutMark...), max(room, 1)
	}
	// Where to cut back to, if the mark turns out to be needed.
	used, markAt, markUsed := 0, len(dst), 0
	for len(text) > 0 {
		r, size := utf8.DecodeRune(text)
		start, width := len(dst), 0
		switch {
		case r == utf8.RuneError && size == 1:
			dst = hex.AppendEncode(append(dst, `\x`...), text[:1])
		case ' ' <= r && r <= '~', strings.ContainsRune(ownSymbols, r):
			// runewidth takes milliseconds for its first call, so these characters avoid it.
			dst, width = append(dst, text[:size]...), 1
		case unicode.IsPrint(r):
			// Terminals disagree about combining marks, so each is given a column.
			dst, width = append(dst, text[:size]...), max(1, runeWidths.RuneWidth(r))
		case r < ' ' && escapeLetters[r] != 0:
			dst = append(dst, '\\', escapeLetters[r])
		case r < utf8.RuneSelf:
			dst = hex.AppendEncode(append(dst, `\x`...), text[:1])
		case r <= 0xffff:
			dst = fmt.Appendf(dst, `\u%04x`, r)
		default:
			dst = fmt.Appendf(dst, `\U%08x`, r)
		}
		if width == 0 {
			width = len(dst) - start
		}
		if used += width; used > room {
			return append(dst[:markAt], CutMark...), markUsed + 1
		}
		if used < room {
			markAt, markUsed = len(dst), used
		}
		text = text[size:]
	}
	return dst, used
}

// IsPlainASCII reports whether each byte is one printable column.
func IsPlainASCII(text []byte) bool {
	const lanes, highBits = 0x0101010101010101, 0x8080808080808080
	// unplain has a high bit set if a word has a byte outside ' ' to '~'.
	unplain := func(b []byte) uint64 {
		word := binary.LittleEndian.Uint64(b)
		return (word - lanes*' ') | (word + lanes)
	}
	if len(text) < 8 {
		return !slices.ContainsFunc(text, func(c byte) bool { return c < ' ' || c > '~' })
	}
	// The last word may overlap the one before.
	found := unplain(text[len(text)-8:])
	for ; len(text) > 32 && found&highBits == 0; text = text[32:] {
		found |= unplain(text) | unplain(text[8:]) | unplain(text[16:]) | unplain(text[24:])
	}
	for ; len(text) > 8 && found&highBits == 0; text = text[8:] {
		found |= unplain(text)
	}
	return found&highBits == 0
}

// Printable is text with nothing in it that a terminal would act on.
func Printable(text string) string { return Fit(text, Unlimited) }

// Fit is Printable, cut to room.
func Fit(text string, room int) string {
	safe, _ := AppendPrintable(nil, []byte(text), room)
	return string(safe)
}

// Width is the columns that printable text takes.
func Width(text string) int {
	_, used := AppendPrintable(nil, []byte(text), Unlimited)
	return used
}

// FitEnd cuts a path to room from the left, since the file's name matters most.
func FitEnd(path string, room int) string {
	path = Printable(path)
	if Width(path) <= room {
		return path
	}
	for Width(path) >= room {
		_, size := utf8.DecodeRuneInString(path)
		path = path[size:]
	}
	return CutMark + path
}

// Wrap breaks printable text at spaces. A word that is too long stays whole.
func Wrap(text string, room int) []string {
	var lines, words []string
	used := 0
	for word := range strings.FieldsSeq(text) {
		width := Width(word)
		if len(words) > 0 && used+width > room {
			lines, words, used = append(lines, strings.Join(words, " ")), words[:0], 0
		}
		words, used = append(words, word), used+width+1
	}
	if len(words) == 0 {
		return nil
	}
	return append(lines, strings.Join(words, " "))
}

// AppendPrintableLines is AppendPrintable for text whose lines and tabs stay.
func AppendPrintableLines(dst, text []byte) []byte {
	for len(text) > 0 {
		end := bytes.IndexAny(text, "\n\t")
		if end < 0 {
			dst, _ = AppendPrintable(dst, text, Unlimited)
			break
		}
		dst, _ = AppendPrintable(dst, bytes.TrimSuffix(text[:end], []byte("\r")), Unlimited)
		dst, text = append(dst, text[end]), text[end+1:]
	}
	return dst
}
