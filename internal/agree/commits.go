package agree

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"kseg/internal/finding"
	"kseg/internal/kafka"
	"kseg/internal/replay/groups"
	"kseg/internal/replay/txn"
)

// maxListedGroups is how many groups a message names.
const maxListedGroups = 4

// groupCommit is a group's committed offset, and the partition of __consumer_offsets that holds it.
type groupCommit struct {
	coordinator kafka.TopicPartition
	groups.Position
}

// addCommits keeps the commits beyond the end of a log. A consumer commits only what it has read.
func (c *comparison) addCommits(coordinator kafka.TopicPartition, commits []groups.Position) {
	for _, commit := range commits {
		switch l, known := c.leader(commit.TopicPartition); {
		case !known || commit.Offset <= l.End:
		case l.RunningAt > 0:
			c.skippedWhileRunning = true
		default:
			c.commitsBeyondEnd = append(c.commitsBeyondEnd, groupCommit{coordinator, commit})
		}
	}
}

// checkCommits gives a disagreement for each log that has commits beyond its end. A commit in an open transaction
// counts only if that transaction will commit.
func (c *comparison) checkCommits(producers []*txn.Disagreement) (found []Disagreement) {
	committed := map[int64]bool{}
	for _, d := range producers {
		committed[d.ProducerID] = slices.ContainsFunc(d.Open, func(t txn.Unfinished) bool { return t.State == txn.Committed })
	}
	beyond := map[kafka.TopicPartition][]groupCommit{}
	for _, commit := range c.commitsBeyondEnd {
		if id := commit.Producer; id == nil || committed[*id] || c.transactions.IsCommitting(*id) {
			others := slices.DeleteFunc(beyond[commit.TopicPartition], func(earlier groupCommit) bool { return earlier.Group == commit.Group })
			beyond[commit.TopicPartition] = append(others, commit)
		}
	}
	for _, name := range slices.SortedFunc(maps.Keys(beyond), kafka.TopicPartition.Compare) {
		slices.SortFunc(beyond[name], func(a, b groupCommit) int { return strings.Compare(a.Group, b.Group) })
		found = append(found, c.describeCommits(name, beyond[name]))
	}
	return found
}

func (c *comparison) describeCommits(name kafka.TopicPartition, commits []groupCommit) (d Disagreement) {
	l, _ := c.leader(name)
	highest, shared := l.End, l.Others
	var list []string
	for _, commit := range commits {
		highest, shared = max(highest, commit.Offset), max(shared, c.otherReplicasOf(commit.coordinator))
		list = append(list, fmt.Sprintf("%q at %d", commit.Group, commit.Offset))
		reason := "New commits move groups back to the end of a log that has lost records."
		d.Fixes = append(d.Fixes, c.newRecordFix(commit.coordinator, commit.RecordMovingTo(l.End, c.now), reason))
	}
	message := fmt.Sprintf("The log ends at offset %d, but groups have committed beyond that: %s. So records are lost, and these "+
		"groups would skip the new records that get those offsets.", l.End, finding.JoinFirst(list, maxListedGroups))
	f := finding.New(finding.CommitBeyondEnd, l.Dir, message).Offsets(l.End, highest-1).InPartition(name)
	if shared > NoOtherReplicas && !c.ofCluster {
		d.Fixes = nil
	}
	d.Findings = []finding.Finding{f.WithIf(shared > NoOtherReplicas, l.Others.condition(shared))}
	return d
}
