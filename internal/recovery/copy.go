package recovery

import (
	"slices"

	"kseg/internal/inventory"
	"kseg/internal/kafka"
	"kseg/internal/logdir"
)

// Copy is a partition's directory on one node.
type Copy struct {
	inventory.Copy
	// DonorSegments are the segments that fill holes of the leader's copy.
	DonorSegments []*logdir.Segment

	// topicID is zero if the directory has no valid topic id.
	topicID kafka.UUID
}

func newCopy(n *inventory.Node, r *inventory.Replica) *Copy {
	// repair rewrites a file that cannot be parsed.
	id, _ := kafka.ParseUUID(r.TopicID)
	return &Copy{Copy: inventory.NewCopy(n, r), topicID: id}
}

// isDamaged reports whether records of the copy are damaged or missing.
func (c *Copy) isDamaged() bool { return c.Damaged || len(c.Holes.Minus(c.UnconfirmedHoles)) > 0 }

func sortBestFirst(copies []*Copy, leader int32) {
	slices.SortStableFunc(copies, func(a, b *Copy) int { return a.Standing(leader).Compare(b.Standing(leader)) })
}

func (c *Copy) hasRecords() bool { return c.End.Offset > c.Segments[0].Base }
