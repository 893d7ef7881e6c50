package output

import (
	"cmp"
	"fmt"
	"strings"

	"kseg/internal/cluster"
	"kseg/internal/replay/metadata"
	"kseg/internal/row"
	"kseg/output/table"
)

// change is one line of a history: an attribute of a subject, such as a topic's setting, went from one value to another.
type change struct {
	offset, timestamp               int64
	subjectType, subject, attribute string
	from, to                        metadata.Value
	// label, if set, replaces the subject in a table. remark follows the values there.
	label, remark string
	// addFields adds the command's own fields to the row.
	addFields func(row.Object) row.Object
}

// printChange prints the next change of a history.
func (p *Printer) printChange(c change) error {
	p.showBuffered(func() { p.emitChange(c) }, func() { p.printChangeLines(c) })
	// Flushing now and then ends a long history if the pipe was closed.
	if p.changeCount++; p.changeCount%256 == 0 {
		return p.Flush()
	}
	return nil
}

func (p *Printer) emitChange(c change) {
	o := p.newRow("change").IntOrNull("offset", c.offset).IntOrNull("timestamp", c.timestamp).
		Word("subjectType", c.subjectType).String("subject", c.subject).String("what", c.attribute)
	p.emit(c.addFields(addValueField(addValueField(o, "from", c.from), "to", c.to)))
}

func addValueField(o row.Object, name string, v metadata.Value) row.Object {
	if v.Kind == metadata.TextValue {
		return o.String(name, v.Text)
	}
	return o.Null(name)
}

func (p *Printer) printChangeLines(c change) {
	const layout = "%-19s  %8s  "
	if heading := fmt.Sprintf(layout, "TIME (UTC)", "OFFSET") + "CHANGE"; p.Heading != heading {
		p.Section()
		p.Line(p.Paint(table.Bold, heading))
		p.Heading = heading
	}
	text := cmp.Or(c.label, c.subject) + " " + c.attribute + ": "
	if c.from.Kind != metadata.NoValue {
		text += valueText(c.from) + " -> "
	}
	lead := fmt.Sprintf(layout, table.Time(c.timestamp, table.SecondsWidth), table.NumberOrDash(c.offset))
	room := max(p.Width-len(lead), 1)
	for _, line := range table.Wrap(table.Printable(text+valueText(c.to)+" "+c.remark), room) {
		p.Line(lead + table.Fit(line, room))
		lead = strings.Repeat(" ", len(lead))
	}
}

func valueText(v metadata.Value) string {
	switch {
	case v.Kind != metadata.TextValue:
		return [...]string{metadata.NoValue: "(none)", metadata.HiddenValue: "(hidden)", metadata.UnknownValue: "?"}[v.Kind]
	case v.Text == "":
		return "(empty)"
	}
	return v.Text
}

// startSourceRow starts the row that says which replica an answer comes from, and
// the offset and time of its last record.
func (p *Printer) startSourceRow(source cluster.Replica, offset, timestamp int64, complete bool) row.Object {
	return p.newRow("source").Partition(source.Partition.Topic, source.Partition.Number).StringOrNull("dir", source.Partition.Dir).
		IntOrNull("nodeId", int64(source.NodeID)).Word("basis", string(source.Reason)).Int("copies", int64(source.CopyCount)).
		IntOrNull("offset", offset).IntOrNull("timestamp", timestamp).Bool("complete", complete)
}

// replicaText names the replica that an answer comes from, and says why it was chosen.
func replicaText(source cluster.Replica) string {
	text := "the replica"
	if source.NodeID >= 0 {
		text = fmt.Sprintf("node %d's replica", source.NodeID)
	}
	switch source.Reason {
	case cluster.LeadersCopy:
		return text + " (the leader)"
	case cluster.MostAdvanced:
		return fmt.Sprintf("%s (the most advanced of %d)", text, source.CopyCount)
	case cluster.Fallback:
		return text + " (the first choice lacks records that this one has)"
	}
	return text + " (the only one given)"
}
