package inventory

import (
	"math"

	"kseg/internal/cluster"
	"kseg/internal/epoch"
)

// Copy is a node's replica, compared with the best replica of its partition.
type Copy struct {
	*Replica
	Node *Node
	// DivergesAt is the first offset at which it has another record than the best replica, or -1.
	DivergesAt int64
}

// NewCopy makes a Copy that has not diverged.
func NewCopy(n *Node, r *Replica) Copy { return Copy{r, n, -1} }

// Standing is what copies are ranked by, for the verdict and the plan alike. It prefers the former leader only if that
// has no hole, so that the inventories alone tell which holes need filling.
func (c *Copy) Standing(formerLeader int32) cluster.Standing {
	s := cluster.Standing{End: c.End, UnreadableOffsets: c.Holes.Count(), LogStart: c.CheckpointedStart, HighWatermark: c.HighWatermark, FirstOffset: math.MaxInt64}
	if s.IsLeader = c.Node.ID == formerLeader && len(c.Holes) == 0; c.Damaged {
		s.UnreadableOffsets++
	}
	if len(c.Segments) > 0 {
		s.FirstOffset = c.Segments[0].Base
	}
	return s
}

// AgreedEnd is the offset up to which the copy has the best replica's history.
func (c *Copy) AgreedEnd() int64 {
	if c.DivergesAt >= 0 {
		return c.DivergesAt
	}
	return c.End.Offset
}

// ReadableOffsets is the offsets of the best replica's history that the copy can give.
func (c *Copy) ReadableOffsets() cluster.Ranges {
	return cluster.Ranges{{First: c.Start, End: c.AgreedEnd()}}.Within(0, math.MaxInt64).Minus(c.Holes)
}

// DivergingOffset is an offset at which two replicas are known to have different records. Two logs with the same epoch
// at an offset are equal up to that offset.
func DivergingOffset(a, b *Replica) (offset int64, diverged bool) {
	first, last := max(a.Start, b.Start), min(a.End.Offset, b.End.Offset)-1
	if last < first {
		return 0, false
	}
	if epochA, epochB := a.Epochs.At(last), b.Epochs.At(last); epochA != epochB && epochA != epoch.None && epochB != epoch.None {
		return a.Epochs.DivergingOffset(b.Epochs, first, last)
	}
	// If a leader lost the end of its log and went on in the same epoch, only the last batch shows it.
	return last, a.End == b.End && a.LastTime != b.LastTime && min(a.LastTime, b.LastTime) >= 0 && !a.Compacted && !b.Compacted &&
		!a.inHole(last) && !b.inHole(last)
}

// TruncationOffset is the offset from which a follower may differ from its leader, and so must be cut.
// DivergingOffset is only where they are known to differ. If both disks were given, it compares batches too.
func TruncationOffset(leader, follower *Replica) (offset int64, diverged bool) {
	if leader.Source != nil && follower.Source != nil {
		return cluster.DivergingOffset(leader.Source, follower.Source)
	}
	offset, diverged = DivergingOffset(leader, follower)
	// Within one epoch, nothing says where two logs began to differ.
	if diverged && leader.Epochs.At(offset) == follower.Epochs.At(offset) {
		return follower.Segments[0].Base, true
	}
	if diverged || follower.End.Offset <= leader.End.Offset {
		return offset, diverged
	}
	// The leader began a later epoch at an offset where the follower continued in the old epoch.
	return leader.End.Offset, true
}
