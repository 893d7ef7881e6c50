package output

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"kseg/internal/finding"
)

const (
	// A table shows this many findings of one code in one partition. Of warnings
	// and notes, it also shows only so many in all.
	repeatsInPartition = 5
	repeatsInAll       = 20
)

// findingTable is what a table of findings remembers between them.
type findingTable struct {
	// file is the one whose name heads the current section.
	file  string
	given map[finding.Advice]finding.Code

	scope          string
	inScope, inAll map[finding.Code]int64
	omitted        map[finding.Code]int64
}

var severityColours = [...]string{finding.Note: cyan, finding.Warning: yellow, finding.Error: red}

// Finding prints one finding as it is met.
func (p *Printer) Finding(f finding.Finding) error {
	return p.Findings([]finding.Finding{f})
}

// Findings prints findings that are grouped by file, with a map of each damaged file.
func (p *Printer) Findings(findings []finding.Finding) error {
	for i, f := range findings {
		p.Add(f)
		if p.json {
			_ = p.emit(findingObject(p.object("finding"), f)) // The error is sticky.
			continue
		}
		if f.Severity == finding.Note && !p.Verbose || p.isRepeat(f) {
			continue
		}
		if p.findings.file != f.File {
			p.title(f.File)
			p.findings.file = f.File
			p.drawMap(findings[i:])
		}
		p.findingLines(f)
	}
	return p.Flush()
}

func findingObject(o object, f finding.Finding) object {
	return o.word("severity", f.Severity.String()).word("code", string(f.Code)).word("effect", f.Effect.String()).
		text("topic", f.Topic).known("partition", int64(f.Partition)).text("file", f.File).
		known("position", f.Position).known("length", f.Length).known("firstOffset", f.FirstOffset).known("lastOffset", f.LastOffset).
		text("message", f.Message).text("advice", string(f.Advice))
}

func (p *Printer) isRepeat(f finding.Finding) bool {
	t := &p.findings
	if t.inAll == nil {
		t.inAll, t.omitted = map[finding.Code]int64{}, map[finding.Code]int64{}
	}
	// A partition's files share their directory.
	if scope := f.File[:max(0, strings.LastIndexAny(f.File, `/\`))]; t.inScope == nil || scope != t.scope {
		t.scope, t.inScope = scope, map[finding.Code]int64{}
	}
	if t.inScope[f.Code] >= repeatsInPartition || f.Severity < finding.Error && t.inAll[f.Code] >= repeatsInAll {
		t.omitted[f.Code]++
		return true
	}
	t.inScope[f.Code]++
	t.inAll[f.Code]++
	return false
}

// EndFindings says how many findings the table has left out as repeats.
func (p *Printer) EndFindings() {
	omitted := p.findings.omitted
	if len(omitted) > 0 {
		p.section()
	}
	for _, code := range slices.Sorted(maps.Keys(omitted)) {
		p.paragraph("", fmt.Sprintf("… and %s more %s; -o json lists them all.", count(omitted[code]), code))
	}
	clear(omitted)
}

func (p *Printer) findingLines(f finding.Finding) {
	var where []string
	switch {
	case f.Length > 0:
		where = append(where, span("byte", f.Position, f.Position+f.Length-1))
	case f.Position >= 0:
		where = append(where, "at byte "+number(f.Position))
	}
	if f.FirstOffset >= 0 || f.LastOffset >= 0 {
		where = append(where, span("offset", f.FirstOffset, f.LastOffset))
	}
	head, place := f.Severity.String()+" "+string(f.Code), strings.Join(where, ", ")
	line := "  " + p.style.paint(severityColours[f.Severity], head)
	switch {
	case place == "":
		p.line(line)
	case len(head)+len(place)+4 <= p.style.width:
		p.line(line + ": " + place)
	default:
		p.line(line + ":")
		p.paragraph("    ", place)
	}
	p.paragraph("    ", f.Message)

	if p.findings.given == nil {
		p.findings.given = map[finding.Advice]finding.Code{}
	}
	switch code, given := p.findings.given[f.Advice]; {
	case f.Advice == finding.NothingToDo:
	case given:
		p.paragraph("    ", fmt.Sprintf("What to do: as for the first %s above.", code))
	default:
		p.paragraph("    ", "What to do: "+string(f.Advice))
		// One code can have different advice in different files, and then the
		// reference would be to the wrong one.
		if !slices.Contains(slices.Collect(maps.Values(p.findings.given)), f.Code) {
			p.findings.given[f.Advice] = f.Code
		}
	}
}

// span words an inclusive range, of which one end may be unknown.
func span(noun string, first, last int64) string {
	switch {
	case first == last:
		return noun + " " + number(first)
	case first < 0:
		return noun + "s up to " + number(last)
	case last < 0:
		return noun + "s from " + number(first)
	}
	return fmt.Sprintf("%ss %d-%d", noun, first, last)
}

// drawMap shows where the errors lie in the file of the first finding.
func (p *Printer) drawMap(findings []finding.Finding) {
	fileSize, faults := int64(0), []finding.Finding(nil)
	for _, f := range findings {
		if f.File != findings[0].File {
			break
		}
		if f.Severity == finding.Error && f.Position >= 0 {
			fileSize, faults = max(fileSize, f.FileSize), append(faults, f)
		}
	}
	if !p.Maps || fileSize <= 0 {
		return
	}
	label := " " + counted(fileSize, "byte")
	cells := make([]string, min(p.style.width, 100)-len(label)-4)
	for _, f := range faults {
		n := int64(len(cells))
		first, last := min(f.Position*n/fileSize, n-1), min(((f.Position+f.Length)*n-1)/fileSize, n-1)
		for i := first; i <= max(first, last); i++ {
			cells[i] = p.style.paint(red, "█")
		}
	}
	for i := range cells {
		cells[i] = cmp.Or(cells[i], "·")
	}
	p.line("  [" + strings.Join(cells, "") + "]" + label)
}
