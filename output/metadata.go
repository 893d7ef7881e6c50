package output

import (
	"fmt"
	"strings"

	"kseg/internal/cluster"
	"kseg/internal/kafka"
	"kseg/internal/replay/metadata"
	"kseg/internal/row"
	"kseg/output/table"
)

// Metadata prints the parts that the topics and cluster commands have in common.
type Metadata struct {
	*Printer
	// changes counts those printed.
	changes int
}

// Change prints one change.
func (m *Metadata) Change(c metadata.Change) error {
	s, label := c.Subject, ""
	switch {
	case s.Kind == metadata.BrokerSubject && s.Name == "":
		label = "cluster default"
	case s.Topic == "":
		label = string(s.Kind) + " " + s.Name
	}
	m.changes++
	return m.change(m.changes-1, change{
		offset: c.Offset, timestamp: c.Timestamp, subjectType: string(s.Kind), subject: s.Name, what: c.What, from: c.From, to: c.To, label: label,
		addFields: func(o row.Object) row.Object {
			id := ""
			if s.TopicID != (kafka.UUID{}) {
				id = s.TopicID.String()
			}
			return o.StringOrNull("topic", s.Topic).StringOrNull("topicId", id).Bool("fromKnown", c.From.Kind != metadata.UnknownValue).
				Bool("sensitive", c.From.Kind == metadata.HiddenValue || c.To.Kind == metadata.HiddenValue)
		},
	})
}

// EndHistory says what span the changes cover.
func (m *Metadata) EndHistory(state *metadata.State) error {
	return m.answer(state, nil, func() {
		m.Section()
		text := "The log holds no changes."
		if state.FirstOffset >= 0 {
			text = fmt.Sprintf("%s from offset %d, %s UTC, on.", table.Counted(int64(m.changes), "change"), state.FirstOffset, table.Time(state.FirstTimestamp, table.SecondsWidth))
		}
		if state.FirstOffset != 0 && state.Offset >= 0 {
			text += " Earlier changes are gone: a snapshot keeps only their result."
		}
		m.Paragraph("", text)
	})
}

// answer prints a result after any warning that it is incomplete, and then its source.
func (m *Metadata) answer(state *metadata.State, rows, tables func()) error {
	m.add(nil, m.EndFindings)
	if state.TooEarly {
		// A table has shown the finding, but a program that reads JSON may ignore its row.
		return m.show(func() { m.Notice(metadata.TooEarlyMessage(state.Earliest)) }, nil)
	}
	m.add(nil, func() { m.incompleteVerdict(state) })
	m.add(rows, tables)
	return m.metadataSource(state)
}

func (p *Printer) incompleteVerdict(state *metadata.State) {
	if state.Incomplete {
		p.Section()
		p.Verdict(table.Red, "INCOMPLETE", "Records of the metadata log are missing, so anything here may be out of date, and more may exist.")
	}
}

func (p *Printer) metadataSource(state *metadata.State) error {
	return p.show(func() {
		p.emit(p.sourceRow(state.Source, state.Offset, state.Timestamp, !state.Incomplete).StringOrNull("clusterId", state.ClusterID).StringOrNull("snapshot", state.Snapshot).
			IntOrNull("firstOffset", state.FirstOffset).IntOrNull("firstTimestamp", state.FirstTimestamp).IntOrNull("committedOffset", state.Committed).
			IntOrNull("openTransaction", state.OpenTransaction).Int("skipped", state.Skipped))
	}, func() {
		p.Section()
		p.Paragraph("", strings.Join(sourceSentences(state), " "))
	})
}

func sourceSentences(state *metadata.State) []string {
	if state.Offset < 0 && state.Snapshot != "" && state.Source.Partition.RequestedFile != nil {
		return []string{"From that one snapshot, whose name does not give its offset."}
	}
	if state.Offset < 0 {
		return []string{fmt.Sprintf("There is no record that early in %s of the metadata log.", copyText(state.Source))}
	}
	asOf := fmt.Sprintf("As of offset %d, %s UTC,", state.Offset, table.Time(state.Timestamp, table.SecondsWidth))
	if state.Source.Partition.RequestedFile != nil && state.FirstOffset < 0 {
		return []string{asOf + " from that one snapshot. The log beside it may have later changes."}
	}
	sentences := []string{fmt.Sprintf("%s in %s of the metadata log.", asOf, copyText(state.Source))}
	if state.EndsBeforeAt {
		sentences = append(sentences, "The log ends there, before the time asked for.")
	}
	own := state.Broker(state.Source.NodeID)
	switch leader := state.Quorum.Leader; {
	case state.ContinuesAfterAt:
	case own != nil && own.Fenced && own.ShuttingDown && len(state.Brokers()) > 1:
		sentences = append(sentences, "That node was shut down, and the cluster may have changed since.")
	case state.Source.Basis != cluster.LeadersCopy && leader >= 0 && state.Source.NodeID >= 0:
		sentences = append(sentences, fmt.Sprintf("Node %d was the leader, and may have later records.", leader))
	}
	if state.Committed < state.Offset {
		sentences = append(sentences, fmt.Sprintf("The answer includes %s, which may not have been committed.", table.Span("offset", state.Committed+1, state.Offset)))
	}
	if state.OpenTransaction >= 0 {
		sentences = append(sentences, fmt.Sprintf("It leaves out the metadata transaction that began at offset %d and has not ended.", state.OpenTransaction))
	}
	if state.Skipped > 0 {
		sentences = append(sentences, fmt.Sprintf("It ignores all or part of %s that kseg could not decode.", table.Counted(state.Skipped, "record")))
	}
	return sentences
}

func (m *Metadata) settingRows(kind string, image *metadata.Image, owner metadata.Resource) {
	for _, setting := range image.Settings(owner) {
		o := m.row(kind).Word("resourceType", owner.Type.String()).String("resource", owner.Name).String("name", setting.Name)
		m.emit(valueField(o, "value", setting.Display()).Bool("sensitive", setting.Sensitive))
	}
}

// settingLines prints settings as they would be typed, which suits names of any length.
func (m *Metadata) settingLines(settings []metadata.Setting) {
	for _, setting := range settings {
		m.Line("  " + table.Fit(setting.Name+"="+valueText(setting.Display()), m.Width-2))
	}
}

// list prints a table that may have too many rows to hold, so cells is called twice
// for each. The cells are raw text. The widest of rank 0 is cut if need be.
func (p *Printer) list(columns []table.Column, count int, cells func(i int) []string) {
	for i := range count {
		for k, cell := range cells(i) {
			columns[k].Width = max(columns[k].Width, len(columns[k].Title), table.Width(table.Printable(cell)))
		}
	}
	for needed, widest := measure(columns); needed > p.Width && widest.Width > len(widest.Title); needed, widest = measure(columns) {
		widest.Width -= max(1, min(needed-p.Width, widest.Width-len(widest.Title))/2)
	}
	table.FitColumns(columns, p.Width)
	heading := table.Heading(columns, 0)
	p.Section()
	p.Line(p.Paint(table.Bold, heading))
	var line table.Row
	for i := range count {
		line.Start(line.Buffer[:0], columns, 0)
		for k, cell := range cells(i) {
			if cell = table.Fit(cell, columns[k].Width); line.Next(table.Width(cell)) {
				line.Buffer = append(line.Buffer, cell...)
			}
		}
		p.Line(strings.TrimRight(string(line.Buffer), " "))
	}
	var dropped []string
	for _, c := range columns {
		if !strings.Contains("  "+heading+"  ", "  "+c.Title+"  ") {
			dropped = append(dropped, strings.ToLower(c.Title))
		}
	}
	if len(dropped) > 0 {
		p.Line(p.Paint(table.Dim, table.Fit("(--width 0 adds: "+strings.Join(dropped, ", ")+")", p.Width)))
	}
}

// measure gives the room that the columns of rank 0 need, and the one that is widest beyond its title.
func measure(columns []table.Column) (needed int, widest *table.Column) {
	needed, widest = -table.ColumnGap, &columns[0]
	for i := range columns {
		if c := &columns[i]; c.Rank == 0 {
			if needed += c.Width + table.ColumnGap; c.Width-len(c.Title) > widest.Width-len(widest.Title) {
				widest = c
			}
		}
	}
	return needed, widest
}
