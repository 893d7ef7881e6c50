package metadata

import (
	"maps"
	"slices"

	"kseg/internal/cluster"
	"kseg/internal/logdir"
	"kseg/internal/sidefile"
)

// latestQuorum is the quorum-state with the highest epoch among the copies of the metadata log.
func latestQuorum(copies []*logdir.Partition) sidefile.QuorumState {
	latest := sidefile.NoQuorumState()
	for _, p := range copies {
		// verify reports a malformed file. Without it, the most advanced replica is read.
		q, _ := p.QuorumState()
		if q.Epoch > latest.Epoch || q.Epoch == latest.Epoch && latest.Leader < 0 {
			latest = q
		}
	}
	return latest
}

// KnownVoters is Voters, or the registered controllers where no record gives those.
func (s *State) KnownVoters() []int32 {
	if len(s.Voters) > 0 {
		return s.Voters
	}
	return slices.Sorted(maps.Keys(s.controllers))
}

// raiseCommitted raises the last offset known to be committed to what a majority of the voters holds. No file records
// that offset, and Raft counts only replicas that have the latest epoch.
func (s *State) raiseCommitted(replicas []cluster.Replica) {
	if len(s.Voters) == 1 {
		s.CommittedOffset = s.Offset
	}
	majority := len(s.Voters)/2 + 1
	if s.CommittedOffset == s.Offset || len(replicas) < majority {
		return
	}
	epoch, endOf := s.Source.End().Epoch, map[int32]int64{}
	for _, r := range replicas {
		if slices.Contains(s.Voters, r.NodeID) && r.End().Epoch == epoch {
			endOf[r.NodeID] = max(endOf[r.NodeID], r.End().Offset)
		}
	}
	if ends := slices.Sorted(maps.Values(endOf)); len(ends) >= majority {
		s.CommittedOffset = max(s.CommittedOffset, min(s.Offset, ends[len(ends)-majority]-1))
	}
}
