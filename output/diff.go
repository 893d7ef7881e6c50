package output

import (
	"fmt"
	"strings"

	"kseg/internal/diff"
	"kseg/internal/locate"
	"kseg/output/table"
)

// Diff prints the answer of the diff command.
type Diff struct {
	*Printer
	results []*diff.Result
}

var sideNames = [2]string{"A", "B"}

// Result prints one partition's comparison, or keeps it for End.
func (d *Diff) Result(r *diff.Result) error {
	return d.show(func() { d.emitResult(r) }, func() { d.results = append(d.results, r) })
}

func (d *Diff) emitResult(r *diff.Result) {
	o := d.newRow("diff").Partition(r.Partition().Topic, r.Partition().Number).Word("relation", string(r.Relation)).IntOrNull("firstDifference", r.FirstDifference).
		IntOrNull("firstGap", r.FirstGap).Int("onlyInA", r.Only[0]).Int("onlyInB", r.Only[1]).Int("equal", r.Equal).Int("different", r.Different)
	for i, side := range sideNames {
		o = o.StringOrNull("topicId"+side, r.TopicIDs[i])
		if l := r.Records[i]; l == nil || l.Segment == nil {
			o = o.Null("leaderEpoch" + side).Null("record" + side)
		} else {
			o = d.addRecordField(o.Int("leaderEpoch"+side, int64(l.Batch.LeaderEpoch)), "record"+side, l.Display)
		}
	}
	d.emit(o.Bool("damaged", r.Damaged))
}

// End prints the table, each divergence, and whether the replicas agree. allRead says that no input failed.
func (d *Diff) End(allRead bool) error { return d.show(nil, func() { d.printComparison(allRead) }) }

func (d *Diff) printComparison(allRead bool) {
	if d.EndFindings(); len(d.results) == 0 {
		return
	}
	var rows [][]string
	tally := map[diff.Relation]int64{}
	damaged := false
	for _, r := range d.results {
		tally[r.Relation]++
		damaged = damaged || r.Damaged
		rows = append(rows, []string{
			partitionName(r.Partition()), string(r.Relation), table.Count(r.Equal), table.Count(r.Only[0]), table.Count(r.Only[1]), table.NumberOrDash(r.FirstDifference),
		})
	}
	d.Section()
	d.Table([]table.Column{
		{Title: "PARTITION", Left: true}, {Title: "RELATION", Left: true}, {Title: "EQUAL", Rank: 2},
		{Title: "ONLY IN A", Rank: 1}, {Title: "ONLY IN B", Rank: 1}, {Title: "DIFFERS AT"},
	}, rows)
	for _, r := range d.results {
		switch r.Relation {
		case diff.Diverged:
			d.printDivergence(r)
		case diff.Gap:
			d.Section()
			d.Status(table.Bold, partitionName(r.Partition()),
				fmt.Sprintf("one replica lacks records inside its log, the first at offset %d. Compaction did not remove them.", r.FirstGap))
		}
	}

	var parts []string
	for _, relation := range []diff.Relation{diff.Diverged, diff.Gap, diff.Same, diff.Consistent, diff.OnlyA, diff.OnlyB} {
		if tally[relation] > 0 {
			parts = append(parts, fmt.Sprintf("%s %s", table.Count(tally[relation]), relation))
		}
	}
	sentence := strings.Join(parts, ", ") + "."
	d.Section()
	switch {
	case tally[diff.Diverged] > 0:
		d.Status(table.Red, "DIVERGED", sentence)
	case tally[diff.Gap] > 0:
		d.Status(table.Red, "RECORDS MISSING", sentence)
	case damaged || !allRead:
		d.Status(table.Yellow, "INCOMPLETE", sentence+" What is damaged or missing was not compared.")
	default:
		d.Status(table.Green, "NO DIVERGENCE", sentence)
	}
}

func (d *Diff) printDivergence(r *diff.Result) {
	d.Section()
	d.Status(table.Bold, partitionName(r.Partition()),
		fmt.Sprintf("the replicas first differ at offset %d, and at %s in all.", r.FirstDifference, table.CountOf(r.Different, "offset")))
	for i, l := range r.Records {
		if l != nil && l.Segment != nil {
			d.printSide(sideNames[i], l)
		}
	}
}

func (d *Diff) printSide(name string, l *locate.Location) {
	d.Line("")
	d.Paragraph("", fmt.Sprintf("%s: leader epoch %s, in the batch at byte %d of %s", name, table.NumberOrDash(int64(l.Batch.LeaderEpoch)), l.Batch.Position, l.Segment.Path))
	d.printRecord(l)
}
