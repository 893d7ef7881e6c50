package output

import (
	"cmp"
	"fmt"

	"kseg/internal/finding"
	"kseg/internal/logdir"
	"kseg/internal/salvage"
	"kseg/output/table"
)

// Salvaged reports what salvage wrote, or would write, to dir.
func (p *Printer) Salvaged(result *salvage.Result, tally finding.Tally, dir string, dryRun bool) error {
	if start := result.LikelyLogStart; start > 0 {
		defer p.Notice(fmt.Sprintf("warning: %s: %s. A broker would serve them from the copy; --%s %d leaves them out",
			cmp.Or(dir, "the copy"), logdir.LikelyDeletedMessage(start), salvage.LogStartFlag, start))
	}
	return p.show(func() {
		p.emit(p.startSummaryRow(!result.Lost && !result.OffsetsInDoubt, result.Totals, tally).StringOrNull("dir", dir).Bool("dryRun", dryRun).
			Int("lostBytes", result.LostBytes).Int("deletedRecords", result.DeletedRecords).IntOrNull("logEndOffset", result.LogEndOffset).StringOrNull("topicId", result.TopicID))
	}, func() { p.printSalvageResult(result, dir, dryRun) })
}

func (p *Printer) printSalvageResult(result *salvage.Result, dir string, dryRun bool) {
	p.EndFindings()
	p.Section()
	if dryRun {
		p.Paragraph("", fmt.Sprintf("Would write %s. Nothing was written (--dry-run).", totalsText(result.Totals)))
	} else {
		p.Paragraph("", fmt.Sprintf("Wrote and verified %s: %s.", dir, totalsText(result.Totals)))
	}
	if result.TopicID == "" {
		p.Paragraph("", "It has no topic id. A KRaft broker would set it aside and serve an empty partition: for one, run again "+
			"with --topic-id. `kseg topics` gives the id.")
	}
	if result.DeletedRecords > 0 {
		p.Paragraph("", fmt.Sprintf("Left out %s below the log start offset %d, which consumers no longer get. --%s 0 copies those too.",
			table.CountOf(result.DeletedRecords, "deleted record"), result.LogStartOffset, salvage.LogStartFlag))
	}
	if result.EpochsReset {
		p.Paragraph("", "Every batch now has leader epoch 0, since the topic that it goes into may not have reached the old epochs.")
	}
	end := fmt.Sprintf("The log ends at offset %d.", result.LogEndOffset)
	switch {
	case result.Lost:
		lost := "the findings above give the offsets. "
		if result.LostBytes > 0 {
			lost = table.CountOf(result.LostBytes, "byte") + " left behind; " + lost
		}
		p.Status(table.Red, "DATA LOST", lost+end)
	case result.OffsetsInDoubt:
		p.Status(table.Yellow, "OFFSETS IN DOUBT", "every record was copied, but the batch above may be at the wrong offsets. Compare with another replica. "+end)
	default:
		p.Status(table.Green, "COMPLETE", "nothing was lost. "+end)
	}
}
