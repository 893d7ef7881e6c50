package output

import (
	"cmp"
	"fmt"
	"slices"

	"kseg/internal/kafka"
	"kseg/internal/replay/groups"
	"kseg/internal/replay/metadata"
	"kseg/internal/row"
	"kseg/output/table"
)

// Groups prints the answer of the groups command.
type Groups struct {
	*Printer
	// Detailed asks for each group's members and commits in the table too.
	Detailed bool
	// AtPastTime says that the state is not the latest.
	AtPastTime bool
}

// State prints the groups, their members and their commits.
func (v *Groups) State(answer *groups.Answer) error {
	return v.show(func() {
		for _, g := range answer.Groups {
			v.emitGroup(g)
		}
		v.emitSources(answer)
	}, func() { v.printState(answer) })
}

func (v *Groups) emitGroup(g *groups.Group) {
	totals, lag := groups.Sum(g.Commits...), int64(-1)
	if totals.WithoutLag == 0 && len(g.Commits) > 0 {
		lag = totals.Lag
	}
	v.emit(v.newRow("group").String("group", g.Name).Word("groupType", string(g.Type)).Word("state", string(g.State)).
		IntOrNull("epoch", int64(g.Epoch)).Int("members", int64(len(g.Members))).StringOrNull("protocolType", g.ProtocolType).StringOrNull("assignor", g.Assignor).
		IntOrNull("lag", lag).Int("deletedUnread", totals.DeletedUnread).Int("beyondEnd", totals.BeyondEnd).
		Int("pendingCommits", int64(g.PendingCommits)).IntOrNull("lastRebalance", g.LastRebalance).
		IntOrNull("offsetsPartition", int64(g.Source.Partition.Number)).IntOrNull("coordinatorPartition", int64(g.CoordinatorPartition)).Bool("complete", !g.Source.Incomplete))
	for _, m := range g.Members {
		o := v.newRow("member").String("group", g.Name).String("memberId", m.ID).StringOrNull("instanceId", m.InstanceID).
			String("clientId", m.ClientID).String("host", m.Host).IntOrNull("epoch", int64(m.Epoch))
		if m.Assignment == nil {
			v.emit(o.Null("assignment"))
			continue
		}
		names := make([]string, len(m.Assignment))
		for i, p := range m.Assignment {
			names[i] = p.String()
		}
		v.emit(o.Strings("assignment", names))
	}
	for i := range g.Commits {
		v.emitCommit(g, &g.Commits[i])
	}
}

func (v *Groups) emitCommit(g *groups.Group, c *groups.Commit) {
	o := v.newRow("commit").String("group", g.Name).String("topic", c.Topic).Int("partition", int64(c.Number)).Int("offset", c.Offset)
	if g.Type == groups.Share {
		o = o.Null("metadata")
	} else {
		o = o.String("metadata", c.Metadata)
	}
	end, totals := groups.End{LogStart: -1, Offset: -1}, groups.Totals{DeletedUnread: -1, BeyondEnd: -1}
	if c.End != nil {
		end, totals = *c.End, groups.Sum(*c)
	}
	o = o.IntOrNull("commitTimestamp", c.Timestamp).IntOrNull("endOffset", end.Offset).StringOrNull("endOffsetBasis", string(end.Basis)).
		IntOrNull("logStartOffset", end.LogStart).IntOrNull("deletedUnread", totals.DeletedUnread).IntOrNull("beyondEnd", totals.BeyondEnd).Bool("earlierTopic", c.EarlierTopic)
	if lag, known := c.Lag(); known {
		v.emit(o.Int("lag", lag))
	} else {
		v.emit(o.Null("lag"))
	}
}

func (v *Groups) emitSources(answer *groups.Answer) {
	for _, s := range answer.Sources {
		v.emit(v.startSourceRow(s.Replica, s.Offset, s.Timestamp, !s.Incomplete).Bool("stale", s.OutOfSync).IntOrNull("historyFrom", s.AllRecordsSince))
	}
}

// History prints what has happened to the groups.
func (v *Groups) History(answer *groups.Answer) error {
	for i := range answer.Changes {
		if err := v.printChange(groupChange(&answer.Changes[i])); err != nil {
			return err
		}
	}
	return v.show(func() { v.emitSources(answer) }, func() { v.printHistoryEnd(answer) })
}

func numberOrUnknown(n int64) metadata.Value {
	if n < 0 {
		return metadata.Unknown()
	}
	return metadata.Text(table.Number(n))
}

func groupChange(c *groups.Change) change {
	line := change{offset: c.Offset, timestamp: c.Timestamp, subjectType: "group", subject: c.Group, attribute: string(c.Event)}
	switch c.Event {
	case groups.Rebalance:
		if line.to = numberOrUnknown(c.To); c.From >= 0 {
			line.from = numberOrUnknown(c.From)
		}
		if c.SinceLastRebalance >= 0 {
			line.remark = "(" + table.Duration(c.SinceLastRebalance) + " later)"
		}
	case groups.Joined:
		line.to = metadata.Text(c.Member)
	case groups.Left:
		line.from = metadata.Text(c.Member)
	case groups.CommitBackwards, groups.CommitResumed:
		line.from, line.to = metadata.Text(table.Number(c.From)), metadata.Text(table.Number(c.To))
	case groups.CommitRemoved:
		line.from, line.remark = numberOrUnknown(c.From), "(expired or deleted)"
	case groups.Deleted:
		line.from = metadata.Text(c.Group)
	}
	if c.Partition.Number >= 0 {
		line.label = c.Group + " " + c.Partition.String()
	}
	line.addFields = func(o row.Object) row.Object {
		return o.String("group", c.Group).Partition(c.Partition.Topic, c.Partition.Number).IntOrNull("sinceLastMs", c.SinceLastRebalance)
	}
	return line
}

// ResetFile prints a group's commits as kafka-consumer-groups.sh --from-file reads
// them, and counts the lines. It leaves out what that tool would fail on, or apply to another topic.
func (v *Groups) ResetFile(g *groups.Group) (lines int, err error) {
	for _, c := range g.Commits {
		if c.Offset < 0 || c.Number < 0 || !kafka.LegalTopic(c.Topic) {
			v.Notice(fmt.Sprintf("left out the commit of offset %d for %q, which Kafka would refuse", c.Offset, c.TopicPartition))
			continue
		}
		if c.EarlierTopic {
			v.Notice(fmt.Sprintf("left out the commit of offset %d for %q, which would skip records of the present topic", c.Offset, c.TopicPartition))
			continue
		}
		v.buffer = v.writeAndReset(fmt.Appendf(v.buffer[:0], "%s,%d,%d\n", c.Topic, c.Number, c.Offset))
		lines++
	}
	for _, note := range commitWarnings([]*groups.Group{g}) {
		v.Notice("warning: " + note)
	}
	if g.PendingCommits > 0 {
		v.Notice(fmt.Sprintf("left out %d commits of transactions that have not ended", g.PendingCommits))
	}
	return lines, v.Flush()
}

// sortedByLag puts the largest lag first, and keeps the order of the rest.
func sortedByLag[T any](items []T, lag func(T) int64) []T {
	return slices.SortedStableFunc(slices.Values(items), func(a, b T) int { return cmp.Compare(lag(b), lag(a)) })
}
