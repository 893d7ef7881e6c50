package output

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"kseg/internal/broker/settings"
	"kseg/internal/replay/metadata"
	"kseg/output/table"
)

// Topics prints the answer of the topics command.
type Topics struct {
	*Printer
	// Detailed says that there is one topic, whose partitions and settings are printed.
	Detailed bool
	// Partitions are the only ones to show, unless there are none.
	Partitions []int32
}

// Shows reports whether a partition was asked for.
func (v *Topics) Shows(number int32) bool {
	return len(v.Partitions) == 0 || slices.Contains(v.Partitions, number)
}

// PartitionsOf lists a topic's partitions that were asked for.
func (v *Topics) PartitionsOf(t *metadata.Topic) []*metadata.Partition {
	return slices.DeleteFunc(t.Partitions(), func(p *metadata.Partition) bool { return !v.Shows(p.Number) })
}

// State prints some of the state's topics.
func (v *Topics) State(state *metadata.State, topics []*metadata.Topic) error {
	return v.showMetadataAnswer(state, func() { v.emitTopics(state.Image, topics) }, func() { v.printTopics(state, topics) })
}

func (v *Topics) emitTopics(image *metadata.Image, topics []*metadata.Topic) {
	for _, t := range topics {
		v.emit(v.newRow("topic").String("topic", t.Name).Word("topicId", t.ID.String()).
			Int("partitions", int64(t.PartitionCount())).IntOrNull("replicationFactor", int64(t.ReplicationFactor())))
		for _, p := range v.PartitionsOf(t) {
			v.emit(v.newRow("assignment").Partition(t.Name, p.Number).Int("leader", int64(p.Leader)).Int("leaderEpoch", int64(p.LeaderEpoch)).
				Int32s("replicas", p.Replicas).Int32s("isr", p.ISR).Int32s("elr", p.ELR).Int32s("lastKnownElr", p.LastKnownELR).
				Int32s("adding", p.Adding).Int32s("removing", p.Removing).Strings("directories", metadata.IDStrings(p.Directories)))
		}
		v.emitConfigs("config", image, t.Resource())
	}
}

func worstFirst(a, b metadata.Health) int {
	return cmp.Or(cmp.Compare(b.Offline, a.Offline), cmp.Compare(b.UnderReplicated, a.UnderReplicated))
}

type topicHealth struct {
	*metadata.Topic
	health metadata.Health
}

func (v *Topics) printTopics(state *metadata.State, topics []*metadata.Topic) {
	var total metadata.Health
	lines := make([]topicHealth, len(topics))
	for i, t := range topics {
		partitions := v.PartitionsOf(t)
		lines[i], total = topicHealth{t, metadata.Health{}.Add(partitions...)}, total.Add(partitions...)
	}
	switch {
	case len(topics) == 0:
		v.Section()
		v.Paragraph("", "No topics.")
	case v.Detailed:
		v.printHealth(state, 1, total)
		v.printTopicDetail(state.Image, topics[0])
	default:
		v.printHealth(state, len(topics), total)
		slices.SortStableFunc(lines, func(a, b topicHealth) int { return worstFirst(a.health, b.health) })
		v.printTopicList(state.Image, lines)
	}
}

func (v *Topics) printHealth(state *metadata.State, topics int, total metadata.Health) {
	of := fmt.Sprintf("Of %s in %s,", table.CountOf(total.Partitions, "partition"), table.CountOf(int64(topics), "topic"))
	also := fencedText(state.Image)
	if total.Reassigning > 0 {
		also = fmt.Sprintf(" %s being reassigned.", countWithVerb(total.Reassigning)) + also
	}
	if total.Offline+total.UnderReplicated == 0 && state.Incomplete {
		return
	}
	v.Section()
	switch {
	case total.Offline > 0:
		v.Status(table.Red, "OFFLINE", fmt.Sprintf("%s %s without a leader, and %s under-replicated.%s", of, countWithVerb(total.Offline), countWithVerb(total.UnderReplicated), also))
	case total.UnderReplicated > 0:
		v.Status(table.Yellow, "UNDER-REPLICATED", fmt.Sprintf("%s %s under-replicated.%s", of, countWithVerb(total.UnderReplicated), also))
	default:
		v.Status(table.Green, "IN SYNC", of+" none is offline or under-replicated."+also)
	}
}

// countWithVerb is "none is", "1 is" or "2 are".
func countWithVerb(n int64) string {
	switch n {
	case 0:
		return "none is"
	case 1:
		return "1 is"
	}
	return table.Count(n) + " are"
}

func (v *Topics) printTopicList(image *metadata.Image, lines []topicHealth) {
	columns := []table.Column{
		{Title: "TOPIC", Left: true}, {Title: "PARTITIONS"}, {Title: "RF", Rank: 1}, {Title: "OFFLINE"}, {Title: "UNDER-REP"},
		{Title: "POLICY", Left: true, Rank: 3}, {Title: "RETENTION", Left: true, Rank: 2}, {Title: "ID", Left: true, Rank: 4},
	}
	own := func(t *metadata.Topic, name string) string {
		setting, _ := image.Setting(t.Resource(), name)
		return setting.Value
	}
	v.LongTable(columns, len(lines), func(i int) []string {
		t := lines[i]
		return []string{
			t.Name, table.Count(int64(t.PartitionCount())), table.NumberOrDash(int64(t.ReplicationFactor())), dashForZero(t.health.Offline), dashForZero(t.health.UnderReplicated),
			cmp.Or(own(t.Topic, "cleanup.policy"), "-"), cmp.Or(humanValue("retention.ms", own(t.Topic, "retention.ms")), "-"), t.ID.String(),
		}
	})
}

func dashForZero(n int64) string {
	if n == 0 {
		return "-"
	}
	return table.Count(n)
}

func (v *Topics) printTopicDetail(image *metadata.Image, t *metadata.Topic) {
	v.Title(table.Fit(t.Name, v.Width))
	facts := [][2]string{
		{"id", t.ID.String()},
		{"layout", fmt.Sprintf("%s, replication factor %s", table.CountOf(int64(t.PartitionCount()), "partition"), table.NumberOrDash(int64(t.ReplicationFactor())))},
	}
	v.Facts(append(facts, retentionFacts(image, t)...)...)

	partitions := v.PartitionsOf(t)
	slices.SortStableFunc(partitions, func(a, b *metadata.Partition) int {
		return worstFirst(metadata.Health{}.Add(a), metadata.Health{}.Add(b))
	})
	columns := []table.Column{
		{Title: "PARTITION"}, {Title: "LEADER"}, {Title: "EPOCH", Rank: 2}, {Title: "REPLICAS", Left: true}, {Title: "ISR", Left: true},
		{Title: "ELR", Left: true, Rank: 1}, {Title: "STATE", Left: true},
	}
	v.LongTable(columns, len(partitions), func(i int) []string {
		p := partitions[i]
		return []string{
			table.Number(int64(p.Number)), table.NumberOrDash(int64(p.Leader)), table.Number(int64(p.LeaderEpoch)),
			nodesText(p.Replicas), nodesText(p.ISR), nodesText(p.ELR), partitionState(p),
		}
	})
	if own := image.Settings(t.Resource()); len(own) > 0 {
		v.Title("Its own settings")
		v.printSettingLines(own)
	}
}

// retentionFacts give the limits that applied, where the metadata log sets them.
func retentionFacts(image *metadata.Image, t *metadata.Topic) (facts [][2]string) {
	limitsOn := func(node int32) []settings.Origin {
		// A value that a broker would refuse is shown as it is.
		log, _ := settings.Layers{Image: image, Topic: t.Name, Node: node}.Resolve()
		if !log.Cleanup.Value.Delete {
			return []settings.Origin{log.Cleanup.Origin, {}, {}}
		}
		return []settings.Origin{log.Cleanup.Origin, log.RetentionMs.Origin, log.RetentionBytes.Origin}
	}
	for i, usual := range limitsOn(-1) {
		if usual.Name == "" {
			continue
		}
		text := originText(usual)
		if usual.Source == settings.Default {
			text += ", unless server.properties sets it"
		}
		for _, b := range image.Brokers() {
			if own := limitsOn(b.ID)[i]; own.Source == settings.Broker {
				text += fmt.Sprintf("; %s on broker %d", humanValue(own.Name, own.Text), b.ID)
			}
		}
		facts = append(facts, [2]string{usual.Name, table.Printable(text)})
	}
	return facts
}

func nodesText(nodes []int32) string { return cmp.Or(metadata.JoinNodes(nodes), "-") }

func partitionState(p *metadata.Partition) string {
	var words []string
	if p.Offline() {
		words = append(words, "offline")
	} else if p.UnderReplicated() {
		words = append(words, "under-replicated")
	}
	if len(p.Adding) > 0 {
		words = append(words, "adding "+nodesText(p.Adding))
	}
	if len(p.Removing) > 0 {
		words = append(words, "removing "+nodesText(p.Removing))
	}
	return cmp.Or(strings.Join(words, ", "), "in sync")
}
