package judge

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"kseg/decode/schema"
	"kseg/internal/cluster"
	"kseg/internal/finding"
	"kseg/internal/inventory"
	"kseg/internal/kafka"
	"kseg/internal/replay/txn"
)

// Impact is what the losses mean for clients, and what led up to them.
type Impact struct {
	Groups       []AffectedGroup
	Transactions []AffectedTransaction
	// Events are in order of time.
	Events []inventory.Event
}

// AffectedGroup is a commit, and a phrase on what happens to it.
type AffectedGroup struct {
	inventory.Commit
	Effect string
}

// AffectedTransaction is a transaction, and a phrase on what happens to it.
type AffectedTransaction struct {
	inventory.Transaction
	Effect string
}

// Impact takes each partition's clients from the node that has its best copy.
func (c *Cluster) Impact() (*Impact, error) {
	impact := &Impact{Events: slices.Clone(c.newestMetadata.Events)}
	partitions := map[kafka.TopicPartition]*Partition{}
	for _, p := range c.Partitions {
		if len(p.Replicas) > 0 && (p.assignment != nil || partitions[p.TopicPartition] == nil) {
			partitions[p.TopicPartition] = p
		}
	}
	for _, n := range c.Nodes {
		clients, err := n.Clients()
		if err != nil {
			return nil, err
		}
		if clients.Commits, err = n.appendCommits(clients.Commits); err != nil {
			return nil, err
		}
		impact.addClients(n, clients, partitions)
	}
	var writes []inventory.Event
	for _, n := range slices.SortedStableFunc(slices.Values(c.Nodes), func(a, b *Node) int { return cmp.Compare(a.LastWrite, b.LastWrite) }) {
		what := "last write"
		if n.Running {
			what = "last write seen, still running"
		}
		if n.LastWrite >= 0 {
			writes = inventory.AddEvent(writes, n.LastWrite, "last-write", what, fmt.Sprintf("node %d", n.ID))
		}
	}
	impact.Events = append(impact.Events, writes...)
	slices.SortStableFunc(impact.Events, func(a, b inventory.Event) int { return cmp.Compare(a.Time, b.Time) })
	slices.SortFunc(impact.Groups, func(a, b AffectedGroup) int {
		return cmp.Or(strings.Compare(a.Group, b.Group), strings.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition))
	})
	// A transaction that loses only a part comes before those that are lost whole.
	slices.SortStableFunc(impact.Transactions, func(a, b AffectedTransaction) int { return strings.Compare(b.Effect, a.Effect) })
	return impact, nil
}

// appendCommits appends the commits in the node's replicas of __consumer_offsets.
func (n *Node) appendCommits(commits []inventory.Commit) ([]inventory.Commit, error) {
	summary, err := n.Logs()
	if summary == nil {
		return commits, err
	}
	for _, r := range n.Replicas {
		for _, c := range summary.Logs[n.LocalPath(r.Dir)].Commits {
			if c.Producer == nil && !r.Stray {
				commits = append(commits, inventory.Commit{Group: c.Group, Coordinator: r.Partition, Topic: c.Topic, Partition: c.Number, Offset: c.Offset})
			}
		}
	}
	return commits, nil
}

func (impact *Impact) addClients(n *Node, clients *inventory.Clients, partitions map[kafka.TopicPartition]*Partition) {
	find := func(topic string, number int32) *Partition {
		return partitions[kafka.TopicPartition{Topic: topic, Number: number}]
	}
	isBest := func(p *Partition) bool { return p != nil && p.Replicas[0].Node == n }
	for _, commit := range clients.Commits {
		if log := find(string(schema.Offsets), commit.Coordinator); isBest(log) {
			if effect := effectOnCommit(commit.Offset, find(commit.Topic, commit.Partition), log); effect != "" {
				impact.Groups = append(impact.Groups, AffectedGroup{commit, effect})
			}
		}
	}
	for _, t := range clients.Transactions {
		if p := find(t.Topic, t.Partition); isBest(p) {
			if effect := cmp.Or(effectOnTransaction(t, p.offsetsAtRisk()), p.effectOfHang(t)); effect != "" {
				impact.Transactions = append(impact.Transactions, AffectedTransaction{t, effect})
			}
		}
	}
	for _, number := range slices.Sorted(maps.Keys(clients.Events)) {
		if isBest(find(string(schema.Offsets), number)) {
			impact.Events = append(impact.Events, clients.Events[number]...)
		}
	}
}

// offsetsAtRisk is the offsets of the best copy's history that consumers may not get.
func (p *Partition) offsetsAtRisk() cluster.Ranges {
	var all []cluster.Range
	for _, loss := range p.Losses {
		if loss.Verdict > Doubtful && loss.Code != finding.ReplicaDiverged {
			all = append(all, loss.Offsets...)
		}
	}
	return cluster.Union(all...)
}

// effectOnCommit is the phrase for a commit at an offset of p, which log holds, or empty.
func effectOnCommit(offset int64, p, log *Partition) string {
	var effects []string
	if p != nil {
		at := p.offsetsAtRisk()
		if unread := at.Within(offset, p.End).Count(); unread > 0 {
			effects = append(effects, fmt.Sprintf("may miss %d unread", unread))
		}
		if offset > p.End || len(at) > 0 && at[len(at)-1].End == p.End && offset > at[len(at)-1].First {
			effects = append(effects, "may lie past the end")
		}
	}
	if log.Verdict >= Lost {
		effects = append(effects, "may lose this commit")
	}
	return strings.Join(effects, "; ")
}

func (p *Partition) effectOfHang(t inventory.Transaction) string {
	for _, loss := range p.Losses {
		if (loss.Code == finding.TransactionHangs || loss.Code == finding.MarkerMissing) && loss.LastOffset == t.LastOffset {
			return "it hangs, so read_committed consumers stop there"
		}
	}
	return ""
}

// effectOnTransaction says what a transaction loses with the offsets at, or is empty.
func effectOnTransaction(t inventory.Transaction, at cluster.Ranges) string {
	switch count := at.Within(t.FirstOffset, t.LastOffset+1).Count(); {
	case count == 0:
		return ""
	case count > t.LastOffset-t.FirstOffset:
		return "all of it"
	case t.State != string(txn.Open) && len(at.Within(t.LastOffset, t.LastOffset+1)) > 0:
		return "its marker, so it would be open again"
	}
	return "some of its records"
}
