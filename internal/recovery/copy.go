package recovery

import (
	"math"
	"slices"

	"kseg/internal/cluster"
	"kseg/internal/inventory"
	"kseg/internal/kafka"
	"kseg/internal/logdir"
)

// Copy is a partition's directory on one node.
type Copy struct {
	*inventory.Replica
	Node *inventory.Node
	// DivergesAt is the offset from which it differs from the leader's, or -1.
	DivergesAt int64
	// Gives are the segments that fill holes of the leader's copy.
	Gives []*logdir.Segment

	// id is zero if it has no valid topic id.
	id kafka.UUID
}

func newCopy(n *inventory.Node, r *inventory.Replica) *Copy {
	// repair writes a file that cannot be parsed anew.
	id, _ := kafka.ParseUUID(r.TopicID)
	return &Copy{Replica: r, Node: n, DivergesAt: -1, id: id}
}

// HasFault reports whether records of the copy are damaged or missing.
func (c *Copy) HasFault() bool { return c.Damaged || len(c.Holes.Minus(c.Unconfirmed)) > 0 }

// standing prefers the former leader only if it has no hole, so that the inventories alone tell which holes need filling.
func (c *Copy) standing(leader int32) cluster.Standing {
	s := cluster.Standing{End: c.End, Unreadable: c.Holes.Count(), LogStart: c.CheckpointedStart, HighWatermark: c.HighWatermark, FirstOffset: math.MaxInt64}
	if s.Leads = c.Node.ID == leader && len(c.Holes) == 0; c.Damaged {
		s.Unreadable++
	}
	if len(c.Segments) > 0 {
		s.FirstOffset = c.Segments[0].Base
	}
	return s
}

func rank(copies []*Copy, leader int32) {
	slices.SortStableFunc(copies, func(a, b *Copy) int { return a.standing(leader).Compare(b.standing(leader)) })
}

// divergingOffset compares batches too, where both disks were given.
func divergingOffset(leader, c *Copy) (offset int64, diverged bool) {
	if leader.Source != nil && c.Source != nil {
		return cluster.DivergingOffset(leader.Source, c.Source)
	}
	offset, diverged = inventory.DivergingOffset(leader.Replica, c.Replica)
	// Within one epoch, nothing says where two logs began to differ.
	if diverged && leader.Epochs.At(offset) == c.Epochs.At(offset) {
		return c.Segments[0].Base, true
	}
	if diverged || c.End.Offset <= leader.End.Offset {
		return offset, diverged
	}
	// The leader has begun a later epoch where this copy went on in its own.
	return leader.End.Offset, true
}

func (c *Copy) hasRecords() bool { return c.End.Offset > c.Segments[0].Base }

// AgreedEnd is the offset up to which the copy has the leader's history.
func (c *Copy) AgreedEnd() int64 {
	if c.DivergesAt >= 0 {
		return c.DivergesAt
	}
	return c.End.Offset
}

// Holds is the offsets that the copy can give.
func (c *Copy) Holds() cluster.Ranges { return c.HoldsBelow(c.AgreedEnd()) }
