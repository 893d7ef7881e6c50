package output

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"kseg/decode"
	"kseg/internal/display"
	"kseg/internal/explain"
	"kseg/internal/row"
	"kseg/output/table"
)

const (
	bytesPerHexLine = 8
	// maxHexLines is how many lines of a long field's hex a table shows, if its width is limited.
	maxHexLines = 4
	// longestText is the most characters of a field that are shown as text beside its hex.
	longestText = 1 << 20
)

// Explained prints a batch field by field. marked is a byte to point at, or -1.
func (p *Printer) Explained(batch *explain.Batch, marked int64) error {
	return p.show(func() {
		batch.EmitFields(func(f *explain.Field) { p.emit(addBatchField(p.newRow("field"), f, p.encoder.partWriter())) })
		p.emitFindings(batch.Findings)
	}, func() { p.printHexTable(batch, marked) })
}

func (p *Printer) printHexTable(batch *explain.Batch, marked int64) {
	what := "range"
	if batch.Kind <= decode.OverLimit {
		what = fmt.Sprintf("v%d batch, %s,", batch.Magic, table.Span("offset", batch.BaseOffset, batch.LastOffset))
	}
	p.Title(table.FitEnd(batch.Segment.Path, p.Width))
	p.Paragraph("", fmt.Sprintf("A %s at %s. A bar marks what the CRC covers.", what, table.Span("byte", batch.Position, batch.End()-1)))
	p.Line("")

	t := hexTable{Printer: p, markedPosition: marked, positionWidth: max(table.Digits(batch.End()), len("BYTE"))}
	p.Line(p.Paint(table.Bold, t.formatColumns(" ", "BYTE", " ", "HEX", "FIELD")+"VALUE"))
	batch.EmitFields(t.printField)
	p.Verbose, p.Heading = true, batch.Segment.Path
	if len(batch.Findings) > 0 {
		p.Line("")
	}
	p.printFindings(batch.Findings)
}

func addBatchField(o row.Object, f *explain.Field, spill row.Spill) row.Object {
	o = o.StringOrNull("name", f.Name).Int("position", f.Position).Int("length", int64(len(f.Bytes)))
	o = spill.Bytes(append(o.Key("hex"), '"'), f.Bytes, display.Hex.Encoder())
	switch o = append(o, '"'); {
	case f.IsNumber:
		o = o.Int("value", f.Number)
	case f.Opaque:
		o = o.Null("value")
	default:
		o = display.AppendPayload(o, display.ValueFields, f.Bytes, display.Auto, spill)
	}
	o = o.StringOrNull("meaning", strings.Join(f.Meaning, "; "))
	if crc := f.CRC; crc != nil {
		o = o.Int("coveredPosition", crc.From).Int("coveredLength", crc.Length)
		if crc.Complete {
			o = o.Int("computed", int64(crc.Computed)).Bool("crcValid", int64(crc.Computed) == f.Number)
		} else {
			o = o.Null("computed").Null("crcValid")
		}
	}
	if f.Decompressed {
		o = o.Bool("decompressed", true)
	}
	if f.Masked {
		o = o.Bool("masked", true)
	}
	return o
}

// hexTable prints hex beside its meaning.
type hexTable struct {
	*Printer
	// markedPosition is the byte that gets a ">", or -1.
	markedPosition int64
	positionWidth  int
	// crcRange is the bytes that the last CRC covers.
	crcRange explain.CRC
	// inDecompressed says that the fields now come from the decompressed records.
	inDecompressed bool
	// group is the last subheading: a field's name up to its last dot.
	group string
}

func (t *hexTable) formatColumns(pointer, position, bar, hex, name string) string {
	const nameWidth = len("partitionLeaderEpoch")
	return fmt.Sprintf("%s%*s %s%-*s  %-*s ", pointer, t.positionWidth, position, bar, 3*bytesPerHexLine-1, hex, nameWidth, name)
}

func (t *hexTable) printField(f *explain.Field) {
	if f.Decompressed && !t.inDecompressed {
		t.inDecompressed, t.crcRange = true, explain.CRC{}
		t.Line("")
		t.Line(t.Paint(table.Bold, "Decompressed; bytes count from 0 again:"))
	}
	dot := strings.LastIndexByte(f.Name, '.')
	if group := f.Name[:max(dot, 0)]; group != t.group && group != "" {
		t.group = group
		t.Line(t.Paint(table.Cyan, strings.TrimRight(t.formatColumns(" ", "", " ", "", "")[:t.positionWidth+3]+group, " ")))
	}
	if f.CRC != nil {
		t.crcRange = *f.CRC
	}

	room := max(t.Width-len(t.formatColumns(" ", "", " ", "", "")), 16)
	meanings := t.meaningLines(f, room)
	lines := (len(f.Bytes) + bytesPerHexLine - 1) / bytesPerHexLine
	if t.Width < table.Unlimited {
		lines = min(lines, maxHexLines)
	}
	for i := range max(lines, len(meanings)) {
		pointer, position, bar, hex, name, meaning := " ", "", " ", "", "", ""
		if from := f.Position + int64(i*bytesPerHexLine); i < lines {
			part := f.Bytes[i*bytesPerHexLine : min(len(f.Bytes), (i+1)*bytesPerHexLine)]
			position, hex = table.Number(from), fmt.Sprintf("% x", part)
			until := from + int64(len(part))
			if rest := len(f.Bytes) - lines*bytesPerHexLine; i == lines-1 && rest > 0 {
				hex, until = fmt.Sprintf("%s %s more", table.CutMark, table.Count(int64(rest+len(part)))), f.Position+int64(len(f.Bytes))
			}
			if !f.Decompressed && from <= t.markedPosition && t.markedPosition < until {
				pointer = t.Paint(table.Yellow, ">")
			}
		}
		if t.crcRange.From <= f.Position && f.Position < t.crcRange.From+t.crcRange.Length {
			bar = "│"
		}
		if i == 0 {
			name = f.Name[dot+1:]
		}
		if i < len(meanings) {
			if meaning = meanings[i]; strings.Contains(meaning, "WRONG") && f.IsNumber {
				meaning = t.Paint(table.Red, meaning)
			}
		}
		t.Line(strings.TrimRight(t.formatColumns(pointer, position, bar, hex, name)+meaning, " "))
	}
}

func (t *hexTable) meaningLines(f *explain.Field, room int) []string {
	var lines []string
	switch {
	case f.IsNumber:
		lines = []string{table.Number(f.Number)}
	case !f.Opaque && f.Meaning == nil && utf8.Valid(f.Bytes):
		return []string{table.Fit(string(f.Bytes[:min(len(f.Bytes), utf8.UTFMax*longestText+1)]), min(room, longestText))}
	}
	for i, meaning := range f.Meaning {
		if i == 0 && len(f.Meaning) == 1 && f.IsNumber && len(lines[0])+len(meaning)+3 <= room {
			return []string{lines[0] + " (" + meaning + ")"}
		}
		lines = append(lines, table.Wrap(meaning, room)...)
	}
	return lines
}
