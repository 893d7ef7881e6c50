package agree

import (
	"fmt"
	"maps"
	"slices"

	"kseg/decode/schema"
	"kseg/internal/finding"
	"kseg/internal/kafka"
	"kseg/internal/replay/groups"
	"kseg/internal/sidefile"
	"kseg/internal/store"
)

// listedGroups is how many groups a message names.
const listedGroups = 4

type groupCommit struct {
	group *groups.Group
	groups.Commit
}

// checkCommits finds the commits beyond the end of a log. A consumer commits only what it has read.
func (n *node) checkCommits() (found []Disagreement) {
	beyond := map[kafka.TopicPartition][]groupCommit{}
	for _, g := range n.groups {
		for _, c := range g.Commits {
			if end, known := n.endOf(c.TopicPartition); known && c.Offset > end && !c.EarlierTopic {
				beyond[c.TopicPartition] = append(beyond[c.TopicPartition], groupCommit{g, c})
			}
		}
	}
	for _, name := range slices.SortedFunc(maps.Keys(beyond), kafka.TopicPartition.Compare) {
		found = append(found, n.describeCommits(name, beyond[name]))
	}
	return found
}

// endOf is the offset that a partition's next record gets.
func (n *node) endOf(name kafka.TopicPartition) (end int64, known bool) {
	log := n.byName[name]
	if !log.Loads {
		return 0, n.startsEmpty(name)
	}
	return max(log.End, log.Checkpointed(sidefile.LogStartOffsets)), n.hasLatest(name)
}

func (n *node) describeCommits(name kafka.TopicPartition, commits []groupCommit) (d Disagreement) {
	end, _ := n.endOf(name)
	highest, shared := end, false
	var list []string
	for _, c := range commits {
		coordinator := c.group.Source.Partition
		highest, shared = max(highest, c.Offset), shared || !n.onlyReplica(coordinator.Name())
		list = append(list, fmt.Sprintf("%q at %d", c.group.Name, c.Offset))
		reason := "New commits move groups back to the end of a log that has lost records."
		d.Fixes = append(d.Fixes, Fix{Log: n.byName[coordinator.Name()], Records: []schema.Record{c.MovedTo(c.group.Name, end)}, Reason: reason})
	}
	dir := store.Join(n.forecast.Dirs[0], name.String())
	if log, exists := n.byName[name]; exists {
		dir = log.Dir
	}
	message := fmt.Sprintf("The log ends at offset %d, but groups have committed beyond that: %s. So records are lost, and these "+
		"groups would skip the new records that get those offsets.", end, finding.FirstOf(list, listedGroups))
	f := finding.New(finding.CommitBeyondEnd, dir, message).Offsets(end, highest-1)
	f.Topic, f.Partition = name.Topic, name.Number
	switch {
	case !n.onlyReplica(name):
		f, d.Fixes = f.With(finding.OtherReplicas), nil
	case shared:
		f, d.Fixes = f.With(finding.CannotAppend), nil
	}
	d.Findings = []finding.Finding{f}
	return d
}
