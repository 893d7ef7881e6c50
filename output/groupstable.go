package output

import (
	"cmp"
	"fmt"
	"strings"

	"kseg/internal/cluster"
	"kseg/internal/kafka"
	"kseg/internal/replay/groups"
	"kseg/output/table"
)

func (v *Groups) stateTable(answer *groups.Answer) {
	v.EndFindings()
	switch {
	case v.Detailed:
		for _, g := range answer.Groups {
			v.detail(g)
		}
	case len(answer.Groups) == 0:
		v.Section()
		v.Line("There is no group.")
	default:
		v.overview(answer.Groups)
	}
	v.lagNotes(answer.Groups)
	v.sourceTable(answer)
}

// lagText marks a total that lacks some partitions.
func lagText(g *groups.Group) string {
	total, unknown := g.Lag()
	switch unknown {
	case len(g.Commits):
		return "-"
	case 0:
		return table.Count(total)
	}
	return table.Count(total) + "+"
}

func (v *Groups) overview(all []*groups.Group) {
	lags := make(map[*groups.Group]int64, len(all))
	for _, g := range all {
		lags[g], _ = g.Lag()
	}
	all = byLag(all, func(g *groups.Group) int64 { return lags[g] })
	v.list([]table.Column{
		{Title: "GROUP", Left: true}, {Title: "TYPE", Left: true, Rank: 2}, {Title: "STATE", Left: true}, {Title: "MEMBERS", Rank: 1}, {Title: "LAG"},
		{Title: "LAST COMMIT (UTC)", Left: true, Rank: 3}, {Title: "EPOCH", Rank: 4},
	}, len(all), func(i int) []string {
		g, latest := all[i], int64(-1)
		for k := range g.Commits {
			latest = max(latest, g.Commits[k].Timestamp)
		}
		return []string{
			g.Name, string(g.Type), string(g.State), table.Count(int64(len(g.Members))), lagText(g),
			table.Time(latest, table.SecondsWidth), table.Known(int64(g.Epoch)),
		}
	})
}

func (v *Groups) detail(g *groups.Group) {
	v.Title(table.Fit(cmp.Or(g.Name, `""`), v.Width))
	kind := string(g.Type)
	if g.ProtocolType != "" {
		kind += ", protocol " + table.Printable(strings.TrimSuffix(g.ProtocolType+"/"+g.Assignor, "/"))
	}
	facts := [][2]string{{"Type", kind}, {"State", fmt.Sprintf("%s, with %s", g.State, table.Counted(int64(len(g.Members)), "member"))}}
	if g.LastRebalance >= 0 {
		facts = append(facts, [2]string{"Epoch", fmt.Sprintf("%d, since %s UTC", g.Epoch, table.Time(g.LastRebalance, table.SecondsWidth))})
	}
	if facts = append(facts, [2]string{"Lag", lagText(g)}); g.Pending > 0 {
		facts = append(facts, [2]string{"Pending", table.Counted(int64(g.Pending), "commit") + " in open transactions, not counted; see kseg txn"})
	}
	if v.Facts(facts...); len(g.Commits) > 0 {
		v.commitTable(g)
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

func (v *Groups) commitTable(g *groups.Group) {
	commits := byLag(g.Commits, func(c groups.Commit) int64 {
		lag, _ := c.Lag()
		return lag
	})
	v.list([]table.Column{
		{Title: "TOPIC", Left: true}, {Title: "PARTITION"}, {Title: "OFFSET"}, {Title: "END", Rank: 1}, {Title: "LAG"},
		{Title: "COMMITTED (UTC)", Left: true, Rank: 2}, {Title: "METADATA", Left: true, Rank: 3},
	}, len(commits), func(i int) []string {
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

// lagNotes says where lag is missing, or is not what the cluster would have said.
func (v *Groups) lagNotes(all []*groups.Group) {
	var unknown, beyond int64
	by := map[groups.EndBasis]int64{}
	for _, g := range all {
		for i := range g.Commits {
			c := &g.Commits[i]
			if c.End == nil {
				unknown++
				continue
			}
			if by[c.End.Basis]++; c.Offset > c.End.Offset {
				beyond++
			}
		}
	}
	missing := "Lag is not known for %s, whose partitions are not among the paths."
	if v.Past {
		missing = "Lag is not known for %s: the disks keep only the latest high watermarks."
	}
	var notes []string
	for _, note := range []struct {
		commits int64
		text    string
	}{
		{unknown, missing},
		{by[groups.LogEnd], "For %s, lag is measured to the log's end, since no checkpoint gives the high watermark."},
		{by[groups.StaleReplica], "For %s, lag is measured on a replica that had fallen out of sync, and may be too low."},
		{beyond, "The high watermark lies below %s: its checkpoint is late, or the log has lost records."},
	} {
		if note.commits > 0 {
			notes = append(notes, fmt.Sprintf(note.text, table.Counted(note.commits, "commit")))
		}
	}
	if len(notes) > 0 {
		v.Section()
		v.Paragraph("", strings.Join(notes, " "))
	}
}

// sourceTable says what the answer holds for: log by log if they are few.
func (v *Groups) sourceTable(answer *groups.Answer) {
	const listed = 4
	v.Section()
	if answer.Hole {
		v.Verdict(table.Red, "INCOMPLETE", "Records are missing, so groups and commits may be missing or out of date.")
	}
	latest, leaders := int64(-1), 0
	for _, s := range answer.Sources {
		if latest = max(latest, s.Timestamp); s.Basis == cluster.LeadersCopy {
			leaders++
		}
		if len(answer.Sources) > listed {
			continue
		}
		upTo := "with no record"
		if s.Offset >= 0 {
			upTo = fmt.Sprintf("up to offset %d, %s UTC", s.Offset, table.Time(s.Timestamp, table.SecondsWidth))
		}
		v.Paragraph("", fmt.Sprintf("%s-%d: %s, %s.", s.Partition.Topic, s.Partition.Number, copyText(s.Choice), upTo))
	}
	if len(answer.Sources) > listed {
		v.Paragraph("", fmt.Sprintf("As of %s UTC, from %d logs, %d of them known to be the leader's copy. --group or -o json gives each one's copy and offset.",
			table.Time(latest, table.SecondsWidth), len(answer.Sources), leaders))
	}
}

func sinceRemark(since int64) string {
	if since < 0 {
		return ""
	}
	return "(" + table.Duration(since) + " later)"
}

func (v *Groups) historyEnd(answer *groups.Answer) {
	v.EndFindings()
	events, from := map[groups.Event]int64{}, int64(-1)
	for i := range answer.Changes {
		events[answer.Changes[i].Event]++
	}
	for _, s := range answer.Sources {
		from = max(from, s.HistoryFrom)
	}
	text := fmt.Sprintf("%s, and %s that went backwards.", table.Counted(events[groups.Rebalance], "rebalance"), table.Counted(events[groups.WentBack], "commit"))
	if from >= 0 {
		text += " Of the changes before " + table.Time(from, table.SecondsWidth) + " UTC, the logs have kept only some."
	}
	v.Section()
	v.Paragraph("", text)
	v.sourceTable(answer)
}
