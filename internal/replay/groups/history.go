package groups

import (
	"slices"

	"kseg/internal/kafka"
)

// Event is what happened to a group.
type Event string

// The events.
const (
	Rebalance Event = "rebalance"
	Joined    Event = "joined"
	Left      Event = "left"
	// CommitBackwards is a commit below the one before it.
	CommitBackwards Event = "commit-backwards"
	// CommitRemoved is a commit's tombstone. Kafka does not write whether the commit expired or was deleted.
	CommitRemoved Event = "commit-removed"
	// CommitResumed is the first commit after a removed one, unless that is CommitBackwards.
	CommitResumed Event = "commit-resumed"
	Deleted       Event = "deleted"
)

// Change is one event. A number that is not known, or does not apply, is -1.
type Change struct {
	Event Event
	Group string
	// Offset and Timestamp are those of the record, in the log Source.
	Offset, Timestamp int64
	Source            *Source
	// From and To are a rebalance's epochs, or a commit's offsets.
	From, To int64
	// SinceLastRebalance is the milliseconds from the group's previous rebalance to this one.
	SinceLastRebalance int64
	// Member is who joined or left. Partition is the partition of a commit, and has the Number -1 for other events.
	Member    string
	Partition kafka.TopicPartition
}

func (r *replay) noteChange(c Change) {
	if r.request.History && r.request.wants(c.Group) {
		r.changes = append(r.changes, c)
	}
}

func groupChange(it *item, event Event, group, member string) Change {
	return Change{
		Event: event, Group: group, Offset: it.recordOffset, Timestamp: it.recordTime, From: -1, To: -1, SinceLastRebalance: -1,
		Member: member, Partition: kafka.TopicPartition{Number: -1},
	}
}

// setGroupEpoch sets a group's epoch, and notes a rebalance if that has changed.
func (r *replay) setGroupEpoch(it *item, g *group, epoch int32) {
	// A classic group is written with generation 0 before it has had a member.
	if epoch != g.Epoch && epoch > 0 {
		change := groupChange(it, Rebalance, g.Name, "")
		change.From, change.To = int64(g.Epoch), int64(epoch)
		if g.LastRebalance >= 0 && it.recordTime >= 0 {
			change.SinceLastRebalance = max(0, it.recordTime-g.LastRebalance)
		}
		r.noteChange(change)
		g.LastRebalance = it.recordTime
	}
	g.Epoch = epoch
}

// findOrAddMember notes that the member joined, if it is new.
func (r *replay) findOrAddMember(it *item, g *group, id string) *member {
	if g.members[id] == nil {
		g.members[id] = &member{Member: Member{ID: id}}
		r.noteChange(groupChange(it, Joined, g.Name, id))
	}
	return g.members[id]
}

func (r *replay) removeMember(it *item, g *group, id string) {
	if g.members[id] != nil {
		delete(g.members, id)
		r.noteChange(groupChange(it, Left, g.Name, id))
	}
}

func (r *replay) deleteGroup(it *item, name string) {
	delete(r.groups, name)
	r.noteChange(groupChange(it, Deleted, name, ""))
}

// noteCommitChange notes that a slot's offset changes to to.offset.
func (r *replay) noteCommitChange(event Event, s *slot, to *commitValue, recordTime int64) {
	group, topic, number, _ := splitKey(s.key)
	from := int64(-1)
	if s.hasCommit || s.commitRemoved {
		from = s.offset
	}
	r.noteChange(Change{
		Event: event, Group: group, Offset: to.recordOffset, Timestamp: recordTime, From: from, To: to.offset, SinceLastRebalance: -1,
		Partition: kafka.TopicPartition{Topic: topic, Number: number},
	})
}

// reliableChanges gives the changes, less those that compaction makes unreliable. In the compacted
// part of the log, a member's first record need not be the one with which it joined.
func (r *replay) reliableChanges(source *Source) []Change {
	changes := slices.DeleteFunc(r.changes, func(c Change) bool { return c.Offset < r.afterLastCleaned && (c.Event == Joined || c.Event == Left) })
	for i := range changes {
		c := &changes[i]
		if c.Source = source; c.Event == Rebalance && c.Offset < r.afterLastCleaned && c.To != c.From+1 {
			c.From, c.SinceLastRebalance = -1, -1
		}
	}
	return changes
}
