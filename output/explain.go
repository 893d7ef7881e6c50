package output

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"kseg/decode"
	"kseg/internal/explain"
)

const (
	hexPerLine = 8
	// hexLines is how much of a long field a table shows.
	hexLines = 4
)

// Explained prints a batch field by field. marked is a byte to point at, or -1.
func (p *Printer) Explained(batch *explain.Batch, marked int64) error {
	if p.json {
		batch.Fields(func(f *explain.Field) { _ = p.emit(fieldObject(p.object("field"), f)) }) // The error is sticky.
		return p.Findings(batch.Findings)
	}
	what := "range"
	if batch.Kind <= decode.OverLimit {
		what = fmt.Sprintf("v%d batch, %s,", batch.Magic, span("offset", batch.BaseOffset, batch.LastOffset))
	}
	p.title(fitEnd(batch.Segment.Path, p.style.width))
	p.paragraph("", fmt.Sprintf("A %s at %s. A bar marks what the CRC covers.", what, span("byte", batch.Position, batch.End()-1)))
	p.line("")

	t := hexTable{Printer: p, marked: marked, positionWidth: max(digits(batch.End()), len("BYTE"))}
	p.line(p.style.paint(bold, t.lead(" ", "BYTE", " ", "HEX", "FIELD")+"VALUE"))
	batch.Fields(t.field)
	p.Verbose, p.findings.file = true, batch.Segment.Path
	if len(batch.Findings) > 0 {
		p.line("")
	}
	return p.Findings(batch.Findings)
}

func fieldObject(o object, f *explain.Field) object {
	o = o.text("name", f.Name).int("position", f.Position).int("length", int64(len(f.Bytes)))
	o, _ = appendAs(append(o.key("hex"), '"'), f.Bytes, Hex)
	switch o = append(o, '"'); {
	case f.IsNumber:
		o = o.int("value", f.Number)
	case f.Opaque:
		o = o.null("value")
	default:
		o = o.payload(valueNames, f.Bytes, Auto)
	}
	o = o.text("meaning", strings.Join(f.Meaning, "; "))
	if crc := f.CRC; crc != nil {
		o = o.int("coveredPosition", crc.From).int("coveredLength", crc.Length)
		if crc.Complete {
			o = o.int("computed", int64(crc.Computed)).bool("crcValid", int64(crc.Computed) == f.Number)
		} else {
			o = o.null("computed").null("crcValid")
		}
	}
	if f.Decompressed {
		o = o.bool("decompressed", true)
	}
	return o
}

// hexTable prints hex beside its meaning.
type hexTable struct {
	*Printer
	marked        int64
	positionWidth int
	covered       explain.CRC
	decompressed  bool
	group         string
}

func (t *hexTable) lead(pointer, position, bar, hex, name string) string {
	const nameWidth = len("partitionLeaderEpoch")
	return fmt.Sprintf("%s%*s %s%-*s  %-*s ", pointer, t.positionWidth, position, bar, 3*hexPerLine-1, hex, nameWidth, name)
}

func (t *hexTable) field(f *explain.Field) {
	if f.Decompressed && !t.decompressed {
		t.decompressed, t.covered = true, explain.CRC{}
		t.line("")
		t.line(t.style.paint(bold, "Decompressed; bytes count from 0 again:"))
	}
	dot := strings.LastIndexByte(f.Name, '.')
	if group := f.Name[:max(dot, 0)]; group != t.group && group != "" {
		t.group = group
		t.line(t.style.paint(cyan, strings.TrimRight(t.lead(" ", "", " ", "", "")[:t.positionWidth+3]+group, " ")))
	}
	if f.CRC != nil {
		t.covered = *f.CRC
	}

	room := max(t.style.width-len(t.lead(" ", "", " ", "", "")), 16)
	meanings := t.meanings(f, room)
	lines := (len(f.Bytes) + hexPerLine - 1) / hexPerLine
	if t.style.width < unlimitedWidth {
		lines = min(lines, hexLines)
	}
	for i := range max(lines, len(meanings)) {
		pointer, position, bar, hex, name, meaning := " ", "", " ", "", "", ""
		if from := f.Position + int64(i*hexPerLine); i < lines {
			part := f.Bytes[i*hexPerLine : min(len(f.Bytes), (i+1)*hexPerLine)]
			position, hex = number(from), fmt.Sprintf("% x", part)
			until := from + int64(len(part))
			if rest := len(f.Bytes) - lines*hexPerLine; i == lines-1 && rest > 0 {
				hex, until = fmt.Sprintf("%s %s more", cutMark, count(int64(rest+len(part)))), f.Position+int64(len(f.Bytes))
			}
			if !f.Decompressed && from <= t.marked && t.marked < until {
				pointer = t.style.paint(yellow, ">")
			}
		}
		if t.covered.From <= f.Position && f.Position < t.covered.From+t.covered.Length {
			bar = "│"
		}
		if i == 0 {
			name = f.Name[dot+1:]
		}
		if i < len(meanings) {
			if meaning = meanings[i]; strings.Contains(meaning, "WRONG") && f.IsNumber {
				meaning = t.style.paint(red, meaning)
			}
		}
		t.line(strings.TrimRight(t.lead(pointer, position, bar, hex, name)+meaning, " "))
	}
}

func (t *hexTable) meanings(f *explain.Field, room int) []string {
	var lines []string
	switch {
	case f.IsNumber:
		lines = []string{number(f.Number)}
	case !f.Opaque && f.Meaning == nil && utf8.Valid(f.Bytes):
		return []string{fit(string(f.Bytes), room)}
	}
	for i, meaning := range f.Meaning {
		if i == 0 && len(f.Meaning) == 1 && f.IsNumber && len(lines[0])+len(meaning)+3 <= room {
			return []string{lines[0] + " (" + meaning + ")"}
		}
		lines = append(lines, wrap(meaning, room)...)
	}
	return lines
}
