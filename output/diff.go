package output

import (
	"fmt"
	"strings"

	"kseg/internal/diff"
	"kseg/internal/locate"
)

// Diff prints the answer of the diff command.
type Diff struct {
	*Printer
	results []*diff.Result
}

var sideNames = [2]string{"A", "B"}

// Result prints one partition's comparison, or keeps it for End.
func (d *Diff) Result(r *diff.Result) error {
	if !d.json {
		d.results = append(d.results, r)
		return nil
	}
	o := d.object("diff").partition(r.Partition()).word("relation", string(r.Relation)).known("firstDifference", r.FirstDifference).
		int("onlyInA", r.Only[0]).int("onlyInB", r.Only[1]).int("equal", r.Equal).int("different", r.Different)
	for i, side := range sideNames {
		o = o.text("topicId"+side, r.TopicIDs[i])
		if l := r.Records[i]; l == nil || l.Segment == nil {
			o = o.null("leaderEpoch" + side).null("record" + side)
		} else {
			source, record := locatedRecord(l)
			row := (&jsonRows{payloadFormats: payloadFormats{Auto, Auto}}).Record(nil, source, record)
			o = append(o.int("leaderEpoch"+side, int64(l.Batch.LeaderEpoch)).key("record"+side), row[:len(row)-1]...)
		}
	}
	return d.emit(o.bool("damaged", r.Doubtful))
}

// End prints the table, each divergence, and the verdict.
func (d *Diff) End() error {
	if d.EndFindings(); len(d.results) == 0 {
		return d.Flush()
	}
	var rows [][]string
	tally := map[diff.Relation]int64{}
	doubtful := false
	for _, r := range d.results {
		tally[r.Relation]++
		doubtful = doubtful || r.Doubtful
		rows = append(rows, []string{
			partitionName(r.Partition()), string(r.Relation), count(r.Equal), count(r.Only[0]), count(r.Only[1]), knownNumber(r.FirstDifference),
		})
	}
	d.section()
	d.report([]column{
		{title: "PARTITION", left: true}, {title: "RELATION", left: true}, {title: "EQUAL", rank: 2},
		{title: "ONLY IN A", rank: 1}, {title: "ONLY IN B", rank: 1}, {title: "DIFFERS AT"},
	}, rows)
	for _, r := range d.results {
		if r.Relation == diff.Diverged {
			d.divergence(r)
		}
	}

	var parts []string
	for _, relation := range []diff.Relation{diff.Diverged, diff.Same, diff.Consistent, diff.OnlyA, diff.OnlyB} {
		if tally[relation] > 0 {
			parts = append(parts, fmt.Sprintf("%s %s", count(tally[relation]), relation))
		}
	}
	sentence := strings.Join(parts, ", ") + "."
	d.section()
	switch {
	case tally[diff.Diverged] > 0:
		d.verdict(red, "DIVERGED", sentence)
	case doubtful || d.Failures > 0:
		d.verdict(yellow, "INCOMPLETE", sentence+" What is damaged or missing was not compared.")
	default:
		d.verdict(green, "NO DIVERGENCE", sentence)
	}
	return d.Flush()
}

func (d *Diff) divergence(r *diff.Result) {
	d.section()
	d.verdict(bold, partitionName(r.Partition()),
		fmt.Sprintf("the replicas first differ at offset %d, and at %s in all.", r.FirstDifference, counted(r.Different, "offset")))
	for i, l := range r.Records {
		if l != nil && l.Segment != nil {
			d.side(sideNames[i], l)
		}
	}
}

func (d *Diff) side(name string, l *locate.Location) {
	d.line("")
	d.paragraph("", fmt.Sprintf("%s: leader epoch %s, in the batch at byte %d of %s", name, knownNumber(int64(l.Batch.LeaderEpoch)), l.Batch.Position, l.Segment.Path))
	d.recordTable(l)
}
