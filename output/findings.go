package output

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"kseg/internal/finding"
	"kseg/internal/row"
	"kseg/output/table"
)

const (
	// A table shows this many findings of one code in one partition. Of warnings
	// and notes, it also shows only so many in all.
	maxShownInPartition = 5
	maxShownInAll       = 20
)

// shownFindings is what a table of findings remembers of those that it was given so far.
type shownFindings struct {
	// advised has the finding under which each piece of advice was printed.
	advised map[finding.Advice]finding.Finding

	// firstCode is the code of the first finding that was shown.
	firstCode finding.Code

	// dir is the directory of the last finding's file, which stands for its partition.
	dir string
	// These count by code the findings that were shown, and omitted those left out as repeats.
	shownInDir, shownInAll map[finding.Code]int64
	omitted                map[finding.Code]int64
	// grouped has the findings that EndFindings prints as one, by their code.
	grouped map[finding.Code][]finding.Finding
	// paddingNotes counts the notes about padding, of which a running broker has two in every partition.
	paddingNotes int64
}

var severityColours = [...]string{finding.Note: table.Cyan, finding.Warning: table.Yellow, finding.Error: table.Red}

// Findings prints findings that are grouped by file, with a map of each damaged file.
func (p *Printer) Findings(findings []finding.Finding) error {
	return p.show(func() { p.emitFindings(findings) }, func() { p.printFindings(findings) })
}

func (p *Printer) emitFindings(findings []finding.Finding) {
	for _, f := range findings {
		p.emit(addFindingFields(p.newRow("finding"), f))
	}
}

func (p *Printer) printFindings(findings []finding.Finding) {
	for i, f := range findings {
		if f.Severity == finding.Note && p.Verbose && f.Code == finding.ZeroPadding && p.DrawsDamageMaps {
			p.findings.paddingNotes++
			continue
		}
		if f.Brief != "" {
			if p.findings.grouped == nil {
				p.findings.grouped = map[finding.Code][]finding.Finding{}
			}
			p.findings.grouped[f.Code] = append(p.findings.grouped[f.Code], f)
			continue
		}
		if f.Severity == finding.Note && !p.Verbose || p.omitIfRepeated(f) {
			continue
		}
		if p.Heading != f.File {
			p.Title(f.File)
			p.Heading = f.File
			p.drawDamageMap(findings[i:])
		}
		p.findings.firstCode = cmp.Or(p.findings.firstCode, f.Code)
		p.printFinding(f)
	}
}

func addFindingFields(o row.Object, f finding.Finding) row.Object {
	return o.Word("severity", f.Severity.String()).Word("code", string(f.Code)).Word("effect", f.Effect.String()).
		StringOrNull("topic", f.Topic).IntOrNull("partition", int64(f.Partition)).StringOrNull("file", f.File).
		IntOrNull("position", f.Position).IntOrNull("length", f.Length).IntOrNull("firstOffset", f.FirstOffset).IntOrNull("lastOffset", f.LastOffset).
		StringOrNull("message", f.Message).StringOrNull("advice", string(f.Advice))
}

// omitIfRepeated counts f as shown or as omitted, and reports whether it is omitted because too many of its code were shown.
func (p *Printer) omitIfRepeated(f finding.Finding) bool {
	t := &p.findings
	if t.shownInAll == nil {
		t.shownInAll, t.omitted = map[finding.Code]int64{}, map[finding.Code]int64{}
	}
	// A partition's files share their directory.
	if scope := f.File[:max(0, strings.LastIndexAny(f.File, `/\`))]; t.shownInDir == nil || scope != t.dir {
		t.dir, t.shownInDir = scope, map[finding.Code]int64{}
	}
	capped := f.Severity < finding.Error || f.Has(finding.Widespread)
	if t.shownInDir[f.Code] >= maxShownInPartition || capped && t.shownInAll[f.Code] >= maxShownInAll {
		t.omitted[f.Code]++
		return true
	}
	t.shownInDir[f.Code]++
	t.shownInAll[f.Code]++
	return false
}

// EndFindings prints the findings that the table has kept back, and counts those that it has left out as repeats.
func (p *Printer) EndFindings() {
	for _, code := range slices.Sorted(maps.Keys(p.findings.grouped)) {
		p.printFindingsAsOne(p.findings.grouped[code])
	}
	clear(p.findings.grouped)
	omitted := p.findings.omitted
	if len(omitted) > 0 || p.findings.paddingNotes > 0 {
		p.Section()
	}
	if p.findings.paddingNotes > 0 {
		p.Paragraph("", fmt.Sprintf("note zero-padding: %s padded with zeros, as a broker leaves them until it closes their segments; -o json lists them.",
			table.CountOf(p.findings.paddingNotes, "file")))
		p.findings.paddingNotes = 0
	}
	for _, code := range slices.Sorted(maps.Keys(omitted)) {
		p.Paragraph("", fmt.Sprintf("… and %s more %s; -o json lists them all.", table.Count(omitted[code]), code))
	}
	clear(omitted)
}

// printFindingsAsOne prints the meaning and the advice of one code once, with a line for each partition.
func (p *Printer) printFindingsAsOne(findings []finding.Finding) {
	first := findings[0]
	p.findings.firstCode, p.Heading = cmp.Or(p.findings.firstCode, first.Code), ""
	if len(findings) == 1 {
		p.Title(first.File)
		p.printFinding(first)
		return
	}
	p.Title(table.CountOf(int64(len(findings)), "partition"))
	p.Line("  " + p.Paint(severityColours[first.Severity], first.Severity.String()+" "+string(first.Code)))
	p.Paragraph("    ", first.Code.Meaning())
	for _, f := range findings[:min(len(findings), maxShownInAll)] {
		p.Paragraph("      ", topicPartition(f.Topic, f.Partition)+": "+f.Brief)
	}
	if more := len(findings) - maxShownInAll; more > 0 {
		p.Paragraph("      ", fmt.Sprintf("… and %s more; -o json lists them all.", table.Count(int64(more))))
	}
	p.Paragraph("    ", "What to do: "+string(first.Advice))
}

func (p *Printer) printFinding(f finding.Finding) {
	var where []string
	switch {
	case f.Length > 0:
		where = append(where, table.Span("byte", f.Position, f.Position+f.Length-1))
	case f.Position >= 0:
		where = append(where, "at byte "+table.Number(f.Position))
	}
	if f.FirstOffset >= 0 || f.LastOffset >= 0 {
		where = append(where, table.Span("offset", f.FirstOffset, f.LastOffset))
	}
	head, place := f.Severity.String()+" "+string(f.Code), strings.Join(where, ", ")
	if f.Effect != finding.None {
		head += " (" + f.Effect.String() + ")"
	}
	line := "  " + p.Paint(severityColours[f.Severity], head)
	switch {
	case place == "":
		p.Line(line)
	case len(head)+len(place)+4 <= p.Width:
		p.Line(line + ": " + place)
	default:
		p.Line(line + ":")
		p.Paragraph("    ", place)
	}
	p.Paragraph("    ", f.Message)

	if p.findings.advised == nil {
		p.findings.advised = map[finding.Advice]finding.Finding{}
	}
	switch first, advised := p.findings.advised[f.Advice]; {
	case f.IsNothingToDo():
	case advised && first.File == f.File:
	case advised && first.Code == f.Code:
		p.Paragraph("    ", fmt.Sprintf("What to do: as for %s above.", dirAndFileName(first.File)))
	default:
		p.Paragraph("    ", "What to do: "+string(f.Advice))
		p.findings.advised[f.Advice] = f
	}
}

// dirAndFileName is enough of a path to find its section: the file, and the directory around it.
func dirAndFileName(path string) string {
	directory := strings.LastIndexAny(path, `/\`)
	return path[strings.LastIndexAny(path[:max(0, directory)], `/\`)+1:]
}

// drawDamageMap shows where the errors lie in the file of the first finding.
func (p *Printer) drawDamageMap(findings []finding.Finding) {
	fileSize, faults := int64(0), []finding.Finding(nil)
	for _, f := range findings {
		if f.File != findings[0].File {
			break
		}
		if f.Severity == finding.Error && f.Position >= 0 {
			fileSize, faults = max(fileSize, f.FileSize), append(faults, f)
		}
	}
	if !p.DrawsDamageMaps || fileSize <= 0 {
		return
	}
	label := " " + table.CountOf(fileSize, "byte")
	cells := make([]string, min(p.Width, 100)-len(label)-4)
	for _, f := range faults {
		n := int64(len(cells))
		first, last := min(f.Position*n/fileSize, n-1), min(((f.Position+f.Length)*n-1)/fileSize, n-1)
		for i := first; i <= max(first, last); i++ {
			cells[i] = p.Paint(table.Red, "█")
		}
	}
	for i := range cells {
		cells[i] = cmp.Or(cells[i], "·")
	}
	p.Line("  [" + strings.Join(cells, "") + "]" + label)
}
