package output

import (
	"cmp"
	"fmt"
	"strings"

	"kseg/internal/cluster"
	"kseg/internal/finding"
	"kseg/internal/kafka"
	"kseg/internal/replay/groups"
	"kseg/output/table"
)

func (v *Groups) printState(answer *groups.Answer) {
	v.EndFindings()
	switch {
	case v.Detailed:
		for _, g := range answer.Groups {
			v.printDetail(g)
		}
	case len(answer.Groups) == 0:
		v.Section()
		v.Line("There is no group.")
	default:
		v.printOverview(answer.Groups)
	}
	v.printLagNotes(answer.Groups)
	v.printSources(answer)
}

// lagText puts a + after a total that leaves out some commits.
func lagText(g *groups.Group) string {
	totals := groups.Sum(g.Commits...)
	switch totals.WithoutLag {
	case int64(len(g.Commits)):
		return "-"
	case 0:
		return table.Count(totals.Lag)
	}
	return table.Count(totals.Lag) + "+"
}

// problemText says what is wrong with some commits, or is empty.
func problemText(misplaced bool, commits ...groups.Commit) string {
	var problems []string
	if misplaced {
		problems = append(problems, "wrong partition")
	}
	totals := groups.Sum(commits...)
	if totals.DeletedUnread > 0 {
		problems = append(problems, table.Count(totals.DeletedUnread)+" deleted unread")
	}
	if totals.BeyondEnd > 0 {
		problems = append(problems, table.Count(totals.BeyondEnd)+" beyond the end")
	}
	if totals.EarlierTopic > 0 {
		problems = append(problems, "earlier topic")
	}
	return strings.Join(problems, ", ")
}

// printWithProblems prints a table, with a last column that appears only if a row has a problem.
func (v *Groups) printWithProblems(columns []table.Column, count int, problem func(i int) string, cells func(i int) []string) {
	for i := range count {
		if problem(i) != "" {
			v.LongTable(append(columns, table.Column{Title: "PROBLEM", Left: true}), count, func(i int) []string { return append(cells(i), problem(i)) })
			return
		}
	}
	v.LongTable(columns, count, cells)
}

func (v *Groups) printOverview(all []*groups.Group) {
	lags := make(map[*groups.Group]int64, len(all))
	for _, g := range all {
		lags[g] = groups.Sum(g.Commits...).Lag
	}
	all = sortedByLag(all, func(g *groups.Group) int64 { return lags[g] })
	v.printWithProblems([]table.Column{
		{Title: "GROUP", Left: true}, {Title: "TYPE", Left: true, Rank: 2}, {Title: "STATE", Left: true}, {Title: "MEMBERS", Rank: 1}, {Title: "LAG"},
		{Title: "LAST COMMIT (UTC)", Left: true, Rank: 3}, {Title: "EPOCH", Rank: 4},
	}, len(all), func(i int) string { return problemText(all[i].Misplaced(), all[i].Commits...) }, func(i int) []string {
		g, latest := all[i], int64(-1)
		for k := range g.Commits {
			latest = max(latest, g.Commits[k].Timestamp)
		}
		return []string{
			g.Name, string(g.Type), string(g.State), table.Count(int64(len(g.Members))), lagText(g),
			table.Time(latest, table.SecondsWidth), table.NumberOrDash(int64(g.Epoch)),
		}
	})
}

func (v *Groups) printDetail(g *groups.Group) {
	v.Title(table.Fit(cmp.Or(g.Name, `""`), v.Width))
	kind := string(g.Type)
	if g.ProtocolType != "" {
		kind += ", protocol " + table.Printable(strings.TrimSuffix(g.ProtocolType+"/"+g.Assignor, "/"))
	}
	facts := [][2]string{{"Type", kind}, {"State", fmt.Sprintf("%s, with %s", g.State, table.CountOf(int64(len(g.Members)), "member"))}}
	if g.Misplaced() {
		facts = append(facts, [2]string{"Problem", fmt.Sprintf("in partition %d, but the coordinator looks in partition %d", g.Source.Partition.Number, g.CoordinatorPartition)})
	}
	if g.LastRebalance >= 0 {
		facts = append(facts, [2]string{"Epoch", fmt.Sprintf("%d, since %s UTC", g.Epoch, table.Time(g.LastRebalance, table.SecondsWidth))})
	}
	if facts = append(facts, [2]string{"Lag", lagText(g)}); g.PendingCommits > 0 {
		facts = append(facts, [2]string{"Pending", table.CountOf(int64(g.PendingCommits), "commit") + " in open transactions, not counted; see kseg txn"})
	}
	if v.Facts(facts...); len(g.Commits) > 0 {
		v.printCommits(g)
	}
	room := v.Width - len("  Instance  ")
	for _, m := range g.Members {
		v.Section()
		facts = [][2]string{{"Member", table.Fit(m.ID, room)}}
		if m.InstanceID != "" {
			facts = append(facts, [2]string{"Instance", table.Fit(m.InstanceID, room)})
		}
		v.Facts(append(facts, [2]string{"Client", table.Fit(m.ClientID, room) + " at " + table.Printable(m.Host)}, [2]string{"Assigned", assignmentText(m.Assignment, room)})...)
	}
}

func assignmentText(assignment []kafka.TopicPartition, room int) string {
	if assignment == nil {
		return "in the client's own format"
	}
	var text strings.Builder
	for i, p := range assignment {
		switch {
		case i == 0:
			text.WriteString(table.Fit(p.Topic, room))
		case p.Topic != assignment[i-1].Topic:
			text.WriteString("; " + table.Fit(p.Topic, room))
		default:
			text.WriteByte(',')
		}
		fmt.Fprintf(&text, " %d", p.Number)
	}
	return cmp.Or(text.String(), "nothing")
}

func (v *Groups) printCommits(g *groups.Group) {
	commits := sortedByLag(g.Commits, func(c groups.Commit) int64 {
		lag, _ := c.Lag()
		return lag
	})
	v.printWithProblems([]table.Column{
		{Title: "TOPIC", Left: true}, {Title: "PARTITION"}, {Title: "OFFSET"}, {Title: "END", Rank: 1}, {Title: "LAG"},
		{Title: "COMMITTED (UTC)", Left: true, Rank: 2}, {Title: "METADATA", Left: true, Rank: 3},
	}, len(commits), func(i int) string { return problemText(false, commits[i]) }, func(i int) []string {
		c, end, lagged := &commits[i], "-", "-"
		if c.End != nil {
			end = table.Number(c.End.Offset)
		}
		if lag, known := c.Lag(); known {
			lagged = table.Count(lag)
		}
		return []string{c.Topic, table.Number(int64(c.Number)), table.Number(c.Offset), end, lagged, table.Time(c.Timestamp, table.SecondsWidth), c.Metadata}
	})
}

// commitWarnings explains each problem that problemText names for a commit.
func commitWarnings(all []*groups.Group) (warnings []string) {
	warn := func(format string, amount func(groups.Totals) int64, unit string) {
		var total int64
		var names []string
		for _, g := range all {
			if n := amount(groups.Sum(g.Commits...)); n > 0 {
				total, names = total+n, append(names, table.Printable(g.Name))
			}
		}
		if total > 0 {
			warnings = append(warnings, fmt.Sprintf(format, finding.JoinFirst(names, 3), table.CountOf(total, unit)))
		}
	}
	warn("Kafka deleted %[2]s that %[1]s had not read. A consumer whose commit is below the log start offset is reset by auto.offset.reset.",
		func(t groups.Totals) int64 { return t.DeletedUnread }, "record")
	warn("Commits of %s are %s beyond the log's end. The log has lost records, or this is an old copy. Consumers will be reset, or will skip new records.",
		func(t groups.Totals) int64 { return t.BeyondEnd }, "offset")
	warn("For %[2]s, %[1]s committed to an earlier topic of the same name. Those offsets do not apply to the present topic.",
		func(t groups.Totals) int64 { return t.EarlierTopic }, "partition")
	return warnings
}

// printLagNotes says where lag is missing, or is not what the cluster would have said.
func (v *Groups) printLagNotes(all []*groups.Group) {
	// A commit without an end counts under the empty basis.
	commits := map[groups.EndBasis]int64{}
	for _, g := range all {
		for i := range g.Commits {
			if c := &g.Commits[i]; c.End != nil {
				commits[c.End.Basis]++
			} else if !c.EarlierTopic {
				commits[""]++
			}
		}
	}
	missing := "Lag is not known for %s, whose partitions are not among the paths."
	if v.AtPastTime {
		missing = "Lag is not known for %s: the disks keep only the latest high watermarks."
	}
	notes := commitWarnings(all)
	add := func(basis groups.EndBasis, format string) {
		if commits[basis] > 0 {
			notes = append(notes, fmt.Sprintf(format, table.CountOf(commits[basis], "commit")))
		}
	}
	add("", missing)
	add(groups.LogEnd, "For %s, lag is measured to the log's end, since the checkpointed high watermark is missing or out of date.")
	add(groups.StaleReplica, "For %s, lag is measured on a replica that had fallen out of sync, and may be too low.")
	for _, note := range notes {
		v.Section()
		v.Paragraph("", note)
	}
}

// printSources says how recent the answer is: for each log, if there are few.
func (v *Groups) printSources(answer *groups.Answer) {
	const listed = 4
	v.Section()
	if answer.Incomplete {
		v.Status(table.Red, "INCOMPLETE", "Records are missing, so groups and commits may be missing or out of date.")
	}
	latest, leaders := int64(-1), 0
	for _, s := range answer.Sources {
		if latest = max(latest, s.Timestamp); s.Reason == cluster.LeadersCopy {
			leaders++
		}
		if len(answer.Sources) > listed {
			continue
		}
		upTo := "with no record"
		if s.Offset >= 0 {
			upTo = fmt.Sprintf("up to offset %d, %s UTC", s.Offset, table.Time(s.Timestamp, table.SecondsWidth))
		}
		v.Paragraph("", fmt.Sprintf("%s-%d: %s, %s.", s.Partition.Topic, s.Partition.Number, replicaText(s.Replica), upTo))
	}
	if len(answer.Sources) > listed {
		v.Paragraph("", fmt.Sprintf("As of %s UTC, from %d logs, %d of them known to be the leader's replica. --group or -o json gives each log's replica and offset.",
			table.Time(latest, table.SecondsWidth), len(answer.Sources), leaders))
	}
}

func (v *Groups) printHistoryEnd(answer *groups.Answer) {
	v.EndFindings()
	events, from := map[groups.Event]int64{}, int64(-1)
	for i := range answer.Changes {
		events[answer.Changes[i].Event]++
	}
	for _, s := range answer.Sources {
		from = max(from, s.AllRecordsSince)
	}
	text := fmt.Sprintf("%s, %s that went backwards, and %s that expired or were deleted.", table.CountOf(events[groups.Rebalance], "rebalance"),
		table.CountOf(events[groups.CommitBackwards], "commit"), table.Count(events[groups.CommitRemoved]))
	if from >= 0 {
		text += " Some changes before " + table.Time(from, table.SecondsWidth) + " UTC are no longer in the logs."
	}
	v.Section()
	v.Paragraph("", text)
	v.printSources(answer)
}
