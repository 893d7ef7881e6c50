package output

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"kseg/internal/finding"
	"kseg/internal/inventory"
	"kseg/internal/judge"
	"kseg/internal/kafka"
	"kseg/output/table"
)

// reportTable is one of the report's tables, for a terminal and for the page alike.
type reportTable struct {
	titles []string
	// count is the number of rows, and cells gives those of row i.
	count int
	cells func(i int) []string
}

// ClusterReport prints what happened to a cluster.
func (p *Printer) ClusterReport(c *judge.Cluster, impact *judge.Impact) error {
	if _, isHTML := p.encoder.(htmlEncoder); isHTML {
		return reportPage(c, impact).Render(p)
	}
	return p.show(func() { p.emitReport(c, impact) }, func() { p.printReport(c, impact) })
}

func (p *Printer) emitReport(c *judge.Cluster, impact *judge.Impact) {
	p.emitVerdict(c)
	p.emitFindings(c.Findings)
	for _, l := range lossesOf(c) {
		count := l.Offsets.Count()
		if count == 0 {
			count = -1
		}
		p.emit(p.newRow("loss").Partition(l.Topic, l.Partition).Word("outcome", l.Verdict.String()).Word("code", string(l.Code)).IntOrNull("offsets", count).
			IntOrNull("firstOffset", l.FirstOffset).IntOrNull("lastOffset", l.LastOffset).IntOrNull("firstTimestamp", l.FirstTime).
			IntOrNull("lastTimestamp", l.LastTime).String("message", l.Message).String("advice", string(l.Advice)))
	}
	for _, g := range impact.Groups {
		p.emit(p.newRow("affectedGroup").String("group", g.Group).Partition(g.Topic, g.Partition).Int("offset", g.Offset).String("effect", g.Effect))
	}
	for _, t := range impact.Transactions {
		p.emit(p.newRow("affectedTransaction").Partition(t.Topic, t.Partition).Int("producerId", t.ProducerID).String("state", t.State).
			Int("firstOffset", t.FirstOffset).Int("lastOffset", t.LastOffset).String("effect", t.Effect))
	}
	for _, e := range impact.Events {
		p.emit(p.newRow("event").IntOrNull("timestamp", e.Time).String("kind", e.Kind).String("what", e.What).Strings("subjects", e.Subjects).Int("count", int64(e.Count)))
	}
}

// printReport keeps to two screens of 24 lines.
func (p *Printer) printReport(c *judge.Cluster, impact *judge.Impact) {
	p.printClusterVerdict(c)
	for _, sentence := range c.NotChecked {
		p.Paragraph("  ", "Not checked: "+sentence)
	}
	var worst []judge.Loss
	for _, partition := range c.Partitions {
		worst = append(worst, partition.Losses[:min(1, len(partition.Losses))]...)
	}
	if advice := adviceOf(c); len(advice) > 0 {
		p.Paragraph("  ", "What to do: "+string(advice[0].Advice))
	}
	for _, part := range []struct {
		reportTable
		lines int
		// wrap is for a last column of sentences, which mean something else when they are cut.
		wrap bool
	}{{lossTable(worst, 4), 6, false}, {groupTable(impact), 3, true}, {transactionTable(impact), 2, true}, {eventTable(impact), 7, false}} {
		if part.count == 0 {
			continue
		}
		var columns []table.Column
		for _, title := range part.titles {
			columns = append(columns, table.Column{Title: strings.ToUpper(title), Left: true})
		}
		columns[len(columns)-1].Wrap = part.wrap
		if p.LongTable(columns, min(part.count, part.lines), part.cells); part.count > part.lines {
			p.Paragraph("", fmt.Sprintf("… and %s more; see -o html or -o json.", table.Count(int64(part.count-part.lines))))
		}
	}
}

func lossesOf(c *judge.Cluster) (losses []judge.Loss) {
	for _, p := range c.Partitions {
		losses = append(losses, p.Losses...)
	}
	slices.SortStableFunc(losses, func(a, b judge.Loss) int { return cmp.Compare(b.Verdict, a.Verdict) })
	return losses
}

// adviceOf gives one finding for each piece of advice, the worst first.
func adviceOf(c *judge.Cluster) (findings []finding.Finding) {
	seen := map[finding.Advice]bool{}
	all := c.AllFindings()
	slices.SortStableFunc(all, func(a, b finding.Finding) int { return cmp.Compare(b.Effect, a.Effect) })
	for _, f := range all {
		if !seen[f.Advice] {
			seen[f.Advice], findings = true, append(findings, f)
		}
	}
	return findings
}

func topicPartition(topic string, number int32) string {
	return kafka.TopicPartition{Topic: topic, Number: number}.String()
}

func offsetSpan(first, last int64) string {
	switch {
	case first < 0:
		return "all"
	case last < 0:
		return table.Number(first) + "-?"
	}
	return table.Number(first) + "-" + table.Number(last)
}

// timeSpan leaves out the second date if it equals the first.
func timeSpan(first, last int64) string {
	from, to := table.Time(first, table.SecondsWidth), table.Time(last, table.SecondsWidth)
	switch day, _, _ := strings.Cut(from, " "); {
	case from == to:
		return from
	case first < 0:
		return "before " + to
	case last < 0:
		return "after " + from
	default:
		return from + " to " + strings.TrimPrefix(to, day+" ")
	}
}

// lossTable makes the table of losses, with only its first few columns.
func lossTable(losses []judge.Loss, columns int) reportTable {
	return reportTable{[]string{"Partition", "State", "Offsets", "Written (UTC)", "Cause"}[:columns], len(losses), func(i int) []string {
		l := losses[i]
		return []string{topicPartition(l.Topic, l.Partition), outcomeTexts[l.Verdict].label, offsetSpan(l.FirstOffset, l.LastOffset), timeSpan(l.FirstTime, l.LastTime), string(l.Code)}[:columns]
	}}
}

func groupTable(impact *judge.Impact) reportTable {
	return reportTable{[]string{"Group", "Partition", "Commit", "Effect"}, len(impact.Groups), func(i int) []string {
		g := impact.Groups[i]
		return []string{g.Group, topicPartition(g.Topic, g.Partition), table.Number(g.Offset), g.Effect}
	}}
}

func transactionTable(impact *judge.Impact) reportTable {
	return reportTable{[]string{"Transaction in", "Producer", "Offsets", "State", "Affected"}, len(impact.Transactions), func(i int) []string {
		t := impact.Transactions[i]
		return []string{topicPartition(t.Topic, t.Partition), table.Number(t.ProducerID), offsetSpan(t.FirstOffset, t.LastOffset), t.State, t.Effect}
	}}
}

func eventTable(impact *judge.Impact) reportTable {
	return reportTable{[]string{"Time (UTC)", "Event, latest first"}, len(impact.Events), func(i int) []string {
		e := impact.Events[len(impact.Events)-1-i]
		return []string{table.Time(e.Time, table.SecondsWidth), eventText(e)}
	}}
}

func eventText(e inventory.Event) string {
	text := e.What + ": " + strings.Join(e.Subjects, ", ")
	if more := e.Count - len(e.Subjects); more > 0 {
		text += " and " + table.Count(int64(more)) + " more"
	}
	return text
}
