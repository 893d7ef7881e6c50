package output

import (
	"fmt"
	"strings"

	"kseg/internal/finding"
	"kseg/internal/row"
	"kseg/internal/verify"
	"kseg/output/table"
)

func (p *Printer) summaryObject(ok bool, t verify.Totals, tally finding.Tally) row.Object {
	return p.row("summary").Bool("ok", ok).Int("partitions", t.Partitions).Int("segments", t.Segments).
		Int("batches", t.Batches).Int("records", t.Records).Int("bytes", t.Bytes).
		Int("errors", tally.Errors).Int("warnings", tally.Warnings).Int("notes", tally.Notes)
}

func contents(t verify.Totals) string {
	return fmt.Sprintf("%s, %s, %s, %s", table.Counted(t.Segments, "segment"), table.Counted(t.Batches, "batch"), table.Counted(t.Records, "record"), table.Size(t.Bytes))
}

// VerifySummary ends verify's report with the verdict. damaged counts the partitions that have an error.
func (p *Printer) VerifySummary(ok bool, totals verify.Totals, tally finding.Tally, damaged int64) error {
	return p.show(
		func() { p.emit(p.summaryObject(ok, totals, tally).Int("unreadable", tally.Failures)) },
		func() { p.verifyVerdict(ok, totals, tally, damaged) })
}

func (p *Printer) verifyVerdict(ok bool, totals verify.Totals, tally finding.Tally, damaged int64) {
	p.EndFindings()
	p.Section()
	p.Paragraph("", fmt.Sprintf("Checked %s: %s.", table.Counted(totals.Partitions, "partition"), contents(totals)))

	parts := []string{table.Counted(tally.Errors, "error"), table.Counted(tally.Warnings, "warning")}
	if tally.Errors > 0 && totals.Partitions > 1 && damaged > 0 {
		parts[0] += " in " + table.Counted(damaged, "partition")
	}
	if tally.Failures > 0 {
		parts = append(parts, table.Counted(tally.Failures, "input")+" not read")
	}
	if tally.Notes > 0 {
		parts = append(parts, table.Counted(tally.Notes, "note"))
		if !p.Verbose {
			parts[len(parts)-1] += " (-v shows notes)"
		}
	}
	verdict, colour := "OK", table.Green
	switch {
	case tally.Errors > 0:
		verdict, colour = "DAMAGED", table.Red
	case tally.Failures > 0:
		verdict, colour = "INCOMPLETE", table.Red
	case !ok:
		verdict, colour = "FAILED (--strict)", table.Yellow
	case tally.Warnings > 0:
		colour = table.Yellow
	}
	p.Verdict(colour, verdict, strings.Join(parts, ", ")+".")
}
