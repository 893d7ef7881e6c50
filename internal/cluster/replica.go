package cluster

import (
	"cmp"
	"math"
	"slices"
	"sync"

	"kseg/format"
	"kseg/internal/epoch"
	"kseg/internal/logdir"
	"kseg/internal/sidefile"
)

// Basis is why a replica is read.
type Basis string

// The reasons for a choice.
const (
	OnlyCopy     Basis = "only"
	LeadersCopy  Basis = "leader"
	MostAdvanced Basis = "most-advanced"
	// Fallback is read if the best replica is damaged, or does not reach back far enough.
	Fallback Basis = "fallback"
)

// Replica is one copy of a partition, as Rank has placed it.
type Replica struct {
	Partition *logdir.Partition
	// NodeID is -1 if it is not known.
	NodeID int32
	Basis  Basis
	// Copies is how many there were to choose from.
	Copies int
	// End reads the end of the log, once.
	End func() epoch.OffsetAndEpoch
}

// Rank orders copies of one partition, best first: by their last leader epoch, then by their end
// offset. Among equals the leader comes first, which is -1 if it is not known. A leader that is
// behind another copy leads no longer, or has lost its end.
func Rank(copies []*logdir.Partition, leader int32) []Replica {
	replicas := make([]Replica, len(copies))
	for i, p := range copies {
		replicas[i] = Replica{p, p.NodeID(), Fallback, len(copies), sync.OnceValue(p.LogEnd)}
	}
	leads := func(r Replica) int {
		if leader >= 0 && r.NodeID == leader {
			return 1
		}
		return 0
	}
	slices.SortStableFunc(replicas, func(a, b Replica) int {
		return cmp.Or(b.End().Compare(a.End()), leads(b)-leads(a),
			laterCheckpoint(sidefile.LogStartOffsets, a, b), laterCheckpoint(sidefile.HighWatermarks, a, b),
			cmp.Compare(firstOffset(a.Partition), firstOffset(b.Partition)))
	})
	switch {
	case len(replicas) == 0:
	case leads(replicas[0]) > 0:
		replicas[0].Basis = LeadersCopy
	case len(replicas) == 1:
		replicas[0].Basis = OnlyCopy
	default:
		replicas[0].Basis = MostAdvanced
	}
	return replicas
}

func laterCheckpoint(which sidefile.Checkpoint, a, b Replica) int {
	return cmp.Compare(b.Partition.Checkpointed(which), a.Partition.Checkpointed(which))
}

// firstOffset is the first segment's base offset, and above any for a partition with no segment.
func firstOffset(p *logdir.Partition) int64 {
	if len(p.Segments) == 0 {
		return math.MaxInt64
	}
	return p.Segments[0].Offset
}

// AreReplicas reports whether two partitions of one name are on different nodes of one cluster, and of one topic.
func AreReplicas(a, b *logdir.Partition) bool {
	if a.NodeID() < 0 || b.NodeID() < 0 || a.NodeID() == b.NodeID() || IDOf(a.LogDir) == "" || IDOf(a.LogDir) != IDOf(b.LogDir) {
		return false
	}
	idA, errA := a.TopicID()
	idB, errB := b.TopicID()
	// Under ZooKeeper, before Kafka 2.8, no topic had an id.
	return errA == nil && errB == nil && idA == idB && (idA != "" || a.LogDir.Meta().Version+b.LogDir.Meta().Version == 0)
}

// Diverged reports whether two copies of a partition have different records at some offset.
func Diverged(a, b *logdir.Partition) bool {
	if a.LogEnd().Offset > b.LogEnd().Offset {
		a, b = b, a
	}
	last, found := a.LastBatch()
	if !found {
		return false
	}
	// Logs that have one batch in common are equal up to it.
	if segment := b.SegmentOf(last.LastOffset); segment != nil {
		other, found := segment.FirstBatch(func(h *format.Header) bool { return h.LastOffset >= last.LastOffset })
		if found && other.BaseOffset <= last.LastOffset {
			cleaned := other.Count != last.Count || other.Attributes != last.Attributes
			return other.LeaderEpoch != last.LeaderEpoch || other.LastOffset != last.LastOffset || other.BaseOffset != last.BaseOffset ||
				!cleaned && other.CRC != last.CRC
		}
	}
	history, _ := b.EpochsLenient()
	at := history.At(last.LastOffset)
	return at != epoch.None && last.Magic >= 2 && at != last.LeaderEpoch
}

// Covers reports whether a copy spans every offset that another has, and has not diverged from it.
// It does not look for damage.
func Covers(p, other *logdir.Partition) bool {
	deletedUpTo := max(other.LogStart(), p.Checkpointed(sidefile.LogStartOffsets))
	return firstOffset(p) <= deletedUpTo && p.LogEnd().Offset >= other.LogEnd().Offset && !Diverged(p, other)
}

// Reading is the result of reading one replica.
type Reading struct {
	// Reached gives the end of what was read.
	Reached func() epoch.OffsetAndEpoch
	// Incomplete says that it lacks records which another replica may have.
	Incomplete bool
}

// ReadBest reads the first of the ranked replicas. If that reading is incomplete, it gives
// instead the first other one that is complete and has come as far.
func ReadBest[R any](ranked []Replica, read func(Replica) (R, Reading, error)) (R, error) {
	best, first, err := read(ranked[0])
	if err != nil || !first.Incomplete {
		return best, err
	}
	for _, replica := range ranked[1:] {
		other, reading, err := read(replica)
		if err != nil || !reading.Incomplete && reading.Reached().Compare(first.Reached()) >= 0 {
			return other, err
		}
	}
	return best, nil
}
