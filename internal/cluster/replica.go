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

// ChoiceReason is why a replica is read.
type ChoiceReason string

// The reasons for a choice.
const (
	OnlyCopy     ChoiceReason = "only"
	LeadersCopy  ChoiceReason = "leader"
	MostAdvanced ChoiceReason = "most-advanced"
	// Fallback is read if the best replica is damaged, or does not reach back far enough.
	Fallback ChoiceReason = "fallback"
)

// Replica is one copy of a partition, as Rank has placed it.
type Replica struct {
	Partition *logdir.Partition
	// NodeID is -1 if it is not known.
	NodeID int32
	Reason ChoiceReason
	// CopyCount is how many copies there were to choose from.
	CopyCount int
	// End returns the log's end, which the first call reads.
	End func() epoch.OffsetAndEpoch
}

// Standing is what decides which of two copies of a partition is the better.
type Standing struct {
	End epoch.OffsetAndEpoch
	// UnreadableOffsets counts the offsets that are known to be damaged or missing.
	UnreadableOffsets int64
	IsLeader          bool
	// LogStart and HighWatermark come from the checkpoints, and FirstOffset is the first segment's base offset.
	LogStart, HighWatermark, FirstOffset int64
}

// Compare puts the better copy first: by last leader epoch, then by end offset, then by the least damage, and only
// then the leader: one that is behind another copy leads no longer, or has lost the end of its log. Ties go to the
// higher log start offset, the higher high watermark, and the earlier first segment.
func (s Standing) Compare(other Standing) int {
	leader := 0
	if s.IsLeader && !other.IsLeader {
		leader = -1
	} else if other.IsLeader && !s.IsLeader {
		leader = 1
	}
	return cmp.Or(other.End.Compare(s.End), cmp.Compare(s.UnreadableOffsets, other.UnreadableOffsets), leader,
		cmp.Compare(other.LogStart, s.LogStart), cmp.Compare(other.HighWatermark, s.HighWatermark), cmp.Compare(s.FirstOffset, other.FirstOffset))
}

// Rank orders copies of one partition by their Standing. leader is -1 if it is not known.
func Rank(copies []*logdir.Partition, leader int32) []Replica {
	replicas := make([]Replica, len(copies))
	for i, p := range copies {
		replicas[i] = Replica{p, p.NodeID(), Fallback, len(copies), sync.OnceValue(p.LogEnd)}
	}
	leads := func(r Replica) bool { return leader >= 0 && r.NodeID == leader }
	standing := func(r Replica) Standing {
		p := r.Partition
		return Standing{
			End: r.End(), IsLeader: leads(r), FirstOffset: firstOffset(p),
			LogStart: p.Checkpointed(sidefile.LogStartOffsets), HighWatermark: p.Checkpointed(sidefile.HighWatermarks),
		}
	}
	slices.SortStableFunc(replicas, func(a, b Replica) int { return standing(a).Compare(standing(b)) })
	switch {
	case len(replicas) == 0:
	case leads(replicas[0]):
		replicas[0].Reason = LeadersCopy
	case len(replicas) == 1:
		replicas[0].Reason = OnlyCopy
	default:
		replicas[0].Reason = MostAdvanced
	}
	return replicas
}

// firstOffset is the first segment's base offset, and is above any offset for a partition with no segment.
func firstOffset(p *logdir.Partition) int64 {
	if len(p.Segments) == 0 {
		return math.MaxInt64
	}
	return p.Segments[0].Offset
}

// AreReplicas reports whether two partitions of one name are on different nodes of one cluster, and of one topic.
func AreReplicas(a, b *logdir.Partition) bool {
	if a.NodeID() < 0 || b.NodeID() < 0 || a.NodeID() == b.NodeID() || IDOfDir(a.LogDir) == "" || IDOfDir(a.LogDir) != IDOfDir(b.LogDir) {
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
	own, _ := a.EpochsLenient()
	history, _ := b.EpochsLenient()
	at := history.At(last.LastOffset)
	// No CRC covers a batch's epoch, so different epochs in the batches do not count if both checkpoints give the same
	// epoch.
	sameEpoch := at != epoch.None && at == own.At(last.LastOffset)
	// Logs that have one batch in common are equal up to it.
	if segment := b.SegmentOf(last.LastOffset); segment != nil {
		other, found := segment.FirstBatch(func(h *format.Header) bool { return h.LastOffset >= last.LastOffset })
		if found && other.BaseOffset <= last.LastOffset {
			cleaned := other.Count != last.Count || other.Attributes != last.Attributes
			return other.LeaderEpoch != last.LeaderEpoch && (!sameEpoch || other.CRC != last.CRC) || other.LastOffset != last.LastOffset || other.BaseOffset != last.BaseOffset ||
				!cleaned && other.CRC != last.CRC
		}
	}
	return at != epoch.None && last.Magic >= 2 && at != last.LeaderEpoch
}

// DivergingOffset is the offset from which a replica may differ from the best one.
func DivergingOffset(best, other *logdir.Partition) (offset int64, diverged bool) {
	if best == other {
		return 0, false
	}
	own, _ := best.EpochsLenient()
	history, _ := other.EpochsLenient()
	bestEnd, otherEnd := best.LogEnd(), other.LogEnd()
	if offset, differ := own.DivergingOffset(history, 0, min(bestEnd.Offset, otherEnd.Offset)-1); differ {
		return offset, true
	}
	return firstOffset(other), Diverged(best, other)
}

// Covers reports whether a copy spans every offset that another has, and has not diverged from it.
// It does not look for damage.
func Covers(p, other *logdir.Partition) bool {
	deletedUpTo := max(other.LogStart(), p.Checkpointed(sidefile.LogStartOffsets))
	return firstOffset(p) <= deletedUpTo && p.LogEnd().Offset >= other.LogEnd().Offset && !Diverged(p, other)
}

// ReadCoverage is the result of reading one replica.
type ReadCoverage struct {
	// End gives the end of what was read.
	End func() epoch.OffsetAndEpoch
	// Incomplete says that it lacks records which another replica may have.
	Incomplete bool
}

// ReadBest reads the first of the ranked replicas. If that result is incomplete, it returns that of the next replica
// which is complete and reaches as far.
func ReadBest[R any](ranked []Replica, read func(Replica) (R, ReadCoverage, error)) (R, error) {
	best, first, err := read(ranked[0])
	if err != nil || !first.Incomplete {
		return best, err
	}
	for _, replica := range ranked[1:] {
		other, reading, err := read(replica)
		if err != nil || !reading.Incomplete && reading.End().Compare(first.End()) >= 0 {
			return other, err
		}
	}
	return best, nil
}
