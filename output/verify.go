package output

import (
	"fmt"
	"strings"

	"kseg/internal/finding"
	"kseg/internal/judge"
	"kseg/internal/row"
	"kseg/internal/verify"
	"kseg/output/table"
)

func (p *Printer) startSummaryRow(ok bool, t verify.Totals, tally finding.Tally) row.Object {
	return p.newRow("summary").Bool("ok", ok).Int("partitions", t.Partitions).Int("segments", t.Segments).
		Int("batches", t.Batches).Int("records", t.Records).Int("bytes", t.Bytes).
		Int("errors", tally.Errors).Int("warnings", tally.Warnings).Int("notes", tally.Notes)
}

func totalsText(t verify.Totals) string {
	files := table.CountOf(t.Segments, "segment")
	if t.Indexes > 0 {
		files += ", " + table.CountOf(t.Indexes, "index")
	}
	return fmt.Sprintf("%s, %s, %s, %s", files, table.CountOf(t.Batches, "batch"), table.CountOf(t.Records, "record"), table.Size(t.Bytes))
}

// Verified ends verify's report with the forecasts and the verdict.
func (p *Printer) Verified(ok bool, result *verify.Result, cluster *judge.Cluster, tally finding.Tally) error {
	rows := func() {
		p.emitReplicasAndVerdict(cluster)
		for _, forecast := range result.Forecasts {
			p.emitForecast(forecast)
		}
		p.emit(p.startSummaryRow(ok, result.Totals, tally).Int("unreadable", tally.Failures).Strings("notJudged", result.NotChecked))
	}
	return p.show(rows, func() { p.printVerifyResult(ok, result, cluster, tally) })
}

func (p *Printer) printVerifyResult(ok bool, result *verify.Result, cluster *judge.Cluster, tally finding.Tally) {
	totals, damaged := result.Totals, result.DamagedCount()
	p.EndFindings()
	p.Section()
	if code := p.findings.firstCode; code != "" {
		p.Paragraph("", "To learn more about a finding, run: kseg help "+string(code))
	}
	p.Paragraph("", fmt.Sprintf("Checked %s: %s.", table.CountOf(totals.Partitions, "partition"), totalsText(totals)))
	for _, sentence := range result.NotChecked {
		p.Paragraph("", "Not checked: "+sentence)
	}

	parts := []string{table.CountOf(tally.Errors, "error"), table.CountOf(tally.Warnings, "warning")}
	if tally.Errors > 0 && totals.Partitions > 1 && damaged > 0 {
		parts[0] += " in " + table.CountOf(damaged, "partition")
	}
	if tally.Failures > 0 {
		parts = append(parts, table.CountOf(tally.Failures, "input")+" not read")
	}
	if tally.Notes > 0 {
		parts = append(parts, table.CountOf(tally.Notes, "note"))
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
	p.Status(colour, verdict, strings.Join(parts, ", ")+".")
	// The last lines are those to act on: for several nodes the verdict, and for one its forecast.
	verdictLast := cluster != nil && !cluster.OneNodeGiven
	if !verdictLast {
		p.printClusterVerdict(cluster)
	}
	if p.printForecasts(result, cluster == nil || cluster.Verdict == judge.Safe); verdictLast {
		p.printClusterVerdict(cluster)
	}
}
