package output

import (
	"fmt"
	"strings"

	"kseg/internal/salvage"
	"kseg/internal/verify"
)

func (p *Printer) summaryObject(ok bool, t verify.Totals) object {
	return p.object("summary").bool("ok", ok).int("partitions", t.Partitions).int("segments", t.Segments).
		int("batches", t.Batches).int("records", t.Records).int("bytes", t.Bytes).
		int("errors", p.Errors).int("warnings", p.Warnings).int("notes", p.Notes)
}

func contents(t verify.Totals) string {
	return fmt.Sprintf("%s, %s, %s, %s", counted(t.Segments, "segment"), counted(t.Batches, "batch"), counted(t.Records, "record"), size(t.Bytes))
}

// VerifySummary ends verify's report with the verdict. damaged counts the partitions that have an error.
func (p *Printer) VerifySummary(ok bool, totals verify.Totals, damaged int64) error {
	if p.json {
		return p.emit(p.summaryObject(ok, totals).int("unreadable", p.Failures))
	}
	p.EndFindings()
	p.section()
	p.paragraph("", fmt.Sprintf("Checked %s: %s.", counted(totals.Partitions, "partition"), contents(totals)))

	parts := []string{counted(p.Errors, "error"), counted(p.Warnings, "warning")}
	if p.Errors > 0 && totals.Partitions > 1 && damaged > 0 {
		parts[0] += " in " + counted(damaged, "partition")
	}
	if p.Failures > 0 {
		parts = append(parts, counted(p.Failures, "input")+" not read")
	}
	if p.Notes > 0 {
		parts = append(parts, counted(p.Notes, "note"))
		if !p.Verbose {
			parts[len(parts)-1] += " (-v shows notes)"
		}
	}
	verdict, colour := "OK", green
	switch {
	case p.Errors > 0:
		verdict, colour = "DAMAGED", red
	case p.Failures > 0:
		verdict, colour = "INCOMPLETE", red
	case !ok:
		verdict, colour = "FAILED (--strict)", yellow
	case p.Warnings > 0:
		colour = yellow
	}
	p.verdict(colour, verdict, strings.Join(parts, ", ")+".")
	return p.Flush()
}

// verdict prints a coloured word and a sentence after it.
func (p *Printer) verdict(colour, word, sentence string) {
	for i, line := range wrap(word+": "+printable(sentence), p.style.width) {
		if rest, whole := strings.CutPrefix(line, word); i == 0 && whole {
			line = p.style.paint(colour, word) + rest
		}
		p.line(line)
	}
}

// Salvaged reports what salvage wrote, or would write, to dir.
func (p *Printer) Salvaged(result *salvage.Result, dir string, dryRun bool) error {
	p.Verbose = true
	if err := p.Findings(result.Findings); err != nil {
		return err
	}
	if p.json {
		return p.emit(p.summaryObject(!result.Lost, result.Totals).text("dir", dir).bool("dryRun", dryRun).
			int("lostBytes", result.LostBytes).known("logEndOffset", result.LogEndOffset))
	}
	p.EndFindings()
	p.section()
	if dryRun {
		p.paragraph("", fmt.Sprintf("Would write %s. Nothing was written (--dry-run).", contents(result.Totals)))
	} else {
		p.paragraph("", fmt.Sprintf("Wrote and verified %s: %s.", dir, contents(result.Totals)))
	}
	end := fmt.Sprintf("The log ends at offset %d.", result.LogEndOffset)
	if result.Lost {
		p.verdict(red, "DATA LOST", fmt.Sprintf("%s left behind; the findings above give the offsets. %s", counted(result.LostBytes, "byte"), end))
	} else {
		p.verdict(green, "COMPLETE", "nothing was lost. "+end)
	}
	return p.Flush()
}
