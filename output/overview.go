package output

import (
	"cmp"
	"fmt"
	"slices"

	"kseg/internal/stats"
	"kseg/output/table"
)

// overviewLine is one partition's line in the table of all partitions for --retention or --cleaner.
type overviewLine struct {
	name string
	node int32
	// sortKey orders the lines, the greatest first.
	sortKey [2]int64
	cells   []string
}

// printPolicyEffects prints in full what retention and the cleaner do to one partition.
func (s *Stats) printPolicyEffects(p *stats.Partition) {
	if len(usedSettings(p)) > 0 {
		s.Line("")
		s.printSettings(p)
	}
	if s.Retention {
		s.Line("")
		s.Paragraph("", retentionText(p))
	}
	if p.Cleaner != nil {
		s.Line("")
		s.Paragraph("", cleanerText(p))
	}
	for _, caveat := range s.takeNewCaveats(p) {
		s.Paragraph("", caveat)
	}
}

// takeNewCaveats returns the sentences on a partition's assumed or overridden settings, without those that it has
// returned before.
func (s *Stats) takeNewCaveats(p *stats.Partition) []string {
	if s.printedCaveats == nil {
		s.printedCaveats = map[string]bool{}
	}
	return slices.DeleteFunc(settingCaveats(p), func(caveat string) bool {
		printed := s.printedCaveats[caveat]
		s.printedCaveats[caveat] = true
		return printed
	})
}

func (s *Stats) keepForOverview(p *stats.Partition) {
	s.pendingCaveats = append(s.pendingCaveats, s.takeNewCaveats(p)...)
	line := overviewLine{name: partitionName(p.Partition), node: p.Partition.NodeID()}
	if p.Retention != nil {
		line.sortKey, line.cells = retentionCells(p)
		s.retentionLines = append(s.retentionLines, line)
	}
	if c := p.Cleaner; c != nil {
		line.sortKey, line.cells = [2]int64{c.UncleanableBytes, c.DirtyBytes}, cleanerCells(p)
		if p.FirstDamage != nil && !c.Due {
			line.sortKey[0] += p.Bytes
		}
		s.cleanerLines = append(s.cleanerLines, line)
	}
}

// retentionCells gives the sortKey and the cells of a partition's line for --retention.
func retentionCells(p *stats.Partition) (weight [2]int64, cells []string) {
	o, stops := p.RetentionOutcome(), "-"
	if o.FirstKept != nil {
		stops = string(o.FirstKept.RetentionDecision)
	}
	r := p.Retention
	limit, source := humanValue(r.Millis.Name, r.Millis.Text), r.Millis.Source
	switch {
	case r.LimitsOff:
		limit, source = cmp.Or(p.Settings.Cleanup.Text, "no policy"), p.Settings.Cleanup.Source
	case r.Bytes.Value < 0:
	case r.Millis.Value < 0:
		limit, source = table.Size(r.Bytes.Value), r.Bytes.Source
	default:
		if limit += ", " + table.Size(r.Bytes.Value); r.Bytes.Source != source {
			source += ", " + r.Bytes.Source
		}
	}
	return [2]int64{o.Blocked, o.DeletedBytes},
		[]string{fmt.Sprintf("%d of %d", o.Deleted, len(p.Segments)), table.Size(o.DeletedBytes), limit, string(source), dashForZero(o.Blocked), stops}
}

func (s *Stats) printOverviews() {
	s.printOverviewTable(s.retentionLines, []table.Column{
		{Title: "DELETES"}, {Title: "FREES"}, {Title: "LIMIT", Left: true}, {Title: "SET BY", Left: true}, {Title: "HELD", Rank: 1}, {Title: "STOPS AT", Left: true, Rank: 2},
	})
	s.printOverviewTable(s.cleanerLines, []table.Column{
		{Title: "DUE", Left: true}, {Title: "REASON", Left: true}, {Title: "RATIO"}, {Title: "DIRTY", Rank: 1}, {Title: "HELD", Rank: 1}, {Title: "OFFSETS", Rank: 2},
	})
	for _, caveat := range s.pendingCaveats {
		s.Section()
		s.Paragraph("", caveat)
	}
}

func (s *Stats) printOverviewTable(lines []overviewLine, columns []table.Column) {
	if len(lines) == 0 {
		return
	}
	slices.SortStableFunc(lines, func(a, b overviewLine) int { return slices.Compare(b.sortKey[:], a.sortKey[:]) })
	columns = append([]table.Column{{Title: "PARTITION", Left: true}}, columns...)
	severalNodes := slices.ContainsFunc(lines, func(line overviewLine) bool { return line.node != lines[0].node })
	if severalNodes {
		columns = slices.Insert(columns, 1, table.Column{Title: "NODE"})
	}
	s.LongTable(columns, len(lines), func(i int) []string {
		cells := []string{lines[i].name}
		if severalNodes {
			cells = append(cells, table.NumberOrDash(int64(lines[i].node)))
		}
		return append(cells, lines[i].cells...)
	})
}
