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

// MetadataChange prints one change of the metadata log.
func (p *Printer) MetadataChange(c metadata.Change) error {
	s, label := c.Subject, ""
	switch {
	case s.Kind == metadata.BrokerSubject && s.Name == "":
		label = "cluster default"
	case s.Topic == "":
		label = string(s.Kind) + " " + s.Name
	}
	return p.printChange(change{
		offset: c.Offset, timestamp: c.Timestamp, subjectType: string(s.Kind), subject: s.Name, attribute: c.What, from: c.From, to: c.To, label: label,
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

// EndMetadataHistory says what span the changes cover.
func (p *Printer) EndMetadataHistory(state *metadata.State) error {
	return p.showMetadataAnswer(state, nil, func() {
		p.Section()
		text := "The log holds no changes."
		if state.FirstOffset >= 0 {
			text = fmt.Sprintf("%s from offset %d, %s UTC, on.", table.CountOf(int64(p.changeCount), "change"), state.FirstOffset, table.Time(state.FirstTimestamp, table.SecondsWidth))
		}
		if state.FirstOffset != 0 && state.Offset >= 0 {
			text += " Earlier changes are gone: a snapshot keeps only their result."
		}
		p.Paragraph("", text)
	})
}

// showMetadataAnswer prints a result after any warning that it is incomplete, and then its source.
func (p *Printer) showMetadataAnswer(state *metadata.State, rows, tables func()) error {
	p.showBuffered(nil, p.EndFindings)
	if state.TooEarly {
		// A table has shown the finding, but a program that reads JSON may ignore its row.
		return p.show(func() { p.Notice(metadata.TooEarlyMessage(state.EarliestStateTime)) }, nil)
	}
	p.showBuffered(nil, func() { p.printIfIncomplete(state) })
	p.showBuffered(rows, tables)
	return p.showMetadataSource(state)
}

func (p *Printer) printIfIncomplete(state *metadata.State) {
	if state.Incomplete {
		p.Section()
		p.Status(table.Red, "INCOMPLETE", "Records of the metadata log are missing, so anything here may be out of date, and more may exist.")
	}
}

// showMetadataSource prints which replica of the metadata log an answer comes from, and up to which offset.
func (p *Printer) showMetadataSource(state *metadata.State) error {
	return p.show(func() {
		p.emit(p.startSourceRow(state.Source, state.Offset, state.Timestamp, !state.Incomplete).StringOrNull("clusterId", state.ClusterID).StringOrNull("snapshot", state.Snapshot).
			IntOrNull("firstOffset", state.FirstOffset).IntOrNull("firstTimestamp", state.FirstTimestamp).IntOrNull("committedOffset", state.CommittedOffset).
			IntOrNull("openTransaction", state.OpenTransactionStart).Int("skipped", state.SkippedRecords))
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
		return []string{fmt.Sprintf("There is no record that early in %s of the metadata log.", replicaText(state.Source))}
	}
	asOf := fmt.Sprintf("As of offset %d, %s UTC,", state.Offset, table.Time(state.Timestamp, table.SecondsWidth))
	if state.Source.Partition.RequestedFile != nil && state.FirstOffset < 0 {
		return []string{asOf + " from that one snapshot. The log beside it may have later changes."}
	}
	sentences := []string{fmt.Sprintf("%s in %s of the metadata log.", asOf, replicaText(state.Source))}
	if state.EndsBeforeAt {
		sentences = append(sentences, "The log ends there, before the time asked for.")
	}
	own := state.Broker(state.Source.NodeID)
	switch leader := state.Quorum.Leader; {
	case state.ContinuesAfterAt:
	case own != nil && own.Fenced && own.ShuttingDown && len(state.Brokers()) > 1:
		sentences = append(sentences, "That node was shut down, and the cluster may have changed since.")
	case state.Source.Reason != cluster.LeadersCopy && leader >= 0 && state.Source.NodeID >= 0:
		sentences = append(sentences, fmt.Sprintf("Node %d was the leader, and may have later records.", leader))
	}
	if state.CommittedOffset < state.Offset {
		sentences = append(sentences, fmt.Sprintf("The answer includes %s, which may not have been committed.", table.Span("offset", state.CommittedOffset+1, state.Offset)))
	}
	if state.OpenTransactionStart >= 0 {
		sentences = append(sentences, fmt.Sprintf("It leaves out the metadata transaction that began at offset %d and has not ended.", state.OpenTransactionStart))
	}
	if state.SkippedRecords > 0 {
		sentences = append(sentences, fmt.Sprintf("It ignores all or part of %s that kseg could not decode.", table.CountOf(state.SkippedRecords, "record")))
	}
	return sentences
}

func (p *Printer) emitConfigs(kind string, image *metadata.Image, owner metadata.Resource) {
	for _, setting := range image.Settings(owner) {
		o := p.newRow(kind).Word("resourceType", owner.Type.String()).String("resource", owner.Name).String("name", setting.Name)
		p.emit(addValueField(o, "value", setting.DisplayValue()).Bool("sensitive", setting.Sensitive))
	}
}

// printSettingLines prints settings as they would be typed, which suits names of any length.
func (p *Printer) printSettingLines(settings []metadata.Setting) {
	for _, setting := range settings {
		p.Line("  " + table.Fit(setting.Name+"="+valueText(setting.DisplayValue()), p.Width-2))
	}
}
