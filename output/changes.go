package output

import (
	"fmt"
	"strings"

	"kseg/internal/cluster"
	"kseg/internal/replay/metadata"
	"kseg/internal/row"
	"kseg/output/table"
)

// Change is one line of a history.
type Change struct {
	Offset, Timestamp          int64
	SubjectType, Subject, What string
	From, To                   metadata.Value
	// Label stands for the subject in a table, and Remark follows the values there.
	Label, Remark string
	// More, if set, adds fields to the row.
	More func(row.Object) row.Object
}

// History prints changes as they come. The zero value needs only its Printer.
type History struct {
	*Printer
	// Count is the number printed.
	Count int64
}

// Add prints a change.
func (h *History) Add(c Change) error {
	h.add(func() { h.changeRow(c) }, func() { h.changeLines(c) })
	// Flushing now and then ends a long history whose reader has gone.
	if h.Count++; h.Count%256 == 0 {
		return h.Flush()
	}
	return nil
}

func (h *History) changeRow(c Change) {
	o := h.row("change").Known("offset", c.Offset).Known("timestamp", c.Timestamp).
		Word("subjectType", c.SubjectType).String("subject", c.Subject).String("what", c.What)
	if o = valueField(valueField(o, "from", c.From), "to", c.To); c.More != nil {
		o = c.More(o)
	}
	h.emit(o)
}

func valueField(o row.Object, name string, v metadata.Value) row.Object {
	if v.Kind == metadata.TextValue {
		return o.String(name, v.Text)
	}
	return o.Null(name)
}

func (h *History) changeLines(c Change) {
	const layout = "%-19s  %8s  "
	if heading := fmt.Sprintf(layout, "TIME (UTC)", "OFFSET") + "CHANGE"; h.Heading != heading {
		h.Section()
		h.Line(h.Paint(table.Bold, heading))
		h.Heading = heading
	}
	label := c.Label
	if label == "" {
		label = c.Subject
	}
	text := label + " " + c.What + ": "
	if c.From.Kind != metadata.NoValue {
		text += valueText(c.From) + " -> "
	}
	lead := fmt.Sprintf(layout, table.Time(c.Timestamp, table.SecondsWidth), table.Known(c.Offset))
	room := max(h.Width-len(lead), 1)
	for _, line := range table.Wrap(table.Printable(text+valueText(c.To)+" "+c.Remark), room) {
		h.Line(lead + table.Fit(line, room))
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

// sourceRow starts the row that says which copy of a log an answer comes from, and
// the offset and time that it holds for.
func (p *Printer) sourceRow(source cluster.Replica, offset, timestamp int64, complete bool) row.Object {
	return p.row("source").Partition(source.Partition.Topic, source.Partition.Number).Text("dir", source.Partition.Dir).
		Known("nodeId", int64(source.NodeID)).Word("basis", string(source.Basis)).Int("copies", int64(source.Copies)).
		Known("offset", offset).Known("timestamp", timestamp).Bool("complete", complete)
}

// copyText says the same of the copy, to follow "from".
func copyText(source cluster.Replica) string {
	text := "the copy"
	if source.NodeID >= 0 {
		text = fmt.Sprintf("node %d's copy", source.NodeID)
	}
	switch source.Basis {
	case cluster.LeadersCopy:
		return text + " (the leader's)"
	case cluster.MostAdvanced:
		return fmt.Sprintf("%s (the most advanced of %d)", text, source.Copies)
	case cluster.Fallback:
		return text + " (the best copy lacks records that this one has)"
	}
	return text + " (the only one given)"
}
