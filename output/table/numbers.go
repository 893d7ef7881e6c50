package table

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Number formats n without separators, so that it can be pasted.
func Number(n int64) string { return strconv.FormatInt(n, 10) }

// NumberOrDash shows a negative number as a dash.
func NumberOrDash(n int64) string {
	if n < 0 {
		return "-"
	}
	return Number(n)
}

// Count groups thousands. Offsets and positions are not grouped, so that they can be pasted.
func Count(n int64) string {
	text := Number(n)
	for i := len(text) - 3; i > 0 && n > 0; i -= 3 {
		text = text[:i] + "," + text[i:]
	}
	return text
}

// CountOf is a count with its noun.
func CountOf(n int64, noun string) string {
	switch {
	case n == 1:
	case strings.HasSuffix(noun, "ch"), strings.HasSuffix(noun, "x"):
		noun += "es"
	case strings.HasSuffix(noun, "ry"):
		noun = strings.TrimSuffix(noun, "y") + "ies"
	default:
		noun += "s"
	}
	return Count(n) + " " + noun
}

// Size gives bytes in a binary unit.
func Size(bytes int64) string {
	value, unit := float64(bytes), -1
	for ; value >= 1024; unit++ {
		value /= 1024
	}
	if unit < 0 {
		return Number(bytes) + " B"
	}
	return fmt.Sprintf("%.1f %ciB", value, "KMGTPE"[unit])
}

// Duration gives a length of time in its two largest units.
func Duration(ms int64) string {
	if ms < 0 {
		return "-" + Duration(-max(ms, -1<<62))
	}
	units := []struct {
		name string
		ms   int64
	}{{"d", 86_400_000}, {"h", 3_600_000}, {"m", 60_000}, {"s", 1000}, {"ms", 1}}
	for i, unit := range units[:len(units)-1] {
		if ms < unit.ms {
			continue
		}
		text := Number(ms/unit.ms) + unit.name
		if rest := ms % unit.ms / units[i+1].ms; rest > 0 && unit.name != "s" {
			text += Number(rest) + units[i+1].name
		}
		return text
	}
	return Number(ms) + "ms"
}

// The widths of a time to the second, and to the millisecond.
const (
	SecondsWidth = len(time.DateTime)
	MillisWidth  = SecondsWidth + len(".000")
)

// timeFormatter formats times in UTC. It keeps the text of the last minute, which neighbouring records mostly share.
type timeFormatter struct {
	minute int64
	text   []byte
}

func (c *timeFormatter) append(dst []byte, ms int64, width int) []byte {
	const year10000 = 253402300800000
	switch {
	case ms == -1:
		return append(dst, '-')
	case ms < 0 || ms >= year10000:
		return strconv.AppendInt(dst, ms, 10)
	case c.text == nil || c.minute != ms/60_000:
		c.minute, c.text = ms/60_000, time.UnixMilli(ms).UTC().AppendFormat(c.text[:0], "2006-01-02 15:04:")
	}
	n := uint32(uint64(ms) % 60_000)
	dst = append(append(dst, c.text...), '0'+byte(n/10_000), '0'+byte(n/1000%10))
	if width >= MillisWidth {
		dst = append(dst, '.', '0'+byte(n/100%10), '0'+byte(n/10%10), '0'+byte(n%10))
	}
	return dst
}

// Time gives a time in UTC. width is SecondsWidth or MillisWidth.
func Time(ms int64, width int) string { return string(new(timeFormatter).append(nil, ms, width)) }

// Span formats an inclusive range, of which one end may be unknown.
func Span(noun string, first, last int64) string {
	switch {
	case first == last:
		return noun + " " + Number(first)
	case first < 0:
		return noun + "s up to " + Number(last)
	case last < 0:
		return noun + "s from " + Number(first)
	}
	return fmt.Sprintf("%ss %d-%d", noun, first, last)
}
