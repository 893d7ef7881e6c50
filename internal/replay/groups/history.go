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
	// WentBack is a commit below the one before it.
	WentBack Event = "commit-backwards"
	Deleted  Event = "deleted"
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
	// Since is the time from the rebalance before, in milliseconds.
	Since int64
	// Member is who joined or left, and Partition where a commit went back.
	Member    string
	Partition kafka.TopicPartition
}

func (r *replay) note(it *item, event Event, g *group, member string) {
	if r.request.History {
		r.changes = append(r.changes, Change{
			Event: event, Group: g.name, Offset: it.record, Timestamp: it.written, From: -1, To: -1, Since: -1, Member: member,
		})
	}
}

func (r *replay) rebalance(it *item, g *group, epoch int32) {
	if epoch == g.epoch {
		return
	}
	// A classic group is written with generation 0 before it has had a member.
	if epoch > 0 {
		if r.note(it, Rebalance, g, ""); r.request.History {
			change := &r.changes[len(r.changes)-1]
			if change.From, change.To = int64(g.epoch), int64(epoch); g.rebalanced >= 0 && it.written >= 0 {
				change.Since = max(0, it.written-g.rebalanced)
			}
		}
		g.rebalanced = it.written
	}
	g.epoch = epoch
}

// join gives a group's member, who is new if the group lacks one of that id.
func (r *replay) join(it *item, g *group, id string) *member {
	if g.members[id] == nil {
		g.members[id] = &member{Member: Member{ID: id}}
		r.note(it, Joined, g, id)
	}
	return g.members[id]
}

func (r *replay) leave(it *item, g *group, id string) {
	if g.members[id] != nil {
		delete(g.members, id)
		r.note(it, Left, g, id)
	}
}

func (r *replay) remove(it *item, g *group) {
	delete(r.groups, g.name)
	r.note(it, Deleted, g, "")
}

func (r *replay) wentBack(s *slot, to *position, written int64) {
	group, topic, number, _ := splitKey(s.key)
	r.changes = append(r.changes, Change{
		Event: WentBack, Group: group, Offset: to.record, Timestamp: written, From: s.offset, To: to.offset, Since: -1,
		Partition: kafka.TopicPartition{Topic: topic, Number: number},
	})
}

// history leaves out what the records that the cleaner has spared only seem to
// say: among them, a member's first record need not be the one of its joining.
func (r *replay) history(source *Source) []Change {
	changes := slices.DeleteFunc(r.changes, func(c Change) bool { return c.Offset < r.lastCleaned && (c.Event == Joined || c.Event == Left) })
	for i := range changes {
		c := &changes[i]
		if c.Source = source; c.Event == Rebalance && c.Offset < r.lastCleaned && c.To != c.From+1 {
			c.From, c.Since = -1, -1
		}
	}
	return changes
}
